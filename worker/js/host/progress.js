// `host.progress`: notes for a person who watches the call.

/** Longer than a terminal's line. */
const MAX_MESSAGE_LENGTH = 1000;

/**
 * One note is in flight at a time and only the newest waits, so a tight loop cannot flood the broker.
 * @type {(call: import("ext:worker/call.js").Call) => import("switchboard").Host["progress"]}
 */
export function progress(call) {
  /** @type {object | undefined} */
  let waiting;
  let sending = false;

  return (message, { done, total } = {}) => {
    const line = String(message).slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    waiting = { message: line, done: amount(done), total: amount(total) };
    if (!sending) void send();
  };

  async function send() {
    sending = true;
    while (waiting) {
      const note = waiting;
      waiting = undefined;
      // A note that is lost does no harm.
      await call.request("Progress", "Report", { note }, { finish: true }).catch(() => {});
    }
    sending = false;
  }
}

/** @param {unknown} value */
function amount(value) {
  return Number.isFinite(value) ? value : null;
}
