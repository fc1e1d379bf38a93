//! Links the executable so that it starts quickly, since every call starts it.

fn main() {
    println!("cargo::rerun-if-changed=cli/build.rs");
    let target = ["OS", "ENV"].map(|part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    if target == ["linux", "gnu"] {
        // Relocating its pointers would take longer than all the rest of a call. docs/security.md has the price.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // One shared library fewer to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
