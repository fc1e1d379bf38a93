//! The ways in which a request to a server goes wrong, sorted by what can be done about them.

use std::time::Duration;

use rmcp::{
    ServiceError,
    model::{ErrorCode, ErrorData},
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use switchboard_caps::{Code, Error, host::Effect, mask::Mask};
use switchboard_manifests::InstanceId;

use crate::process::Exit;

/// The errors that say that a request was not carried out: JSON-RPC's own for a bad request, then MCP's.
const REFUSALS: [i32; 9] = [-32700, -32600, -32601, -32602, -32002, -32020, -32021, -32022, -32042];

/// Its messages are whole, since a secret in them must be masked before they are cut.
pub enum Fault {
    /// The server answered, and the answer was no.
    Rejected(Error),
    /// No answer came, so the server may or may not have acted.
    Lost(Error),
    /// An answer came, and it does not tell the caller whether the server acted.
    Unsettled(Error),
    /// A remote server no longer knows the session, and has left the request alone.
    Expired,
    /// A remote server wants another token, and gave this `WWW-Authenticate` challenge, if any.
    Unauthorized(Option<String>),
    /// The token is good, but lacks the scopes in this challenge.
    Forbidden(String),
    /// Asking in another way would not help.
    Final(Error),
}

impl Fault {
    pub fn closed() -> Self {
        Self::Lost(Error::new(Code::WorkerDied, "the server hung up without answering"))
    }

    pub fn masked(self, mask: &Mask) -> Self {
        match self {
            Self::Rejected(error) => Self::Rejected(mask.error(error)),
            Self::Lost(error) => Self::Lost(mask.error(error)),
            Self::Unsettled(error) => Self::Unsettled(mask.error(error)),
            Self::Final(error) => Self::Final(mask.error(error)),
            Self::Expired | Self::Unauthorized(_) | Self::Forbidden(_) => self,
        }
    }

    /// Says how a local server ended, if that is why it hung up.
    pub async fn explained(self, instance: &InstanceId, exit: Exit) -> Self {
        let Self::Lost(Error { code: Code::WorkerDied, .. }) = &self else { return self };
        let how = exit.status().await.map_or("hung up".into(), |status| format!("ended ({status})"));
        let error = Error::new(Code::WorkerDied, format!("the server of {instance} {how} without answering"));
        Self::Lost(error.hint(format!("`switchboard logs {instance}` shows what it printed")))
    }

    /// `effect` is that of what was sent.
    pub fn into_error(self, instance: &InstanceId, effect: Effect) -> Error {
        let log_in = |message: String| {
            Error::new(Code::NeedsLogin, message).hint(format!("an operator can run `switchboard login {instance}`"))
        };
        match self {
            Self::Lost(error) | Self::Unsettled(error) if effect == Effect::Write => {
                Error::new(Code::OutcomeUnknown, error.message)
                    .hint("the tool may have done its work: check before trying again")
            }
            Self::Rejected(error) | Self::Lost(error) | Self::Unsettled(error) | Self::Final(error) => error,
            Self::Expired => Error::new(Code::Unavailable, format!("the server of {instance} forgot its session")),
            Self::Unauthorized(_) => log_in(format!("the server of {instance} needs a login")),
            Self::Forbidden(_) => log_in(format!("the server of {instance} needs more access than its login gave")),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if is_refusal(&error) => Self::Rejected(rejection(&error)),
            ServiceError::McpError(error) => {
                Self::Unsettled(Error::new(Code::Failed, format!("the server failed: {}", trimmed(&error.message))))
            }
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { .. } => too_large(),
            error => Self::Lost(failed(&error)),
        }
    }
}

impl From<DynamicTransportError> for Fault {
    fn from(error: DynamicTransportError) -> Self {
        let Ok(error) = error.error.downcast::<StreamableHttpError<reqwest::Error>>() else { return Self::closed() };
        match *error {
            StreamableHttpError::AuthRequired(error) => Self::Unauthorized(Some(error.www_authenticate_header)),
            StreamableHttpError::InsufficientScope(error) => Self::Forbidden(error.www_authenticate_header),
            StreamableHttpError::SessionExpired => Self::Expired,
            StreamableHttpError::Client(error) if error.is_connect() => Self::Final(switchboard_fetch::broken(&error)),
            StreamableHttpError::Client(error) => Self::Lost(switchboard_fetch::broken(&error)),
            StreamableHttpError::HttpStatus(error) if error.status == 429 => {
                let limited = Error::new(Code::RateLimited, "the server is getting too many requests (HTTP 429)");
                let wait = error.retry_after.and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
                Self::Final(wait.into_iter().fold(limited, Error::retry_after))
            }
            StreamableHttpError::HttpStatus(error) => {
                Self::Lost(Error::new(Code::Unavailable, format!("the server answered {error}")))
            }
            // rmcp gives the remaining statuses only as text.
            StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => {
                Self::Unauthorized(None)
            }
            StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP ") => {
                let error = Error::new(Code::Failed, format!("the server answered {}", trimmed(&text)));
                Self::Rejected(error.hint("its URL must be a Streamable HTTP endpoint, often one that ends in /mcp"))
            }
            StreamableHttpError::ResponseBodyTooLarge { .. } => too_large(),
            error => Self::Lost(failed(&error)),
        }
    }
}

/// Any other error, such as an internal one or a proxy's timeout, may have come after the work was done.
fn is_refusal(error: &ErrorData) -> bool {
    REFUSALS.contains(&error.code.0) || (error.code.0 == -32000 && error.message.contains("session ID"))
}

fn rejection(error: &ErrorData) -> Error {
    let code = match error.code {
        ErrorCode::INVALID_PARAMS => Code::InvalidArguments,
        ErrorCode::RESOURCE_NOT_FOUND => Code::NotFound,
        ErrorCode::METHOD_NOT_FOUND => Code::Unsupported,
        _ => Code::Failed,
    };
    Error::new(code, format!("the server refused: {}", trimmed(&error.message)))
}

fn too_large() -> Fault {
    let error = Error::new(Code::Limit, "the server's answer went past the json-size and file-size limits together");
    Fault::Lost(error.hint("an operator can raise them with `switchboard settings set`"))
}

fn failed(error: &impl ToString) -> Error {
    Error::new(Code::Failed, format!("the server's answer cannot be used: {}", trimmed(&error.to_string())))
}

fn trimmed(text: &str) -> &str {
    text.trim_end_matches([':', ' ', '\n'])
}
