//! `host.fetch` as the web's fetch: bodies, encodings, streams, abort, TLS and proxies.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use flate2::{
    Compression,
    write::{GzEncoder, ZlibEncoder},
};
use futures::{StreamExt, channel::oneshot, stream};
use hyper::Version;
use serde_json::json;

use crate::{
    harness::Board,
    servers::{Answer, Proxy, Server, ok, redirect, reply, streamed},
    web_client::{local_script, local_web, trusting_board},
};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_response_has_its_status_headers_and_text() {
    let server = Server::http(|_| reply(404, &[("x-tag", "a"), ("x-tag", "b")], "não"));
    let init = json!({ "headers": { "X-Mine": "1" } });
    let response = local_web().fetch("read", &server.url("/a b?q=é#top"), init).json();
    assert_eq!((&response["status"], &response["text"]), (&json!(404), &json!("não")));
    assert_eq!(response["headers"]["x-tag"], "a, b");
    assert_eq!(response["url"], server.url("/a%20b?q=%C3%A9"));
    assert_eq!(server.last().header("x-mine"), Some("1"));
    assert!(server.last().header("user-agent").unwrap().starts_with("switchboard/"));
}

#[test]
fn every_kind_of_body_arrives_as_the_web_sends_it() {
    let server = Server::http(|seen| ok(seen.body.clone()));
    let board = local_script(
        r#"const form = new FormData();
        form.append("note", new File(["hi"], "a.txt"));
        const stream = ReadableStream.from([new Uint8Array([65]), new Uint8Array([66])]);
        for (const body of ["é", new URLSearchParams({ a: "b c" }), form, stream, null]) {
            await host.fetch(new Request(url, { method: "POST", body, duplex: "half" }));
        }
        const echo = await host.fetch(url, { method: "PUT", body: new Uint8Array([9, 0, 255, 9]).subarray(1, 3) });
        return [...(await echo.bytes())];"#,
    );
    assert_eq!(board.script(&server.url("/")).json(), json!([0, 255]));
    let [text, pairs, form, stream, nothing, _] = &server.seen()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((text.header("content-type"), &text.body[..]), (Some("text/plain;charset=UTF-8"), "é".as_bytes()));
    assert_eq!(pairs.body, "a=b+c");
    assert!(form.header("content-type").unwrap().starts_with("multipart/form-data; boundary="));
    assert!(str::from_utf8(&form.body).unwrap().contains("name=\"note\"; filename=\"a.txt\""));
    assert_eq!(stream.body, "AB");
    assert_eq!(nothing.header("content-length"), Some("0"));
}

#[test]
fn compressed_bodies_are_decoded() {
    let server = Server::http(|seen| {
        let coding = &seen.path[1..];
        let body = match coding {
            "gzip" => gzip(b"hello"),
            // One uncompressed block of five bytes, then an empty last block (RFC 7932).
            "br" => b"\x40\x00\x10hello\x03".to_vec(),
            _ => {
                let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(b"hello").unwrap();
                encoder.finish().unwrap()
            }
        };
        reply(200, &[("content-encoding", coding)], body)
    });
    let board = local_web();
    for coding in ["gzip", "br", "deflate"] {
        assert_eq!(board.get(&server.url(&format!("/{coding}"))).json()["text"], "hello", "{coding}");
        assert!(server.last().header("accept-encoding").unwrap().contains(coding));
    }
    assert_eq!(board.fetch("read", &server.url("/gzip"), json!({ "method": "HEAD" })).json()["text"], "");
}

#[test]
fn a_large_body_goes_up_again_after_a_redirect_and_comes_back_whole() {
    let server = Server::https(|seen| if seen.path == "/old" { redirect(307, "/new") } else { ok(seen.body.clone()) });
    let board = local_script(
        r#"const body = new Uint8Array(3_000_001);
        for (let at = 0; at < body.length; at += 1000) body[at] = at / 1000;
        const echo = await (await host.fetch(url, { method: "PUT", body })).bytes();
        for (let at = 0; at < body.length; at += 1000) if (echo[at] !== body[at]) return at;
        return echo.length;"#,
    );
    assert_eq!(board.script(&server.url("/old")).json(), 3_000_001);
    assert_eq!(server.requests(), ["PUT /old", "PUT /new"]);
    assert_eq!(server.last().header("content-length"), Some("3000001"));
}

