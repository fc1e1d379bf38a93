// The prelude's entry point.
export {};
