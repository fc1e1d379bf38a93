// Makes `Date` and `Temporal.Now` follow a test's clock, which moves only when the plugin waits.

let now = 0;

const SystemDate = Date;
SystemDate.now = () => now;
globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
  apply: () => new SystemDate(now).toString(),
  construct: (target, parts, subclass) => Reflect.construct(target, parts.length > 0 ? parts : [now], subclass),
});

const { Temporal, setTimeout: systemTimeout } = /** @type {any} */ (globalThis);
const instant = () => Temporal.Instant.fromEpochMilliseconds(now);
const zoned = (zone = "UTC") => instant().toZonedDateTimeISO(zone);
Object.assign(Temporal.Now, {
  instant,
  zonedDateTimeISO: zoned,
  plainDateTimeISO: (zone = "UTC") => zoned(zone).toPlainDateTime(),
  plainDateISO: (zone = "UTC") => zoned(zone).toPlainDate(),
  plainTimeISO: (zone = "UTC") => zoned(zone).toPlainTime(),
});

/**
 * Gives a function to call when a wait that begins now is over.
 * @param {unknown} delay
 */
function beginWait(delay) {
  const end = now + (Math.ceil(Number(delay)) || 0);
  return () => void (now = Math.max(now, end));
}

// A timeout still takes real time: most are deadlines, which must not fire early.
Object.assign(globalThis, {
  /** @type {(callback: Function, delay?: number, ...args: unknown[]) => number} */
  setTimeout(callback, delay, ...args) {
    const endWait = beginWait(delay);
    const fire = () => {
      endWait();
      callback(...args);
    };
    return systemTimeout(typeof callback === "function" ? fire : callback, delay);
  },
});

/**
 * @param {number} time
 * @param {{ sleep(delay: number | string): Promise<void> }} timers The call's `host.timers`.
 * @param {(text: string) => number} milliseconds
 */
function useVirtualTime(time, timers, milliseconds) {
  now = time;
  const { sleep } = timers;
  timers.sleep = (delay) => sleep(delay).then(beginWait(typeof delay === "string" ? milliseconds(delay) : delay));
}

module.exports = { useVirtualTime };
