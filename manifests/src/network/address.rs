//! Which IP addresses are not on the public internet, after IANA's special-purpose registries.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::{Ipv4Net, Ipv6Net};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressClass {
    Public,
    Loopback,
    /// Cloud metadata services live here.
    LinkLocal,
    Private,
    /// 100.64.0.0/10: carrier-grade NAT, and Tailscale.
    Shared,
    /// 198.18.0.0/15, which the DNS of some proxies gives for every public name.
    Benchmarking,
    Reserved,
}

use AddressClass::*;

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// What is not listed is public.
const IPV4: [(Ipv4Net, AddressClass); 14] = [
    (v4(0, 0, 0, 8), Reserved), // A connection to 0.0.0.0 reaches this machine.
    (v4(10, 0, 0, 8), Private),
    (v4(100, 64, 0, 10), Shared),
    (v4(127, 0, 0, 8), Loopback),
    (v4(169, 254, 0, 16), LinkLocal),
    (v4(172, 16, 0, 12), Private),
    (v4(192, 0, 0, 24), Reserved),   // Protocol assignments.
    (v4(192, 0, 2, 24), Reserved),   // Documentation.
    (v4(192, 88, 99, 24), Reserved), // 6to4 relays.
    (v4(192, 168, 0, 16), Private),
    (v4(198, 18, 0, 15), Benchmarking),
    (v4(198, 51, 100, 24), Reserved), // Documentation.
    (v4(203, 0, 113, 24), Reserved),  // Documentation.
    (v4(224, 0, 0, 3), Reserved),     // Multicast, future use and broadcast.
];

/// The first match counts. What is not listed is reserved.
const IPV6: [(Ipv6Net, AddressClass); 7] = [
    (Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128), Loopback),
    (v6(0xfe80, 0, 10), LinkLocal),
    (v6(0xfc00, 0, 7), Private),
    (v6(0x2001, 0, 23), Reserved),     // Protocol assignments, Teredo among them.
    (v6(0x2001, 0xdb8, 32), Reserved), // Documentation.
    (v6(0x3fff, 0, 20), Reserved),     // Documentation.
    (v6(0x2000, 0, 3), Public),
];

const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const SIX_TO_FOUR: Ipv6Net = v6(0x2002, 0, 16);

impl AddressClass {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => IPV4.iter().find(|(range, _)| range.contains(&address)).map_or(Public, |row| row.1),
            IpAddr::V6(address) => match translated(address) {
                Some(inner) if Self::of(inner.into()) == Public => Public,
                // The gateway would deliver it inside its own network, which no grant of ours describes.
                Some(_) => Reserved,
                None => IPV6.iter().find(|(range, _)| range.contains(&address)).map_or(Reserved, |row| row.1),
            },
        }
    }
}

/// The IPv4 address that a NAT64 or 6to4 gateway would forward to.
fn translated(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let bits = address.to_bits();
    if NAT64.contains(&address) {
        return Some(Ipv4Addr::from_bits(bits as u32));
    }
    SIX_TO_FOUR.contains(&address).then(|| Ipv4Addr::from_bits((bits >> 80) as u32))
}

/// An adjective for "address".
impl fmt::Display for AddressClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Public => "public",
            Loopback => "loopback",
            LinkLocal => "link-local",
            Private => "private",
            Shared => "shared",
            Benchmarking => "benchmarking",
            Reserved => "reserved",
        })
    }
}
