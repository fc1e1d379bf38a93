//! What is real in a plugin's test, and how the fakes behave.

use serde_json::{Value, json};

use super::{assert_shows, test, write_probe};
use crate::{
    harness::Board,
    servers::{Server, ok},
};

/// `read(t, code)` and `write(t, code)` give what the code does, and `refused(t, code)` its error.
const HELPERS: &str = r#"const [read, write] = ["read", "write"].map((name) => (t, code) => t.call(name, { code }));
    const refused = (t, code, expected) => t.fails("read", { code }, expected);
    const get = (url) => `(await host.fetch("${url}")).text()`;"#;

#[track_caller]
fn passes(manifest: Value, tests: &str) {
    let board = Board::new();
    write_probe(&board, manifest);
    test(&board, &format!("{HELPERS}\n{tests}")).ok();
}

#[test]
fn the_network_list_credentials_and_redirects_are_the_real_ones() {
    let credentials = json!([{ "hosts": ["api.example"], "query": "key", "value": "{key}" }]);
    passes(
        json!({ "capabilities": ["fetch", "secrets"], "network": ["api.example", "cdn.example"], "credentials": credentials }),
        r#"test("a redirect leaves the credential behind, and stays within the list", async (t) => {
          const to = (location) => ({ status: 302, headers: { Location: location } });
          t.fetch("GET https://api.example/a?key=test-*", to("https://cdn.example/b"), to("https://other.example/"));
          t.fetch("GET https://cdn.example/b", new Response("moved"));
          expect(await read(t, get("https://api.example/a"))).toBe("moved");
          expect(t.requests.map(({ query }) => query)).toEqual([{ key: "test-secret-key" }, {}]);
          await refused(t, get("https://api.example/a"), "undeclared");
          expect(t.requests).toHaveLength(3);
        });
        test("a credential is never handed back, and a missing one is asked for", async (t) => {
          t.fetch("GET /echo", ({ url }) => ({ text: url }));
          await refused(t, get("https://api.example/echo"), { code: "denied", message: /withheld/ });
          await refused(t, "host.secrets.get('key')", "denied");
          t.secret("key", null);
          await refused(t, get("https://api.example/echo"), "needs_secret");
        });
        test("a write needs a write command, and a broken one is unknown", async (t) => {
          const code = "void await host.fetch('https://cdn.example/', { method: 'POST', body: new URLSearchParams({ a: '&' }) })";
          await refused(t, code, "undeclared");
          expect(await t.call("write", { code }, { dryRun: true })).toMatchObject({ preview: { body: "a=%26" } });
          t.fetch("POST /", fault("unreachable"), fault("reset"));
          await t.fails("write", { code }, "unavailable");
          await t.fails("write", { code }, "outcome_unknown");
          expect(t.requests).toMatchObject([{ form: { a: "&" } }, { form: { a: "&" } }]);
        });
        test("large bodies and files pass whole", async (t) => {
          const bytes = new Uint8Array(700_000).fill(200);
          t.fetch("PUT /up", (request) => ({ bytes: request.bytes }));
          const code = "({ copy: await (await host.fetch('https://cdn.example/up', { method: 'PUT', body: file })).blob() })";
          const { copy } = await t.call("write", { code, file: new File([bytes], "a.bin") });
          expect([copy.size, new Uint8Array(await copy.arrayBuffer()).at(-1)]).toEqual([700_000, 200]);
        });
        test("a reply can wait for another request", async (t) => {
          const second = Promise.withResolvers();
          t.fetch("GET /first", () => second.promise);
          t.fetch("GET /second", () => (second.resolve({ text: "1" }), { text: "2" }));
          const both = "Promise.all(['first', 'second'].map(async (it) => (await host.fetch(`https://cdn.example/${it}`)).text()))";
          expect(await read(t, both)).toEqual(["1", "2"]);
        });"#,
    );
}

#[test]
fn nothing_in_a_test_reaches_a_real_server() {
    let server = Server::http(|_| ok("real"));
    let url = server.url("/a");
    passes(
        json!({ "capabilities": ["fetch"], "network": [server.host()] }),
        &format!(
            r#"test("fake", async (t) => {{
              t.fetch("GET /a", {{ text: "fake" }});
              expect(await read(t, get("{url}"))).toBe("fake");
              expect(await fetch("{url}").catch(() => "none")).toBe("none");
            }});"#
        ),
    );
    assert!(server.seen().is_empty());
}

