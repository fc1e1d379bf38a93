//! What an update changes, and what it widens.

use crate::{Manifest, Rights, rights::named_settings};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub gained: Rights,
    pub lost: Rights,
    /// Commands that were writes. As reads they would slip past `policy readonly` and `policy ask`.
    pub now_reads: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Commands whose description, schemas or anything else differs.
    pub altered: Vec<String>,
    pub settings_altered: bool,
    /// Whether its MCP server is declared in any other way. Even one variable fewer can lift a limit of the server's.
    pub server_altered: bool,
    /// How the pinned tools of its MCP server differ, a line for each difference.
    pub tools: Vec<String>,
}

impl Change {
    pub fn between(old: &Manifest, new: &Manifest) -> Self {
        let (had, has) = (Rights::of(old), Rights::of(new));
        let mut change = Self {
            gained: has.beyond(&had),
            lost: had.beyond(&has),
            removed: old.commands.keys().filter(|name| !new.commands.contains_key(*name)).cloned().collect(),
            settings_altered: old.config != new.config,
            server_altered: (old.mcp.as_ref().zip(new.mcp.as_ref()))
                .is_some_and(|(before, after)| !before.is_same(after) || named_settings(old) != named_settings(new)),
            tools: crate::mcp::preview::changed_tools(old, new),
            ..Self::default()
        };
        for (name, command) in &new.commands {
            match old.commands.get(name) {
                None => change.added.push(name.clone()),
                Some(before) if before.write && !command.write => change.now_reads.push(name.clone()),
                Some(before) if before != command => change.altered.push(name.clone()),
                Some(_) => {}
            }
        }
        change
    }

    /// Whether the operator has to be asked again.
    pub fn widens(&self) -> bool {
        !self.gained.is_empty() || !self.now_reads.is_empty() || self.server_altered || !self.tools.is_empty()
    }
}
