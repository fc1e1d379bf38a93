//! One call: its arguments, its progress, and what a broken line means for it.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::{
    RoleServer,
    model::{CallToolResult, ProgressNotificationParam},
    service::RequestContext,
};
use serde_json::Value;
use switchboard_caps::{
    Code, Error, Result,
    control::{Call, CallOptions},
    limits::ENVELOPE_BYTES,
};
use switchboard_manifests::{Command, InstanceId};

use crate::{
    daemon::{Caller, answer, context},
    files, result,
};

/// A call that ends sooner than this pays nothing for progress.
const QUICK_CALL: Duration = Duration::from_millis(20);

/// One request from the client, with its line to the daemon.
pub struct Request<'a> {
    pub caller: Caller,
    pub client: &'a RequestContext<RoleServer>,
    /// The last progress that the client was sent, on this try or an earlier one.
    pub progress: Arc<Mutex<Option<f64>>>,
}

impl Request<'_> {
    pub async fn call(
        &self,
        instance: &InstanceId,
        name: &str,
        arguments: &Value,
        options: CallOptions,
    ) -> Result<CallToolResult> {
        let (caller, instance) = (&self.caller, instance.to_string());
        let detail = answer(caller.command(context(), instance.clone(), name.into()).await)?;
        let command: Command = detail.definition.parse()?;
        let args = files::payload(&command, arguments)?;
        // The daemon hangs up on a frame past its limits, which would look like a write with an unknown outcome.
        let bytes = args.json.0.len() + args.files.iter().map(|file| file.bytes.len()).sum::<usize>();
        if !args.files.is_empty() || bytes as u64 > ENVELOPE_BYTES / 2 {
            args.check_limits("the arguments", &*answer(caller.limits(context()).await)?)?;
        }

        // Should the command have become a write since it was looked up, the gate refuses it.
        let reads_only = options.reads_only || !command.write;
        let may_write = !reads_only && !options.dry_run;
        let options = CallOptions { prefers_text: true, reads_only, ..options };
        let call = Call { instance: instance.clone(), command: name.into(), args, options };
        let reply = tokio::select! {
            biased;
            reply = caller.call(context(), call) => reply,
            never = self.relay_progress() => match never {},
        };
        match reply {
            Err(_) if may_write => Err(Error::cut_off("the connection to the daemon broke", &instance, name)),
            Ok(Err(error)) if command.write && reads_only && error.code == Code::Denied && error.hint.is_none() => {
                Err(error.hint("it was called as a read: look at its definition again, and call it as a write"))
            }
            reply => answer(reply).map(result::of_reply).map_err(without_flags),
        }
    }

    async fn relay_progress(&self) -> Infallible {
        let Some(token) = self.client.meta.get_progress_token() else { return pending().await };
        tokio::time::sleep(QUICK_CALL).await;
        while let Ok(Ok(note)) = self.caller.progress(context()).await {
            let Some(note) = note else { continue };
            // MCP has it rise with every notification, whatever the plugin counts.
            let last = self.progress.lock().unwrap_or(-1.0);
            let progress = note.done.unwrap_or(last + 1.0).max(last.next_up());
            *self.progress.lock() = Some(progress);
            let mut notification = ProgressNotificationParam::new(token.clone(), progress).with_message(note.message);
            notification.total = note.total;
            let _ = self.client.peer.notify_progress(notification).await;
        }
        pending().await
    }
}

/// An MCP client has no command line to ask for help on.
fn without_flags(error: Error) -> Error {
    match &error.hint {
        Some(hint) if error.code == Code::InvalidArguments && hint.contains("--help") => {
            error.hint("the command's input schema shows what it takes")
        }
        _ => error,
    }
}
