// The plugin that .ci/checks/web-globals runs both in a worker and in Node.

import evaluator from "./evaluate.js";
import { clients, luxon } from "./libraries.js";
import { sweep } from "./sweep.js";

export default {
  commands: {
    async run({ cases }) {
      const outcomes = await evaluator.commands.evaluate({ cases });
      return {
        cases: cases.map((source, index) => [source, outcomes[index]]),
        luxon: luxon(),
        clients: await clients(),
        sweep: sweep(2000),
      };
    },
  },
};
