//! Calls that are held for approval. Approving runs one, so the client must fetch its result and not call again.

use std::time::Duration;

use rmcp::model::{CallToolResult, Tool};
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_caps::{Code, Error, Result, approval::Approval};

use crate::{
    Offered, Style,
    daemon::{Caller, answer, context},
    result, tool,
};

/// Every command's tool has two underscores in its name, so none has this one.
pub const TOOL: &str = "await_approval";
/// Well within the minute after which clients give up on a request.
const WAIT: Duration = Duration::from_secs(25);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    approval: String,
}

pub fn tool() -> Tool {
    let description = "Get the result of a call that was held for a person's approval. Waits up to 25 seconds.";
    tool::own(TOOL, description, json!({ "approval": property() }), &["approval"])
}

pub fn property() -> Value {
    json!({ "type": "string", "description": "The id of a request for approval" })
}

pub async fn wait(caller: &Caller, offered: &Offered, arguments: &Value) -> Result<CallToolResult> {
    let Arguments { approval: id } = tool::arguments(arguments)?;
    for approval in answer(caller.approvals(context()).await)? {
        let approval: Approval = approval.parse()?;
        if approval.id == id {
            offered.check(&approval.instance)?;
        }
    }
    answer(caller.await_approval(context(), id, WAIT).await).map(result::of_reply)
}

/// Has the hint of a held call name the tool that gives its result.
pub fn explain(error: Error, style: Style) -> Error {
    let held = error.message.rsplit_once("request ").filter(|_| error.code == Code::NeedsApproval);
    let Some((_, id)) = held else { return error };
    let tool = match style {
        Style::Full => TOOL,
        Style::Compact => "read",
    };
    let hint = format!(
        "ask a person to run `switchboard approvals approve {id}`, which runs it. Do not repeat the call: \
         the `{tool}` tool with {} gives its result",
        json!({ "approval": id })
    );
    error.hint(hint)
}
