// The conformance suite imports `globSync`, which Node 20 lacks and no client scenario calls.

import { register } from "node:module";

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const fs = asModule(`export * from "node:fs"; export { default } from "node:fs"; export const globSync = undefined;`);

register(
  asModule(`export const resolve = (name, { parentURL }, next) =>
    next(name === "fs" && parentURL.includes("/conformance/") ? ${JSON.stringify(fs)} : name);`),
);
