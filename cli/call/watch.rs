//! What happens while a call runs: progress on a terminal, and Ctrl-C.
//!
//! Ctrl-C ends the process as usual, and the daemon cancels the calls of whoever hangs up.

use std::{
    cell::Cell,
    convert::Infallible,
    future::pending,
    io::{self, IsTerminal},
    time::Duration,
};

use nix::sys::signal::{SigHandler, Signal, raise, signal};
use switchboard_caps::{Error, host::progress::Note};

use crate::{
    daemon::{Connection, ask, context},
    output,
};

/// A call that ends sooner than this pays nothing for a signal handler.
const QUICK_CALL: Duration = Duration::from_millis(20);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Awaits `call`. `warning` is what to tell someone who interrupts it.
pub async fn watch<T>(
    connection: &Connection,
    call: impl Future<Output = T>,
    warning: impl FnOnce() -> Option<Error>,
    json: bool,
) -> T {
    let progress = Progress::default();
    let answer = tokio::select! {
        biased;
        answer = call => Some(answer),
        () = interruption() => None,
        never = progress.follow(connection) => match never {},
    };
    progress.clear();
    answer.unwrap_or_else(|| {
        warning().inspect(|warning| _ = output::fail(warning, json));
        // Only a death by this signal tells a shell to stop its loop too.
        let _ = raise(Signal::SIGINT);
        std::process::exit(130)
    })
}

async fn interruption() {
    struct RestoreDefault;

    impl Drop for RestoreDefault {
        fn drop(&mut self) {
            // Needed because tokio keeps its handler for ever, and Ctrl-C must still end a long filter or write.
            // SAFETY: the default action runs no code of ours.
            let _ = unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) };
        }
    }

    tokio::time::sleep(QUICK_CALL).await;
    let _restore = RestoreDefault;
    if tokio::signal::ctrl_c().await.is_err() {
        pending().await
    }
}

#[derive(Default)]
struct Progress {
    shown: Cell<bool>,
}

impl Progress {
    async fn follow(&self, connection: &Connection) -> Infallible {
        while io::stderr().is_terminal()
            && let Ok(note) = ask(connection.caller().progress(context())).await
        {
            if let Some(note) = note {
                let width = terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0.into());
                output::to_stderr(&format!("{CLEAR_LINE}{}", output::fit(&describe(&note), width - 1)));
                self.shown.set(true);
            }
        }
        pending().await
    }

    fn clear(&self) {
        if self.shown.get() {
            output::to_stderr(CLEAR_LINE);
        }
    }
}

fn describe(Note { message, done, total }: &Note) -> String {
    match (done, total) {
        (Some(done), Some(total)) => format!("[{done}/{total}] {message}"),
        (Some(done), None) => format!("[{done}] {message}"),
        (None, _) => message.clone(),
    }
}
