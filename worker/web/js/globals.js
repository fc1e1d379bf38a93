// Installs the globals. The engine's own atob, btoa and DOMException stay.

import { core } from "ext:core/mod.js";
import * as blob from "ext:web/blob.js";
import { console } from "ext:web/console.js";
import * as hooks from "ext:web/hooks.js";
import * as idl from "ext:web/idl.js";
import { installIntl } from "ext:web/intl.js";
import { defineLazy, share } from "ext:web/lazy.js";
import * as timers from "ext:web/timers.js";

share("ext:core/mod.js", { core });
for (const [name, exports] of Object.entries({ blob, hooks, idl, timers })) {
  share(`ext:web/${name}.js`, { ...exports });
}

idl.define(globalThis, {
  console,
  Blob: blob.Blob,
  File: blob.File,
  setTimeout: timers.setTimeout,
  setInterval: timers.setInterval,
  clearTimeout: timers.clearTimeout,
  clearInterval: timers.clearTimeout,
  queueMicrotask: timers.queueMicrotask,
  self: globalThis,
  navigator: { userAgent: "Switchboard", language: "en-US", languages: ["en-US"], hardwareConcurrency: 1 },
  /** @param {unknown} error */
  reportError: (error) => hooks.hooks.uncaught(error),
  async fetch() {
    throw new TypeError("a plugin has no global fetch: use host.fetch, and pass it to libraries as their fetch option");
  },
});

const LAZY_GLOBALS = {
  "abort.cjs": ["AbortController", "AbortSignal"],
  "clone.cjs": ["structuredClone"],
  "crypto.cjs": ["crypto", "Crypto", "CryptoKey", "SubtleCrypto"],
  "encoding.cjs": ["TextDecoder", "TextEncoder"],
  "events.cjs": ["CustomEvent", "Event", "EventTarget"],
  "fetch/form-data.cjs": ["FormData"],
  "fetch/headers.cjs": ["Headers"],
  "fetch/request.cjs": ["Request"],
  "fetch/response.cjs": ["Response"],
  "performance.cjs": ["performance"],
  "streams/queue.cjs": ["ByteLengthQueuingStrategy", "CountQueuingStrategy"],
  "streams/readable.cjs": ["ReadableStream", "ReadableStreamDefaultReader"],
  "streams/source.cjs": ["ReadableStreamDefaultController"],
  "streams/transform.cjs": ["TextDecoderStream", "TextEncoderStream", "TransformStream"],
  "streams/writable.cjs": ["WritableStream", "WritableStreamDefaultWriter"],
  "url.cjs": ["URL", "URLSearchParams"],
};

for (const [file, names] of Object.entries(LAZY_GLOBALS)) defineLazy(globalThis, `ext:web/lazy/${file}`, names);
installIntl();
