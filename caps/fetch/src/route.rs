//! Which addresses one connection may use, and the resolver that hands out no others.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use switchboard_caps::{Code, Error, Result};
use switchboard_manifests::{AddressClass, Reach};

/// All that decides whether an address is acceptable. Requests share connections only if it is equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub reach: Reach,
    pub fake_ip_dns: bool,
    /// The port is the daemon's, so no address of this machine will do.
    pub on_own_port: bool,
    /// A secret travels without TLS, so only a local address that was granted will do.
    pub local_only: bool,
}

impl Route {
    pub fn admit(&self, host: &str, address: IpAddr) -> Result<()> {
        self.decide(host, address, self.on_own_port && is_this_machine(address))
    }

    fn decide(&self, host: &str, address: IpAddr, is_the_daemon: bool) -> Result<()> {
        if is_the_daemon {
            return Err(Error::new(Code::Denied, format!("that port of {host} is the daemon's own"))
                .hint("no plugin may connect to Switchboard itself"));
        }
        if !self.reach.permits(address, self.fake_ip_dns) {
            return Err(undeclared(host, address));
        }
        if self.local_only && !self.reach.permits_local(address) {
            return Err(Error::new(Code::Denied, format!("a credential would travel to {host} unencrypted"))
                .hint("use https: plain http carries a credential only to a declared local address"));
        }
        Ok(())
    }

    /// The acceptable ones among a name's addresses, or why there are none.
    fn choose(&self, host: &str, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>> {
        let first = addresses.first().copied();
        addresses.retain(|address| self.admit(host, *address).is_ok());
        if let Some(refused) = first.filter(|_| addresses.is_empty()) {
            self.admit(host, refused)?;
        }
        Ok(addresses)
    }
}

/// The connector dials these very addresses, so a second lookup cannot give another.
impl Resolve for Route {
    fn resolve(&self, name: Name) -> Resolving {
        let route = self.clone();
        Box::pin(async move {
            let chosen = route.choose(name.as_str(), look_up(name.as_str()).await?)?;
            Ok(Box::new(chosen.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

pub(crate) async fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    if is_localhost(name) {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
}

/// `localhost` and the names under it mean this machine, whatever DNS says (RFC 6761).
pub(crate) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

/// Only an address of this machine can be bound. Nothing is sent.
fn is_this_machine(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_foreign = |error: io::Error| error.kind() == io::ErrorKind::AddrNotAvailable;
    address.is_loopback() || !UdpSocket::bind((address, 0)).is_err_and(is_foreign)
}

fn undeclared(host: &str, address: IpAddr) -> Error {
    let class = AddressClass::of(address);
    let hint = match class {
        AddressClass::Benchmarking => {
            "if a proxy's DNS gives such addresses, an operator can run `switchboard settings set fake-ip-dns true`"
        }
        _ => "the manifest's `network` must name that exact address, or take the host from a `{config.key}` setting",
    };
    Error::new(Code::Undeclared, format!("{host} leads to {address}, a {class} address that is not declared"))
        .hint(hint)
}

#[cfg(test)]
mod tests {
    use switchboard_manifests::Network;

    use super::*;

    const PUBLIC: &str = "93.184.216.34";

    /// The route to `shop.test` under a network list. No test here opens a socket.
    fn route(entries: &[&str]) -> Route {
        let entries: Vec<_> = entries.iter().map(|entry| entry.parse().unwrap()).collect();
        let config = serde_json::from_str(r#"{"host":"shop.test"}"#).unwrap();
        let reach = Network::new(&entries, &config).reach(&"http://shop.test".parse().unwrap()).unwrap();
        Route { reach, fake_ip_dns: false, on_own_port: false, local_only: false }
    }

    fn choose(route: &Route, answer: &[&str]) -> Result<Vec<String>> {
        let chosen = route.choose("shop.test", answer.iter().map(|address| address.parse().unwrap()).collect())?;
        Ok(chosen.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_name_leads_to_a_local_address_only_if_that_address_is_declared() {
        for local in ["127.0.0.1", "::1", "::ffff:10.0.0.5", "169.254.169.254", "100.64.0.1", "0.0.0.0", "fd00::1"] {
            assert_eq!(choose(&route(&["shop.test"]), &[local]).unwrap_err().code, Code::Undeclared, "{local}");
            assert!(choose(&route(&["shop.test", local]), &[local]).is_ok(), "{local}");
        }
        assert!(choose(&route(&["shop.test", "10.0.0.5"]), &["10.0.0.6"]).is_err());
    }

    #[test]
    fn whatever_dns_answers_only_public_addresses_are_dialled() {
        let (route, mut random) = (route(&["shop.test"]), fastrand::Rng::with_seed(3));
        for _ in 0..2000 {
            let mut address = || {
                let first = random.choice([0, 10, 100, 127, 169, 172, 192, 198, 224, 8, 93]).unwrap();
                let address = Ipv4Addr::new(first, random.u8(..), random.u8(..), random.u8(..));
                if random.bool() { IpAddr::from(address) } else { address.to_ipv6_mapped().into() }
            };
            let answer = [address(), address(), address()];
            let public: Vec<_> = answer.into_iter().filter(|a| AddressClass::of(*a) == AddressClass::Public).collect();
            assert_eq!(route.choose("shop.test", answer.into()).ok(), Some(public).filter(|all| !all.is_empty()));
        }
    }

    #[test]
    fn fake_addresses_need_the_setting_that_the_refusal_names() {
        let strict = route(&["shop.test"]);
        assert!(choose(&strict, &["198.18.0.7"]).unwrap_err().hint.unwrap().contains("fake-ip-dns"));
        let lenient = Route { fake_ip_dns: true, ..strict };
        assert_eq!(choose(&lenient, &["198.18.0.7", "10.0.0.5"]).unwrap(), ["198.18.0.7"]);
    }

    #[test]
    fn a_credential_without_tls_goes_only_to_a_granted_local_address() {
        let route = Route { local_only: true, fake_ip_dns: true, ..route(&["{config.host}"]) };
        assert_eq!(choose(&route, &[PUBLIC, "192.168.1.9"]).unwrap(), ["192.168.1.9"]);
        for outside in [PUBLIC, "198.18.0.7"] {
            assert!(choose(&route, &[outside]).unwrap_err().message.contains("unencrypted"));
        }
    }

    #[test]
    fn no_grant_reaches_the_daemon_but_its_port_on_another_machine_is_open() {
        let (route, address) = (route(&["{config.host}"]), "192.168.1.9".parse().unwrap());
        assert_eq!(route.decide("shop.test", address, true).unwrap_err().code, Code::Denied);
        assert_eq!(route.decide("shop.test", address, false), Ok(()));
    }
}
