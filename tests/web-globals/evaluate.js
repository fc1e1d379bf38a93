// Evaluates the cases in cases/: each is an expression, or statements with a `return`.

const AsyncFunction = (async () => {}).constructor;

const helpers = {
  JULY: new Date("2024-07-04T15:05:09.120Z"),
  bytes: (...values) => Uint8Array.from(values),
  hex: (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join(""),
  sleep: (ms) => new Promise((resolve) => setTimeout(resolve, ms)),
  async collect(stream) {
    const chunks = [];
    for await (const chunk of stream) chunks.push(chunk);
    return chunks;
  },
};

async function outcome(source) {
  const body = /^(const|let) /.test(source) ? source : `return ${source}`;
  const run = new AsyncFunction(...Object.keys(helpers), `"use strict"; ${body}`);
  try {
    return `${JSON.stringify(await run(...Object.values(helpers)))}`;
  } catch (error) {
    return `throws ${error.name}`;
  }
}

export default {
  commands: {
    async evaluate({ cases }) {
      const outcomes = [];
      for (const source of cases) outcomes.push(await outcome(source));
      return outcomes;
    },
  },
};
