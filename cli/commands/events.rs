//! `events`: what plugins have announced, oldest first.

use clap::Args;
use switchboard_caps::{Result, event::Event};

use crate::{
    daemon::{Connection, ask, context},
    output::{self, LocalTime, Table},
};

const PAGE_EVENTS: u32 = 200;

#[derive(Args)]
pub struct Command {
    /// Keep printing events as they come
    #[arg(long, short)]
    follow: bool,
    /// Start with this many of the newest
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: u32,
}

pub async fn run(Command { follow, limit }: Command, json: bool) -> Result<()> {
    let connection = Connection::as_operator().await?;
    // Even with a limit of none, the newest event says where to go on from.
    let mut events = ask(connection.operator().events(context(), None, limit.max(1), false)).await?;
    let mut newest = events.last().map_or(0, |(id, _)| *id);
    events.truncate(limit as usize);
    let local = LocalTime::of(&connection).await?;
    let mut table = Table::new(&["TIME", "EVENT", "FROM", "AUDIT", "PAYLOAD"]);
    loop {
        let lines = events.into_iter().map(|(_, event)| event);
        if json {
            output::json_lines(lines);
        } else {
            for event in lines {
                let Event { time, name, instance, cause, payload, .. } = event.parse()?;
                table.row([local.show(time), name, instance.to_string(), cause.to_string(), payload.to_string()]);
            }
            table.print();
        }
        if !follow || !output::is_open() {
            return Ok(());
        }
        events = ask(connection.operator().events(context(), Some(newest), PAGE_EVENTS, true)).await?;
        newest = events.last().map_or(newest, |(id, _)| *id);
    }
}
