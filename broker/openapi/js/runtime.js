// Turns a table of an API's operations into commands. An argument is only ever data in the request.

/**
 * @import { ErrorCode, Host, Plugin } from "switchboard"
 *
 * @typedef {object} Api
 * @property {string} name
 * @property {Server[]} servers
 * @property {{ code: ErrorCode, hint: string }} signIn What a 401 means for the caller.
 * @property {Record<string, Operation>} operations By command.
 *
 * @typedef {{ origin: string | null, path: string }} Server With no origin, the setting `server` gives it.
 *
 * @typedef {object} Operation
 * @property {string} method
 * @property {string} path
 * @property {number} [server] The first, if left out.
 * @property {string} [accept] JSON, if left out.
 * @property {Parameter[]} [parameters] Any other argument is a field of the body.
 * @property {Body} [body]
 *
 * @typedef {object} Parameter
 * @property {string} name
 * @property {"path" | "query" | "header" | "cookie" | "field" | "body"} in
 * @property {string} [argument] The argument's name, where that is not `name`.
 * @property {string} [style] One of OpenAPI's, or `json`.
 * @property {boolean} [explode]
 * @property {unknown} [default] Sent when the caller gives no value.
 *
 * @typedef {object} Body
 * @property {"json" | "form" | "multipart" | "text" | "bytes"} encoding
 * @property {string} [type] A file's own, if left out.
 * @property {boolean} [required] It is sent even with no field.
 * @property {boolean} [uploads] With a file in a field, it is sent as a multipart form.
 *
 * @typedef {[Parameter, any]} Given
 */

/** @type {Record<number, ErrorCode>} */
const CODES = {
  400: "invalid_arguments",
  404: "not_found",
  409: "conflict",
  410: "not_found",
  412: "conflict",
  422: "invalid_arguments",
  429: "rate_limited",
  502: "unavailable",
  503: "unavailable",
  504: "unavailable",
};
/** @type {Record<string, string>} */
const DELIMITERS = { spaceDelimited: "%20", pipeDelimited: "%7C" };
const MAX_ERROR_CHARS = 1000;
const encode = encodeURIComponent;

/** @type {(api: Api) => Plugin} */
export function pluginOf(api) {
  /** @type {Plugin["commands"]} */
  const commands = {};
  for (const [name, operation] of Object.entries(api.operations)) {
    commands[name] = async (args, host) => {
      const given = locate(operation, args, host);
      const headers = headersOf(operation, given, host);
      const body = operation.body && bodyOf(operation.body, given, headers);
      const url = baseOf(api, operation, host) + targetOf(operation, given, host);
      const response = await host.fetch(url, { method: operation.method, headers, body });
      if (!response.ok) throw await failure(api, response, host);
      return operation.method === "HEAD" ? headOf(response) : resultOf(response);
    };
  }
  return { commands };
}

/**
 * Pairs each argument with its place in the request.
 * @type {(operation: Operation, args: object, host: Host) => Given[]}
 */
function locate({ parameters = [] }, args, host) {
  const listed = new Map(parameters.map((parameter) => [parameter.argument ?? parameter.name, parameter]));
  const defaults = [...listed].flatMap(([name, { default: value }]) => (value === undefined ? [] : [[name, value]]));
  return Object.entries({ ...Object.fromEntries(defaults), ...args }).map(([name, value]) => {
    if (isRounded(value)) {
      const hint = "give it as a string, with --args, if the command's schema allows one";
      throw host.error("invalid_arguments", `${name} has an integer too large to send exactly`, { hint });
    }
    return [listed.get(name) ?? { name, in: "field" }, value];
  });
}

/** @type {(value: unknown) => boolean} */
function isRounded(value) {
  if (isNested(value)) return Object.values(value).some(isRounded);
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

/** @type {(value: unknown) => value is object} */
const isNested = (value) => typeof value === "object" && value !== null;

/** @type {(value: unknown) => string} */
const textOf = (value) => (isNested(value) ? JSON.stringify(value) : String(value ?? ""));

/** @type {(given: Given[], location: Parameter["in"]) => Given[]} */
const within = (given, location) => given.filter(([parameter]) => parameter.in === location);

/** @type {(api: Api, operation: Operation, host: Host) => string} */
function baseOf(api, operation, host) {
  const { origin, path } = api.servers[operation.server ?? 0];
  if (origin !== null) return origin + path;
  const setting = host.config.server?.trim().replace(/\/+$/, "");
  if (!setting) {
    const hint = `switchboard config set ${api.name} server <url>`;
    throw host.error("needs_config", "the service's address is not set", { hint });
  }
  const base = setting.includes("://") ? setting : `https://${setting}`;
  return new URL(base).pathname === "/" ? base + path : base;
}

/**
 * The path and the query.
 * @type {(operation: Operation, given: Given[], host: Host) => string}
 */
function targetOf(operation, given, host) {
  const inPath = new Map(within(given, "path").map((pair) => [pair[0].name, pair]));
  const path = operation.path.replace(/\{([^}]*)\}/g, (_, name) => {
    const [parameter, value] = inPath.get(name) ?? [{ name, in: "path" }, ""];
    const text = inSegment(parameter, value);
    // A URL resolves dots even when they are encoded, and some servers decode a slash before they route.
    if (/^[/\\]*$|(^|[/\\])\.\.?([/\\;]|$)/.test(decodeURIComponent(text))) {
      throw host.error("invalid_arguments", `${name} cannot be empty, or have \`.\` or \`..\` as a part of its path`);
    }
    return text;
  });
  const query = within(given, "query").flatMap(pairsOf).join("&");
  return query ? path + (path.includes("?") ? "&" : "?") + query : path;
}

