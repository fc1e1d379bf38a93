//! The `host` object.

use serde_json::json;

use super::{call, manifest, plugin, result_of};
use crate::harness::{Board, CANARY, eventually};

#[test]
fn storage_keeps_json_values() {
    let body = "const { get, set, list } = host.storage;
        await Promise.all([set('a/2', { Err: 1 }), set('a/1', false), set('b', 0)]);
        const gone = [await host.storage.delete('b'), await host.storage.delete('b')];
        return [await get('a/1'), await get('a/2'), await get('b'), await list('a/'), await list(), gone]";
    let keys = ["a/1", "a/2"];
    assert_eq!(result_of(body), json!([false, { "Err": 1 }, null, keys, keys, [true, false]]));
}

#[test]
fn requests_past_the_limit_in_flight_wait_their_turn() {
    let body = "await Promise.all(Array.from({ length: 500 }, (_, n) => host.storage.set(`${n}`, n)));
        return (await host.storage.list()).length";
    assert_eq!(result_of(body), 500);
}

#[test]
fn a_call_waits_for_a_change_that_was_not_awaited_but_not_for_a_sleep() {
    let board = plugin(&[
        ("forget", "host.storage.set('a', 1).then(() => host.storage.set('b', 2)); host.timers.sleep('1d')"),
        ("keys", "return host.storage.list()"),
    ]);
    call(&board, "forget").ok();
    assert_eq!(call(&board, "keys").json(), json!(["a", "b"]));
}

#[test]
fn a_host_works_only_during_its_call() {
    let board = plugin(&[("run", "kept ??= host; return kept.storage.list()")]);
    call(&board, "run").ok();
    call(&board, "run").fails(3, "belongs to a call that has ended");
}

#[test]
fn a_refusal_has_a_code_and_uncaught_gives_its_exit_status() {
    let board = Board::new();
    let mut manifest = manifest(["caught", "uncaught", "unawaited"]);
    manifest["capabilities"] = json!([]);
    let source = "export default { commands: {
        caught: (_, host) => host.emit('a').catch((error) => [error instanceof Error, error.code]),
        uncaught: (_, host) => host.emit('a'),
        unawaited(_, host) { host.emit('a') },
    } }";
    board.install(manifest, source);
    assert_eq!(call(&board, "caught").json(), json!([true, "undeclared"]));
    assert_eq!(call(&board, "uncaught").fails(3, "emit").error()["code"], "undeclared");
    assert_eq!(call(&board, "unawaited").fails(3, "emit").error()["code"], "undeclared");
}

#[test]
fn a_plugins_own_error_keeps_its_code_and_hint() {
    let board = plugin(&[("run", "throw host.error(args.text, 'slow down', { hint: 'wait', retryAfter: '1.5' })")]);
    let error = call(&board, "run --text rate_limited").fails(5, "slow down").error();
    assert_eq!(
        [&error["code"], &error["hint"], &error["retryAfter"]],
        [&json!("rate_limited"), &json!("wait"), &json!(2)]
    );
    call(&board, "run --text RateLimited").fails(1, "is not an error code");
}

#[test]
fn a_delay_is_milliseconds_or_text_with_a_unit() {
    let board = plugin(&[
        ("sleep", "await host.timers.sleep(0.5); await host.timers.sleep(args.text)"),
        (
            "set",
            "await host.timers.every('t', '1h 30m', 'sleep'); await host.timers.after('u', 1, 'note', { text: 'hi' })",
        ),
        ("cancel", "return [await host.timers.cancel('t'), await host.timers.cancel('t')]"),
        ("note", "if (args.text) await host.storage.set('note', args.text); return host.storage.get('note')"),
    ]);
    call(&board, "sleep --text 2ms").ok();
    call(&board, "sleep --text 2").fails(2, "is not a delay");
    call(&board, "set").ok();
    assert_eq!(call(&board, "cancel").json(), json!([true, false]));
    eventually("the timer fired", || call(&board, "note").json() == "hi");
}

#[test]
fn a_name_that_is_not_text_is_refused_before_it_is_sent() {
    let board = plugin(&[("run", "return host.storage.get(args.text)")]);
    call(&board, "run --text 7").ok();
    call(&board, "run").fails(1, "a storage key must be a string, not undefined");
}

#[test]
fn a_command_sees_its_config_zone_and_secrets() {
    let board = Board::new();
    let mut manifest = manifest(["run"]);
    manifest["config"] = json!({ "type": "object", "properties": { "colour": { "type": "string" } } });
    let source = "export default { commands: { async run(_, { config, timeZone, secrets, signal, progress }) {
        for (let done = 0; done < 1000; done++) progress('counting', { done, total: 1000 });
        return [config, timeZone, (await secrets.get('token')).length, await secrets.get('other'), signal.aborted];
    } } }";
    board.install(manifest, source);
    board.sh("config set p colour teal").ok();
    board.sh("settings set time-zone Asia/Tokyo").ok();
    board.set_secret("p", "token", CANARY);
    assert_eq!(call(&board, "run").json(), json!([{ "colour": "teal" }, "Asia/Tokyo", CANARY.len(), null, false]));
}
