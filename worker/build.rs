//! Evaluates the prelude and saves the engine's heap, so that a worker starts from it.

use std::{env, error::Error, fs, path::Path};

use deno_core::snapshot::{CreateSnapshotOptions, create_snapshot};
use switchboard_no_wasm as _;

include!("src/engine/prelude.rs");

fn main() -> Result<(), Box<dyn Error>> {
    for switch in ["QJS_NO_WASM", "V82JSC_NO_BC_CACHE"] {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var(switch, "1") };
    }
    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions: prelude(),
        extension_transpiler: None,
        with_runtime_cb: None,
    };
    let snapshot = create_snapshot(options, None)?;
    for file in snapshot.files_loaded_during_snapshot {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("snapshot"), snapshot.output)?)
}
