//! The provider behind `host.fetch`, and what it keeps for the length of a call.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use switchboard_caps::{
    Clock, Code, Error, Json, Result, Secret,
    host::{
        HostAnswer, HostRequest, HostResponse,
        fetch::{Chunk, Exchange, Fetch, Request},
    },
    mask::Mask,
    provider::{Provider, Scope, Session},
};
use switchboard_manifests::InstanceId;
use tarpc::{context::Context, server::Serve};

use crate::{
    Connections, Egress, Tap, credentials::Sent, download::Download, exchange::Chain, hop::Hop, oauth::Logins,
    upload::Spool,
};

/// An instance's bodies that are staged and not sent, or received and not read. Each holds a descriptor.
const MAX_OPEN_BODIES: usize = 256;
const REQUEST_BODY: &str = "the request's body";

/// Empty once the body has ended, or a read of it was cut off.
type Unread = tokio::sync::Mutex<Option<(Download, Tally)>>;

/// Does nothing until a plugin first fetches.
#[derive(Default)]
pub struct FetchProvider(Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    pub connections: Connections,
    pub logins: Logins,
    /// Each instance's latest, since building one takes longer than a small request.
    masks: Mutex<HashMap<InstanceId, (Vec<Secret>, Mask)>>,
    open_bodies: Mutex<HashMap<InstanceId, Tally>>,
}

/// Counts an instance's open bodies: each keeps a clone, and so does the provider.
type Tally = Arc<()>;

impl Shared {
    pub fn mask(&self, instance: &InstanceId, secrets: &[Secret]) -> Mask {
        if secrets.is_empty() {
            return Mask::default();
        }
        let mut masks = self.masks.lock();
        let (of, mask) = masks.entry(instance.clone()).or_default();
        if of != secrets {
            (*of, *mask) = (secrets.to_vec(), Mask::new(secrets));
        }
        mask.clone()
    }
}

impl FetchProvider {
    /// A provider whose requests go to `tap` once they have passed every rule.
    pub fn tapped(tap: Arc<dyn Tap>, clock: Clock) -> Self {
        Self(Arc::new(Shared { connections: Connections::tapped(tap, clock), ..Shared::default() }))
    }
}

impl Provider for FetchProvider {
    fn open(&self, scope: Arc<dyn Scope>) -> Arc<dyn Session> {
        let egress = self.0.connections.egress(&*scope);
        Arc::new(Call {
            scope,
            egress,
            shared: Arc::clone(&self.0),
            staged: Mutex::default(),
            unread: Mutex::default(),
        })
    }

    fn manage(&self, scope: Arc<dyn Scope>, request: Json) -> BoxFuture<'static, Result<Json>> {
        let shared = Arc::clone(&self.0);
        Box::pin(async move {
            let egress = shared.connections.egress(&*scope);
            Ok(Json::of(&shared.logins.step(&scope, &egress, request.parse()?).await?))
        })
    }

    fn release(&self, instance: &InstanceId) {
        self.0.connections.release(instance);
        self.0.masks.lock().remove(instance);
    }
}

/// A body is out of its place while a request works on it, so a failed or cancelled request ends it.
struct Call {
    scope: Arc<dyn Scope>,
    egress: Egress,
    shared: Arc<Shared>,
    staged: Mutex<HashMap<u32, (Spool, Tally)>>,
    unread: Mutex<HashMap<u32, Arc<Unread>>>,
}

impl Call {
    fn tally(&self) -> Tally {
        Arc::clone(self.shared.open_bodies.lock().entry(self.scope.instance().clone()).or_default())
    }

    fn check_room(&self) -> Result<()> {
        let open = self.shared.open_bodies.lock().get(self.scope.instance()).map_or(1, Arc::strong_count) - 1;
        if open < MAX_OPEN_BODIES {
            return Ok(());
        }
        Err(Error::new(Code::Limit, format!("the plugin went past the limit of {MAX_OPEN_BODIES} open bodies"))
            .hint("read each response's body, or cancel it with `response.body.cancel()`"))
    }
}

impl Session for Call {
    fn serve(self: Arc<Self>, context: Context, request: HostRequest) -> BoxFuture<'static, HostAnswer> {
        Box::pin(async move {
            let HostRequest::Fetch(request) = request else {
                return Err(Error::new(Code::Internal, "the fetch provider got another capability's request"));
            };
            let response = Fetch::serve(&*self).serve(context, request).await;
            response.map(HostResponse::Fetch).map_err(|error| Error::new(Code::Internal, error.detail))
        })
    }
}

impl Fetch for &Call {
    async fn send(self, _: Context, request: Request) -> Result<Exchange> {
        let id = request.id;
        let (spool, _) = self.staged.lock().remove(&id).unwrap_or_default();
        let length = request.body.as_ref().map_or(0, Bytes::len) as u64 + spool.length();
        self.scope.settings().file_size.check(REQUEST_BODY, length)?;
        self.check_room()?;
        let hop = Hop::first(request, spool)?;
        let chain =
            Chain { scope: &self.scope, egress: &self.egress, shared: &self.shared, hop, sent: Sent::default() };
        let (exchange, rest) = chain.run().await?;
        self.unread.lock().extend(rest.map(|rest| (id, Arc::new(Some((rest, self.tally())).into()))));
        Ok(exchange)
    }

    async fn stage(self, _: Context, id: u32, bytes: Bytes) -> Result<()> {
        let (spool, _) = self.staged.lock().remove(&id).unwrap_or_default();
        self.scope.settings().file_size.check(REQUEST_BODY, spool.length() + bytes.len() as u64)?;
        self.check_room()?;
        let spool = spool.append(bytes).await?;
        self.staged.lock().insert(id, (spool, self.tally()));
        Ok(())
    }

    async fn read(self, _: Context, id: u32) -> Result<Chunk> {
        let closed = || Error::new(Code::Failed, "the response's body is closed");
        // The worker asks for the next chunk before it has this one. The lock serves reads in their order.
        let body = self.unread.lock().get(&id).cloned().ok_or_else(closed)?;
        let mut body = body.lock().await;
        let (mut download, tally) = body.take().ok_or_else(closed)?;
        let chunk = download.next().await;
        match &chunk {
            Ok(Chunk { last: false, .. }) => *body = Some((download, tally)),
            _ => drop(self.unread.lock().remove(&id)),
        }
        chunk
    }

    async fn close(self, _: Context, id: u32) {
        self.staged.lock().remove(&id);
        self.unread.lock().remove(&id);
    }
}
