//! The one check before any provider connects anywhere, and the connections that passed it.

use std::{
    collections::HashMap,
    io,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::BoxFuture;
use hyper_util::client::proxy::matcher::Intercept;
use parking_lot::Mutex;
use reqwest::{Client, Request, Response, redirect};
use switchboard_caps::{Clock, Code, Error, Result, host::Effect, provider::Scope};
use switchboard_manifests::{AddressClass, Endpoint, InstanceId, Network, Reach};
use url::Url;

use crate::{
    route::{Route, is_localhost, look_up},
    transport::{self, cause_of, causes},
};

/// Clients, and names looked up for a proxy, that one instance keeps. Past that it starts afresh.
const MAX_KEPT: usize = 64;
/// Behind a proxy there may be no DNS at all, so it is given little time, and its answer is remembered.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
const PROXIED_LOOKUP_LIFE: Duration = Duration::from_secs(60);

/// A provider's open connections, kept apart by instance. Making one costs nothing.
#[derive(Default)]
pub struct Connections {
    pools: Mutex<HashMap<InstanceId, Arc<Pool>>>,
    tap: Option<Arc<dyn Tap>>,
    pub(crate) clock: Clock,
}

/// Sits below the rules and above the network, to record a request or to answer in the network's place.
pub trait Tap: Send + Sync {
    fn send<'a>(&'a self, request: Request, effect: Effect, onward: Onward<'a>) -> BoxFuture<'a, Result<Response>>;
}

/// Sends a request to the network.
pub type Onward<'a> = Box<dyn FnOnce(Request) -> BoxFuture<'a, Result<Response>> + Send + 'a>;

#[derive(Default)]
struct Pool {
    clients: Mutex<HashMap<ClientKey, Client>>,
    lookups: Mutex<HashMap<String, (Instant, Vec<IpAddr>)>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    route: Route,
    tls: bool,
    proxied: bool,
    redirects: Redirects,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Redirects {
    None,
    /// Only those that repeat the request at the same origin, which is the one that was checked.
    WithinOrigin,
}

impl Redirects {
    fn policy(self) -> redirect::Policy {
        const MAX_HOPS: usize = 3;
        if self == Self::None {
            return redirect::Policy::none();
        }
        redirect::Policy::custom(|hop| {
            let repeats = matches!(hop.status().as_u16(), 307 | 308) && hop.previous().len() <= MAX_HOPS;
            let stays = hop.previous().iter().all(|earlier| earlier.origin() == hop.url().origin());
            if repeats && stays { hop.follow() } else { hop.stop() }
        })
    }
}

impl Connections {
    pub(crate) fn tapped(tap: Arc<dyn Tap>, clock: Clock) -> Self {
        Self { pools: Mutex::default(), tap: Some(tap), clock }
    }

    /// The way out for an instance, under its manifest's `network` list.
    pub fn egress(&self, scope: &dyn Scope) -> Egress {
        Egress {
            instance: scope.instance().clone(),
            network: scope.manifest().network_for(scope.config()),
            any_public_host: false,
            fake_ip_dns: scope.settings().fake_ip_dns,
            own_port: scope.own_port(),
            pool: Arc::clone(self.pools.lock().entry(scope.instance().clone()).or_default()),
            tap: self.tap.clone(),
        }
    }

    pub fn release(&self, instance: &InstanceId) {
        self.pools.lock().remove(instance);
    }
}

/// One instance's network rules, as they stood when it was made. It may outlive the call.
#[derive(Clone)]
pub struct Egress {
    instance: InstanceId,
    network: Network,
    any_public_host: bool,
    fake_ip_dns: bool,
    own_port: Option<u16>,
    pool: Arc<Pool>,
    tap: Option<Arc<dyn Tap>>,
}

/// What is at stake in a request.
#[derive(Clone, Copy, Debug)]
pub struct Stakes {
    /// A write that breaks off once it may have been sent fails with [`Code::OutcomeUnknown`].
    pub effect: Effect,
    /// A secret travels only over TLS, or straight to a local address that was granted.
    pub secret: bool,
}

impl Egress {
    /// Also allows undeclared hosts, at public addresses only. For an OAuth server that a declared one names.
    pub fn or_any_public_host(self) -> Self {
        Self { any_public_host: true, ..self }
    }

    /// All of the check that needs no lookup. It is enough for a URL that a browser will open.
    pub fn check(&self, url: &Url) -> Result<()> {
        self.route(url, false).map(drop)
    }

    /// Sends one request, if the rules allow it. A redirect comes back as the response that it is.
    pub async fn send(&self, request: Request, stakes: Stakes) -> Result<Response> {
        let (route, target) = self.route(request.url(), stakes.secret)?;
        let onward = move |request: Request| async move {
            let client = self.client(request.url(), &target, route, Redirects::None).await?;
            client.execute(request).await.map_err(|error| failure(&error, &target, stakes.effect))
        };
        match &self.tap {
            Some(tap) => tap.send(request, stakes.effect, Box::new(|request| Box::pin(onward(request)))).await,
            None => onward(request).await,
        }
    }

    /// A client for a library that sends its own requests. They must all go to the origin of `url`.
    pub async fn client_for_origin(&self, url: &Url, secret: bool) -> Result<Client> {
        let (route, target) = self.route(url, secret)?;
        self.client(url, &target, route, Redirects::WithinOrigin).await
    }

    fn route(&self, url: &Url, secret: bool) -> Result<(Route, Endpoint)> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::new(Code::Denied, format!("only http and https can be fetched, not {}", url.scheme())));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::new(Code::Denied, "a URL may not hold a user name or password")
                .hint("declare a `basic` credential in the manifest"));
        }
        let target = Endpoint::of(url).ok_or_else(|| Error::new(Code::Undeclared, "the URL has no valid host"))?;
        let reach = self.network.reach(url).or_else(|| self.any_public_host.then(Reach::default));
        let route = Route {
            reach: reach.ok_or_else(|| self.undeclared(&target))?,
            fake_ip_dns: self.fake_ip_dns,
            on_own_port: target.port == self.own_port,
            local_only: secret && url.scheme() == "http",
        };
        // An address never reaches the resolver.
        if let Some(address) = target.address() {
            route.admit(&target.host.to_string(), address)?;
        }
        Ok((route, target))
    }

    fn undeclared(&self, target: &Endpoint) -> Error {
        let instance = &self.instance;
        Error::new(Code::Undeclared, format!("{target} is not in the network list of {instance}"))
            .hint(format!("`switchboard info {instance}` shows the list; only a new manifest or a setting widens it"))
    }

    async fn client(&self, url: &Url, target: &Endpoint, route: Route, redirects: Redirects) -> Result<Client> {
        let proxy = transport::proxy_for(url)?.filter(|proxy| !route.local_only && can_reach(proxy, target));
        if proxy.is_some() && target.address().is_none() {
            // The proxy will choose the address, so all that are known here must be acceptable.
            let name = target.host.to_string();
            self.known_addresses(&name).await.into_iter().try_for_each(|address| route.admit(&name, address))?;
        }
        let key = ClientKey { route, tls: url.scheme() == "https", proxied: proxy.is_some(), redirects };
        if let Some(client) = self.pool.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let tls = key.tls || proxy.as_ref().is_some_and(|proxy| proxy.uri().scheme_str() == Some("https"));
        let builder = transport::builder(tls).await?.redirect(redirects.policy());
        let builder = match &proxy {
            Some(proxy) => transport::through(builder, proxy)?,
            None => builder.no_proxy().dns_resolver(key.route.clone()),
        };
        let client = builder.build().map_err(|error| Error::new(Code::Internal, cause_of(&error)))?;
        keep(&self.pool.clients, key, client.clone());
        Ok(client)
    }

    async fn known_addresses(&self, name: &str) -> Vec<IpAddr> {
        let kept = self.pool.lookups.lock().get(name).cloned();
        if let Some((_, addresses)) = kept.filter(|(time, _)| time.elapsed() < PROXIED_LOOKUP_LIFE) {
            return addresses;
        }
        let answer = tokio::time::timeout(PROXIED_LOOKUP_TIMEOUT, look_up(name)).await;
        let addresses = answer.ok().and_then(io::Result::ok).unwrap_or_default();
        keep(&self.pool.lookups, name.into(), (Instant::now(), addresses.clone()));
        addresses
    }
}

