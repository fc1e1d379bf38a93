// FormData, and its multipart/form-data encoding in both directions.

const { core } = require("ext:core/mod.js");
const { Blob, File, adoptBytes, blobBytes, decodeUtf8, encodeUtf8 } = require("ext:web/blob.js");
const { concatBytes, tag, toText } = require("ext:web/idl.js");
const { PairList, pairsOf, removePairs, setPair } = require("ext:web/lazy/pairs.cjs");

const { op_web_find, op_web_random } = core.ops;

/**
 * @param {unknown} value
 * @param {string | undefined} filename
 */
function toEntry(value, filename) {
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError("only a Blob can have a file name");
    return toText(value);
  }
  if (!(value instanceof File)) return new File([value], filename ?? "blob", { type: value.type });
  return filename === undefined ? value : new File([value], filename, value);
}

class FormData extends /** @type {typeof PairList<string | InstanceType<typeof File>>} */ (PairList) {
  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  append(name, value, filename) {
    pairsOf(this).push([toText(name), toEntry(value, filename)]);
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  set(name, value, filename) {
    setPair(pairsOf(this), toText(name), toEntry(value, filename));
  }

  /** @param {string} name */
  has(name) {
    return this.get(name) !== null;
  }

  /** @param {string} name */
  delete(name) {
    const unwanted = toText(name);
    removePairs(pairsOf(this), ([key]) => key === unwanted);
  }
}

/** @param {string} text */
const withCrlf = (text) => text.replace(/\r\n?|\n/g, "\r\n");
/** @param {string} name */
const escapeName = (name) => name.replace(/[\r\n"]/g, encodeURIComponent);
/** @param {string} name */
const unescapeName = (name) => name.replace(/%0D|%0A|%22/g, decodeURIComponent);

/** @param {FormData} form */
function encodeMultipart(form) {
  const random = new Uint8Array(16);
  op_web_random(random);
  const boundary = `----formdata-${random.toHex()}`;
  const chunks = pairsOf(form).flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${escapeName(withCrlf(name))}"`;
    if (typeof value === "string") return [encodeUtf8(`${head}\r\n\r\n${withCrlf(value)}\r\n`)];
    const type = value.type || "application/octet-stream";
    const fileHead = `${head}; filename="${escapeName(value.name)}"\r\nContent-Type: ${type}\r\n\r\n`;
    return [encodeUtf8(fileHead), blobBytes(value), encodeUtf8("\r\n")];
  });
  chunks.push(encodeUtf8(`--${boundary}--\r\n`));
  return { bytes: concatBytes(chunks), type: `multipart/form-data; boundary=${boundary}` };
}

/**
 * The parameters after a header's value, by their names in lower case.
 * @param {string} header
 */
function parametersOf(header) {
  const found = header.matchAll(/;\s*([\w*-]+)=(?:"([^"]*)"|([^;\s]*))/g);
  return new Map(Array.from(found, ([, name = "", quoted, bare = ""]) => [name.toLowerCase(), quoted ?? bare]));
}

/**
 * Cuts `bytes` at the first `separator`, which has to be there.
 * @param {Uint8Array} bytes
 * @param {string} separator
 * @returns {[Uint8Array, Uint8Array]}
 */
function cut(bytes, separator) {
  const needle = encodeUtf8(separator);
  const index = op_web_find(bytes, needle);
  if (index < 0) throw new TypeError("the body is not complete multipart/form-data");
  return [bytes.subarray(0, index), bytes.subarray(index + needle.length)];
}

/**
 * @param {Uint8Array} bytes Shared with the form's files.
 * @param {string} contentType
 */
function decodeMultipart(bytes, contentType) {
  const boundary = parametersOf(contentType).get("boundary");
  if (!boundary) throw new TypeError("the multipart content type names no boundary");
  const form = new FormData();
  let [, rest] = cut(bytes, `--${boundary}`);
  while (decodeUtf8(rest.subarray(0, 2)) !== "--") {
    const [part, following] = cut(rest, `\r\n--${boundary}`);
    const [head, content] = cut(part, "\r\n\r\n");
    const headers = decodeUtf8(head);
    const disposition = parametersOf(/\ncontent-disposition:([^\r]*)/i.exec(headers)?.[1] ?? "");
    const [name, filename] = [disposition.get("name"), disposition.get("filename")];
    if (name === undefined) throw new TypeError("a part of the multipart body has no name");
    const type = /\ncontent-type:([^\r]*)/i.exec(headers)?.[1]?.trim() ?? "text/plain";
    const file = filename === undefined ? undefined : new File([], unescapeName(filename), { type });
    form.append(unescapeName(name), file ? adoptBytes(file, content) : decodeUtf8(content));
    rest = following;
  }
  return form;
}

tag(FormData);
module.exports = { FormData, decodeMultipart, encodeMultipart };
