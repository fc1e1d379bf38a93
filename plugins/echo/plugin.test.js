import { expect, test } from "switchboard/test";

test("say returns the text as it was given", async (t) => {
  expect(await t.call("say", { text: '007 "é"\n' })).toEqual({ text: '007 "é"\n' });
  await t.fails("say", {}, "invalid_arguments");
});

test("announce emits an event", async (t) => {
  await t.call("announce", { text: "green" });
  expect(await t.events()).toEqual([{ name: "echo.announced", payload: { text: "green" } }]);
});

test("recall gives what was remembered, or null", async (t) => {
  expect(await t.call("recall", { key: "colour" })).toEqual({ value: null });
  await t.call("remember", { key: "colour", value: "teal" });
  expect(await t.call("recall", { key: "colour" })).toEqual({ value: "teal" });
});

test("later announces each text when its delay is over", async (t) => {
  await t.call("later", { delay: "10m", text: "eggs" });
  await t.call("later", { delay: "5m", text: "tea" });
  await t.clock.advance("4m 59s");
  expect(await t.events()).toEqual([]);
  await t.clock.advance("1h");
  expect(await t.events()).toMatchObject([{ payload: { text: "tea" } }, { payload: { text: "eggs" } }]);
});

test("later refuses a delay with no unit", async (t) => {
  await t.fails("later", { delay: "5", text: "tea" }, "invalid_arguments");
});

test("a read-only policy stops the writes, and a timer that was set before it", async (t) => {
  await t.call("later", { delay: "5m", text: "tea" });
  t.policy({ readOnly: true });
  await t.fails("remember", { key: "colour", value: "teal" }, "denied");
  await t.call("say", { text: "still here" });
  await t.clock.advance("5m", { fails: "denied" });
  expect((await t.audit()).at(-1)).toMatchObject({ command: "announce", outcome: "denied" });
});
