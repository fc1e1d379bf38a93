//! Defines the stand-ins only when the engine links no interpreter of its own.

fn main() {
    println!("cargo::rerun-if-env-changed=WAMR_LIB_DIR");
    println!("cargo::rustc-check-cfg=cfg(empty_interpreter)");
    if std::env::var_os("WAMR_LIB_DIR").is_some() {
        println!("cargo::rustc-cfg=empty_interpreter");
    }
}
