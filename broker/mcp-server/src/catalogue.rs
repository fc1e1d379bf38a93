//! Which commands are offered.

use std::{collections::BTreeMap, str::FromStr};

use futures::future::try_join_all;
use switchboard_caps::{
    Code, Error, Result,
    control::{CommandDetail, PluginDetail, PluginSummary, Standing},
};
use switchboard_manifests::{Capability, InstanceId, Name};

use crate::{
    daemon::{Caller, answer, context},
    name,
};

/// `slack`, `slack@work`, or `slack@*` for all its instances.
#[derive(Clone)]
pub enum Selection {
    Instance(InstanceId),
    Plugin(Name),
}

/// The instances that a server is narrowed to. With none, it offers all.
#[derive(Clone, Default)]
pub struct Offered(pub Vec<Selection>);

pub(crate) struct Listed {
    pub detail: CommandDetail,
    /// Whether its plugin can reach anything but Switchboard's own state.
    pub is_open_world: bool,
}

impl Selection {
    /// An instance that must exist for this to select anything.
    pub fn instance(&self) -> InstanceId {
        match self {
            Self::Instance(instance) => instance.clone(),
            Self::Plugin(plugin) => InstanceId::default_of(plugin.clone()),
        }
    }
}

impl FromStr for Selection {
    type Err = <Name as FromStr>::Err;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_suffix("@*").map_or_else(|| text.parse().map(Self::Instance), |all| all.parse().map(Self::Plugin))
    }
}

impl Offered {
    fn covers(&self, instance: &InstanceId) -> bool {
        let selects = |selection: &Selection| match selection {
            Selection::Instance(selected) => selected == instance,
            Selection::Plugin(plugin) => plugin == instance.plugin(),
        };
        self.0.is_empty() || self.0.iter().any(selects)
    }

    pub(crate) fn check(&self, instance: &InstanceId) -> Result<()> {
        if self.covers(instance) {
            return Ok(());
        }
        Err(Error::new(Code::UnknownPlugin, format!("this server does not offer {instance}"))
            .hint("a person can add it to the server's --plugin arguments"))
    }

    pub(crate) async fn instances(&self, caller: &Caller) -> Result<Vec<PluginSummary>> {
        let mut instances = answer(caller.plugins(context()).await)?;
        instances.retain(|summary| summary.enabled && self.covers(&summary.instance));
        Ok(instances)
    }

    /// Every command that the gate would not refuse, by the name of its tool.
    pub(crate) async fn commands(&self, caller: &Caller) -> Result<BTreeMap<String, Listed>> {
        let instances = self.instances(caller).await?;
        let requests = instances.iter().map(|it| caller.plugin(context(), it.instance.to_string(), vec![], u32::MAX));
        let mut listed = BTreeMap::new();
        // One that was uninstalled in between has no commands.
        for PluginDetail { summary, commands, .. } in
            answer(try_join_all(requests).await.map(Ok))?.into_iter().flatten()
        {
            let is_open_world = summary.capabilities.iter().any(|it| it.is_host() || *it == Capability::Fetch);
            for detail in commands.into_iter().filter(|detail| detail.standing != Standing::Disabled) {
                listed.insert(name::of(&detail.instance, &detail.name), Listed { detail, is_open_world });
            }
        }
        Ok(listed)
    }
}
