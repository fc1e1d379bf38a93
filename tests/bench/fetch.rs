//! `host.fetch` beside curl, on loopback.

use bytes::Bytes;
use serde_json::json;

use crate::{
    harness::Board,
    measure::{Goal, medians, memory, peer, report, time},
    servers::{Server, ok},
};

const LARGE_BYTES: usize = 50_000_000;
const MAX_GROWTH_MB: f64 = 16.0;

const SOURCE: &str = r#"export default { commands: {
    text: async ({ url }, host) => (await host.fetch(url)).text(),
    buffer: async ({ url }, host) => (await (await host.fetch(url)).arrayBuffer()).byteLength,
    async stream({ url }, host) {
        let length = 0;
        for await (const bytes of (await host.fetch(url)).body) length += bytes.length;
        return length;
    },
} };"#;

pub fn run() {
    let large = Bytes::from(vec![b'a'; LARGE_BYTES]);
    let server = Server::http(move |seen| if seen.path == "/large" { ok(large.clone()) } else { ok("hello") });
    let board = Board::new();
    let input = json!({ "type": "object", "properties": { "url": { "type": "string" } } });
    let command = json!({ "write": false, "input": input, "positional": ["url"] });
    let commands = json!({ "text": command, "buffer": command, "stream": command });
    board.install(
        json!({ "name": "web", "capabilities": ["fetch"], "network": ["127.0.0.1"], "commands": commands }),
        SOURCE,
    );

    let compare = |what, command, path, expected: &str, runs, goal| {
        let url = server.url_at("127.0.0.1", path);
        assert_eq!(board.run(&["web", command, &url]).ok().trim(), expected);
        let (mut ours, mut curl) = (board.command(&["web", command, &url]), board.program(peer("curl")));
        curl.args(["--silent", "--fail", &url]);
        report(what, medians(runs, || time(&mut ours), || time(&mut curl)), "ms", "curl", goal);
    };
    compare("a call that makes one small GET", "text", "/small", "hello", 300, Goal::TimesSmaller(2.0));

    let broker = board.status()["pid"].as_i64().unwrap();
    let before = memory(broker, "status", "VmRSS");
    let length = LARGE_BYTES.to_string();
    compare("50 MB, read as a stream", "stream", "/large", &length, 20, Goal::AtMost(2.0));
    compare("50 MB, read into one buffer", "buffer", "/large", &length, 20, Goal::AtMost(2.0));
    let growth = memory(broker, "status", "VmHWM") - before;
    report("the broker's peak growth meanwhile", (growth, MAX_GROWTH_MB), "MB", "the limit", Goal::AtMost(1.0));
}
