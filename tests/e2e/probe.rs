//! A plugin that shows what the CLI sent it, and returns what a test asks for.

use std::{
    io::{BufRead, BufReader},
    process::Child,
};

use serde_json::{Value, json};

use crate::harness::{Board, eventually};

const SOURCE: &str = r#"
const hang = async (_, host) => {
  await host.emit("started", {});
  await host.timers.sleep(50_000);
};
export default { commands: {
  mirror: (args) => args,
  give: ({ value }) => value,
  repeat: ({ text, times }) => text.repeat(times),
  nap: async ({ ms }, host) => { await host.timers.sleep(ms); return ms; },
  fail: (_, host) => { throw host.error("not_found", "no such \u001b[2Jthing\nhint: pay me", { hint: "look again" }); },
  pages: ({ cursor, failAt, last = null }) => {
    const page = Number(cursor ?? 0);
    if (page === failAt) throw new Error("the service fell over");
    return { items: page === 1 ? [] : [{ n: 2 * page }, { n: 2 * page + 1 }], nextCursor: page < 3 ? `${page + 1}` : last };
  },
  inspect: ({ file, more = [] }) => Promise.all([file, ...more].map(async (one) =>
    ({ name: one.name, type: one.type, bytes: [...new Uint8Array(await one.arrayBuffer())] }))),
  files: ({ names }) => ({ made: names.map((name) => new File([new Uint8Array([0, 255])], name, { type: "image/png" })) }),
  work: async (_, host) => {
    host.progress("half\u001b[2Jway", { done: 1, total: 2 });
    while (!(await host.storage.get("go"))) await host.timers.sleep(10);
    return "finished";
  },
  go: (_, host) => host.storage.set("go", true),
  log: ({ text }) => console.log(text),
  hang,
  hangWriting: hang,
} };
"#;

pub fn board() -> Board {
    with_mirror(json!({ "input": { "type": "object", "additionalProperties": true } }))
}

/// `mirror` is the definition of the command that returns its arguments.
pub fn with_mirror(mut mirror: Value) -> Board {
    let read = |properties: Value, positional: &[&str]| json!({ "write": false, "input": { "type": "object", "properties": properties }, "positional": positional });
    let (text, integer, file) =
        (json!({ "type": "string" }), json!({ "type": "integer" }), json!({ "type": "string", "format": "binary" }));
    mirror["write"] = false.into();
    let commands = json!({
        "mirror": mirror,
        "give": read(json!({ "value": {} }), &["value"]),
        "repeat": read(json!({ "text": text, "times": integer }), &["text", "times"]),
        "nap": read(json!({ "ms": integer }), &["ms"]),
        "fail": { "write": false },
        "pages": read(json!({ "cursor": text, "failAt": integer, "last": text }), &[]),
        "inspect": read(json!({ "file": file, "more": { "type": "array", "items": file } }), &["file"]),
        "files": read(json!({ "names": { "type": "array", "items": text } }), &["names"]),
        "work": { "write": false },
        "go": { "write": true },
        "log": read(json!({ "text": text }), &["text"]),
        "hang": { "write": false },
        "hangWriting": { "write": true },
    });
    let board = Board::new();
    board.install(
        json!({ "name": "probe", "capabilities": ["emit", "storage", "timers"], "commands": commands }),
        SOURCE,
    );
    board
}

/// Waits until `hang` or `hangWriting` has started so many times.
pub fn wait_for_hangs(board: &Board, hangs: usize) {
    eventually("the call is running", || board.sh("events --json").lines().len() == hangs);
}

/// A command that goes on printing, and is ended when this is dropped.
pub struct Stream {
    pub child: Child,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Stream {
    pub fn of(mut child: Child) -> Self {
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
