// The extensions in the snapshot. The build script includes this file, so both sides list the same ones.

deno_core::extension!(worker, esm_entry_point = "ext:worker/main.js", esm = [dir "js", "main.js"]);

pub fn prelude() -> Vec<deno_core::Extension> {
    vec![worker::init()]
}
