//! The filters that the audit commands share, and reading what passes them a page at a time.

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use switchboard_caps::{
    Code, Error, Json, Result,
    audit::{Filter, Kind, Order, Outcome, Query, Record},
};

use super::when;
use crate::{
    daemon::{Connection, ask, context},
    output::LocalTime,
};

const PAGE_RECORDS: u32 = 1000;

#[derive(Args)]
pub struct Selection {
    /// Only this plugin, or this <plugin>@<instance>
    #[arg(long)]
    plugin: Option<String>,
    /// Only this command
    #[arg(long)]
    command: Option<String>,
    /// Only records of this kind
    #[arg(long, value_parser = one_of::<Kind>(&["call", "secret", "flow", "rule", "admin"]))]
    kind: Option<Kind>,
    /// Only records that ended this way
    #[arg(long, value_parser = one_of::<Outcome>(&["ok", "failed", "denied", "skipped", "pending", "unknown"]))]
    outcome: Option<Outcome>,
    /// Only this program, or this SWITCHBOARD_CALLER label
    #[arg(long)]
    caller: Option<String>,
    /// Only writes
    #[arg(long)]
    writes: bool,
    #[command(flatten)]
    period: Period,
}

#[derive(Args)]
pub struct Period {
    /// From this time on: 2h, yesterday, 14:30, 2027-01-31. A day stands for its start
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// One whole day: today, yesterday, monday, 2027-01-31
    #[arg(long, value_name = "DAY", conflicts_with_all = ["since", "until"])]
    on: Option<String>,
}

fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words.iter().copied()).try_map(|word| Json::of(&word).parse())
}

impl Selection {
    pub async fn filter(self, connection: &Connection) -> Result<Filter> {
        let Self { plugin, command, kind, outcome, caller, writes, period } = self;
        Ok(Filter { plugin, command, kind, outcome, caller, writes, ..period.filter(connection).await? })
    }
}

impl Period {
    pub async fn filter(self, connection: &Connection) -> Result<Filter> {
        if let Self { since: None, until: None, on: None } = self {
            return Ok(Filter::default());
        }
        let now = Timestamp::now().to_zoned_datetime(LocalTime::of(connection).await?.0);
        let moment = |text: Option<String>| text.map(|text| when::moment(&text, &now)).transpose();
        let (since, until) = match self.on {
            Some(day) => when::whole_day(&day, &now).map(|(start, end)| (Some(start), Some(end)))?,
            None => (moment(self.since)?, moment(self.until)?),
        };
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(
                Error::new(Code::Usage, "--since must be earlier than --until").hint("for one whole day, use --on")
            );
        }
        Ok(Filter { since, until, ..Filter::default() })
    }
}

pub struct Pages<'a> {
    connection: &'a Connection,
    /// `None` at the end.
    next: Option<Query>,
    wanted: u64,
    /// Where following would start: the log's end when the first page was read.
    pub present: Option<u64>,
}

impl<'a> Pages<'a> {
    pub fn new(connection: &'a Connection, filter: Filter, order: Order, cursor: Option<u64>) -> Self {
        Self { connection, next: Some(Query { filter, order, cursor, limit: 0 }), wanted: u64::MAX, present: None }
    }

    pub fn at_most(self, wanted: u64) -> Self {
        Self { wanted, ..self }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Json>>> {
        let Some(query) = self.next.take().filter(|_| self.wanted > 0) else { return Ok(None) };
        let query = Query { limit: self.wanted.min(PAGE_RECORDS.into()) as u32, ..query };
        let page = ask(self.connection.operator().audit(context(), query.clone())).await?;
        self.wanted = self.wanted.saturating_sub(page.records.len() as u64);
        self.present.get_or_insert(page.present);
        self.next = page.cursor.map(|cursor| Query { cursor: Some(cursor), ..query });
        Ok(Some(page.records))
    }

    pub async fn for_each(mut self, mut visit: impl FnMut(Record)) -> Result<()> {
        while let Some(page) = self.next().await? {
            page.iter().try_for_each(|record| record.parse().map(&mut visit))?;
        }
        Ok(())
    }
}
