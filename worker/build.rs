//! Evaluates the prelude and saves the engine's heap, so that a worker starts from it.

use std::{env, error::Error, fs, io, path::Path};

use deno_core::{
    Extension, ExtensionFileSource,
    snapshot::{CreateSnapshotOptions, create_snapshot},
};
use switchboard_no_wasm as _;

fn main() -> Result<(), Box<dyn Error>> {
    for switch in ["QJS_NO_WASM", "V82JSC_NO_BC_CACHE"] {
        // SAFETY: no other thread exists yet.
        unsafe { env::set_var(switch, "1") };
    }
    // Its ops join it when a worker starts, so that this script needs none of their dependencies.
    let worker = Extension {
        name: "worker",
        esm_files: [modules_in("")?, modules_in("host/")?].concat().into(),
        esm_entry_point: Some("ext:worker/main.js"),
        ..Extension::default()
    };
    let options = CreateSnapshotOptions {
        cargo_manifest_dir: env!("CARGO_MANIFEST_DIR"),
        startup_snapshot: None,
        skip_op_registration: false,
        extensions: vec![switchboard_web_globals::web::init(), worker],
        extension_transpiler: None,
        with_runtime_cb: None,
    };
    let snapshot = create_snapshot(options, None)?;
    println!("cargo::rerun-if-changed=js");
    for file in snapshot.files_loaded_during_snapshot {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("snapshot"), snapshot.output)?)
}

/// Each `js/<folder><name>.js`, as the module `ext:worker/<folder><name>.js`.
fn modules_in(folder: &str) -> io::Result<Vec<ExtensionFileSource>> {
    let mut modules = Vec::new();
    for entry in fs::read_dir(Path::new("js").join(folder))? {
        let entry = entry?;
        let specifier = format!("ext:worker/{folder}{}", entry.file_name().display());
        if specifier.ends_with(".js") {
            let source = fs::read_to_string(entry.path())?;
            modules.push(ExtensionFileSource::new_computed(specifier.leak(), source.into()));
        }
    }
    Ok(modules)
}
