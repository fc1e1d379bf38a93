import { expect, test } from "switchboard/test";

test("list gives the notes that were added, oldest first", async (t) => {
  await t.call("add", { text: "buy milk" });
  await t.clock.advance("1h");
  await t.call("add", { text: "call home" });
  await t.fails("add", { text: "" }, "invalid_arguments");
  expect(await t.call("list")).toEqual([
    { text: "buy milk", added: "2026-01-15T12:00:00.000Z" },
    { text: "call home", added: "2026-01-15T13:00:00.000Z" },
  ]);
});
