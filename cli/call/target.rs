//! The command that a call goes to, and the request that runs it.

use switchboard_caps::{
    Code, Error, Payload, Result,
    control::{Call, CallOptions, CommandDetail, Reply, Standing},
};
use switchboard_manifests::Command;

use crate::{
    commands::mcp::pins::explain_unknown,
    daemon::{Connection, ask, context},
};

pub struct Target {
    pub instance: String,
    /// What is typed before its name.
    pub prefix: String,
    pub name: String,
    pub standing: Standing,
    pub command: Command,
    /// False spares nearly every call a search of its arguments for paths.
    pub may_take_files: bool,
}

impl Target {
    pub async fn find(connection: &Connection, instance: &str, command: &str) -> Result<Self> {
        match ask(connection.caller().command(context(), instance.into(), command.into())).await {
            Err(error) if error.code == Code::UnknownCommand => Err(explain_unknown(connection, instance, error).await),
            found => Self::of(found?),
        }
    }

    pub fn of(detail: CommandDetail) -> Result<Self> {
        let CommandDetail { instance, name, standing, definition } = detail;
        let may_take_files = definition.as_str().contains(r#""binary""#);
        let prefix = format!("switchboard {instance}");
        Ok(Self {
            instance: instance.to_string(),
            prefix,
            name,
            standing,
            command: definition.parse()?,
            may_take_files,
        })
    }

    pub async fn call(&self, connection: &Connection, args: Payload, options: CallOptions) -> Result<Reply> {
        let writes = self.writes(&options);
        let call = Call { instance: self.instance.clone(), command: self.name.clone(), args, options };
        match connection.caller().call(context(), call).await {
            Err(_) if writes => Err(self.cut_off("the connection to the daemon broke")),
            answer => ask(std::future::ready(answer)).await,
        }
    }

    pub fn writes(&self, options: &CallOptions) -> bool {
        self.command.write && !options.dry_run
    }

    /// The error for a write whose answer will never come.
    pub fn cut_off(&self, cause: &str) -> Error {
        Error::cut_off(cause, &self.instance, &self.name)
    }
}
