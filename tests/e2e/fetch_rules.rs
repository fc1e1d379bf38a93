//! Where a plugin may connect and what a read may send. Every host here is loopback.

use serde_json::json;

use crate::{
    harness::Board,
    servers::{Server, ok, redirect},
    web_client::local_web,
};

const UNLISTED: &str = "is not in the network list of web";

fn allowing(entries: &[&str]) -> Board {
    Board::new().with_web(json!({ "network": entries }))
}

/// Answers `/<status>?<location>` with that redirect.
fn redirecting() -> Server {
    Server::http(|seen| seen.path[1..].parse().map_or_else(|_| ok("arrived"), |status| redirect(status, &seen.query)))
}

#[test]
fn nothing_is_reachable_without_the_capability_or_with_an_empty_list() {
    let server = Server::http(|_| ok(""));
    Board::new().with_web(json!({ "capabilities": [] })).get(&server.url("/")).fails(3, "fetch");
    allowing(&[]).get(&server.url("/")).fails(3, UNLISTED);
    assert!(server.seen().is_empty());

    let board = allowing(&[&server.host()]);
    board.get(&server.url("/")).ok();
    board.sh("policy cap-disable web fetch").ok();
    board.get(&server.url("/")).fails(3, "fetch");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn an_entry_covers_its_subdomains_and_its_port_and_no_lookalike() {
    let (server, other) = (Server::http(|_| ok("")), Server::http(|_| ok("")));
    let board = allowing(&[&format!("Shop.localhost.:{}", server.port), "127.0.0.1"]);
    for host in ["shop.localhost", "api.shop.localhost", "SHOP.localhost."] {
        board.get(&server.url_at(host, "/")).ok();
    }
    for host in ["myshop.localhost", "shop.localhost.other.localhost", "localhost"] {
        board.get(&server.url_at(host, "/")).fails(3, &format!("{host}:{} {UNLISTED}", server.port));
    }
    board.get(&other.url_at("shop.localhost", "/")).fails(3, UNLISTED);
    assert_eq!((server.seen().len(), other.seen().len()), (3, 0));
}

#[test]
fn a_public_suffix_is_no_entry() {
    let board = Board::new();
    let manifest = json!({ "name": "web", "capabilities": ["fetch"], "network": ["com"], "commands": { "a": {} } });
    let folder = board.write_plugin(manifest, "export default { commands: { a() {} } };");
    board.run(&["install", folder.to_str().unwrap(), "--yes"]).fails(2, "public suffix");
}

#[test]
fn loopback_is_refused_in_any_spelling_and_behind_a_name_unless_it_is_declared() {
    let server = Server::http(|_| ok(""));
    let (declared, undeclared) = (allowing(&["api.localhost", "127.0.0.1"]), allowing(&["api.localhost"]));
    for host in ["api.localhost", "127.0.0.1", "127.1", "2130706433", "0x7f.0.0.1", "0177.0.0.1"] {
        declared.get(&server.url_at(host, "/")).ok();
        undeclared.get(&server.url_at(host, "/")).fails(3, "127.0.0.1");
    }
    undeclared.get(&server.url_at("[::ffff:127.0.0.1]", "/")).fails(3, UNLISTED);
    assert_eq!(server.seen().len(), 6);
}

#[test]
fn a_setting_grants_one_host_and_takes_it_back() {
    let (first, second) = (Server::http(|_| ok("")), Server::http(|_| ok("")));
    let board = Board::new().with_web(json!({
        "network": ["{config.host}"],
        "readRequests": ["POST https://{config.host}/search"],
        "config": { "type": "object", "properties": { "host": { "type": "string" } } },
    }));
    board.get(&first.url("/")).fails(3, UNLISTED);
    board.run(&["config", "set", "web", "host", &first.url("")]).ok();
    board.fetch("read", &first.url("/search"), json!({ "method": "POST" })).ok();
    board.get(&second.url("/")).fails(3, UNLISTED);
    board.run(&["config", "set", "web", "host", &second.host()]).ok();
    board.get(&second.url("/")).ok();
    board.get(&first.url("/")).fails(3, UNLISTED);
}

#[test]
fn the_list_is_checked_at_each_redirect() {
    let (server, listed, unlisted) = (redirecting(), redirecting(), redirecting());
    let board = allowing(&[&server.host(), &listed.host()]);
    let response = board.get(&server.url(&format!("/302?{}", listed.url("/end")))).json();
    assert_eq!((&response["url"], &response["redirected"]), (&json!(listed.url("/end")), &json!(true)));
    board.get(&server.url(&format!("/302?{}", listed.url(&format!("/301?{}", unlisted.url("/")))))).fails(3, UNLISTED);
    board.get(&server.url(&format!("/302?ftp://{}/", listed.host()))).fails(3, "only http and https");
    assert!(unlisted.seen().is_empty());
}

#[test]
fn redirects_are_limited_and_can_be_left_to_the_plugin() {
    let (board, server) = (local_web(), redirecting());
    let chain = |length| server.url(&format!("{}/end", "/302?".repeat(length)));
    assert_eq!(board.get(&chain(10)).json()["text"], "arrived");
    board.get(&chain(11)).fails(5, "redirects limit of 10");
    assert_eq!(board.fetch("read", &chain(1), json!({ "redirect": "manual" })).json()["headers"]["location"], "/end");
    board.fetch("read", &chain(1), json!({ "redirect": "error" })).fails(1, "302 redirect");
}

#[test]
fn a_redirect_changes_method_body_and_headers_as_on_the_web() {
    let (board, server, other) = (local_web(), redirecting(), redirecting());
    for (status, method, body) in
        [(301, "GET", ""), (302, "GET", ""), (303, "GET", ""), (307, "POST", "hello"), (308, "POST", "hello")]
    {
        board.post(&server.url(&format!("/{status}?/end"))).ok();
        let seen = server.last();
        assert_eq!((seen.method.as_str(), &seen.body[..]), (method, body.as_bytes()), "{status}");
        assert_eq!(seen.header("content-type").is_some(), method == "POST");
    }
    let init = json!({ "headers": { "authorization": "mine", "cookie": "a=b" } });
    board.fetch("read", &server.url("/302?/end"), init.clone()).ok();
    assert_eq!(server.last().header("authorization"), Some("mine"));
    board.fetch("read", &server.url(&format!("/302?{}", other.url("/end"))), init).ok();
    assert_eq!(["authorization", "cookie", "referer"].map(|name| other.last().headers.contains_key(name)), [false; 3]);
}

#[test]
fn a_read_sends_only_get_head_and_its_read_requests() {
    let server = redirecting();
    let reads = ["/search", "/307"].map(|path| format!("POST {}", server.url(path)));
    let board = Board::new().with_web(json!({ "network": [server.host()], "readRequests": reads }));
    let send = |command, method, path| board.fetch(command, &server.url(path), json!({ "method": method }));
    for (method, path) in [("GET", "/a"), ("head", "/a"), ("POST", "/search?q=1"), ("POST", "/307?/search")] {
        send("read", method, path).ok();
    }
    let allowed = server.seen().len();
    let writes = [("POST", "/a"), ("PUT", "/search"), ("POST", "/search/../a"), ("DELETE", "/a"), ("OPTIONS", "/a")];
    for (method, path) in writes {
        send("read", method, path).fails(3, "read");
    }
    send("read", "POST", "/307?/a").fails(3, "read");
    assert_eq!(server.requests()[allowed..], ["POST /307"]);
    for (method, path) in writes {
        send("write", method, path).ok();
    }
}

#[test]
fn a_method_override_counts_as_the_method_that_it_names() {
    let (board, server) = (local_web(), Server::http(|_| ok("")));
    for name in ["X-HTTP-Method-Override", "x-http-method", "X_Method_Override"] {
        let send = |command, method| board.fetch(command, &server.url("/"), json!({ "headers": { name: method } }));
        send("read", "delete").fails(3, "read");
        send("read", "GET").ok();
        send("write", "DELETE").ok();
    }
    board.get(&server.url("/?%5Fmethod=DELETE")).fails(3, "read");
    board.get(&server.url("/?method=DELETE")).ok();
    assert_eq!(server.seen().len(), 7);
}

#[test]
fn headers_that_route_a_request_are_the_brokers() {
    let (board, server) = (local_web(), Server::http(|_| ok("")));
    for name in ["Host", "Transfer-Encoding", "Upgrade", "Proxy-Authorization"] {
        board.fetch("read", &server.url("/"), json!({ "headers": { name: "localhost" } })).fails(3, "may not set");
    }
    let init =
        json!({ "method": "POST", "body": "hello", "headers": { "content-length": "2", "connection": "close" } });
    board.fetch("write", &server.url("/"), init).ok();
    assert_eq!((server.seen().len(), &server.last().body[..]), (1, &b"hello"[..]));
}

#[test]
fn the_audit_log_has_each_hop_without_its_query() {
    let (board, server) = (local_web(), redirecting());
    board.post(&server.url("/303?/end?private=1")).ok();
    let record = &board.audit("--plugin web --command write")[0];
    let mut steps: Vec<_> =
        record["steps"].as_array().unwrap().iter().map(|step| json!([step["request"], step["target"]])).collect();
    steps.sort_by_key(|step| step[0] == "fetch.read");
    let host = server.host();
    assert_eq!(
        steps,
        [json!(["fetch.write", format!("POST {host}/303")]), json!(["fetch.read", format!("GET {host}/end")])]
    );
}
