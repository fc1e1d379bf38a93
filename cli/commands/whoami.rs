//! `whoami`: whether this process is an operator or a mere caller.

use serde_json::json;
use switchboard_caps::{Result, audit::Caller};

use super::audit::describe_caller;
use crate::{
    daemon::{Connection, ask, context},
    output,
};

pub async fn run(json: bool) -> Result<()> {
    let connection = Connection::open().await?;
    // Whatever stops the proof, the daemon's answer is the truth.
    let _ = connection.prove_operator();
    let identity = ask(connection.caller().whoami(context())).await?;
    let caller: Caller = identity.caller.parse()?;
    let (role, rights) = match identity.operator {
        true => ("operator", "call plugins, install them, change policy, approve and read the log"),
        false => ("caller", "call what policy allows, and read help and its own results"),
    };
    if json {
        output::json(&json!({ "role": role, "operator": identity.operator, "caller": caller }));
    } else {
        output::fields([("Role", role.into()), ("May", rights.into()), ("Logged as", describe_caller(&caller))]);
    }
    Ok(())
}