#[test]
fn many_requests_at_once_wait_their_turn() {
    let server = Server::https(|seen| ok(seen.body.clone()));
    let board = local_script(
        r#"const echo = async (size) => (await host.fetch(url, { method: "PUT", body: new Uint8Array(size) })).bytes();
        const sizes = Array.from({ length: 150 }, (_, index) => (index < 20 ? 600_000 : index));
        return (await Promise.all(sizes.map(echo))).every((bytes, index) => bytes.length === sizes[index]);"#,
    );
    assert_eq!(board.script(&server.url("/")).json(), true);
}

#[test]
fn a_body_is_limited_after_decoding_in_both_directions() {
    let server = Server::http(|seen| {
        let body = vec![b'a'; seen.query.parse().unwrap_or(0)];
        if seen.path == "/gzip" { reply(200, &[("content-encoding", "gzip")], gzip(&body)) } else { ok(body) }
    });
    let board = local_script(r#"await host.fetch(url, { method: "PUT", body: new Uint8Array(1_048_577) });"#);
    board.sh("settings set file-size 1MiB").ok();
    for path in ["/plain", "/gzip"] {
        let at_the_limit = board.get(&server.url(&format!("{path}?1048576"))).json();
        assert_eq!(at_the_limit["text"].as_str().unwrap().len(), 1 << 20);
        board.get(&server.url(&format!("{path}?1048577"))).fails(5, "file-size limit of 1 MiB");
    }
    board.script(&server.url("/")).fails(5, "file-size limit of 1 MiB");
    assert!(server.seen().iter().all(|seen| seen.method == "GET"));
}

#[test]
fn a_stream_is_readable_before_it_ends() {
    let waiting = Arc::new(Mutex::new(None));
    let server = Server::http(move |seen| {
        if seen.path == "/more" {
            waiting.lock().unwrap().take();
            return ok("");
        }
        let (gate, opened) = oneshot::channel::<()>();
        *waiting.lock().unwrap() = Some(gate);
        streamed(stream::iter([Ok("one".into())]).chain(stream::once(opened).map(|_| Ok("two".into()))))
    });
    let board = local_script(
        r#"const parts = [];
        for await (const part of (await host.fetch(url)).body.pipeThrough(new TextDecoderStream())) {
            parts.push(part);
            await host.fetch(new URL("/more", url));
        }
        return parts;"#,
    );
    assert_eq!(board.script(&server.url("/")).json(), json!(["one", "two"]));
}

#[test]
fn a_body_that_breaks_off_is_an_error_and_not_a_short_text() {
    let server = Server::http(|_| {
        let pause = tokio::time::sleep(std::time::Duration::from_millis(20));
        streamed(stream::iter([Ok("half".into())]).chain(stream::once(pause).map(|()| Err(io::Error::other("cut")))))
    });
    let run = local_web().run(&["--json", "web", "read", &server.url("/")]);
    assert_eq!((run.status, &run.error()["code"]), (1, &json!("unavailable")));
}

#[test]
fn abort_ends_a_request_or_its_body() {
    let server = Server::http(|seen| match seen.path.as_str() {
        "/silent" => Answer::Never,
        _ => streamed(stream::iter([Ok(Bytes::from("start"))]).chain(stream::pending())).into(),
    });
    let board = local_script(
        r#"const failure = (promise) => promise.then(() => "none", (error) => error.name);
        const early = await failure(host.fetch(`${url}never`, { signal: AbortSignal.abort() }));
        const waiting = await failure(host.fetch(`${url}silent`, { signal: AbortSignal.timeout(20) }));
        const controller = new AbortController();
        const reading = failure((await host.fetch(url, { signal: controller.signal })).text());
        setTimeout(() => controller.abort(), 20);
        return [early, waiting, await reading];"#,
    );
    assert_eq!(board.script(&server.url("/")).json(), json!(["AbortError", "TimeoutError", "AbortError"]));
    assert!(!server.requests().contains(&"GET /never".into()));
}

#[test]
fn open_bodies_are_limited_and_cancelling_or_ending_the_call_frees_them() {
    let server = Server::https(|_| streamed(stream::pending()));
    let board = local_script(
        r#"for (let count = 0; count < 260; count++) {
            const response = await host.fetch(url);
            if (url.endsWith("cancel")) await response.body.cancel();
        }"#,
    );
    board.script(&server.url("/keep")).fails(5, "limit of 256 open bodies");
    board.script(&server.url("/cancel")).ok();
}

