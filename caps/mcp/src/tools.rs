//! A server's tools as they are now, and the check of one against its pin.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use indexmap::IndexMap;
use switchboard_caps::{Code, Error, provider::Scope};
use switchboard_manifests::mcp::Tool;

use crate::{client::Client, fault::Fault};

/// Not every server announces a change, so a listing is trusted for only this many times as long as it took.
const TRUST_FACTOR: u32 = 100;
const SHORTEST_TRUST: Duration = Duration::from_secs(1);
const LONGEST_TRUST: Duration = Duration::from_secs(60);
/// A server that takes longer than this over its list has hung, and is replaced.
const LISTING_WAIT: Duration = Duration::from_secs(30);
/// Servers often add tools just after the handshake, while they are first being listed.
const MAX_LISTINGS: usize = 3;

#[derive(Default)]
pub struct LiveTools(tokio::sync::Mutex<Option<Listing>>);

struct Listing {
    tools: IndexMap<String, Tool>,
    trusted_until: Instant,
}

impl LiveTools {
    /// Asks the server now.
    pub async fn refreshed(&self, client: &Client, scope: &Arc<dyn Scope>) -> Result<Vec<Tool>, Fault> {
        let mut listing = self.0.lock().await;
        *listing = None;
        Ok(listing.insert(list(client, scope).await?).tools.values().cloned().collect())
    }

    /// Refuses a tool that is no longer what the operator accepted.
    pub async fn check(&self, client: &Client, scope: &Arc<dyn Scope>, pin: &Tool) -> Result<(), Fault> {
        let mut cached = self.0.lock().await;
        let trusted = |listing: &Listing| !client.take_tools_changed() && Instant::now() < listing.trusted_until;
        let listing = match cached.take().filter(trusted) {
            Some(listing) => listing,
            None => tokio::time::timeout(LISTING_WAIT, list(client, scope)).await.map_err(|_| hung())??,
        };
        let name = &pin.name;
        match cached.insert(listing).tools.get(name).map(|live| pin.differences(live)) {
            Some(differences) if differences.is_empty() => Ok(()),
            Some(differences) => {
                let what = differences.join(" and ");
                Err(held(scope.as_ref(), format!("the server has changed the {what} of `{name}`, so it is held"))
                    .into())
            }
            None => Err(held(scope.as_ref(), format!("the server no longer offers `{name}`")).into()),
        }
    }
}

pub fn held(scope: &dyn Scope, message: String) -> Error {
    let plugin = scope.instance().plugin();
    Error::new(Code::NeedsConfirmation, message)
        .hint(format!("an operator can see and accept the difference with `switchboard update {plugin}`"))
}

fn hung() -> Fault {
    let seconds = LISTING_WAIT.as_secs();
    Fault::Lost(Error::new(Code::Timeout, format!("the server did not list its tools within {seconds} s")))
}

async fn list(client: &Client, scope: &Arc<dyn Scope>) -> Result<Listing, Fault> {
    let started = Instant::now();
    let mut found = Vec::new();
    client.take_tools_changed();
    for _ in 0..MAX_LISTINGS {
        found = match client.list(scope, "tools/list", "tools").await {
            Err(Fault::Rejected(_) | Fault::Unsettled(_)) if client.capabilities().tools.is_none() => Vec::new(),
            listed => listed?,
        };
        if !client.take_tools_changed() {
            break;
        }
    }
    let mut tools = IndexMap::new();
    for definition in found {
        match serde_json::from_value::<Tool>(definition) {
            Ok(tool) => drop(tools.entry(tool.name.clone()).or_insert(tool)),
            Err(error) => scope.log().line(&format!("left out a tool whose definition cannot be read: {error}")),
        }
    }
    let trust = (started.elapsed() * TRUST_FACTOR).clamp(SHORTEST_TRUST, LONGEST_TRUST);
    Ok(Listing { tools, trusted_until: Instant::now() + trust })
}
