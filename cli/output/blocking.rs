//! Standard streams that wait, even when the parent left them non-blocking, as Node does.

use std::{
    io::{self, Read, Write},
    os::fd::AsFd,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    unistd,
};

/// Unbuffered. The descriptor's mode is shared with other processes, so it is left as it is.
pub struct Blocking<Stream>(pub Stream);

impl<Stream: AsFd> Blocking<Stream> {
    fn when(&self, ready: PollFlags, mut attempt: impl FnMut() -> nix::Result<usize>) -> io::Result<usize> {
        loop {
            match attempt() {
                Err(Errno::EAGAIN) => poll(&mut [PollFd::new(self.0.as_fd(), ready)], PollTimeout::NONE)?,
                done => return Ok(done?),
            };
        }
    }
}

impl<Stream: AsFd> Read for Blocking<Stream> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when(PollFlags::POLLIN, || unistd::read(&self.0, buffer))
    }
}

impl<Stream: AsFd> Write for Blocking<Stream> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when(PollFlags::POLLOUT, || unistd::write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
