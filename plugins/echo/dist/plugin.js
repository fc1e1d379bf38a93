// The reference plugin: one command for each basic thing that `host` can do.

/** @import { Host, Plugin } from "switchboard" */

/** @satisfies {Plugin} */
export default {
  commands: {
    /** @param {{ text: string }} args */
    say({ text }) {
      return { text };
    },

    /**
     * @param {{ text: string }} args
     * @param {Host} host
     */
    async announce({ text }, host) {
      await host.emit("announced", { text });
      return { text };
    },

    /**
     * @param {{ key: string, value: string }} args
     * @param {Host} host
     */
    async remember({ key, value }, host) {
      await host.storage.set(key, value);
      return { key, value };
    },

    /**
     * @param {{ key: string }} args
     * @param {Host} host
     */
    async recall({ key }, host) {
      return { value: await host.storage.get(key) };
    },

    /**
     * @param {{ delay: string, text: string }} args
     * @param {Host} host
     */
    async later({ delay, text }, host) {
      // A timer replaces any other of its name, so each gets its own.
      const timer = `later-${crypto.randomUUID()}`;
      await host.timers.after(timer, delay, "announce", { text });
      return { timer };
    },
  },
};
