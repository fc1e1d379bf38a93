//! Secrets that the broker attaches: where they go, and that they never come back.

use std::{io::Write, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    harness::{Board, CANARY},
    servers::{Proxy, Server, ok, redirect, reply, streamed},
    web_client::trusting_board,
};

const WITHHELD: &str = "holds the credential";

fn manifest(host: &str, mut credential: Value) -> Value {
    credential["hosts"] = json!([host]);
    json!({ "network": ["localhost"], "credentials": [credential] })
}

fn bearer() -> Value {
    json!({ "header": "Authorization", "value": "Bearer {token}" })
}

fn board_with(server: &Server, credential: Value) -> Board {
    let board = trusting_board().with_web(manifest(&server.host(), credential));
    board.set_secret("web", "token", CANARY);
    board
}

#[test]
fn each_kind_is_attached_in_place_of_the_plugins_own() {
    let server = Server::https(|_| ok(""));
    let send = |credential| {
        let init = json!({ "headers": { "authorization": "mine" } });
        let response = board_with(&server, credential).fetch("read", &server.url("/?key=mine&a=b%20c"), init);
        assert!(!response.ok().contains(CANARY));
        server.last()
    };
    let authorization: Vec<_> = send(bearer()).headers.get_all("authorization").iter().cloned().collect();
    assert_eq!(authorization, [format!("Bearer {CANARY}")]);
    assert_eq!(send(json!({ "query": "key", "value": "{token}" })).query, format!("a=b%20c&key={CANARY}"));
    let basic = send(json!({ "basic": { "username": "me", "password": "{token}" } }));
    assert_eq!(basic.header("authorization").unwrap(), format!("Basic {}", STANDARD.encode(format!("me:{CANARY}"))));
}

#[test]
fn only_the_exact_host_and_port_get_it() {
    let (server, other) = (Server::https(|_| ok("")), Server::https(|_| ok("")));
    let board = board_with(&server, bearer());
    for url in [server.url("/"), server.url_at("api.localhost", "/"), other.url("/")] {
        board.get(&url).ok();
    }
    let seen = [server.seen(), other.seen()].concat();
    assert_eq!(
        seen.iter().map(|seen| seen.headers.contains_key("authorization")).collect::<Vec<_>>(),
        [true, false, false]
    );
}

#[test]
fn without_tls_it_goes_straight_to_the_local_address_and_past_no_proxy() {
    let (server, proxy) = (Server::http(|_| ok("")), Proxy::start());
    let board = Board::new().with_variable("HTTP_PROXY", proxy.url()).with_web(manifest(&server.host(), bearer()));
    board.set_secret("web", "token", CANARY);
    board.get(&server.url("/")).ok();
    assert!(server.last().headers.contains_key("authorization") && proxy.heads().is_empty());
    board.get(&server.url_at("api.localhost", "/")).ok();
    assert_eq!(proxy.heads().len(), 1);
}

#[test]
fn it_follows_a_redirect_within_the_origin_and_never_out_of_it_or_back() {
    let bounce = || Server::https(|seen| if seen.query.is_empty() { ok("") } else { redirect(302, &seen.query) });
    let (server, other) = (bounce(), bounce());
    let credentials = json!([{ "hosts": [server.host(), other.host()], "header": "X-Key", "value": "{token}" }]);
    let board = trusting_board().with_web(json!({ "network": ["localhost"], "credentials": credentials }));
    board.set_secret("web", "token", CANARY);
    board.get(&server.url(&format!("/a?/b?{}", other.url(&format!("/c?{}", server.url("/d")))))).ok();
    let keys =
        |server: &Server| server.seen().iter().map(|seen| seen.headers.contains_key("x-key")).collect::<Vec<_>>();
    assert_eq!((keys(&server), keys(&other)), (vec![true, true, false], vec![false]));
}

#[test]
fn a_redirect_may_repeat_a_query_credential_only_to_its_own_origin() {
    let other = Server::https(|_| ok(""));
    let elsewhere = other.url("/");
    let server = Server::https(move |seen| match seen.path.as_str() {
        "/slash" => redirect(301, &format!("/slash/?{}", seen.query)),
        "/away" => redirect(302, &format!("{elsewhere}?{}", seen.query)),
        _ => ok(""),
    });
    let board = board_with(&server, json!({ "query": "key", "value": "{token}" }));
    assert_eq!(board.get(&server.url("/slash?a=1")).json()["url"], server.url("/slash/?a=1"));
    assert_eq!(server.last().query, format!("a=1&key={CANARY}"));
    board.get(&server.url("/away")).fails(3, WITHHELD);
    board.fetch("read", &server.url("/slash"), json!({ "redirect": "manual" })).fails(3, WITHHELD);
    assert!(other.seen().is_empty());
}

