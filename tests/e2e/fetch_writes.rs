//! What becomes of requests that change things: dry runs, idempotency keys, lost answers and retries.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::{
    harness::{Board, CANARY, Run, eventually},
    servers::{Answer, Server, ok, redirect, reply},
    web_client::{local_script, local_web},
};

const POST: &str = r#"{"method":"POST","body":"hello"}"#;

fn post(board: &Board, url: &str, flags: &[&str]) -> Run {
    board.run(&[&["--json", "web", "write", url, "--init", POST], flags].concat())
}

#[test]
fn a_dry_run_reads_and_shows_the_first_write_without_its_credential() {
    let server = Server::http(|_| ok("7"));
    let credentials = json!([{ "hosts": [server.host()], "query": "key", "value": "{token}" }]);
    let board = Board::new().with_web_script(
        json!({ "network": [server.host()], "credentials": credentials }),
        r#"const id = await (await host.fetch(url)).text();
        for (const body of ["first", "second"]) {
            await host.fetch(`${url}${id}?a=1`, { method: "PUT", body, headers: { "x-tag": "b" } }).catch(() => {});
        }"#,
    );
    board.set_secret("web", "token", CANARY);
    let run = board.run(&["web", "script", &server.url("/"), "--dry-run"]);
    let headers = json!({ "content-type": "text/plain;charset=UTF-8", "x-tag": "b" });
    let preview = json!({ "method": "PUT", "url": server.url("/7?a=1"), "headers": headers, "body": "first" });
    assert_eq!(run.json()["preview"], preview);
    assert_eq!(server.requests(), ["GET /"]);

    board.script(&server.url("/")).ok();
    assert_eq!(server.requests(), ["GET /", "GET /", "PUT /7", "PUT /7"]);
}

#[test]
fn a_dry_run_is_refused_where_the_real_one_would_be() {
    let server = Server::http(|_| ok(""));
    let board = Board::new().with_web(json!({ "network": [] }));
    post(&board, &server.url("/"), &["--dry-run"]).fails(3, "not in the network list");
}

#[test]
fn an_idempotency_key_sends_a_write_once_even_across_a_restart() {
    let count = AtomicUsize::new(0);
    let server = Server::http(move |_| ok(count.fetch_add(1, Ordering::Relaxed).to_string()));
    let board = local_web();
    let send = |path, key| post(&board, &server.url(path), &["--idempotency-key", key]);
    let first = send("/", "one").json();
    assert_eq!(send("/", "one").json(), first);
    board.kill_daemon();
    assert_eq!(send("/", "one").json(), first);
    assert_ne!(send("/other", "one").status, 0);
    assert_eq!(server.seen().len(), 1);
    assert_eq!(send("/", "two").json()["text"], "1");
}

#[test]
fn a_write_without_an_answer_exits_7_and_is_never_sent_again() {
    let (board, server) = (local_web(), Server::http(|_| Answer::HangUp));
    for _ in 0..2 {
        let run = post(&board, &server.url("/"), &["--idempotency-key", "one"]);
        assert_eq!((run.status, &run.error()["retryable"]), (7, &json!(false)), "{run:?}");
    }
    assert_eq!(server.requests(), ["POST /"]);
    assert!(!board.audit("--outcome unknown").is_empty());
    board.get(&server.url("/")).fails(1, "gave no answer");
}

#[test]
fn a_write_that_times_out_or_loses_its_daemon_exits_7() {
    let (board, server) = (local_web(), Server::http(|_| Answer::Never));
    let url = server.url("/");
    let mut args = vec!["web", "write", &url, "--init", POST];
    let waiting = board.command(&args).spawn().unwrap();
    eventually("the write has arrived", || server.seen().len() == 1);
    board.kill_daemon();
    assert_eq!(Run::from(waiting.wait_with_output().unwrap()).status, 7);

    args.extend(["--timeout", "300ms"]);
    // On a busy machine the time may run out before anything is sent.
    eventually("a write is cut off by its timeout", || board.run(&args).status == 7);
    assert_eq!(board.run(&["web", "read", &url, "--timeout", "300ms"]).status, 5);
}

#[test]
fn a_write_that_never_connected_can_be_tried_again() {
    let (board, server) = (local_web(), Server::http(|_| ok("")));
    // The TLS handshake fails, since the server speaks none.
    let run = post(&board, &server.url("/").replace("http:", "https:"), &[]);
    assert_eq!((run.status, &run.error()["retryable"]), (1, &json!(true)), "{run:?}");
}

#[test]
fn only_a_write_that_the_server_may_have_carried_out_counts_as_done() {
    let unlisted = Server::http(|_| ok(""));
    let elsewhere = unlisted.url("/");
    let server = Server::http(move |seen| match seen.path[1..].parse().unwrap() {
        307 => redirect(307, "/201"),
        303 => redirect(303, &elsewhere),
        status => reply(status, &[], ""),
    });
    let body = r#"await host.fetch(url, { method: "POST" }); throw new Error("afterwards");"#;
    let board = Board::new().with_web_script(json!({ "network": [server.host()] }), body);
    for (path, status, done) in
        [("/201", 1, Some(1)), ("/500", 1, Some(1)), ("/422", 1, None), ("/307", 1, Some(1)), ("/303", 3, Some(1))]
    {
        let run = board.run(&["--json", "web", "script", &server.url(path)]);
        assert_eq!((run.status, run.error()["writesDone"].as_u64()), (status, done), "{path}");
    }
}

#[test]
fn a_write_that_the_plugin_does_not_await_is_seen_through() {
    let (board, server) =
        (local_script(r#"host.fetch(url, { method: "POST", body: "a" });"#), Server::http(|_| ok("")));
    board.script(&server.url("/")).ok();
    assert_eq!(server.requests(), ["POST /"]);
}

#[test]
fn a_busy_server_is_asked_again_only_by_a_read_that_has_the_time() {
    let board = local_web();
    let attempts = |status: u16, wait: Option<&'static str>, busy_for: usize, send: &dyn Fn(&str) -> Run| {
        let count = AtomicUsize::new(0);
        let server = Server::http(move |_| match count.fetch_add(1, Ordering::Relaxed) < busy_for {
            true => reply(status, wait.map(|wait| ("retry-after", wait)).as_slice(), ""),
            false => ok(""),
        });
        (send(&server.url("/")).json()["status"].as_u64().unwrap(), server.seen().len())
    };
    let get = |url: &str| board.get(url);
    assert_eq!(attempts(429, Some("0.05"), 2, &get), (200, 3));
    assert_eq!(attempts(503, Some("Wed, 21 Oct 2015 07:28:00 GMT"), 1, &get), (200, 2));
    assert_eq!(attempts(429, Some("0"), 9, &get), (429, 4));
    assert_eq!(attempts(429, Some("3600"), 1, &get), (429, 1));
    assert_eq!(attempts(429, None, 1, &get), (429, 1));
    assert_eq!(attempts(500, Some("0"), 1, &get), (500, 1));
    assert_eq!(attempts(429, Some("0"), 1, &|url| board.post(url)), (429, 1));
}
