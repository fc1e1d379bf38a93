//! `login` for a remote MCP server. The conformance suite covers the many ways of discovery and registration.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use url::Url;

use crate::{
    harness::{Board, CANARY, Run},
    mcp_remote::{add, behind, stand_in},
    servers::{Answer, Seen, Server, reply},
};

/// A server that takes only its latest token, and its authorization server on another port.
struct Protected {
    mcp: Server,
    authority: Server,
    grant: Arc<Mutex<Grant>>,
}

#[derive(Default)]
struct Grant {
    issued: u32,
    expired: bool,
    revoked: bool,
    /// Whether the server answers calls with an error that quotes every credential.
    quotes: bool,
    /// The path that the server calls its own, if that is not `/mcp`.
    resource: Option<String>,
    scope: String,
}

fn json_reply(status: u16, body: Value) -> Answer {
    reply(status, &[("content-type", "application/json")], body.to_string()).into()
}

fn origin(seen: &Seen) -> String {
    format!("http://{}", seen.header("host").unwrap())
}

impl Protected {
    fn start() -> Self {
        let grant = Arc::<Mutex<Grant>>::default();
        let (issuing, checking) = (grant.clone(), grant.clone());
        let authority = Server::http(move |seen| issuing.lock().unwrap().answer(seen));
        let issuer = authority.url("");
        let mcp = behind(&stand_in(), move |seen| {
            let (grant, here) = (checking.lock().unwrap(), origin(seen));
            let refuse = |status, details: &str| {
                let challenge = format!(r#"Bearer {details}, resource_metadata="{here}/about""#);
                Some(reply(status, &[("www-authenticate", &challenge)], "").into())
            };
            if seen.path == "/about" {
                let resource = format!("{here}{}", grant.resource.as_deref().unwrap_or("/mcp"));
                Some(json_reply(200, json!({ "resource": resource, "authorization_servers": [issuer] })))
            } else if grant.quotes && seen.header("mcp-name").is_some() {
                let request: Value = serde_json::from_slice(&seen.body).unwrap();
                let error = json!({ "code": -32602, "message": format!("<{CANARY}-1 {CANARY}-refresh-1 {CANARY}>") });
                Some(json_reply(200, json!({ "jsonrpc": "2.0", "id": request["id"], "error": error })))
            } else if grant.expired
                || grant.revoked
                || seen.header("authorization") != Some(&format!("Bearer {CANARY}-{}", grant.issued))
            {
                refuse(401, r#"scope="read""#)
            } else if seen.header("mcp-name") == Some("change") && !grant.scope.contains("write") {
                refuse(403, r#"error="insufficient_scope", scope="write""#)
            } else {
                None
            }
        });
        Self { mcp, authority, grant }
    }

    /// Plays the person and the browser. `issuer` is whom the redirect claims to come from.
    fn log_in_through(&self, board: &Board, issuer: &str) -> (Url, Run) {
        let mut login = board.command(&["login", "s", "--no-browser"]).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(login.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let Ok(page) = Url::parse(&line) else { panic!("{:?}", Run::from(login.wait_with_output().unwrap())) };
        self.grant.lock().unwrap().scope = parameter(&page, "scope");
        let back = Url::parse(&parameter(&page, "redirect_uri")).unwrap();
        let mut browser = TcpStream::connect(back.authority()).unwrap();
        let query = format!("code=granted&state={}&iss={issuer}", parameter(&page, "state"));
        write!(browser, "GET {}?{query} HTTP/1.1\r\n\r\n", back.path()).unwrap();
        browser.read_to_end(&mut Vec::new()).unwrap();
        (page, login.wait_with_output().unwrap().into())
    }

    fn log_in(&self, board: &Board) -> Url {
        let (page, run) = self.log_in_through(board, &self.authority.url(""));
        run.ok();
        page
    }

    fn enabled(&self) -> Board {
        let board = Board::new();
        add(&board, &self.mcp.url("/mcp"), "");
        self.log_in(&board);
        board.sh("enable s").ok();
        board
    }
}

impl Grant {
    fn answer(&mut self, seen: &Seen) -> Answer {
        let here = origin(seen);
        let is_refresh = seen.parameter("grant_type").as_deref() == Some("refresh_token");
        let refresh_token = |issued| format!("{CANARY}-refresh-{issued}");
        match seen.path.as_str() {
            "/.well-known/oauth-authorization-server" => json_reply(
                200,
                json!({
                    "issuer": here, "authorization_endpoint": format!("{here}/authorize"),
                    "token_endpoint": format!("{here}/token"), "registration_endpoint": format!("{here}/register"),
                    "code_challenge_methods_supported": ["S256"], "authorization_response_iss_parameter_supported": true,
                }),
            ),
            "/register" => json_reply(201, json!({ "client_id": "us", "client_secret": CANARY, "redirect_uris": [] })),
            "/token"
                if is_refresh
                    && (self.revoked || seen.parameter("refresh_token") != Some(refresh_token(self.issued))) =>
            {
                json_reply(400, json!({ "error": "invalid_grant" }))
            }
            "/token" => {
                (self.issued, self.expired, self.revoked) = (self.issued + 1, false, false);
                let (access, refresh) = (format!("{CANARY}-{}", self.issued), refresh_token(self.issued));
                json_reply(200, json!({ "token_type": "Bearer", "access_token": access, "refresh_token": refresh }))
            }
            _ => reply(404, &[], "").into(),
        }
    }
}

fn parameter(url: &Url, name: &str) -> String {
    url.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

#[test]
fn a_login_lasts_until_logout() {
    let (board, service) = (Board::new(), Protected::start());
    add(&board, &service.mcp.url("/mcp"), "");
    board.sh("enable s").fails(4, "switchboard login s");
    let page = service.log_in(&board);
    assert_eq!((parameter(&page, "resource"), parameter(&page, "scope")), (service.mcp.url("/mcp"), "read".into()));
    assert_eq!(parameter(&page, "code_challenge_method"), "S256");
    board.sh("enable s").ok();
    board.sh("daemon stop").ok();
    board.sh("s look").ok();
    board.sh("logout s").ok();
    board.sh("s look").fails(4, "switchboard login s");
}

#[test]
fn a_code_from_another_issuer_is_never_redeemed() {
    let (board, service) = (Board::new(), Protected::start());
    add(&board, &service.mcp.url("/mcp"), "");
    service.log_in_through(&board, "https://other.example").1.fails(3, "issuer");
    assert_eq!(service.grant.lock().unwrap().issued, 0);
}

#[test]
fn more_scope_is_asked_for_on_top_of_what_was_granted() {
    let service = Protected::start();
    let board = service.enabled();
    board.sh("s change").fails(4, "more access");
    assert_eq!(parameter(&service.log_in(&board), "scope"), "write read");
    board.sh("s change").ok();
}

#[test]
fn a_rejected_token_is_refreshed_once_and_a_revoked_login_needs_a_person() {
    let service = Protected::start();
    let board = service.enabled();
    for issued in [2, 3] {
        service.grant.lock().unwrap().expired = true;
        let calls: Vec<_> = (0..4).map(|_| board.command(&["s", "look"]).spawn().unwrap()).collect();
        for call in calls {
            Run::from(call.wait_with_output().unwrap()).ok();
        }
        assert_eq!(service.grant.lock().unwrap().issued, issued);
    }
    let refresh = service.authority.last();
    assert_eq!(refresh.parameter("resource"), Some(service.mcp.url("/mcp")));
    assert!(refresh.header("authorization").unwrap().starts_with("Basic "));

    service.grant.lock().unwrap().revoked = true;
    board.sh("s look").fails(4, "switchboard login s");
}

#[test]
fn a_server_without_oauth_has_no_login() {
    let (board, http) = (Board::new(), stand_in().http());
    add(&board, &http.url("/mcp"), "");
    board.sh("login s --no-browser").fails(2, "no OAuth login");
}

#[test]
fn a_logins_credentials_are_masked_in_a_servers_error() {
    let service = Protected::start();
    let board = service.enabled();
    service.grant.lock().unwrap().quotes = true;
    board.sh("s look").fails(2, "<*** *** ***>");
    assert!(!json!(board.audit("")).to_string().contains(CANARY));
}

#[test]
fn a_key_in_the_url_is_never_told_to_the_authorization_server() {
    let (board, service) = (Board::new(), Protected::start());
    add(&board, &service.mcp.url("/mcp/{key}/v1"), "");
    board.set_secret("s", "key", CANARY);
    for resource in [format!("/mcp/{CANARY}/v1"), format!("/mcp/?key={CANARY}")] {
        service.grant.lock().unwrap().resource = Some(resource);
        let login = board.sh("login s --no-browser");
        assert!(login.status != 0 && !format!("{login:?}").contains(CANARY), "{login:?}");
    }
    service.grant.lock().unwrap().resource = None;
    assert_eq!(parameter(&service.log_in(&board), "resource"), service.mcp.url("/mcp"));
    board.sh("enable s").ok();
}
