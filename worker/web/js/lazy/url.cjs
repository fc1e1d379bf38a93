// URL and URLSearchParams.

const { core } = require("ext:core/mod.js");
const { encodeUtf8 } = require("ext:web/blob.js");
const { tag, toPairs, toText } = require("ext:web/idl.js");
const { PairList, pairsOf, removePairs, setPair } = require("ext:web/lazy/pairs.cjs");

const { op_web_form_parse, op_web_url_parse, op_web_url_set } = core.ops;

/** In the order in which the ops give them. */
const COMPONENTS = "href origin protocol username password host hostname port pathname search hash".split(" ");
const SEARCH = COMPONENTS.indexOf("search");

/**
 * @param {Uint8Array} bytes
 * @returns {[string, string][]}
 */
function parseForm(bytes) {
  return JSON.parse(op_web_form_parse(bytes));
}

/** @param {string} text */
function encodeFormText(text) {
  return encodeURIComponent(text).replace(/%20|[!'()~]/g, (found) =>
    found === "%20" ? "+" : `%${found.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** @type {(params: URLSearchParams, onChange: () => void) => void} */
let watchParams;

/**
 * @param {URLSearchParams} params
 * @param {string} search
 */
function resetParams(params, search) {
  const pairs = pairsOf(params);
  pairs.length = 0;
  for (const pair of parseForm(encodeUtf8(search.replace(/^\?/, "")))) pairs.push(pair);
}

class URLSearchParams extends /** @type {typeof PairList<string>} */ (PairList) {
  #changed = () => {};

  static {
    watchParams = (params, onChange) => void (params.#changed = onChange);
  }

  /** @param {unknown} [init] */
  constructor(init = "") {
    super();
    if (typeof init !== "object") resetParams(this, `${init}`);
    else for (const [name, value] of toPairs(init ?? {})) pairsOf(this).push([toText(name), toText(value)]);
  }

  get size() {
    return pairsOf(this).length;
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  append(name, value) {
    pairsOf(this).push([toText(name), toText(value)]);
    this.#changed();
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    setPair(pairsOf(this), toText(name), toText(value));
    this.#changed();
  }

  /**
   * @param {string} name
   * @param {string} [value]
   */
  has(name, value) {
    return pairsOf(this).some(matcher(name, value));
  }

  /**
   * @param {string} name
   * @param {string} [value]
   */
  delete(name, value) {
    removePairs(pairsOf(this), matcher(name, value));
    this.#changed();
  }

  sort() {
    pairsOf(this).sort(([left], [right]) => Number(left > right) - Number(left < right));
    this.#changed();
  }

  /** @override */
  toString() {
    return Array.from(pairsOf(this), (pair) => pair.map(encodeFormText).join("=")).join("&");
  }
}

/**
 * @param {unknown} name
 * @param {unknown} value
 * @returns {(pair: [string, string]) => boolean}
 */
function matcher(name, value) {
  const wantedName = toText(name);
  const wantedValue = value === undefined ? undefined : toText(value);
  return (pair) => pair[0] === wantedName && (wantedValue === undefined || pair[1] === wantedValue);
}

/**
 * @param {unknown} input
 * @param {unknown} base
 * @returns {string[] | undefined}
 */
function parse(input, base) {
  return op_web_url_parse(toText(input), base === undefined ? null : toText(base))?.split("\n");
}

/**
 * @param {unknown} input
 * @returns {never}
 */
function invalid(input) {
  throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL", input: `${input}` });
}

class URL {
  /** @type {string[]} */
  #components;
  /** @type {URLSearchParams | undefined} */
  #params;
  /** The query is written when it is next read, so that many appends take linear time. */
  #paramsChanged = false;

  static {
    COMPONENTS.forEach((component, index) => {
      /** @this {URL} */
      function get() {
        return this.#read(index);
      }
      /**
       * @this {URL}
       * @param {unknown} value
       */
      function set(value) {
        this.#write(component, toText(value));
      }
      const accessors = component === "origin" ? { get } : { get, set };
      Object.defineProperty(this.prototype, component, { ...accessors, enumerable: true, configurable: true });
    });
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    this.#components = parse(input, base) ?? invalid(input);
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  static canParse(input, base) {
    return parse(input, base) !== undefined;
  }

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  static parse(input, base) {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }

  /** @param {number} index */
  #read(index) {
    if (this.#paramsChanged) {
      this.#paramsChanged = false;
      this.#components = op_web_url_set(this.#read(0), "search", `${this.#params}`).split("\n");
    }
    return /** @type {string} */ (this.#components[index]);
  }

  /**
   * @param {string} component
   * @param {string} value
   */
  #write(component, value) {
    const href = this.#read(0);
    if (component === "href") this.#components = parse(value, undefined) ?? invalid(value);
    else this.#components = op_web_url_set(href, component, value).split("\n");
    if (this.#params && (component === "href" || component === "search")) resetParams(this.#params, this.#read(SEARCH));
  }

  get searchParams() {
    if (!this.#params) {
      this.#params = new URLSearchParams(this.#read(SEARCH));
      watchParams(this.#params, () => void (this.#paramsChanged = true));
    }
    return this.#params;
  }

  toString() {
    return this.#read(0);
  }
  toJSON() {
    return this.#read(0);
  }
}

tag(URL, URLSearchParams);
module.exports = { URL, URLSearchParams, parseForm };
