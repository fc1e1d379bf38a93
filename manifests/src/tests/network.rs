//! Host and address rules. Nothing here opens a socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use fastrand::Rng;
use serde_json::{Value, json};
use url::Url;

use super::{config, full, invalid, valid};
use crate::{AddressClass, AddressClass::*, Endpoint, HostPattern, Network, Reach};

const ROUNDS: usize = 2000;

fn reach_with(entries: &[&str], settings: Value, url: &str) -> Option<Reach> {
    let entries: Vec<HostPattern> = entries.iter().map(|entry| entry.parse().unwrap()).collect();
    Network::new(&entries, &config(settings)).reach(&Url::parse(url).unwrap())
}

fn reach(entries: &[&str], url: &str) -> Option<Reach> {
    reach_with(entries, json!({}), url)
}

fn address(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn an_entry_covers_its_subdomains_and_its_port_and_nothing_that_looks_like_them() {
    for (entry, url, covered) in [
        ("shop.test", "https://a.b.shop.test:8443/", true),
        ("shop.test", "https://myshop.test/", false),
        ("shop.test", "https://shop.test.other.test/", false),
        ("shop.test", "https://shop.test@other.test/", false),
        ("shop.test", "https://shop.test../", false),
        ("api.shop.test", "https://shop.test/", false),
        ("Shop.TEST.", "https://API.shop.test./", true),
        ("bücher.test", "https://xn--bcher-kva.test/", true),
        ("shop.test", "https://sh\u{43e}p.test/", false),
        ("shop.test:443", "https://shop.test/", true),
        ("shop.test:443", "http://shop.test/", false),
        ("localhost:8000", "http://127.0.0.1:8000/", true),
        ("localhost:8000", "http://[::1]:8000/", true),
        ("localhost:8000", "http://localhost:8001/", false),
        ("localhost", "http://0.0.0.0/", false),
        ("127.0.0.1", "http://127.0.0.2/", false),
        ("fd00::1", "http://[fd00:0::1]:81/", true),
    ] {
        assert_eq!(reach(&[entry], url).is_some(), covered, "{entry} and {url}");
    }
    assert_eq!(reach(&[], "https://shop.test/"), None);
}

#[test]
fn random_names_are_covered_exactly_when_their_last_labels_are_the_entry() {
    let mut rng = Rng::with_seed(1);
    let mut labels =
        |most| (0..rng.usize(1..=most)).map(|_| ["a", "b", "ab", "a-b"][rng.usize(..4)]).collect::<Vec<_>>();
    let mut covered = 0;
    for round in 0..ROUNDS {
        let (entry, name) = (labels(2), labels(4));
        let host = format!("{}.test{}", name.join("."), ["", "."][round % 2]);
        let host = if round % 3 == 0 { host.to_uppercase() } else { host };
        let found = reach(&[&format!("{}.test", entry.join("."))], &format!("https://{host}/")).is_some();
        assert_eq!(found, name.ends_with(&entry), "{entry:?} and {host}");
        covered += usize::from(found);
    }
    assert!(covered > ROUNDS / 20);
}

#[test]
fn entries_that_would_cover_too_much_or_nothing_are_invalid() {
    valid(json!({ "network": ["example.co.uk", "me.github.io", "localhost", "[::1]:80", "10.0.0.1", "notslack.com"] }));
    for (entry, expected) in [
        ("com", "public suffix"),
        ("CO.UK.", "public suffix"),
        ("github.io", "public suffix"),
        ("*.example.com", "wildcards"),
        ("https://example.com", "no scheme"),
        ("10.0.0.0/8", "range"),
        ("example.com:0", "port"),
        ("example.com:65536", "port"),
        ("", "expected a host"),
        (".example.com", "expected a host"),
        ("exa mple.com", "expected a host"),
        ("Slack.com.", "host.slack"),
        ("team.slack.com:443", "host.slack"),
        ("{config.server}", "unknown property of `config`"),
        ("api.{config.server}", "alone"),
    ] {
        invalid(json!({ "network": [entry] }), expected);
    }
}

#[test]
fn each_range_ends_where_it_should() {
    for (first, last, class) in [
        ("10.0.0.0", "10.255.255.255", Private),
        ("100.64.0.0", "100.127.255.255", Shared),
        ("127.0.0.0", "127.255.255.255", Loopback),
        ("169.254.0.0", "169.254.255.255", LinkLocal),
        ("172.16.0.0", "172.31.255.255", Private),
        ("192.0.0.0", "192.0.0.255", Reserved),
        ("192.168.0.0", "192.168.255.255", Private),
        ("198.18.0.0", "198.19.255.255", Benchmarking),
    ] {
        let [first, last] = [first, last].map(|text| text.parse::<Ipv4Addr>().unwrap().to_bits());
        let classes = [first - 1, first, last, last + 1].map(|bits| AddressClass::of(Ipv4Addr::from_bits(bits).into()));
        assert_eq!(classes, [Public, class, class, Public]);
    }
    for (text, class) in [
        ("0.0.0.0", Reserved),
        ("255.255.255.255", Reserved),
        ("::", Reserved),
        ("::1", Loopback),
        ("::127.0.0.1", Reserved),
        ("fe80::1", LinkLocal),
        ("fec0::1", Reserved),
        ("fd7a:115c:a1e0::1", Private),
        ("ff02::1", Reserved),
        ("64:ff9b:1::1", Reserved),
        ("2001::1", Reserved),
        ("2001:db8::1", Reserved),
        ("2001:4860::1", Public),
    ] {
        assert_eq!(AddressClass::of(address(text)), class, "{text}");
    }
}

#[test]
fn a_random_address_keeps_its_class_in_every_spelling() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..ROUNDS {
        let first = [0, 10, 100, 127, 169, 172, 192, 198, 224, rng.u8(..)][rng.usize(..10)];
        let second = [0, 18, 64, 168, 254, rng.u8(..)][rng.usize(..6)];
        let plain = Ipv4Addr::new(first, second, rng.u8(..), rng.u8(..));
        let (class, bits) = (AddressClass::of(plain.into()), plain.to_bits());
        assert_eq!(class == Private, plain.is_private());
        assert_eq!(class == Loopback, plain.is_loopback());
        assert_eq!(class == LinkLocal, plain.is_link_local());
        assert!(class == Reserved || !(plain.is_multicast() || plain.is_documentation()));

        let octal = plain.octets().map(|octet| format!("0{octet:o}")).join(".");
        let short = format!("{first}.{}", bits & 0xff_ffff);
        for host in
            [bits.to_string(), format!("{bits:#x}"), octal, short, format!("{plain}."), format!("[::ffff:{plain}]")]
        {
            let url = format!("http://{host}/");
            assert_eq!(Endpoint::of(&Url::parse(&url).unwrap()).unwrap().class(), Some(class), "{host}");
            assert!(reach(&[&plain.to_string()], &url).unwrap().permits(plain.into(), false));
            assert_eq!(reach(&["shop.test"], &url), None);
        }
        let nat64 = Ipv6Addr::from_bits(0x64_ff9b << 96 | u128::from(bits));
        let six_to_four = Ipv6Addr::from_bits(0x2002 << 112 | u128::from(bits) << 80 | u128::from(rng.u64(..)));
        let by_name = reach(&["shop.test"], "https://shop.test/").unwrap();
        for resolved in [IpAddr::from(plain), plain.to_ipv6_mapped().into(), nat64.into(), six_to_four.into()] {
            assert_eq!(by_name.permits(resolved, false), class == Public, "{resolved}");
        }
    }
}

