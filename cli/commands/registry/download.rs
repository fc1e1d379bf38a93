//! Downloads a registry's file, with progress on a terminal.

use std::{
    io::{IsTerminal, stderr},
    time::{Duration, Instant},
};

use reqwest::{Client, Response, StatusCode, header::CACHE_CONTROL, redirect::Policy};
use switchboard_caps::{Code, Error, Result};
use switchboard_fetch::{cause_of, operator_client};
use switchboard_manifests::{AddressClass, Endpoint};
use tokio::sync::OnceCell;
use url::Url;

use crate::output;

const MAX_REDIRECTS: usize = 10;
const MAX_SILENCE: Duration = Duration::from_secs(30);
const MAX_DOWNLOAD_TIME: Duration = Duration::from_mins(15);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub fn is_loopback(url: &Url) -> bool {
    Endpoint::of(url).and_then(|endpoint| endpoint.class()) == Some(AddressClass::Loopback)
}

/// `None` if there is no such file. It stops once it is past `max_bytes`.
pub async fn get(url: &Url, max_bytes: u64) -> Result<Option<Vec<u8>>> {
    let unavailable = |why: String| Error::new(Code::Unavailable, format!("cannot download {url}: {why}"));
    let failed = |error: reqwest::Error| unavailable(cause_of(&error));
    // A cache must not pair a new index with an old signature.
    let request = client(url).await?.get(url.clone()).header(CACHE_CONTROL, "no-cache");
    let response = request.send().await.map_err(failed)?;
    match response.status() {
        StatusCode::OK => read(response, url, max_bytes).await.map(Some).map_err(failed),
        StatusCode::NOT_FOUND | StatusCode::GONE => Ok(None),
        status if status.is_redirection() => Err(unavailable("it redirects too often, or away from HTTPS".into())),
        status => Err(unavailable(format!("the server answered {status}"))),
    }
}

async fn read(mut response: Response, url: &Url, max_bytes: u64) -> reqwest::Result<Vec<u8>> {
    let (mut bytes, mut progress) = (Vec::new(), Progress::new(url, response.content_length()));
    while bytes.len() as u64 <= max_bytes
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
        progress.show(bytes.len());
    }
    Ok(bytes)
}

async fn client(url: &Url) -> Result<&'static Client> {
    static CLIENTS: [OnceCell<Client>; 2] = [const { OnceCell::const_new() }; 2];
    let is_local = is_loopback(url);
    let build = async || {
        let redirects = Policy::custom(move |attempt| {
            let (to, hops) = (attempt.url(), attempt.previous().len());
            let is_safe = to.scheme() == "https" || (is_local && is_loopback(to));
            if is_safe && hops <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let builder = operator_client().await?.redirect(redirects).read_timeout(MAX_SILENCE).timeout(MAX_DOWNLOAD_TIME);
        // A proxy's loopback is not ours.
        let builder = if is_local { builder.no_proxy() } else { builder };
        builder.build().map_err(|error| Error::new(Code::Internal, cause_of(&error)))
    };
    CLIENTS[usize::from(is_local)].get_or_try_init(build).await
}

/// One line on a terminal, which is erased when the download ends.
struct Progress {
    file: String,
    total: Option<u64>,
    on_terminal: bool,
    drawn: Option<Instant>,
}

impl Progress {
    fn new(url: &Url, total: Option<u64>) -> Self {
        let file = url.path().rsplit_once("/packages/").or_else(|| url.path().rsplit_once('/'));
        Self { file: file.unwrap_or_default().1.into(), total, on_terminal: stderr().is_terminal(), drawn: None }
    }

    fn show(&mut self, done: usize) {
        if self.on_terminal && self.drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAW_INTERVAL) {
            let total = self.total.map(|total| format!(" of {}", total.div_ceil(1000))).unwrap_or_default();
            output::to_stderr(&format!("\r\x1b[KDownloading {}: {}{total} kB", self.file, done.div_ceil(1000)));
            self.drawn = Some(Instant::now());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn.is_some() {
            output::to_stderr("\r\x1b[K");
        }
    }
}