#[test]
fn a_response_that_hands_the_token_back_fails_in_any_form() {
    let server = Server::https(|seen| {
        let sent = seen.header("authorization").unwrap();
        match &seen.path[1..] {
            "header" => reply(200, &[("x-echo", sent)], ""),
            "body" => reply(401, &[], format!("{sent} is wrong")),
            "base64" => ok(STANDARD.encode(sent)),
            "hex" => ok(hex::encode_upper(sent)),
            "percent" => ok(sent.replace('-', "%2d")),
            "late" => ok("a".repeat(1 << 20) + sent),
            "gzip" => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
                encoder.write_all(sent.repeat(9).as_bytes()).unwrap();
                reply(200, &[("content-encoding", "gzip")], encoder.finish().unwrap())
            }
            "zstd" => reply(200, &[("content-encoding", "zstd")], "unreadable"),
            _ => ok(sent[..sent.len() - 1].to_owned()),
        }
    });
    let board = board_with(&server, bearer());
    for form in ["header", "body", "base64", "hex", "percent", "late", "gzip"] {
        assert!(!board.get(&server.url(&format!("/{form}"))).fails(3, WITHHELD).stderr.contains(CANARY));
    }
    board.get(&server.url("/zstd")).fails(3, "cannot be checked");
    assert_eq!(board.get(&server.url("/near")).json()["text"], format!("Bearer {}", &CANARY[..CANARY.len() - 1]));
}

#[test]
fn a_token_that_trickles_in_reaches_the_plugin_not_even_in_part() {
    let server = Server::https(|_| {
        let pieces = ["event\n", &CANARY[..9], &CANARY[9..]].map(Bytes::from);
        streamed(stream::iter(pieces).then(async |piece| {
            tokio::time::sleep(Duration::from_millis(20)).await;
            Ok(piece)
        }))
    });
    let body = r#"let text = "";
        try {
            for await (const bytes of (await host.fetch(url)).body) text += String.fromCharCode(...bytes);
        } catch (error) {
            return [text, error.code];
        }"#;
    let board = trusting_board().with_web_script(manifest(&server.host(), bearer()), body);
    board.set_secret("web", "token", CANARY);
    let result = board.script(&server.url("/")).json();
    assert!(result == json!(["event\n", "denied"]) || result == json!(["", "denied"]), "{result}");
}

#[test]
fn a_user_name_or_a_short_password_in_a_response_is_ordinary_text() {
    let server = Server::https(|seen| match seen.path.as_str() {
        "/echo" => ok(seen.header("authorization").unwrap().to_owned()),
        _ => ok("someone@mail.test is an admin"),
    });
    let board = trusting_board()
        .with_web(manifest(&server.host(), json!({ "basic": { "username": "{user}", "password": "{pass}" } })));
    board.set_secret("web", "user", "someone@mail.test");
    board.set_secret("web", "pass", "admin");
    assert_eq!(board.get(&server.url("/me")).json()["text"], "someone@mail.test is an admin");
    board.get(&server.url("/echo")).fails(3, WITHHELD);
}

#[test]
fn a_missing_secret_exits_4_with_the_command_that_sets_it_unless_it_is_optional() {
    let server = Server::https(|_| ok(""));
    let board = trusting_board().with_web(manifest(&server.host(), bearer()));
    board.post(&server.url("/")).fails(4, "switchboard secrets set web token");
    assert!(server.seen().is_empty());

    let mut optional = bearer();
    optional["optional"] = true.into();
    trusting_board().with_web(manifest(&server.host(), optional)).get(&server.url("/")).ok();
    assert_eq!(server.last().header("authorization"), None);
}

#[test]
fn each_instance_has_its_own_and_policy_can_stop_it() {
    let server = Server::https(|_| ok(""));
    let board = board_with(&server, bearer());
    board.sh("instance add web work").ok();
    let as_work = || board.run(&["web@work", "read", &server.url("/")]);
    as_work().fails(4, "switchboard secrets set web@work token");
    board.set_secret("web@work", "token", &format!("{CANARY}-work"));
    board.sh("policy cap-disable web secrets").ok();
    board.get(&server.url("/")).fails(3, "secrets");
    as_work().ok();
    assert_eq!(server.seen().len(), 1);
    assert_eq!(server.last().header("authorization").unwrap(), format!("Bearer {CANARY}-work"));
}

#[test]
fn the_plugin_cannot_read_it_and_each_use_is_audited() {
    let server = Server::https(|_| ok(""));
    let board =
        trusting_board().with_web_script(manifest(&server.host(), bearer()), r#"return host.secrets.get("token");"#);
    board.set_secret("web", "token", CANARY);
    assert!(!board.script("").fails(3, "token").stdout.contains(CANARY));
    let uses = || {
        board
            .audit("")
            .iter()
            .filter(|record| record["kind"] == "secret" && record.to_string().contains(&server.host()))
            .count()
    };
    assert_eq!(uses(), 0);
    board.get(&server.url("/")).ok();
    board.get(&server.url("/")).ok();
    assert_eq!(uses(), 2);
}

#[test]
fn a_secret_cannot_add_a_header_or_show_in_an_error() {
    let server = Server::https(|_| crate::servers::Answer::HangUp);
    let board = board_with(&server, json!({ "query": "key", "value": "{token}" }));
    assert!(!board.get(&server.url("/")).fails(1, "gave no answer").stderr.contains(CANARY));

    let board = board_with(&server, bearer());
    board.set_secret("web", "token", &format!("{CANARY}\r\nX-More: 1"));
    assert!(!board.get(&server.url("/")).fails(1, "line break").stderr.contains(CANARY));
    assert_eq!(server.seen().len(), 1);
}
