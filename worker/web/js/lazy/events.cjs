// Event and EventTarget. There is no tree, so an event reaches only the target that it is dispatched on.

const { core } = require("ext:core/mod.js");
const { hooks } = require("ext:web/hooks.js");
const { tag } = require("ext:web/idl.js");

const { op_web_now } = core.ops;

/**
 * @typedef {((event: Event) => unknown) | { handleEvent(event: Event): unknown }} Callback
 * @typedef {{ callback: Callback, capture: boolean, once: boolean, passive: boolean, removed: boolean }} Listener
 * @typedef {{ capture?: boolean, once?: boolean, passive?: boolean, signal?: AbortSignal }} ListenerOptions
 * @typedef {InstanceType<typeof import("ext:web/lazy/abort.cjs").AbortSignal>} AbortSignal
 * @typedef {object} Dispatch
 * @property {EventTarget | null} target
 * @property {boolean} active
 * @property {boolean} passive
 * @property {boolean} stopped
 * @property {boolean} stoppedNow
 */

/** @type {(event: Event) => Dispatch} */
let dispatchOf;

class Event {
  static NONE = 0;
  static CAPTURING_PHASE = 1;
  static AT_TARGET = 2;
  static BUBBLING_PHASE = 3;

  #type;
  #init;
  #prevented = false;
  #timeStamp = op_web_now();
  /** @type {Dispatch} */
  #dispatch = { target: null, active: false, passive: false, stopped: false, stoppedNow: false };

  static {
    dispatchOf = (event) => event.#dispatch;
  }

  /**
   * @param {string} type
   * @param {{ bubbles?: boolean, cancelable?: boolean, composed?: boolean } | null} [init]
   */
  constructor(type, init) {
    if (arguments.length === 0) throw new TypeError("an event needs a type");
    this.#type = `${type}`;
    this.#init = { bubbles: !!init?.bubbles, cancelable: !!init?.cancelable, composed: !!init?.composed };
  }

  get type() {
    return this.#type;
  }
  get bubbles() {
    return this.#init.bubbles;
  }
  get cancelable() {
    return this.#init.cancelable;
  }
  get composed() {
    return this.#init.composed;
  }
  get defaultPrevented() {
    return this.#prevented;
  }
  get timeStamp() {
    return this.#timeStamp;
  }
  get isTrusted() {
    return false;
  }
  get target() {
    return this.#dispatch.target;
  }
  get currentTarget() {
    return this.#dispatch.active ? this.#dispatch.target : null;
  }
  get eventPhase() {
    return this.#dispatch.active ? Event.AT_TARGET : Event.NONE;
  }
  composedPath() {
    return this.#dispatch.active ? [this.#dispatch.target] : [];
  }
  preventDefault() {
    if (this.#init.cancelable && !this.#dispatch.passive) this.#prevented = true;
  }
  stopPropagation() {
    this.#dispatch.stopped = true;
  }
  stopImmediatePropagation() {
    this.#dispatch.stopped = this.#dispatch.stoppedNow = true;
  }
}

class CustomEvent extends Event {
  #detail;

  /**
   * @param {string} type
   * @param {ConstructorParameters<typeof Event>[1] & { detail?: unknown }} [init]
   */
  constructor(type, init) {
    super(type, init);
    this.#detail = init?.detail ?? null;
  }

  get detail() {
    return this.#detail;
  }
}

/**
 * @param {boolean | ListenerOptions | null | undefined} options
 * @returns {ListenerOptions}
 */
function listenerOptions(options) {
  return typeof options === "object" ? (options ?? {}) : { capture: !!options };
}

class EventTarget {
  /**
   * By phase and type, then by callback, in the order of adding.
   * @type {Map<string, Map<Callback, Listener>>}
   */
  #listeners = new Map();

  /**
   * @param {string} type
   * @param {Callback | null} callback
   * @param {boolean | ListenerOptions} [options]
   */
  addEventListener(type, callback, options) {
    const { capture = false, once = false, passive = false, signal } = listenerOptions(options);
    if (!callback || signal?.aborted) return;
    const key = `${!!capture} ${type}`;
    const listeners = this.#listeners.get(key) ?? new Map();
    if (listeners.has(callback)) return;
    const listener = { callback, capture: !!capture, once, passive, removed: false };
    this.#listeners.set(key, listeners.set(callback, listener));
    signal?.addEventListener("abort", () => this.#remove(type, listener), { once: true });
  }

  /**
   * @param {string} type
   * @param {Callback} callback
   * @param {boolean | ListenerOptions} [options]
   */
  removeEventListener(type, callback, options) {
    const listener = this.#listeners.get(`${!!listenerOptions(options).capture} ${type}`)?.get(callback);
    if (listener) this.#remove(type, listener);
  }

  /**
   * @param {string} type
   * @param {Listener} listener
   */
  #remove(type, listener) {
    if (!listener.removed) this.#listeners.get(`${listener.capture} ${type}`)?.delete(listener.callback);
    listener.removed = true;
  }

  /** @param {Event} event */
  dispatchEvent(event) {
    if (!(event instanceof Event)) throw new TypeError("only an Event can be dispatched");
    const dispatch = dispatchOf(event);
    if (dispatch.active) throw new DOMException("the event is already being dispatched", "InvalidStateError");
    dispatch.target = this;
    dispatch.active = true;
    for (const capture of [true, false]) {
      if (dispatch.stopped) break;
      for (const listener of [...(this.#listeners.get(`${capture} ${event.type}`)?.values() ?? [])]) {
        if (listener.removed || dispatch.stoppedNow) continue;
        if (listener.once) this.#remove(event.type, listener);
        dispatch.passive = listener.passive;
        try {
          if (typeof listener.callback === "function") listener.callback.call(this, event);
          else listener.callback.handleEvent(event);
        } catch (error) {
          hooks.uncaught(error);
        }
      }
    }
    dispatch.active = dispatch.passive = dispatch.stopped = dispatch.stoppedNow = false;
    return !event.defaultPrevented;
  }
}

tag(Event, CustomEvent, EventTarget);
module.exports = { CustomEvent, Event, EventTarget };