fn keep<K: Eq + std::hash::Hash, V>(map: &Mutex<HashMap<K, V>>, key: K, value: V) {
    let mut map = map.lock();
    if map.len() >= MAX_KEPT {
        map.clear();
    }
    map.insert(key, value);
}

/// To a proxy on another machine, loopback would mean that machine.
fn can_reach(proxy: &Intercept, target: &Endpoint) -> bool {
    let is_loopback =
        |place: &Endpoint| place.class() == Some(AddressClass::Loopback) || is_localhost(&place.host.to_string());
    !is_loopback(target) || proxy.uri().host().and_then(|host| host.parse().ok()).is_some_and(|at| is_loopback(&at))
}

/// Why a request on a client from [`Egress::client_for_origin`] got no answer.
pub fn broken(error: &reqwest::Error) -> Error {
    match error.url().and_then(Endpoint::of) {
        Some(target) => failure(error, &target, Effect::Read),
        None => Error::new(Code::Unavailable, format!("the connection broke: {}", cause_of(error))),
    }
}

fn failure(error: &reqwest::Error, target: &Endpoint, effect: Effect) -> Error {
    if let Some(refusal) = causes(error).find_map(|cause| cause.downcast_ref::<Error>()) {
        return refusal.clone();
    }
    let cause = cause_of(error);
    if error.is_connect() {
        return unreachable(error, target, &cause);
    }
    unanswered(target, effect, &cause)
}

