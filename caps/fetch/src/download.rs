//! Response bodies: read only as fast as the plugin asks, within the limit, and watched for a credential.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use reqwest::Response;
use switchboard_caps::{
    Code, Error, Result,
    host::fetch::{CHUNK_BYTES, Chunk},
    mask::Mask,
    settings::Settings,
};
use tokio::time::{Instant, timeout_at};

use crate::{credentials::handed_back, transport::cause_of};

/// How long a chunk waits for more to join it. It saves round trips, and barely delays a slow stream.
const LINGER: Duration = Duration::from_millis(2);
/// A small body of known length is no stream. Taking it whole frees its connection even if nobody reads it.
const SMALL_BODY_LINGER: Duration = Duration::from_millis(100);
/// A piece this large is passed on as it is, which costs less than copying it to join others.
const LARGE_PIECE_BYTES: usize = CHUNK_BYTES / 4;
const SUBJECT: &str = "the response's body";

pub(crate) struct Download {
    response: Response,
    settings: Arc<Settings>,
    promised: u64,
    received: u64,
    watch: Watch,
}

impl Download {
    pub fn new(response: Response, settings: Arc<Settings>, secrets: Mask) -> Result<Self> {
        let promised = response.content_length().unwrap_or(0);
        settings.file_size.check(SUBJECT, promised)?;
        Ok(Self { response, settings, promised, received: 0, watch: Watch { secrets, seen: Vec::new(), held: 0 } })
    }

    /// What came with the headers, which may be nothing.
    pub async fn start(&mut self) -> Result<Chunk> {
        let is_small = self.response.content_length().is_some_and(|length| length < LARGE_PIECE_BYTES as u64);
        self.gather(Bytes::new(), if is_small { SMALL_BODY_LINGER } else { LINGER }).await
    }

    pub async fn next(&mut self) -> Result<Chunk> {
        match self.piece().await? {
            Some(piece) => self.gather(piece, LINGER).await,
            None => self.watch.pass(Chunk { bytes: Bytes::new(), last: true }),
        }
    }

    async fn gather(&mut self, first: Bytes, linger: Duration) -> Result<Chunk> {
        if first.len() >= LARGE_PIECE_BYTES {
            return self.watch.pass(Chunk { bytes: first, last: false });
        }
        let (mut bytes, mut last, until) = (first.to_vec(), false, Instant::now() + linger);
        // hyper's pieces are at most 408 KiB, so a chunk that stops at half still fits in a frame.
        while !last && bytes.len() < CHUNK_BYTES / 2 {
            let Ok(piece) = timeout_at(until, self.piece()).await else { break };
            match piece? {
                Some(piece) => bytes.extend_from_slice(&piece),
                None => last = true,
            }
        }
        self.watch.pass(Chunk { bytes: bytes.into(), last })
    }

    async fn piece(&mut self) -> Result<Option<Bytes>> {
        let piece = self.response.chunk().await;
        let piece = piece
            .map_err(|error| Error::new(Code::Unavailable, format!("cannot read {SUBJECT}: {}", cause_of(&error))))?;
        self.received += piece.as_ref().map_or(0, |piece| piece.len() as u64);
        self.settings.file_size.check(SUBJECT, self.received)?;
        // The worker sizes its buffer by the promise, so a short body would reach the plugin padded.
        if piece.is_none() && self.received < self.promised {
            return Err(Error::new(Code::Unavailable, format!("{SUBJECT} ended before its announced length")));
        }
        Ok(piece)
    }
}

/// Looks for secrets in a stream, and holds back whatever may turn out to be the start of one.
struct Watch {
    secrets: Mask,
    /// The end of the stream so far, in which a secret may have begun.
    seen: Vec<u8>,
    /// How much of that the plugin has not been given.
    held: usize,
}

impl Watch {
    fn pass(&mut self, chunk: Chunk) -> Result<Chunk> {
        let Some(overlap) = self.secrets.longest().checked_sub(1) else { return Ok(chunk) };
        let given = self.seen.len() - self.held;
        let window = Bytes::from([&self.seen, &chunk.bytes[..]].concat());
        if self.secrets.finds(&window) {
            return Err(handed_back());
        }
        self.seen = window[window.len().saturating_sub(overlap)..].to_vec();
        // No token has a line break in it, so a stream of events or JSON lines is not delayed.
        let open_line = self.seen.iter().rev().take_while(|byte| **byte != b'\n').count();
        self.held = if chunk.last { 0 } else { open_line };
        Ok(Chunk { bytes: window.slice(given..window.len() - self.held), last: chunk.last })
    }
}

#[cfg(test)]
mod tests {
    use switchboard_caps::Secret;

    use super::*;

    const TOKEN: &str = "tok_0123456789";

    /// What the plugin is given of `text` in random pieces, and whether it got to the end.
    fn pass(text: &str, random: &mut fastrand::Rng) -> (String, bool) {
        let mut watch = Watch { secrets: Mask::new([&Secret::new(TOKEN)]), seen: Vec::new(), held: 0 };
        let (mut rest, mut given) = (Bytes::from(text.to_owned()), String::new());
        loop {
            let bytes = rest.split_to(random.usize(..40).min(rest.len()));
            let Ok(chunk) = watch.pass(Chunk { bytes, last: rest.is_empty() }) else { return (given, false) };
            given += str::from_utf8(&chunk.bytes).unwrap();
            if chunk.last {
                return (given, true);
            }
        }
    }

    #[test]
    fn no_cut_lets_any_of_a_token_through_or_changes_other_text() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let mut filler = || {
                (0..random.usize(..90))
                    .map(|_| random.choice("abcdef \n".chars().collect::<Vec<_>>()).unwrap())
                    .collect::<String>()
            };
            let (before, after) = (filler(), filler());
            let (given, ended) = pass(&format!("{before}{TOKEN}{after}"), &mut random);
            assert!(!ended && before.starts_with(&given), "{given:?}");
            let near_miss = format!("{before}tok_012345678{after}");
            assert_eq!(pass(&near_miss, &mut random), (near_miss, true));
        }
    }
}
