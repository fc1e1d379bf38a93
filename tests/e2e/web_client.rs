//! A plugin that makes whatever request a test describes, from a read command or from a write command.

use serde_json::{Value, json};

use crate::{
    harness::{Board, Run},
    servers::write_authority,
};

const SOURCE: &str = r#"
    async function fetch({ url, init }, host) {
        const response = await host.fetch(url, init);
        const { status, redirected } = response;
        const headers = Object.fromEntries(response.headers);
        return { status, redirected, url: response.url, headers, text: await response.text() };
    }
    const script = (args, host) => run(host, args.url);
    export default { commands: { read: fetch, write: fetch, script } };
"#;

/// A board that trusts the test servers' certificates.
pub fn trusting_board() -> Board {
    let board = Board::new();
    let authority = board.path("authority.pem");
    write_authority(&authority);
    board.with_variable("SSL_CERT_FILE", authority)
}

impl Board {
    /// Installs the plugin `web`, with `fields` added to its manifest.
    pub fn with_web(self, fields: Value) -> Self {
        self.with_web_script(fields, "")
    }

    /// As [`Board::with_web`]. The write command `script` runs `body`, which has `host` and `url`.
    pub fn with_web_script(self, fields: Value, body: &str) -> Self {
        let input =
            json!({ "type": "object", "properties": { "url": { "type": "string" }, "init": { "type": "object" } } });
        let command = |write| json!({ "write": write, "input": input, "positional": ["url"] });
        let mut manifest = json!({
            "name": "web",
            "capabilities": ["fetch", "secrets", "storage"],
            "commands": { "read": command(false), "write": command(true), "script": command(true) },
        });
        manifest.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.install(manifest, &format!("{SOURCE}\nasync function run(host, url) {{ {body} }}"));
        self
    }

    pub fn get(&self, url: &str) -> Run {
        self.run(&["web", "read", url])
    }

    /// `command` is `read` or `write`, and `init` is fetch's second argument.
    pub fn fetch(&self, command: &str, url: &str, init: Value) -> Run {
        self.run(&["web", command, url, "--init", &init.to_string()])
    }

    pub fn post(&self, url: &str) -> Run {
        self.fetch("write", url, json!({ "method": "POST", "body": "hello" }))
    }

    pub fn script(&self, url: &str) -> Run {
        self.run(&["web", "script", url])
    }
}

/// A board whose plugin `web` may reach all of loopback.
pub fn local_web() -> Board {
    local_script("")
}

pub fn local_script(body: &str) -> Board {
    trusting_board().with_web_script(json!({ "network": ["localhost"] }), body)
}
