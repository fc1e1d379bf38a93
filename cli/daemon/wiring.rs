//! What the kernel is given: a provider for each capability, and the desktop.

use std::{collections::BTreeMap, process::Stdio, sync::Arc};

use switchboard_broker::{Backend, Wiring};
use switchboard_caps::Result;
use switchboard_fetch::FetchProvider;
use switchboard_manifests::Capability;
use switchboard_mcp::McpProvider;

pub fn wiring() -> Result<Wiring> {
    Ok(Wiring {
        providers: BTreeMap::from([
            (Capability::Fetch, Arc::new(FetchProvider::default()) as _),
            (Capability::Mcp, Arc::new(McpProvider::default()) as _),
        ]),
        reference_plugin: switchboard_plugins::package(switchboard_plugins::REFERENCE),
        secrets: Backend::from_environment()?,
        port: None,
        clock: Default::default(),
        trace: None,
        notify: Box::new(notify_desktop),
    })
}

/// Where there is no desktop, or no program to tell it, nothing happens.
fn notify_desktop(text: &str) {
    const SCRIPT: [&str; 3] =
        ["on run argv", "display notification (item 1 of argv) with title \"Switchboard\"", "end run"];
    let has_desktop = || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    let (program, options) = match cfg!(target_os = "macos") {
        true => ("/usr/bin/osascript", SCRIPT.iter().flat_map(|line| ["-e", line]).chain(["--"]).collect()),
        false if has_desktop() => ("notify-send", vec!["--", "Switchboard"]),
        false => return,
    };
    let mut command = tokio::process::Command::new(program);
    let _ = command.args(options).arg(text).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
