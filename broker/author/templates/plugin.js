/** @import { Plugin } from "../types/commands" */

/** @satisfies {Plugin} */
export default {
  commands: {
    async add({ text }, host) {
      // A key of its own, so that calls which run side by side lose no note.
      const note = { text, added: new Date().toISOString() };
      await host.storage.set(`${note.added} ${crypto.randomUUID()}`, note);
      return note;
    },

    async list(_args, host) {
      const keys = await host.storage.list();
      return Promise.all(keys.map((key) => host.storage.get(key)));
    },
  },
};
