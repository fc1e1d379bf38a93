//! Request bodies. What does not fit in one message waits in a nameless temporary file, so that
//! memory stays flat and a redirect or a retry can send it again.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc};

use bytes::Bytes;
use futures::{StreamExt, stream};
use reqwest::Body;
use switchboard_caps::{Code, Error, Result, host::fetch::CHUNK_BYTES};

/// The part of a body that was staged.
#[derive(Clone, Default)]
pub(crate) struct Spool {
    file: Option<Arc<File>>,
    length: u64,
}

impl Spool {
    pub fn length(&self) -> u64 {
        self.length
    }

    pub async fn append(self, bytes: Bytes) -> Result<Self> {
        let appended = blocking(move || {
            let file = self.file.map_or_else(|| tempfile::tempfile().map(Arc::new), Ok)?;
            file.write_all_at(&bytes, self.length)?;
            Ok(Self { file: Some(file), length: self.length + bytes.len() as u64 })
        });
        appended.await.map_err(|error| {
            Error::new(Code::Failed, format!("cannot keep the request's body in a temporary file: {error}"))
        })
    }

    /// The whole body: `start`, then what was staged.
    pub fn body(&self, start: Bytes) -> Body {
        let Some(file) = self.file.clone() else { return start.into() };
        let length = self.length;
        let rest = stream::iter((0..length).step_by(CHUNK_BYTES)).then(move |offset| {
            let file = Arc::clone(&file);
            blocking(move || {
                let mut chunk = vec![0; (length - offset).min(CHUNK_BYTES as u64) as usize];
                file.read_exact_at(&mut chunk, offset)?;
                Ok(Bytes::from(chunk))
            })
        });
        Body::wrap_stream(stream::iter([Ok(start)]).chain(rest))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