/// The error for a request that may have arrived, and got no answer.
pub fn unanswered(target: &Endpoint, effect: Effect, cause: &str) -> Error {
    if effect == Effect::Write {
        return Error::new(Code::OutcomeUnknown, format!("a write to {target} got no answer: {cause}"))
            .hint("it may have been carried out: check before trying again");
    }
    Error::new(Code::Unavailable, format!("{target} gave no answer: {cause}"))
}

fn unreachable(error: &reqwest::Error, target: &Endpoint, cause: &str) -> Error {
    let via = if error.proxy_url().is_some() { " through the proxy" } else { "" };
    let message = format!("cannot connect to {target}{via}: {cause}");
    if cause.contains("certificate") {
        return Error::new(Code::Failed, message).hint(
            "a private authority must be in the system's trust store, or in SSL_CERT_FILE when the daemon starts",
        );
    }
    let unavailable = Error::new(Code::Unavailable, message);
    let mut kinds = causes(error).filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
    if cfg!(target_os = "macos") && kinds.any(|kind| kind == io::ErrorKind::HostUnreachable) {
        return unavailable.hint("on your own network, allow Local Network in System Settings > Privacy & Security");
    }
    unavailable
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An empty list stands for any public host.
    fn egress(entries: &[&str]) -> Egress {
        let entries: Vec<_> = entries.iter().map(|entry| entry.parse().unwrap()).collect();
        Egress {
            instance: "shop".parse().unwrap(),
            network: Network::new(&entries, &Default::default()),
            any_public_host: entries.is_empty(),
            fake_ip_dns: false,
            own_port: None,
            pool: Arc::default(),
            tap: None,
        }
    }

    /// Checks a URL without a lookup or a socket.
    fn check(entries: &[&str], url: &str) -> Option<Code> {
        egress(entries).check(&url.parse().unwrap()).err().map(|error| error.code)
    }

    #[tokio::test]
    async fn the_daemons_port_is_refused_even_when_loopback_is_declared() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let send = async |host: &str, own_port| {
            let request = Request::new(reqwest::Method::GET, format!("http://{host}:{port}/").parse().unwrap());
            let egress = Egress { own_port: Some(own_port), ..egress(&["localhost"]) };
            // As a secret, it goes past any proxy in the developer's environment.
            egress.send(request, Stakes { effect: Effect::Read, secret: true }).await.unwrap_err().message
        };
        for host in ["localhost", "api.localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]"] {
            assert!(send(host, port).await.contains("the daemon's own"), "{host}");
        }
        let hang_up = async { drop(listener.accept().await.unwrap()) };
        assert!(tokio::join!(send("127.0.0.1", port - 1), hang_up).0.contains("gave no answer"));
    }

    #[test]
    fn only_web_urls_without_a_password_pass() {
        assert_eq!(check(&["shop.test"], "https://API.Shop.test./a"), None);
        assert_eq!(check(&["shop.test"], "https://shop.test.other.test/"), Some(Code::Undeclared));
        for url in ["ftp://shop.test/", "ws://shop.test/", "file:///etc/passwd", "https://me:pw@shop.test/"] {
            assert_eq!(check(&["shop.test"], url), Some(Code::Denied), "{url}");
        }
    }

    #[test]
    fn any_public_host_is_no_local_address_in_any_spelling() {
        assert_eq!(check(&[], "https://93.184.216.34/"), None);
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let (a, b) = random.choice([(127, 0), (10, 9), (169, 254), (192, 168), (100, 64), (0, 0)]).unwrap();
            let address = std::net::Ipv4Addr::new(a, b, random.u8(..), random.u8(..));
            let (bits, [_, _, c, d]) = (address.to_bits(), address.octets());
            for host in [
                format!("{address}."),
                format!("{bits}"),
                format!("{bits:#x}"),
                format!("0{a:o}.0{b:o}.0{c:o}.0{d:o}"),
                format!("{a}.{}", bits & 0xff_ffff),
                format!("[::ffff:{address}]"),
                format!("[64:ff9b::{address}]"),
            ] {
                assert_eq!(check(&[], &format!("http://{host}/")), Some(Code::Undeclared), "{host}");
            }
            assert_eq!(check(&[&address.to_string()], &format!("http://{bits:#x}/")), None);
        }
    }

    #[test]
    fn loopback_goes_only_through_a_proxy_on_this_machine() {
        let reaches = |proxy: &str, target: &str| {
            let matcher = hyper_util::client::proxy::matcher::Matcher::builder().all(proxy).build_lossy();
            can_reach(&matcher.intercept(&"http://any.test".parse().unwrap()).unwrap(), &target.parse().unwrap())
        };
        assert!(reaches("proxy.test:3128", "shop.test") && reaches("[::1]:3128", "localhost"));
        assert!(!reaches("proxy.test:3128", "127.0.0.1") && !reaches("proxy.test:3128", "api.localhost"));
    }
}
