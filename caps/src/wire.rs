//! tarpc over a socket: length-prefixed bincode frames, bounded in size and in number.

use std::{
    io,
    marker::PhantomData,
    sync::Arc,
    time::{Duration, Instant},
};

use bincode::Options;
use bytes::{Buf, BufMut, BytesMut};
use futures::{SinkExt, StreamExt, TryStreamExt, future::ready};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tarpc::{
    ClientMessage, RequestName, Response,
    client::{self, NewClient},
    context::{self, Context},
    server::{BaseChannel, Channel},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    task::JoinSet,
};
use tokio_util::codec::{Decoder, Encoder, Framed};

const HEADER_BYTES: usize = 4;
/// A buffer that grew past this for one large frame is given back afterwards.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::DefaultOptions::new().serialize(value).expect("wire types have known lengths")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    bincode::DefaultOptions::new().deserialize(bytes).map_err(|error| invalid(format!("a malformed frame: {error}")))
}

/// The context for a request that may take this long.
pub fn within(time: Duration) -> Context {
    let mut context = context::current();
    context.deadline = Instant::now() + time;
    context
}

/// What a client sends. tarpc's own message has a deadline whose large values panic the server;
/// 32 bits of milliseconds cannot.
#[derive(Debug, Serialize, Deserialize)]
pub enum ClientFrame<T> {
    Request { id: u64, millis: u32, request: T },
    Cancel { id: u64 },
}

/// The bounds on one channel, in both directions.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub frame_bytes: usize,
    pub in_flight: usize,
}

/// Starts a client. Requests beyond `bounds.in_flight` wait their turn. The future carries its
/// traffic, and ends when the channel does.
pub fn connect<Req, Resp>(
    socket: impl AsyncRead + AsyncWrite,
    bounds: Bounds,
) -> (client::Channel<Req, Resp>, impl Future<Output = io::Result<()>>)
where
    Req: Serialize,
    Resp: DeserializeOwned,
{
    let frames = Framed::new(socket, Frames::<Response<Resp>>::new(bounds));
    let transport = frames.with(|message: ClientMessage<Req>| {
        ready(match message {
            ClientMessage::Request(tarpc::Request { context, id, message }) => {
                let left = context.deadline.saturating_duration_since(Instant::now());
                let millis = u32::try_from(left.as_millis() + 1).unwrap_or(u32::MAX);
                Ok(ClientFrame::Request { id, millis, request: message })
            }
            ClientMessage::Cancel { request_id, .. } => Ok(ClientFrame::Cancel { id: request_id }),
            _ => Err(invalid("a message of an unknown kind".into())),
        })
    });
    let mut config = client::Config::default();
    config.max_in_flight_requests = bounds.in_flight;
    let NewClient { client, dispatch } = client::new(config, transport);
    (client, async { dispatch.await.map_err(root_cause) })
}

/// Answers requests, each in its own task, until the peer hangs up or breaks the protocol.
///
/// Whatever is unanswered by then is dropped, as is a request that the peer cancels.
pub async fn serve<Req, Resp, Answer>(
    socket: impl AsyncRead + AsyncWrite,
    bounds: Bounds,
    answer: impl Fn(Context, Req) -> Answer + Send + Sync + 'static,
) -> io::Result<()>
where
    Req: DeserializeOwned + RequestName + Send + 'static,
    Resp: Serialize + Send + 'static,
    Answer: Future<Output = Resp> + Send + 'static,
{
    let template = context::current();
    let transport = Framed::new(socket, Frames::<ClientFrame<Req>>::new(bounds)).map_ok(move |frame| match frame {
        ClientFrame::Request { id, millis, request } => {
            let mut context = template;
            context.deadline = Instant::now() + Duration::from_millis(millis.into());
            ClientMessage::Request(tarpc::Request { context, id, message: request })
        }
        ClientFrame::Cancel { id } => ClientMessage::Cancel { trace_context: template.trace_context, request_id: id },
    });
    let mut requests = std::pin::pin!(BaseChannel::<Req, Resp, _>::with_defaults(transport).requests());
    let answer = Arc::new(answer);
    let mut running = JoinSet::new();
    while let Some(request) = requests.next().await {
        let request = match request.map_err(root_cause) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            request => request?,
        };
        // Cancelled requests take a moment to leave, so an honest peer can seem to be over its share.
        if running.len() >= bounds.in_flight {
            tokio::task::yield_now().await;
        }
        while running.try_join_next().is_some() {}
        if running.len() >= 2 * bounds.in_flight {
            return Err(invalid(format!("more than the limit of {} requests at once", bounds.in_flight)));
        }
        let answer = Arc::clone(&answer);
        let serve = tarpc::server::serve(move |context, request| {
            let answering = answer(context, request);
            async { Ok(answering.await) }
        });
        running.spawn(request.execute(serve));
    }
    Ok(())
}

struct Frames<In> {
    max_bytes: usize,
    incoming: PhantomData<fn() -> In>,
}

impl<In> Frames<In> {
    fn new(bounds: Bounds) -> Self {
        Self { max_bytes: bounds.frame_bytes.min(u32::MAX as usize), incoming: PhantomData }
    }

    fn check(&self, length: usize) -> io::Result<()> {
        if length > self.max_bytes {
            return Err(invalid(format!("a frame of {length} bytes, past the limit of {}", self.max_bytes)));
        }
        Ok(())
    }
}

impl<In: DeserializeOwned> Decoder for Frames<In> {
    type Item = In;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<In>> {
        let Some(header) = buffer.first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*header) as usize;
        self.check(length)?;
        let end = HEADER_BYTES + length;
        let Some(frame) = buffer.get(HEADER_BYTES..end) else {
            buffer.reserve(end - buffer.len());
            return Ok(None);
        };
        let item = decode(frame)?;
        buffer.advance(end);
        if length > KEPT_BUFFER_BYTES {
            *buffer = BytesMut::from(&buffer[..]);
        }
        Ok(Some(item))
    }

    /// tarpc would keep serving after a clean end of stream, so the end is reported as an error.
    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<In>> {
        self.decode(buffer)?.map(Some).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}

impl<In, Out: Serialize> Encoder<Out> for Frames<In> {
    type Error = io::Error;

    fn encode(&mut self, item: Out, buffer: &mut BytesMut) -> io::Result<()> {
        let options = bincode::DefaultOptions::new();
        let length = options.serialized_size(&item).map_err(io::Error::other)? as usize;
        self.check(length)?;
        if buffer.is_empty() && buffer.try_reclaim(KEPT_BUFFER_BYTES) {
            *buffer = BytesMut::new();
        }
        buffer.reserve(HEADER_BYTES + length);
        buffer.put_u32(length as u32);
        options.serialize_into(buffer.writer(), &item).map_err(io::Error::other)
    }
}

fn invalid(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// tarpc's errors say only which step failed. The reason is in their source.
fn root_cause(error: tarpc::ChannelError<io::Error>) -> io::Error {
    use tarpc::ChannelError::*;
    let (Read(cause) | Ready(cause) | Write(cause) | Flush(cause) | Close(cause)) = error;
    io::Error::new(cause.kind(), cause.to_string())
}
