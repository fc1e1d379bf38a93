//! A unix socket that does not wake its process for nothing.
//!
//! tokio always watches a socket for room to write, so each message that the peer reads wakes the sender.
//! Waking another core is the dearest part of a small call. This one watches only for input, until the
//! traffic is heavy enough to need more.

use std::{
    io::{self, ErrorKind::WouldBlock, Read, Write},
    os::unix::net,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf, unix::AsyncFd},
    net::UnixStream,
};

/// A read that fills this much is heavy traffic.
const LIGHT_READ_BYTES: usize = 8 << 10;

/// One task must do both its reading and its writing.
pub struct Socket(State);

enum State {
    Light(AsyncFd<net::UnixStream>),
    Heavy(UnixStream),
    Broken,
}

impl Socket {
    /// `stream` must not block.
    pub fn new(stream: net::UnixStream) -> io::Result<Self> {
        // Needed because only this constructor takes the events to watch for.
        // SAFETY: the stream owns its descriptor, and nothing replaces or closes it while it is registered.
        let registered = unsafe { AsyncFd::register_with_interest(stream, Interest::READABLE) };
        Ok(Self(State::Light(registered?)))
    }

    pub fn from_tokio(stream: UnixStream) -> io::Result<Self> {
        Self::new(stream.into_std()?)
    }

    fn heavy(&mut self, context: &Context<'_>) -> io::Result<Pin<&mut UnixStream>> {
        self.0 = match std::mem::replace(&mut self.0, State::Broken) {
            State::Light(light) => {
                // Whatever the task waited for was registered with the old watch.
                context.waker().wake_by_ref();
                State::Heavy(UnixStream::from_std(light.into_inner())?)
            }
            other => other,
        };
        match &mut self.0 {
            State::Heavy(stream) => Ok(Pin::new(stream)),
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while let State::Light(light) = &self.0 {
            let mut readiness = ready!(light.poll_read_ready(context))?;
            let room = buffer.initialize_unfilled_to(buffer.remaining().min(LIGHT_READ_BYTES));
            let Ok(read) = readiness.try_io(|stream| stream.get_ref().read(room)) else { continue };
            let read = read?;
            // A short read has emptied the socket, so another would be a wasted system call.
            if read < room.len() {
                readiness.clear_ready();
            }
            buffer.advance(read);
            if read == LIGHT_READ_BYTES {
                self.heavy(context)?;
            }
            return Poll::Ready(Ok(()));
        }
        self.heavy(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let State::Light(light) = &self.0 {
            match light.get_ref().write(bytes) {
                Err(error) if error.kind() == WouldBlock => {}
                written => return Poll::Ready(written),
            }
        }
        self.heavy(context)?.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.heavy(context)?.poll_shutdown(context)
    }
}
