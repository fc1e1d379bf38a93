//! What a plugin did in its tests, to hold against its manifest.

use std::collections::BTreeSet;

use switchboard_caps::{
    Result,
    audit::{Kind, Outcome},
};
use switchboard_manifests::{Capability, Network};

use super::{Case, Verdict, world::World};

#[derive(Default)]
pub struct Usage {
    pub commands: BTreeSet<String>,
    pub capabilities: BTreeSet<Capability>,
    pub secrets: BTreeSet<String>,
    /// Entries of the manifest, as it writes them.
    pub network: BTreeSet<String>,
    pub read_requests: BTreeSet<String>,
    /// A command, and why the manifest refused one of its requests.
    pub undeclared: BTreeSet<(String, String)>,
}

impl Usage {
    pub(super) async fn add(&mut self, world: &World, case: &Case) -> Result<()> {
        for record in world.stage.audit().await? {
            if record.kind == Kind::Secret {
                self.capabilities.insert(Capability::Secrets);
                self.secrets.extend(record.args.as_ref().and_then(|args| args["key"].as_str()).map(String::from));
                continue;
            }
            let command = record.command.unwrap_or_default();
            let mut refusals: Vec<_> = record.steps.iter().filter_map(|step| step.reason.clone()).collect();
            refusals.retain(|reason| world.undeclared.lock().contains(reason));
            // A test that expects `undeclared` shows the refusal that ended the call, and none that was caught before.
            if case.verdict == Verdict::Passed && world.shown.lock().contains(&record.id) {
                let last = refusals.pop();
                refusals.retain(|reason| Some(reason) != last.as_ref());
            }
            self.undeclared.extend(refusals.into_iter().map(|reason| (command.clone(), reason)));
            for step in record.steps {
                self.capabilities.extend(step.request.split('.').next().and_then(Capability::named));
                self.secrets.extend((step.request == "secrets.get").then_some(step.target));
            }
            self.commands.extend(
                (record.outcome != Outcome::Denied || record.rule.as_deref() == Some("allowed")).then_some(command),
            );
        }

        let (manifest, config) = (world.stage.folder.manifest(), world.stage.config().await?);
        // Tests start logged in, so most never need the token endpoint.
        let token_url = manifest.oauth2().and_then(|oauth| oauth.token_url.resolve(&config));
        let requests = || case.exchanges.iter().map(|exchange| &exchange.request);
        for entry in &manifest.network {
            let network = Network::new(std::slice::from_ref(entry), &config);
            if requests().map(|request| &request.url).chain(&token_url).any(|url| network.reach(url).is_some()) {
                self.network.insert(entry.to_string());
            }
        }
        for entry in &manifest.read_requests {
            if requests().any(|request| entry.matches(&request.method, &request.url, &config)) {
                self.read_requests.insert(entry.to_string());
            }
        }
        Ok(())
    }
}
