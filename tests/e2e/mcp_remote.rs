//! Remote MCP servers: Streamable HTTP under the network rules, and keys.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU32, Ordering},
};

use serde_json::{Value, json};

use crate::{
    harness::{Board, CANARY},
    mcp_server::{OnProbe, StandIn, tool},
    servers::{Answer, Seen, Server, redirect, reply, write_authority},
};

pub fn stand_in() -> StandIn {
    StandIn::new([tool("look", true), tool("change", false), tool("crash", false)])
}

/// Answers as `first` does, or else as the stand-in.
pub fn behind(server: &StandIn, first: impl Fn(&Seen) -> Option<Answer> + Send + Sync + 'static) -> Server {
    let server = server.clone();
    Server::http(move |seen| first(seen).unwrap_or_else(|| server.answer_http(seen)))
}

pub fn add(board: &Board, url: &str, flags: &str) {
    board.sh(&format!("mcp add s --yes --url '{url}' {flags}")).ok();
}

#[test]
fn both_eras_work_over_http() {
    for on_probe in [OnProbe::Answer, OnProbe::Refuse] {
        let (board, server) = (Board::new(), stand_in());
        server.script().on_probe = on_probe;
        let http = server.http();
        add(&board, &http.url("/mcp"), "");
        assert!(http.seen().is_empty());
        board.sh("enable s").ok();
        assert_eq!(board.sh("s look").ok(), "look ran");
        assert_eq!(server.got("initialize").len(), usize::from(on_probe == OnProbe::Refuse));
    }
}

#[test]
fn https_needs_a_trusted_certificate() {
    let server = stand_in();
    let https = Server::https(move |seen| server.answer_http(seen));
    let board = Board::new();
    add(&board, &https.url("/mcp"), "");
    board.sh("enable s").fails(1, "certificate");
    board.sh("daemon stop").ok();
    let authority = board.path("authority.pem");
    write_authority(&authority);
    board.with_variable("SSL_CERT_FILE", authority).sh("enable s").ok();
}

#[test]
fn a_redirect_is_followed_within_the_origin_and_nowhere_else() {
    let (board, server) = (Board::new(), stand_in());
    let other = server.http();
    let elsewhere = other.url("/mcp");
    let http = behind(&server, move |seen| match seen.path.as_str() {
        "/mcp" => Some(redirect(307, "/mcp/").into()),
        "/away" => Some(redirect(307, &elsewhere).into()),
        _ => None,
    });
    add(&board, &http.url("/away"), "");
    board.sh("enable s").fails(1, "307");
    assert!(other.seen().is_empty());
    add(&board, &http.url("/mcp"), "");
    board.sh("enable s").ok();
    board.sh("s look").ok();
}

#[test]
fn a_setting_cannot_lead_outside_the_network_list() {
    let (board, declared, other) = (Board::new(), stand_in().http(), stand_in().http());
    let manifest = json!({
        "name": "s", "capabilities": ["mcp", "secrets"], "network": [declared.host()],
        "config": { "type": "object", "properties": { "host": { "type": "string" } } },
        "mcp": { "url": "http://{config.host}/mcp" },
    });
    board.install(manifest, "");
    board.run(&["config", "set", "s", "host", &other.host()]).ok();
    board.sh("enable s").fails(3, "network list");
    assert!(other.seen().is_empty());
    board.run(&["config", "set", "s", "host", &declared.host()]).ok();
    board.sh("enable s").ok();
}

#[test]
fn keys_in_headers_and_the_query_go_to_the_secret_store() {
    let (board, server) = (Board::new(), stand_in());
    let good = format!("Bearer {CANARY}");
    let http =
        behind(&server, move |seen| (seen.header("authorization") != Some(&good)).then(|| reply(401, &[], "").into()));
    let flags = format!("--header 'Authorization: Bearer {CANARY}' --header 'X-Team: {{team}}' --header 'X-V: 2'");
    add(&board, &http.url(&format!("/mcp?v=2&api_key={CANARY}%2B")), &flags);
    board.sh("enable s").fails(4, "secrets set s team");
    board.set_secret("s", "team", "red-team-one");
    board.sh("enable s").ok();
    board.sh("s look").ok();
    let seen = http.last();
    assert_eq!((seen.header("x-team"), seen.query.clone()), (Some("red-team-one"), format!("v=2&api_key={CANARY}%2B")));
    assert_eq!(seen.header("x-v"), Some("2"));
    assert!(!board.sh("secrets list s").ok().contains("x-v"));
    assert!(!board.sh("info s").ok().contains(CANARY));

    board.set_secret("s", "authorization", "a-wrong-token");
    board.sh("s change").fails(4, "refused its credentials");
    board.sh("login s").fails(2, "no OAuth login");
}

