//! `oauth2` credentials and `switchboard login`, against an authorization server on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Child,
    sync::{Arc, Mutex},
};

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use switchboard_fetch::oauth::parameter;
use url::{Position, Url};

use crate::{
    harness::{Board, CANARY, Run},
    servers::{Reply, Seen, Server, ok, reply},
    web_client::trusting_board,
};

/// A service whose tokens are numbered. Only the newest access token and refresh token work.
#[derive(Default)]
struct Service {
    issued: u32,
    /// The life in seconds of the next token, after which they last an hour.
    next_life: Option<u32>,
    access_revoked: bool,
    refresh_revoked: bool,
    reads_secret_from_body: bool,
    challenge: String,
}

impl Service {
    fn answer(&mut self, seen: &Seen) -> Reply {
        let access = format!("{CANARY}-access-{}", self.issued);
        match seen.path.as_str() {
            "/token" => self.token(seen),
            _ if self.access_revoked || seen.header("authorization") != Some(&format!("Bearer {access}")) => {
                reply(401, &[], "")
            }
            "/echo" => ok(access),
            _ => ok(self.issued.to_string()),
        }
    }

    fn token(&mut self, seen: &Seen) -> Reply {
        let answer = |status, body: Value| reply(status, &[("content-type", "application/json")], body.to_string());
        let field = |name| seen.parameter(name).unwrap_or_default();
        let knows_client = match self.reads_secret_from_body {
            true => field("client_secret") == CANARY,
            false => {
                seen.header("authorization") == Some(&format!("Basic {}", STANDARD.encode(format!("app:{CANARY}"))))
            }
        };
        let is_granted = match field("grant_type").as_str() {
            "authorization_code" => {
                field("code") == "good"
                    && URL_SAFE_NO_PAD.encode(Sha256::digest(field("code_verifier"))) == self.challenge
            }
            "refresh_token" => {
                !self.refresh_revoked && field("refresh_token") == format!("{CANARY}-refresh-{}", self.issued)
            }
            _ if knows_client => true,
            _ => return answer(401, json!({ "error": "invalid_client" })),
        };
        if !is_granted {
            return answer(400, json!({ "error": "invalid_grant", "error_description": field("refresh_token") }));
        }
        (self.issued, self.access_revoked) = (self.issued + 1, false);
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{CANARY}-{kind}-{}", self.issued));
        let life = self.next_life.take().unwrap_or(3600);
        answer(
            200,
            json!({ "access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": life }),
        )
    }
}

struct Setup {
    board: Board,
    server: Server,
    service: Arc<Mutex<Service>>,
}

const MANY_AT_ONCE: &str =
    "return Promise.all(Array.from({ length: 12 }, async () => (await host.fetch(url)).json()));";

fn manifest(server: &Server, fields: Value) -> Value {
    let mut oauth2 = json!({ "tokenUrl": server.url("/token"), "clientId": "app", "scopes": ["read", "write"] });
    oauth2.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "network": [server.host()], "credentials": [{ "hosts": [server.host()], "oauth2": oauth2 }] })
}

impl Setup {
    fn new(fields: impl Fn(&Server) -> Value) -> Self {
        let service = Arc::<Mutex<Service>>::default();
        let shared = Arc::clone(&service);
        let server = Server::https(move |seen| shared.lock().unwrap().answer(seen));
        let board = trusting_board().with_web_script(manifest(&server, fields(&server)), MANY_AT_ONCE);
        Self { board, server, service }
    }

    fn with_browser() -> Self {
        Self::new(
            |server| json!({ "authorizationUrl": server.url("/authorize"), "params": { "access_type": "offline" } }),
        )
    }

    fn with_client_credentials() -> Self {
        Self::new(
            |_| json!({ "flow": "clientCredentials", "clientSecret": "{secret}", "params": { "audience": "api" } }),
        )
    }