#[test]
fn a_name_may_resolve_to_a_local_address_only_if_that_is_declared_for_the_port() {
    let permits = |entries: &[&str], to| reach(entries, "https://shop.test/").unwrap().permits(address(to), false);
    assert!(permits(&["shop.test", "10.0.0.5"], "10.0.0.5"));
    assert!(!permits(&["shop.test", "10.0.0.5"], "10.0.0.6"));
    assert!(!permits(&["shop.test", "10.0.0.5:80"], "10.0.0.5"));
    assert!(permits(&["shop.test", "localhost"], "::1"));
    assert!(!permits(&["shop.test", "localhost:80"], "::1"));
    assert!(!permits(&["shop.test"], "198.18.0.1"));
    assert!(Reach::default().permits(address("198.18.0.1"), true));
    assert!(!Reach::default().permits_local(address("198.18.0.1")));
}

#[test]
fn a_setting_grants_one_host_which_may_be_private() {
    let to = |server: &str, url| reach_with(&["{config.server}", "shop.test"], json!({ "server": server }), url);
    for server in ["nas:8123", " NAS ", "http://nas:8123/lovelace"] {
        let reach = to(server, "http://nas:8123/api").unwrap();
        assert!(reach.permits(address("192.168.1.2"), false) && reach.permits(address("100.64.0.1"), false));
        assert!(!reach.permits(address("169.254.0.1"), false));
    }
    assert_eq!(to("https://nas", "http://nas/"), None);
    assert_eq!(to("com", "https://example.com/"), None);
    assert_eq!(to("slack.com", "https://slack.com/"), None);
    assert!(!to("nas", "https://shop.test/").unwrap().permits(address("192.168.1.2"), false));
    assert_eq!(reach(&["{config.server}"], "http://nas/"), None);
}

