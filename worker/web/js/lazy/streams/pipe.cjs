// Piping a readable stream into a writable one.

/**
 * @typedef {object} PipeOptions
 * @property {boolean} [preventAbort]
 * @property {boolean} [preventCancel]
 * @property {boolean} [preventClose]
 * @property {InstanceType<typeof import("ext:web/lazy/abort.cjs").AbortSignal>} [signal]
 */

const ignore = () => {};

/**
 * Copies chunks until either side ends, tells the other side, and releases both.
 * @param {InstanceType<typeof import("ext:web/lazy/streams/readable.cjs").ReadableStreamDefaultReader>} reader
 * @param {InstanceType<typeof import("ext:web/lazy/streams/writable.cjs").WritableStreamDefaultWriter>} writer
 * @param {PipeOptions} options
 */
async function pipe(reader, writer, { preventAbort, preventCancel, preventClose, signal }) {
  /** @type {PromiseWithResolvers<void>} */
  const outcome = Promise.withResolvers();
  let stopped = false;
  let lastWrite = Promise.resolve();

  /**
   * The first reason to stop decides the outcome, once what was read has been written.
   * @param {() => Promise<void>} action
   */
  const stop = (action) => {
    if (!stopped) outcome.resolve(lastWrite.then(action));
    stopped = true;
  };
  /**
   * @param {unknown} error
   * @param {{ abort?: boolean, cancel?: boolean }} sides
   */
  const fail = (error, { abort, cancel }) =>
    stop(async () => {
      await Promise.all([abort && writer.abort(error), cancel && reader.cancel(error).catch(ignore)]);
      throw error;
    });
  const onAbort = () => fail(signal?.reason, { abort: !preventAbort, cancel: !preventCancel });

  async function copy() {
    while (!stopped) {
      await writer.ready;
      if (stopped) return;
      const { done, value } = await reader.read();
      if (done) stop(async () => (preventClose ? undefined : writer.close()));
      else lastWrite = writer.write(value).catch(ignore);
    }
  }

  if (signal?.aborted) onAbort();
  signal?.addEventListener("abort", onAbort);
  reader.closed.catch((error) => fail(error, { abort: !preventAbort }));
  writer.closed.then(
    () => fail(new TypeError("the destination is closed"), { cancel: !preventCancel }),
    (error) => fail(error, { cancel: !preventCancel }),
  );
  // Whatever makes this fail also rejects one of the `closed` promises.
  copy().catch(ignore);
  try {
    await outcome.promise;
  } finally {
    signal?.removeEventListener("abort", onAbort);
    reader.releaseLock();
    writer.releaseLock();
  }
}

module.exports = { pipe };