    /// Runs `login` up to the URL that it prints.
    fn start_login(&self) -> (Child, Url) {
        let mut login = self.board.command(&["login", "web", "--no-browser"]).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(login.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let Ok(page) = line.trim().parse() else { panic!("{:?}", login.wait_with_output()) };
        self.service.lock().unwrap().challenge = parameter(&page, "code_challenge").unwrap();
        (login, page)
    }

    fn log_in_with(&self, answer: &str) -> Run {
        let (login, page) = self.start_login();
        come_back(&page, &format!("{answer}&state={}", parameter(&page, "state").unwrap()));
        login.wait_with_output().unwrap().into()
    }

    fn log_in(&self) {
        self.log_in_with("code=good").ok();
    }

    fn call(&self) -> Run {
        self.board.get(&self.server.url("/me"))
    }

    fn token_requests(&self) -> Vec<Seen> {
        self.server.seen().into_iter().filter(|seen| seen.path == "/token").collect()
    }
}

/// Plays the browser that the service sends back, and gives the page that it is shown.
fn come_back(page: &Url, query: &str) -> String {
    let target: Url = format!("{}?{query}", parameter(page, "redirect_uri").unwrap()).parse().unwrap();
    assert_eq!(target.host_str(), Some("127.0.0.1"));
    let mut socket = TcpStream::connect(target.authority()).unwrap();
    write!(socket, "GET {} HTTP/1.1\r\nHost: localhost\r\n\r\n", &target[Position::BeforePath..]).unwrap();
    let mut shown = String::new();
    socket.read_to_string(&mut shown).unwrap();
    shown
}

#[test]
fn a_login_uses_pkce_outlasts_the_daemon_and_ends_with_logout() {
    let setup = Setup::with_browser();
    setup.call().fails(4, "switchboard login web");
    let (login, page) = setup.start_login();
    let asked =
        ["client_id", "scope", "code_challenge_method", "access_type"].map(|name| parameter(&page, name).unwrap());
    assert_eq!(asked, ["app", "read write", "S256", "offline"]);

    let _idle =
        TcpStream::connect(Url::parse(&parameter(&page, "redirect_uri").unwrap()).unwrap().authority()).unwrap();
    assert!(come_back(&page, "code=good&state=forged").starts_with("HTTP/1.1 404"));
    assert!(setup.server.seen().is_empty());
    assert!(come_back(&page, &format!("code=good&state={}", parameter(&page, "state").unwrap())).contains("logged in"));
    let login = Run::from(login.wait_with_output().unwrap());
    assert!(login.status == 0 && !format!("{login:?}").contains(CANARY), "{login:?}");
    assert_eq!(setup.token_requests()[0].parameter("redirect_uri"), parameter(&page, "redirect_uri"));

    setup.board.kill_daemon();
    assert_eq!(setup.call().json()["text"], "1");
    setup.board.get(&setup.server.url("/echo")).fails(3, "holds the credential");
    setup.board.sh("logout web").ok();
    setup.call().fails(4, "switchboard login web");
}

#[test]
fn a_login_that_is_turned_down_says_why_and_keeps_the_old_one() {
    let setup = Setup::with_browser();
    setup.log_in();
    setup.log_in_with("error=access_denied&error_description=No+thanks").fails(4, "access_denied: No thanks");
    setup.log_in_with("code=bad").fails(4, "invalid_grant");
    assert_eq!(setup.call().json()["text"], "1");
}

#[test]
fn many_requests_share_one_refresh() {
    let setup = Setup::with_browser();
    setup.service.lock().unwrap().next_life = Some(0);
    setup.log_in();
    assert_eq!(setup.board.script(&setup.server.url("/me")).json(), json!(vec![2; 12]));
    setup.service.lock().unwrap().access_revoked = true;
    assert_eq!(setup.board.script(&setup.server.url("/me")).json(), json!(vec![3; 12]));
    assert_eq!(setup.token_requests().len(), 3);
}

#[test]
fn a_dry_run_keeps_the_refresh_token_that_it_was_given() {
    let setup = Setup::with_browser();
    setup.service.lock().unwrap().next_life = Some(0);
    setup.log_in();
    setup.board.run(&["web", "script", &setup.server.url("/me"), "--dry-run"]).ok();
    assert_eq!(setup.call().json()["text"], "2");
}

#[test]
fn a_refused_refresh_asks_for_a_login_without_showing_the_token() {
    let setup = Setup::with_browser();
    setup.service.lock().unwrap().next_life = Some(0);
    setup.log_in();
    setup.service.lock().unwrap().refresh_revoked = true;
    assert!(!setup.call().fails(4, "switchboard login web").stderr.contains(CANARY));
    setup.log_in();
    setup.call().ok();
}

#[test]
fn tokens_are_not_sent_to_the_endpoint_of_a_later_manifest() {
    let (setup, other) = (Setup::with_browser(), Server::https(|_| reply(401, &[], "")));
    setup.log_in();
    let mut changed = manifest(&other, json!({ "authorizationUrl": other.url("/authorize") }));
    changed["version"] = "2.0.0".into();
    let board = setup.board.with_web(changed);
    board.get(&other.url("/me")).fails(4, "switchboard login web");
    assert!(other.seen().is_empty());
}

#[test]
fn client_credentials_need_only_their_secret() {
    let setup = Setup::with_client_credentials();
    setup.call().fails(4, "switchboard secrets set web secret");
    setup.board.set_secret("web", "secret", "a-wrong-secret");
    setup.board.sh("login web").fails(1, "invalid_client");
    setup.board.set_secret("web", "secret", CANARY);
    assert_eq!(setup.board.script(&setup.server.url("/me")).json(), json!(vec![1; 12]));
    let asked = setup.token_requests().pop().unwrap();
    assert_eq!(["scope", "audience"].map(|name| asked.parameter(name).unwrap()), ["read write", "api"]);

    setup.service.lock().unwrap().reads_secret_from_body = true;
    setup.board.sh("login web").ok();
    assert_eq!(setup.call().json()["text"], "2");
}

#[test]
fn login_opens_the_browser_and_needs_an_oauth_credential() {
    use std::os::unix::fs::PermissionsExt;

    let setup = Setup::with_browser();
    setup.board.sh("login echo").fails(2, "has no OAuth login");
    let browser = setup.board.write("browser", "#!/bin/sh\nprintf %s \"$1\" > opening && mv opening opened\n");
    std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o755)).unwrap();
    let login = setup.board.command(&["login", "web"]).env("BROWSER", browser).spawn().unwrap();
    crate::harness::eventually("the browser has opened", || setup.board.path("opened").exists());
    let page: Url = std::fs::read_to_string(setup.board.path("opened")).unwrap().parse().unwrap();
    come_back(&page, &format!("error=access_denied&state={}", parameter(&page, "state").unwrap()));
    assert_eq!(Run::from(login.wait_with_output().unwrap()).stdout.trim(), page.as_str());
}