/**
 * A value's items as text. An object gives `key=value` for each member when exploded, and else key and value in turn.
 * @type {(given: Given, explode: boolean, escape?: (text: string) => string) => string[]}
 */
function partsOf([{ style }, value], explode, escape = encode) {
  if (style === "json") return [escape(JSON.stringify(value))];
  if (!isNested(value) || Array.isArray(value)) return [value].flat().map((item) => escape(textOf(item)));
  const members = Object.entries(value).map(([key, member]) => [escape(key), escape(textOf(member))]);
  return explode ? members.map((member) => member.join("=")) : members.flat();
}

/** @type {(parameter: Parameter, value: unknown) => string} */
function inSegment(parameter, value) {
  const { style, explode = false } = parameter;
  if (style === "matrix") return `;${pairsOf([{ ...parameter, explode }, value]).join(";")}`;
  const parts = partsOf([parameter, value], explode);
  return style === "label" ? `.${parts.join(explode ? "." : ",")}` : parts.join(",");
}

/**
 * The encoded `name=value` pairs of a query, a form or a cookie.
 * @type {(given: Given) => string[]}
 */
function pairsOf([parameter, value]) {
  const { name, style = "form", explode = style === "form" } = parameter;
  if (style === "deepObject" && isNested(value)) {
    const members = Object.entries(value);
    return members.flatMap(([key, member]) => pairsOf([{ ...parameter, name: `${name}[${key}]` }, member]));
  }
  const parts = partsOf([parameter, value], explode);
  if (!explode || style === "json") return [`${encode(name)}=${parts.join(DELIMITERS[style] ?? ",")}`];
  return isNested(value) && !Array.isArray(value) ? parts : parts.map((part) => `${encode(name)}=${part}`);
}

/** @type {(operation: Operation, given: Given[], host: Host) => Headers} */
function headersOf({ accept = "application/json" }, given, host) {
  const headers = new Headers({ accept });
  for (const [parameter, value] of within(given, "header")) {
    const text = partsOf([parameter, value], parameter.explode ?? false, String).join(",");
    if (/[^\t -~]/.test(text)) {
      throw host.error("invalid_arguments", `${parameter.name} is a header, so it takes one line of ASCII text`);
    }
    headers.set(parameter.name, text);
  }
  const cookies = within(given, "cookie").flatMap(pairsOf);
  if (cookies.length > 0) headers.set("cookie", cookies.join("; "));
  return headers;
}

/**
 * Sets the content type too.
 * @type {(body: Body, given: Given[], headers: Headers) => BodyInit | undefined}
 */
function bodyOf({ encoding, type, required, uploads }, given, headers) {
  const [whole] = within(given, "body");
  const isForm = encoding === "form" || encoding === "multipart";
  /** @type {Given[]} */
  const fields =
    whole && isForm
      ? Object.entries(whole[1]).map(([name, value]) => [{ name, in: "field" }, value])
      : within(given, "field");
  if (!whole && fields.length === 0 && !required) return undefined;
  const hasFile = fields.flatMap(([, value]) => value).some((value) => value instanceof Blob);
  if (encoding === "multipart" || (uploads && hasFile)) return multipartOf(fields);

  const contentType = type ?? (encoding === "json" ? "application/json" : null);
  if (contentType) headers.set("content-type", contentType);
  if (encoding === "form") return fields.flatMap(pairsOf).join("&");
  if (encoding !== "json") return whole[1];
  return JSON.stringify(whole ? whole[1] : Object.fromEntries(fields.map(([{ name }, value]) => [name, value])));
}

/** @type {(fields: Given[]) => FormData} */
function multipartOf(fields) {
  const form = new FormData();
  for (const [{ name, explode }, value] of fields) {
    const parts = [value].flat().map((item) => (item instanceof Blob ? item : textOf(item)));
    const isJoined = explode === false && parts.every((part) => typeof part === "string");
    for (const part of isJoined ? [parts.join(",")] : parts) form.append(name, part);
  }
  return form;
}

/** @type {(response: Response) => object} */
const headOf = ({ status, headers }) => ({ status, headers: Object.fromEntries(headers) });

/** @type {(response: Response) => Promise<unknown>} */
async function resultOf(response) {
  const type = response.headers.get("content-type") ?? "";
  const isJson = /^[^;]*[/+]json\s*(;|$)/i.test(type);
  const isUtf8 = !/charset="?(?!"|utf-?8|us-ascii)/i.test(type);
  const isText = isUtf8 && /^text\/|[/+](xml|yaml|x-ndjson)\s*(;|$)/i.test(type);
  if (!isJson && !isText) {
    const blob = await response.blob();
    const name = /filename="?([^";]+)/i.exec(response.headers.get("content-disposition") ?? "")?.[1] ?? "";
    return blob.size === 0 ? { status: response.status } : new File([blob], name, { type });
  }
  const text = await response.text();
  if (text === "") return { status: response.status };
  return isJson ? JSON.parse(withExactIntegers(text)) : text;
}

/**
 * Puts quotes around each integer that a number would round, such as a 64-bit id.
 * @type {(json: string) => string}
 */
function withExactIntegers(json) {
  if (!/(^|[:,[\s])-?\d{16}/.test(json)) return json;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

/** @type {(api: Api, response: Response, host: Host) => Promise<Error>} */
async function failure({ signIn }, response, host) {
  const { status, headers } = response;
  const said = (await response.text()).trim().slice(0, MAX_ERROR_CHARS).toWellFormed();
  const message = `the service answered ${status}${said && `: ${said}`}`;
  if (status === 401) return host.error(signIn.code, message, { hint: signIn.hint });
  return host.error(CODES[status] ?? "failed", message, { retryAfter: headers.get("retry-after") });
}
