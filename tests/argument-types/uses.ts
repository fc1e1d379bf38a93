// What the types made from manifest.json must accept, each beside what they must refuse.

import type { Args, Plugin } from "../types/commands";

export const uses: Args["send"][] = [
  { count: 1, colour: 'it\'s "green"', "max-age": null, files: [new File([], "a")], labels: { urgent: true } },
  { count: 1, target: ["a", 2], tree: { name: "a", children: [{ name: "b" }] }, both: { name: "a", id: 1 } },
  // @ts-expect-error
  {},
  // @ts-expect-error
  { count: "1" },
  // @ts-expect-error
  { count: 1, colour: "blue" },
  // @ts-expect-error
  { count: 1, files: ["a"] },
  // @ts-expect-error
  { count: 1, labels: { urgent: 1 } },
  // @ts-expect-error
  { count: 1, target: "none" },
  // @ts-expect-error
  { count: 1, tree: { name: "a", children: [{}] } },
  // @ts-expect-error
  { count: 1, both: { name: "a" } },
];

export const whole: Plugin = { commands: { "no-arguments": (_, host) => host.config.server.length, send: () => null } };
// @ts-expect-error
export const partial: Plugin = { commands: { send: () => null } };
