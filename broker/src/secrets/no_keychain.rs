//! The keychain on a system that has none, reached only by a state directory that was copied from a Mac.

use switchboard_caps::{Code, Error, Result, Secret};
use switchboard_manifests::InstanceId;

/// The value stayed on the Mac, so here it is not set.
pub async fn get(_id: &str, _instance: &InstanceId, _key: &str) -> Result<Option<Secret>> {
    Ok(None)
}

pub async fn set(_id: &str, _instance: &InstanceId, _key: &str, _value: Secret) -> Result<()> {
    Err(Error::new(Code::Unsupported, "there is a keychain only on macOS"))
}

pub async fn delete(_id: &str, _instance: &InstanceId, _key: &str) -> Result<()> {
    Ok(())
}
