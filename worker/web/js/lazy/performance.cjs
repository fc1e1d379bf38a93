// performance: the clock alone, without marks and measures.

const { core } = require("ext:core/mod.js");

const { op_web_now } = core.ops;

const performance = { timeOrigin: Date.now() - op_web_now(), now: () => op_web_now() };

module.exports = { performance };
