//! Stands in for the WebAssembly interpreter that the engine expects.