#[test]
fn only_the_operator_chooses_a_settings_host_and_is_told_what_it_grants() {
    let manifest = valid(full());
    assert_eq!(
        manifest.config_grants("server", &json!("10.0.0.5:81")).unwrap().unwrap(),
        "notes can now connect to 10.0.0.5:81, a private address; its credentials (password) will be sent there"
    );
    assert_eq!(manifest.config_grants("user", &json!("10.0.0.5")), Ok(None));
    for value in [json!("two words"), json!("ftp://nas"), json!("https://me:pw@nas"), json!("*"), json!(7)] {
        manifest.config_grants("server", &value).unwrap_err();
    }
    let mut preset = full();
    preset["config"]["properties"]["server"] = json!({ "$ref": "#/$defs/host" });
    preset["config"]["$defs"] = json!({ "host": { "default": "10.0.0.5" } });
    invalid(preset, "only the operator may choose this host");
}

#[test]
fn a_read_may_send_get_head_and_what_is_listed() {
    let manifest = valid(full());
    for (method, url, is_read) in [
        ("GET", "https://notes.example/any", true),
        ("POST", "https://API.notes.example./books/7/search?q=1", true),
        ("PUT", "https://api.notes.example/books/7/search", false),
        ("POST", "http://api.notes.example/books/7/search", false),
        ("POST", "https://x.api.notes.example/books/7/search", false),
        ("POST", "https://api.notes.example/books/7/search/delete", false),
        ("POST", "https://api.notes.example/books/7/search/../delete", false),
        ("POST", "https://api.notes.example/books//search", false),
        ("POST", "https://api.notes.example/books/7%2Fdelete/search", false),
        ("POST", "https://api.notes.example/books/..;/search", false),
    ] {
        assert_eq!(
            manifest.is_read_request(method, &Url::parse(url).unwrap(), &config(json!({}))),
            is_read,
            "{method} {url}"
        );
    }
    let listing = |request| json!({ "network": ["notes.example"], "readRequests": [request] });
    invalid(listing("https://notes.example/search"), "expected a method and a URL");
    invalid(listing("POST https://notes.example/{id}/search"), "write `*` alone");
    invalid(listing("POST https://other.example/search"), "no `network` entry covers");
}

#[test]
fn a_credential_is_for_its_exact_host_and_its_template_is_filled_once() {
    let (manifest, settings) = (valid(full()), config(json!({ "server": "nas:81", "user": "{password}" })));
    let applies = |index: usize, url| manifest.credentials[index].applies_to(&Url::parse(url).unwrap(), &settings);
    assert!(applies(0, "https://API.notes.example./"));
    assert!(!applies(0, "https://x.api.notes.example/") && !applies(0, "https://notes.example/"));
    assert!(applies(2, "http://nas:81/") && !applies(2, "http://nas:82/"));
    let templates = manifest.credentials[2].templates();
    assert_eq!(templates[0].render(&settings, |_| Some("hidden")).unwrap(), "{password}");
    assert_eq!(templates[1].render(&settings, |_| None), Err("password"));
}
