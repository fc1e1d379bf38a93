//! An instance's data belongs to its plugin's source. This sets it aside, brings it back and deletes it.
//!
//! A plugin's record lists the moves that are still to be made, and nothing runs under its name until they
//! are. So after a crash the next start finishes them, and no plugin ever sees another's data.

use serde::{Deserialize, Serialize};
use switchboard_caps::{Code, Error, Result, operator::Source, policy::Policy, random_bytes};
use switchboard_manifests::{Config, InstanceId, Name};

use super::Installed;
use crate::{Kernel, policy::Policies};

/// One instance of a plugin that another source's has replaced.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetAside {
    source: Source,
    instance: InstanceId,
    config: Config,
    policy: Policy,
    /// The made-up instance that holds its secrets and storage.
    shelf: InstanceId,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    from: InstanceId,
    /// `None` deletes the data.
    to: Option<InstanceId>,
    policy: Policy,
}

impl Installed {
    /// Gives the name to another source, with whatever that source had under it before.
    pub(super) fn change_source(&mut self, name: &Name, source: &Source, policies: &Policies) {
        let returning: Vec<_> = self.set_aside.extract_if(.., |it| it.source == *source).collect();
        for (instance, config) in std::mem::take(&mut self.instances) {
            let shelf: InstanceId =
                format!("aside-{}", hex::encode(random_bytes::<12>())).parse().expect("a valid name");
            let policy = policies.instances.get(&instance).cloned().unwrap_or_default();
            self.moves.push(Move { from: instance.clone(), to: Some(shelf.clone()), policy: Policy::default() });
            self.set_aside.push(SetAside { source: self.source.clone(), instance, config, policy, shelf });
        }
        for SetAside { instance, config, mut policy, shelf, .. } in returning {
            // What the operator enabled then may have had fewer capabilities than this.
            policy.enabled.take_if(|enabled| *enabled);
            self.instances.insert(instance.clone(), config);
            self.moves.push(Move { from: shelf, to: Some(instance), policy });
        }
        self.instances.entry(InstanceId::default_of(name.clone())).or_default();
        (self.source, self.current, self.previous) = (source.clone(), None, None);
    }

    pub(super) fn delete(&mut self, instance: InstanceId) {
        self.instances.remove(&instance);
        self.moves.push(Move { from: instance, to: None, policy: Policy::default() });
    }

    /// Every instance that holds data under this name, set aside or not.
    pub(super) fn holders(&self) -> Vec<InstanceId> {
        self.instances.keys().chain(self.set_aside.iter().map(|it| &it.shelf)).cloned().collect()
    }
}

impl Kernel {
    pub(crate) async fn finish_moves(&self, name: &Name) -> Result<()> {
        while let Some(mut installed) = self.plugins.installed(name)?.filter(|it| !it.moves.is_empty()) {
            let Move { from, to, policy } = installed.moves.remove(0);
            self.shut_down_instance(&from)?;
            if let Some(to) = &to {
                self.secrets.copy(&from, to).await?;
                self.storage.copy(&from, to)?;
                self.flush_database()?;
            }
            self.purge(&from).await?;
            self.update_policies(|policies| {
                policies.instances.remove(&from);
                policies.instances.extend(to.map(|to| (to, policy)));
                Ok(())
            })?;
            self.flush_database()?;
            self.plugins.save(name, installed)?;
        }
        Ok(())
    }

    pub(super) async fn purge(&self, id: &InstanceId) -> Result<()> {
        self.secrets.remove_instance(id).await?;
        self.storage.remove_instance(id)?;
        self.idempotency.remove_instance(id)?;
        self.logs.remove_instance(id);
        Ok(())
    }

    /// Ends all that runs, waits or is scheduled for an instance.
    pub(super) fn shut_down_instance(&self, id: &InstanceId) -> Result<()> {
        for call in self.running.all().iter().filter(|call| call.instance.id == *id) {
            call.abort(Error::new(Code::Denied, format!("{id} was removed")));
        }
        self.release(id);
        self.approvals.remove_instance(id)?;
        self.timers.remove_instance(id)
    }

    fn flush_database(&self) -> Result<()> {
        self.db.flush().map(drop).map_err(crate::store::failed)
    }
}