#[test]
fn a_test_starts_logged_in_and_can_renew_its_token() {
    let oauth = json!({ "authorizationUrl": "https://api.example/in", "tokenUrl": "https://api.example/token", "clientId": "{client}" });
    passes(
        json!({ "capabilities": ["fetch", "secrets"], "network": ["api.example"], "credentials": [{ "hosts": ["api.example"], "oauth2": oauth }] }),
        r#"const whoAmI = get("https://api.example/me");
        test("logged in, then out", async (t) => {
          t.fetch("GET /me", {});
          await read(t, whoAmI);
          expect(t.requests[0].headers.authorization).toBe("Bearer test-access-token");
          t.logOut();
          await refused(t, whoAmI, "needs_login");
        });
        test("renewed", async (t) => {
          t.logIn("the-old-token", "the-refresh-token");
          t.fetch("GET /me", { status: 401 }, {});
          t.fetch("POST /token", { json: { access_token: "the-new-token", token_type: "bearer" } });
          await read(t, whoAmI);
          expect(t.requests).toMatchObject([{}, { form: { refresh_token: "the-refresh-token" } }, { headers: { authorization: /new/ } }]);
        });"#,
    );
}

#[test]
fn time_is_virtual_for_dates_sleeps_timers_limits_and_rates() {
    passes(
        json!({ "capabilities": ["emit", "timers"] }),
        r#"test("dates", async (t) => {
          t.clock.set("2030-05-06T07:08:09Z");
          t.setting("time-zone", "Asia/Tokyo");
          const code = `[new Date(), Date.now(), Date().slice(0, 15), Temporal.Now.plainDateTimeISO(host.timeZone), new Date(0), new Date() instanceof Date, new (class extends Date {})().getFullYear()]`;
          expect(await read(t, code)).toEqual(["2030-05-06T07:08:09.000Z", 1904281689000, "Mon May 06 2030", "2030-05-06T16:08:09", "1970-01-01T00:00:00.000Z", true, 2030]);
        });
        test("sleeps", async (t) => {
          expect(await read(t, "(await host.timers.sleep('30s'), new Date())")).toBe("2026-01-15T12:00:30.000Z");
          expect(await t.clock.now()).toEqual(new Date("2026-01-15T12:00:30Z"));
          await refused(t, "{ for (;;) await host.timers.sleep('10s'); }", "timeout");
        });
        test("timers", async (t) => {
          await write(t, "host.timers.every('tick', '1h', 'write', { code: 'host.emit(`tick`, new Date().getHours())' })");
          await t.clock.advance("3h 30m");
          expect((await t.events()).map(({ payload }) => payload)).toEqual([13, 14, 15]);
        });
        test("rates", async (t) => {
          t.policy({ limits: { read: "1/hour" } });
          await read(t, "1");
          await refused(t, "1", { code: "rate_limited", retryAfter: 3600 });
          await t.clock.advance("61m");
          await read(t, "1");
        });"#,
    );
}

#[test]
fn a_host_capability_is_faked_behind_the_gate() {
    let board = Board::new();
    let elsewhere = if cfg!(target_os = "macos") { "linux" } else { "macos" };
    let server = json!({ "command": ["no-such-program"] });
    write_probe(
        &board,
        json!({ "platforms": [elsewhere], "capabilities": ["mcp"], "mcp": server, "main": "dist/plugin.js" }),
    );
    let run = test(
        &board,
        r#"const code = "host.mcp.callTool('send', { to: 'a' })";
        test("a write", async (t) => {
          t.host("mcp.callTool", ({ name, args }) => ({ content: [name, args] }), fault("needs_permission", "no"), fault("timeout"));
          await t.fails("read", { code }, "undeclared");
          expect(await t.call("write", { code })).toEqual({ content: ["send", '{"to":"a"}'] });
          await t.fails("write", { code }, { code: "needs_permission", message: "no" });
          await t.fails("write", { code }, "outcome_unknown");
          t.policy({ disabledCapabilities: ["mcp.tools"] });
          await t.fails("write", { code }, "denied");
        });
        test("unexpected", (t) => t.fails("write", { code }));
        test("the wrong shape", (t) => (t.host("mcp.callTool", 5), t.fails("write", { code })));"#,
    );
    run.fails(1, "1 passed, 2 failed");
    assert_shows(&run.stdout, &[r#"unexpected request: mcp.callTool {"name":"send""#, "invalid reply to mcp.callTool"]);
    board.sh("plugin run plugins/p read 1").fails(3, "runs only on");
}
