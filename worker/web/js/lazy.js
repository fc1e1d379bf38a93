// Compiles the files in lazy/ when they are first needed, so that no worker pays for what its plugin leaves alone.
//
// They are CommonJS, because the engine runs pending promise callbacks whenever it evaluates a module, and the
// first touch of a global must not do that in the middle of a plugin's statement.

import { core } from "ext:core/mod.js";

const { compileFunction } = core;
const { op_web_file } = core.ops;

/** @type {Map<string, { exports: unknown }>} */
const modules = new Map();

/**
 * Lets lazy files require a module that is in the snapshot.
 * @param {string} specifier
 * @param {object} exports
 */
export function share(specifier, exports) {
  modules.set(specifier, { exports });
}

/**
 * The exports of a file.
 * @param {string} specifier Such as "ext:web/lazy/url.cjs".
 * @returns {any}
 */
export function load(specifier) {
  const known = modules.get(specifier);
  if (known) return known.exports;
  const source = op_web_file(specifier.replace("ext:web/", "js/"));
  const [body, error] = compileFunction(`"use strict";${source}`, specifier, undefined, ["require", "module"]);
  if (error) throw error.thrown;
  const module = { exports: {} };
  body(load, module);
  modules.set(specifier, module);
  return module.exports;
}

/**
 * Gives `target` properties that turn into a file's exports of the same names when they are first read.
 * @param {object} target
 * @param {string} specifier
 * @param {string[]} names
 */
export function defineLazy(target, specifier, names) {
  for (const name of names) {
    /** @param {unknown} value */
    const set = (value) => void Reflect.defineProperty(target, name, { value, writable: true, configurable: true });
    const get = () => {
      const value = load(specifier)[name];
      set(value);
      return value;
    };
    Object.defineProperty(target, name, { get, set, enumerable: false, configurable: true });
  }
}
