//! Starts or reaches a server, and finds out which era of the protocol it speaks.

use std::{future::pending, sync::Arc, time::Duration};

use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use switchboard_caps::{Code, Error, mask::Mask, provider::Scope, settings::Settings};
use switchboard_manifests::{Manifest, mcp::Era};

use crate::{
    client::{Client, Listener},
    fault::Fault,
    launch::Launch,
    process::{Exit, Process},
    remote,
    tools::LiveTools,
};

/// How long a local server may stay silent after it has read the probe.
const LOCAL_PROBE_WAIT: Duration = Duration::from_secs(3);
const REMOTE_PROBE_WAIT: Duration = Duration::from_secs(8);

pub struct Connection {
    pub client: Client,
    pub tools: LiveTools,
    pub launch: Launch,
    /// What no answer may hold.
    pub secrets: Mask,
    /// The manifest that it was opened for.
    pub manifest: Arc<Manifest>,
    process: Option<Process>,
}

/// One way to begin. Each gets a fresh process, since some older servers exit or hang on the probe.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    /// `server/discover`, then `initialize` if that is refused, all within a short time.
    Probe,
    Initialize,
    Discover,
}

impl Connection {
    pub async fn open(scope: &Arc<dyn Scope>, launch: Launch, era: Option<Era>) -> Result<Self, Fault> {
        if era != Some(Era::Handshake) {
            match Self::attempt(scope, &launch, Opening::Probe).await {
                Err(Fault::Rejected(_) | Fault::Lost(_)) => {}
                settled => return settled,
            }
        }
        match Self::attempt(scope, &launch, Opening::Initialize).await {
            // It may have left the handshake behind, or been too slow for the probe.
            Err(fault @ Fault::Rejected(_)) => Self::attempt(scope, &launch, Opening::Discover).await.or(Err(fault)),
            settled => settled,
        }
    }

    async fn attempt(scope: &Arc<dyn Scope>, launch: &Launch, opening: Opening) -> Result<Self, Fault> {
        let limit = message_limit(scope.settings());
        let (client, process) = match launch {
            Launch::Remote(server) => {
                let transport = remote::transport(scope.as_ref(), server, limit).await?;
                (greet(transport, opening, tokio::time::sleep(REMOTE_PROBE_WAIT)).await?, None)
            }
            Launch::Local(server) => {
                let (process, pipes) = Process::start(server, scope.log())?;
                let transport = AsyncRwTransport::new_client(pipes.output, pipes.input).with_max_line_length(limit);
                let silence = async {
                    pipes.unread.drained().await;
                    tokio::time::sleep(LOCAL_PROBE_WAIT).await;
                };
                match greet(transport, opening, silence).await {
                    Ok(client) => (client, Some(process)),
                    Err(fault) => return Err(fault.explained(scope.instance(), process.stop()).await),
                }
            }
        };
        let (launch, manifest) = (launch.clone(), scope.manifest().clone());
        Ok(Self { client, tools: LiveTools::default(), secrets: launch.watch(), launch, manifest, process })
    }

    pub fn era(&self) -> Era {
        match self.client.0.peer_info() {
            Some(info) if info.protocol_version.has_initialize() => Era::Handshake,
            _ => Era::Stateless,
        }
    }

    pub fn exit(&self) -> Option<Exit> {
        self.process.as_ref().map(|process| process.exit.clone())
    }
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    opening: Opening,
    silence: impl Future<Output = ()>,
) -> Result<Client, Fault> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    let mode = match opening {
        Opening::Probe => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
        Opening::Initialize => ClientLifecycleMode::Initialize,
        Opening::Discover => ClientLifecycleMode::Discover { preferred_versions },
    };
    let give_up = async { if opening == Opening::Probe { silence.await } else { pending().await } };
    tokio::select! {
        greeted = Listener::default().serve_with_lifecycle(transport, mode) => greeted.map(Client).map_err(not_greeted),
        () = give_up => Err(Fault::Rejected(Error::new(Code::Timeout, "the server did not answer"))),
    }
}

fn not_greeted(error: ClientInitializeError) -> Fault {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => not_greeted(*fallback),
        ClientInitializeError::TransportError { error, .. } => error.into(),
        ClientInitializeError::ConnectionClosed(_) => Fault::closed(),
        error => Fault::Rejected(Error::new(Code::Failed, format!("the server would not begin a session: {error}"))),
    }
}

/// The longest message that can hold a result within the limits. Files travel as base64.
fn message_limit(settings: &Settings) -> usize {
    (settings.json_size.value() + settings.file_size.value() / 3 * 4) as usize
}