#[test]
fn connections_are_reused_across_calls_and_tls_brings_http2() {
    let board = local_web();
    for (server, version) in
        [(Server::http(|_| ok("")), Version::HTTP_11), (Server::https(|_| ok("")), Version::HTTP_2)]
    {
        board.get(&server.url("/")).ok();
        board.get(&server.url("/")).ok();
        let seen = server.seen();
        assert_eq!((seen[0].version, seen[0].peer), (version, seen[1].peer));
    }
}

#[test]
fn a_certificate_must_be_from_a_trusted_authority_and_for_the_host() {
    let (server, network) = (Server::https(|_| ok("")), json!({ "network": ["localhost"] }));
    let trusting = local_web();
    trusting.get(&server.url_at("api.localhost", "/")).ok();
    trusting.get(&server.url_at("other.localhost", "/")).fails(1, "certificate");
    Board::new().with_web(network.clone()).get(&server.url("/")).fails(1, "certificate");
    let mistyped = Board::new().with_variable("SSL_CERT_FILE", "/no/such.pem").with_web(network);
    mistyped.get(&server.url("/")).fails(1, "/no/such.pem");
    assert_eq!(server.seen().len(), 1);
}

#[test]
fn a_proxy_carries_what_no_proxy_leaves_it_and_widens_nothing() {
    let (secure, plain, proxy) = (Server::https(|_| ok("secure")), Server::http(|_| ok("plain")), Proxy::start());
    let board = trusting_board()
        .with_variable("HTTPS_PROXY", proxy.url().replace("//", "//me:p%40ss@"))
        .with_variable("http_proxy", proxy.url())
        .with_variable("NO_PROXY", "api.localhost")
        .with_web(json!({ "network": [secure.host(), plain.host()] }));
    assert_eq!(board.get(&secure.url_at("api.localhost", "/")).json()["text"], "secure");
    board.get(&proxy.url()).fails(3, "not in the network list");
    assert_eq!(proxy.heads(), [""; 0]);

    assert_eq!(board.get(&secure.url("/")).json()["text"], "secure");
    assert_eq!(board.get(&plain.url("/a")).json()["text"], "plain");
    let heads = proxy.heads();
    assert!(heads[0].starts_with(&format!("CONNECT {} ", secure.host())) && heads[0].contains("Basic bWU6cEBzcw=="));
    assert!(heads[1].starts_with(&format!("GET {} ", plain.url("/a"))));
    assert_eq!(secure.last().header("proxy-authorization"), None);
}

#[test]
fn a_proxy_does_not_excuse_a_name_that_leads_to_an_undeclared_address() {
    let (server, proxy) = (Server::https(|_| ok("")), Proxy::start());
    let board =
        trusting_board().with_variable("HTTPS_PROXY", proxy.url()).with_web(json!({ "network": ["api.localhost"] }));
    board.get(&server.url_at("api.localhost", "/")).fails(3, "a loopback address that is not declared");
    assert_eq!(proxy.heads(), [""; 0]);
}

#[test]
fn a_mistyped_proxy_is_reported_and_not_bypassed() {
    let server = Server::https(|_| ok(""));
    let board = trusting_board()
        .with_variable("HTTPS_PROXY", format!("htp://{}", server.host()))
        .with_web(json!({ "network": ["localhost"] }));
    board.get(&server.url("/")).fails(1, "the proxy in the environment cannot be used");
    assert!(server.seen().is_empty());
}