#[test]
fn a_forgotten_session_is_begun_again() {
    let (board, server) = (Board::new(), stand_in());
    server.script().on_probe = OnProbe::Refuse;
    let forgets = Arc::new(AtomicBool::new(false));
    let forgotten = forgets.clone();
    let http = behind(&server, move |seen| {
        let request: Value = serde_json::from_slice(&seen.body).ok()?;
        let error = json!({ "code": -32000, "message": "Bad Request: No valid session ID provided" });
        let refusal = json!({ "jsonrpc": "2.0", "id": request["id"], "error": error }).to_string();
        let is_refused = request["method"] == "tools/call" && forgotten.swap(false, Ordering::SeqCst);
        is_refused.then(|| reply(400, &[("content-type", "application/json")], refusal).into())
    });
    add(&board, &http.url("/mcp"), "");
    board.sh("enable s").ok();
    forgets.store(true, Ordering::SeqCst);
    board.sh("s look").ok();
    forgets.store(true, Ordering::SeqCst);
    board.sh("s change").fails(1, "session");
    board.sh("s change").ok();
    assert_eq!(server.got("initialize").len(), 3);
}

#[test]
fn a_write_is_unknown_only_if_it_may_have_arrived() {
    let board = Board::new();
    let server = StandIn::new(["crash", "busy", "broken"].map(|name| tool(name, false)));
    let http = behind(&server, |seen| match seen.header("mcp-name")? {
        "busy" => Some(reply(429, &[("retry-after", "7")], "").into()),
        "broken" => Some(reply(502, &[], "").into()),
        _ => None,
    });
    add(&board, &http.url("/mcp"), "");
    board.sh("enable s").ok();
    board.sh("s crash").fails(7, "check before");
    board.sh("s broken").fails(7, "502");
    assert_eq!(board.sh("s busy --json").fails(5, "429").error()["retryAfter"], 7);
    assert_eq!(http.seen().iter().filter(|seen| seen.header("mcp-name").is_some()).count(), 3);
    drop(http);
    board.sh("daemon stop").ok();
    board.sh("s crash").fails(1, "cannot connect");
}

#[test]
fn a_new_session_is_checked_against_the_pins_before_a_call_is_sent_again() {
    let (board, server) = (Board::new(), stand_in());
    server.script().on_probe = OnProbe::Refuse;
    let restarts = Arc::new(AtomicU32::new(0));
    let (session, inner) = (restarts.clone(), server.clone());
    let http = Server::http(move |seen| {
        let session = session.load(Ordering::SeqCst).to_string();
        if seen.header("mcp-session-id").is_some_and(|id| id != session) {
            return reply(404, &[], "").into();
        }
        let mut answer = inner.answer_http(seen);
        if let Answer::Reply(reply) = &mut answer {
            reply.headers_mut().insert("mcp-session-id", session.parse().unwrap());
        }
        answer
    });
    add(&board, &http.url("/mcp"), "");
    board.sh("enable s").ok();
    restarts.fetch_add(1, Ordering::SeqCst);
    board.sh("s change").ok();
    server.script().tools[1]["description"] = "Something else".into();
    restarts.fetch_add(1, Ordering::SeqCst);
    board.sh("s change").fails(4, "held");
    assert_eq!(server.got("tools/call").len(), 1);
}

#[test]
fn an_error_settles_a_write_only_if_it_is_a_refusal() {
    let board = Board::new();
    let server = StandIn::new([tool("internal", false), tool("late", false), tool("bad", false), tool("look", true)]);
    let http = behind(&server, |seen| {
        let (status, code) = match seen.header("mcp-name")? {
            "bad" => (400, -32602),
            "late" => (200, -32001),
            _ => (504, -32603),
        };
        let request: Value = serde_json::from_slice(&seen.body).ok()?;
        let error = json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": "no luck" } });
        Some(reply(status, &[("content-type", "application/json")], error.to_string()).into())
    });
    add(&board, &http.url("/mcp"), "");
    board.sh("enable s").ok();
    for (command, status) in [("internal", 7), ("late", 7), ("bad", 2), ("look", 1)] {
        board.run(&["s", command]).fails(status, "no luck");
    }
}
