//! Where a plugin may connect: first by the URL's host, then by the address that it resolves to.

mod address;
mod host;
mod request;

use std::{collections::BTreeSet, net::IpAddr};

pub use address::AddressClass;
pub use host::{Endpoint, HostPattern, normalize_host};
pub use request::{ReadRequest, UrlPattern};
use url::Url;

use crate::Config;

/// A `network` list, with one instance's settings filled in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Network {
    declared: Vec<Endpoint>,
    configured: Vec<Endpoint>,
}

/// The addresses that a connection may use. The default is the public ones alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    loopback: bool,
    /// The operator named this very host, so it may be on their own networks.
    own_networks: bool,
    addresses: BTreeSet<IpAddr>,
}

impl Network {
    pub fn new(entries: &[HostPattern], config: &Config) -> Self {
        let resolve = |configured: bool| {
            let entries = entries.iter().filter(|entry| entry.config_key().is_some() == configured);
            entries.filter_map(|entry| entry.resolve(config)).collect()
        };
        Self { declared: resolve(false), configured: resolve(true) }
    }

    /// What a URL's host may resolve to, or `None` if no entry covers its host and port.
    pub fn reach(&self, url: &Url) -> Option<Reach> {
        let target = Endpoint::of(url)?;
        let own_networks = self.configured.iter().any(|entry| entry.names(&target));
        if !own_networks && !self.declared.iter().any(|entry| entry.covers(&target)) {
            return None;
        }
        let on_port = || self.declared.iter().chain(&self.configured).filter(|entry| entry.covers_port(&target));
        Some(Reach {
            loopback: on_port().any(Endpoint::is_localhost),
            own_networks,
            addresses: on_port().filter_map(Endpoint::address).collect(),
        })
    }
}

impl Reach {
    /// `fake_ip_dns` is the setting that counts 198.18.0.0/15 as public.
    pub fn permits(&self, address: IpAddr, fake_ip_dns: bool) -> bool {
        let by_class = match AddressClass::of(address) {
            AddressClass::Public => true,
            AddressClass::Benchmarking => fake_ip_dns,
            AddressClass::Loopback => self.loopback || self.own_networks,
            AddressClass::Private | AddressClass::Shared => self.own_networks,
            AddressClass::LinkLocal | AddressClass::Reserved => false,
        };
        by_class || self.addresses.contains(&address.to_canonical())
    }

    /// Whether this is a local address that was granted, where a credential may travel without TLS.
    pub fn permits_local(&self, address: IpAddr) -> bool {
        AddressClass::of(address) != AddressClass::Public && self.permits(address, false)
    }
}
