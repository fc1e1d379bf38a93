//! The audit records of the operator's changes, and of attempts at them.

use std::sync::Arc;

use serde_json::{Value, json};
use switchboard_caps::{
    Code, Error, Result,
    approval::Approval,
    audit::{Kind, Record},
    limits::MAX_NAME_BYTES,
    mask::Mask,
    text::clip,
};
use switchboard_manifests::InstanceId;

use super::Session;
use crate::{
    Kernel,
    audit::{Retention, conclude, new_record},
    call::summary,
};

impl Session {
    /// The record of a change. `target` is as the operator typed it, and may be empty.
    pub(super) fn describe(&self, change: &str, target: &str, details: Value) -> Record {
        let instance = target.parse::<InstanceId>().ok();
        let mask = instance.as_ref().map_or_else(Mask::default, |id| self.kernel.secrets.mask(id));
        let mut record = new_record(Kind::Admin, &self.caller, instance.as_ref(), &clip(change, MAX_NAME_BYTES));
        if let (None, Some((plugin, _))) = (&instance, target.split_once('@')) {
            (record.plugin, record.instance) = (Some(clip(plugin, MAX_NAME_BYTES).into_owned()), Some("*".into()));
        }
        record.args = (!details.is_null()).then(|| summary::capped(&details, &mask));
        record
    }

    /// Makes a change with its record flushed before and after. Changes take turns, and one that has
    /// begun is finished even if the operator hangs up.
    pub(super) async fn change<T, Work>(&self, mut record: Record, work: impl FnOnce(Arc<Kernel>) -> Work) -> Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        self.kernel.check_not_stopping()?;
        let (kernel, work) = (Arc::clone(&self.kernel), work(Arc::clone(&self.kernel)));
        let task = self.kernel.tasks.spawn(async move {
            let _turn = kernel.changes.lock().await;
            record.id = kernel.audit.begin(Retention::Lasting, record.clone());
            kernel.audit.flush(record.id).await?;
            let result = work.await;
            kernel.audit.write(Retention::Lasting, conclude(record, result.as_ref().err())).await.and(result)
        });
        crate::joined(task.await)
    }

    pub(super) async fn record_refusal(&self, request: &str) {
        let name = request.rsplit('.').next().unwrap_or(request).replace('_', " ");
        let refusal = Error::new(Code::NotOperator, "the caller is not an operator");
        // The answer is a refusal whether or not it can be recorded.
        let record = conclude(self.describe(&name, "", Value::Null), Some(&refusal));
        let _ = self.kernel.record(Retention::Routine, record).await;
    }

    pub(super) async fn record_cancellation(&self, approval: &Approval) -> Result<()> {
        let mut record =
            self.describe("approvals cancel", &approval.instance.to_string(), json!({ "id": approval.id }));
        record.cause = Some(approval.audit);
        self.kernel.audit.write(Retention::Routine, conclude(record, None)).await.map(drop)
    }
}
