// TransformStream, and the transforms between text and bytes.

const { encodeUtf8 } = require("ext:web/blob.js");
const { tag } = require("ext:web/idl.js");
const { TextDecoder } = require("ext:web/lazy/encoding.cjs");
const { quietPromise } = require("ext:web/lazy/streams/queue.cjs");
const { ReadableStream, sourceOf } = require("ext:web/lazy/streams/readable.cjs");
const { WritableStream, sinkOf } = require("ext:web/lazy/streams/writable.cjs");

/**
 * @typedef {import("ext:web/lazy/streams/queue.cjs").Strategy} Strategy
 * @typedef {object} Controller
 * @property {number | null} desiredSize
 * @property {(chunk: unknown) => void} enqueue
 * @property {(error: unknown) => void} error
 * @property {() => void} terminate
 * @typedef {object} Transformer
 * @property {(controller: Controller) => unknown} [start]
 * @property {(chunk: any, controller: Controller) => unknown} [transform]
 * @property {(controller: Controller) => unknown} [flush]
 * @property {(reason: unknown) => unknown} [cancel]
 */

class TransformStream {
  #readable;
  #writable;
  /**
   * Pending while the readable side has all that it wants.
   * @type {PromiseWithResolvers<void> | undefined}
   */
  #backpressure = quietPromise();

  /**
   * @param {Transformer} [transformer]
   * @param {Strategy} [writableStrategy]
   * @param {Strategy} [readableStrategy]
   */
  constructor(transformer = {}, writableStrategy = undefined, readableStrategy = undefined) {
    const started = quietPromise();
    const cancel = async (/** @type {unknown} */ reason) => {
      this.#fail(reason);
      await transformer.cancel?.(reason);
    };
    this.#readable = new ReadableStream(
      { start: () => started.promise, pull: () => this.#resume(), cancel },
      { highWaterMark: readableStrategy?.highWaterMark ?? 0, size: readableStrategy?.size ?? (() => 1) },
    );
    const source = sourceOf(this.#readable);

    /** @type {Controller} */
    const controller = {
      get desiredSize() {
        return source.desiredSize;
      },
      enqueue: (chunk) => {
        source.enqueue(chunk);
        if (!source.wantsMore) this.#backpressure ??= quietPromise();
      },
      error: (error) => this.#fail(error),
      terminate: () => {
        if (source.open) source.close();
        this.#stopWriting(new TypeError("the stream has been terminated"));
      },
    };

    const write = async (/** @type {unknown} */ chunk) => {
      await this.#backpressure?.promise;
      const sink = sinkOf(this.#writable);
      if (sink.state === "errored") await sink.end.promise;
      if (transformer.transform) await transformer.transform(chunk, controller);
      else controller.enqueue(chunk);
    };
    const close = async () => {
      await transformer.flush?.(controller);
      if (source.state === "errored") await source.end.promise;
      if (source.open) source.close();
    };
    const underlyingSink = { start: () => started.promise, write, close, abort: cancel };
    this.#writable = new WritableStream(underlyingSink, writableStrategy);
    sinkOf(this.#writable).end.promise.catch((error) => source.open && this.#fail(error));
    started.resolve(/** @type {void} */ (transformer.start?.(controller)));
  }

  #resume() {
    this.#backpressure?.resolve();
    this.#backpressure = undefined;
  }

  /** @param {unknown} error */
  #stopWriting(error) {
    sinkOf(this.#writable).fail(error);
    this.#resume();
  }

  /** @param {unknown} error */
  #fail(error) {
    sourceOf(this.#readable).fail(error);
    this.#stopWriting(error);
  }

  get readable() {
    return this.#readable;
  }
  get writable() {
    return this.#writable;
  }
}

class TextDecoderStream extends TransformStream {
  #decoder;

  /** @param {ConstructorParameters<typeof TextDecoder>} settings */
  constructor(...settings) {
    const decoder = new TextDecoder(...settings);
    /** @type {(text: string, controller: Controller) => unknown} */
    const emit = (text, controller) => text && controller.enqueue(text);
    super({
      transform: (chunk, controller) => emit(decoder.decode(chunk, { stream: true }), controller),
      flush: (controller) => emit(decoder.decode(), controller),
    });
    this.#decoder = decoder;
  }

  get encoding() {
    return this.#decoder.encoding;
  }
  get fatal() {
    return this.#decoder.fatal;
  }
  get ignoreBOM() {
    return this.#decoder.ignoreBOM;
  }
}

class TextEncoderStream extends TransformStream {
  constructor() {
    // The first half of a surrogate pair waits for the next chunk.
    let held = "";
    super({
      transform(chunk, controller) {
        const text = `${held}${chunk}`;
        held = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
        if (text.length > held.length) controller.enqueue(encodeUtf8(text.slice(0, text.length - held.length)));
      },
      flush: (controller) => held && controller.enqueue(encodeUtf8(held)),
    });
  }

  get encoding() {
    return "utf-8";
  }
}

tag(TransformStream, TextDecoderStream, TextEncoderStream);
module.exports = { TextDecoderStream, TextEncoderStream, TransformStream };
