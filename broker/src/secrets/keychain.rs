//! Secret values in the macOS login keychain.

use std::time::Duration;

use security_framework::{base, passwords};
use switchboard_caps::{Code, Error, Result, Secret};
use switchboard_manifests::InstanceId;

/// Long enough for a person to answer the keychain's dialog.
const DIALOG_WAIT: Duration = Duration::from_secs(45);

const USER_CANCELLED: i32 = -128;
const AUTHORISATION_FAILED: i32 = -25293;
const ITEM_NOT_FOUND: i32 = -25300;
const INTERACTION_NOT_ALLOWED: i32 = -25308;

pub async fn get(id: &str, instance: &InstanceId, key: &str) -> Result<Option<Secret>> {
    let read = |service: &str, account: &str| {
        passwords::generic_password(passwords::PasswordOptions::new_generic_password(service, account))
    };
    Ok(with_item(id, instance, key, read).await?.map(|bytes| Secret::new(String::from_utf8_lossy(&bytes))))
}

pub async fn set(id: &str, instance: &InstanceId, key: &str, value: Secret) -> Result<()> {
    let write = move |service: &str, account: &str| {
        passwords::set_generic_password(service, account, value.expose().as_bytes())
    };
    with_item(id, instance, key, write).await?.ok_or_else(|| explain(base::Error::from_code(ITEM_NOT_FOUND)))
}

pub async fn delete(id: &str, instance: &InstanceId, key: &str) -> Result<()> {
    with_item(id, instance, key, passwords::delete_generic_password).await.map(drop)
}

/// `None` when there is no such item. A request blocks while a dialog is up, so it has its own thread.
async fn with_item<T: Send + 'static>(
    id: &str,
    instance: &InstanceId,
    key: &str,
    request: impl FnOnce(&str, &str) -> base::Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let (service, account) = (format!("switchboard {id}"), format!("{instance} {key}"));
    let answer = tokio::time::timeout(DIALOG_WAIT, crate::blocking(move || Ok(request(&service, &account)))).await;
    let unanswered = |_| {
        Error::new(Code::NeedsPermission, "the keychain is waiting for an answer")
            .hint("choose Always Allow in the dialog on this Mac's screen, then try again")
    };
    match answer.map_err(unanswered)?? {
        Err(error) if error.code() == ITEM_NOT_FOUND => Ok(None),
        answer => answer.map(Some).map_err(explain),
    }
}

fn explain(error: base::Error) -> Error {
    match error.code() {
        INTERACTION_NOT_ALLOWED => Error::new(Code::NeedsPermission, "the login keychain is locked")
            .hint("unlock it with `security unlock-keychain`"),
        AUTHORISATION_FAILED | USER_CANCELLED => Error::new(Code::NeedsPermission, "the keychain refused Switchboard")
            .hint("it asks again after each upgrade, since the executable has changed: choose Always Allow"),
        code => Error::new(Code::Internal, format!("the keychain failed with status {code}: {error}")),
    }
}
