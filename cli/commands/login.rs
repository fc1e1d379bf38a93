//! `login` and `logout`. The CLI only sends a person to the browser and hears them come back.

use std::{
    io::{self, IsTerminal},
    net::Ipv4Addr,
    process::{Command, Stdio},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::json;
use switchboard_caps::{Code, Error, Json, Result};
use switchboard_fetch::oauth::{LoginAnswer, LoginStep, parameter};
use switchboard_manifests::Capability;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use url::Url;

use crate::{
    daemon::{Connection, ask, context},
    output,
};

const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// Browsers open connections that they never use, and send other local sites' cookies.
const VISIT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_VISIT_BYTES: u64 = 128 << 10;
const MAX_VISITS: usize = 64;

#[derive(clap::Args)]
pub struct Login {
    /// A plugin, or `<plugin>@<instance>`
    plugin: String,
    /// Print the URL without opening it
    #[arg(long)]
    no_browser: bool,
    /// Listen for the redirect on this port
    #[arg(long)]
    port: Option<u16>,
}

#[derive(clap::Args)]
pub struct Logout {
    /// A plugin, or `<plugin>@<instance>`
    plugin: String,
}

pub async fn login(Login { plugin, no_browser, port }: Login, json: bool) -> Result<()> {
    let provider = Provider::of(plugin).await?;
    if let LoginAnswer::Listen { port: required } = provider.take(LoginStep::Start).await? {
        let (listener, redirect_uri) = listen(port.or(required).unwrap_or(0)).await?;
        let authorize = LoginStep::Authorize { redirect_uri: redirect_uri.clone() };
        if let LoginAnswer::Visit { url } = provider.take(authorize).await? {
            output::notice(format_args!("To log {} in, open:", provider.instance));
            output::line(if json { json!({ "url": url }).to_string() } else { url.to_string() });
            if !no_browser {
                open_browser(&url);
            }
            let (callback, browser) = await_redirect(&listener, &redirect_uri, parameter(&url, "state")).await?;
            let finished = provider.take(LoginStep::Finish { callback }).await;
            if let Some(browser) = browser {
                let said = if finished.is_ok() { "You are logged in" } else { "The login failed: see the terminal" };
                answer(browser, "200 OK", &format!("{said}. You can close this tab.")).await;
            }
            finished?;
        }
    }
    output::notice(format_args!("{} is logged in", provider.instance));
    Ok(())
}

pub async fn logout(Logout { plugin }: Logout) -> Result<()> {
    let provider = Provider::of(plugin).await?;
    provider.take(LoginStep::Logout).await?;
    output::notice(format_args!("{} is logged out: no tokens are kept for it", provider.instance));
    Ok(())
}

/// The provider, in the daemon, that keeps an instance's tokens.
struct Provider {
    daemon: Connection,
    instance: String,
    capability: Capability,
}

impl Provider {
    async fn of(instance: String) -> Result<Self> {
        let daemon = Connection::as_operator().await?;
        let is_mcp = super::info::manifest(&daemon, &instance).await?.mcp.is_some_and(|server| server.url.is_some());
        Ok(Self { daemon, instance, capability: if is_mcp { Capability::Mcp } else { Capability::Fetch } })
    }

    async fn take(&self, step: LoginStep) -> Result<LoginAnswer> {
        let operator = self.daemon.operator();
        let change = if matches!(step, LoginStep::Logout) { "logout" } else { "login" };
        ask(operator.manage(context(), change.into(), self.instance.clone(), self.capability, Json::of(&step)))
            .await?
            .parse()
    }
}

async fn listen(port: u16) -> Result<(TcpListener, Url)> {
    let refused = |error| {
        Error::new(Code::Failed, format!("cannot listen for the redirect on port {port}: {error}"))
            .hint("stop what uses that port, or choose another with --port")
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
    let address = listener.local_addr().map_err(refused)?;
    Ok((listener, format!("http://{address}/callback").parse().expect("an address makes a valid URL")))
}

/// The URL is printed as well, so a failure here loses nothing.
fn open_browser(url: &Url) {
    let system = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or_else(|| system.into());
    let _ = Command::new(browser)
        .arg(url.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}

/// The redirect that repeats `state`, from a browser or pasted. Any other visitor is turned away.
async fn await_redirect(listener: &TcpListener, base: &Url, state: Option<String>) -> Result<(Url, Option<TcpStream>)> {
    let is_awaited = |url: &Url| parameter(url, "state") == state;
    let visit =
        async |mut socket: TcpStream| match tokio::time::timeout(VISIT_TIMEOUT, visited(&mut socket, base)).await {
            Ok(Some(url)) if is_awaited(&url) => Some((url, Some(socket))),
            _ => {
                answer(socket, "404 Not Found", "This is not the login that Switchboard is waiting for.").await;
                None
            }
        };
    let (mut visits, mut pasted) = (FuturesUnordered::new(), pasted_lines());
    let waiting = async {
        loop {
            tokio::select! {
                Ok((socket, _)) = listener.accept(), if visits.len() < MAX_VISITS => visits.push(visit(socket)),
                Some(visit) = visits.next() => if let Some(redirect) = visit { return redirect },
                Some(line) = pasted.recv() => match line.trim().parse().ok().filter(is_awaited) {
                    Some(url) => return (url, None),
                    None => output::notice(format_args!("That is not this login's URL, which starts with {base}")),
                },
                // Accepting failed, for want of descriptors say.
                else => tokio::time::sleep(VISIT_TIMEOUT).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.map_err(|_| {
        Error::new(Code::NeedsLogin, format!("nobody finished the login within {} minutes", PATIENCE.as_secs() / 60))
    })
}

/// Over ssh the browser cannot reach this machine, but its address bar still shows the redirect.
fn pasted_lines() -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel(1);
    if io::stdin().is_terminal() {
        output::notice("If the browser is on another machine, paste the address that it ends up at.");
        // tokio's own standard input would keep the process from exiting until a line came.
        std::thread::spawn(move || {
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.blocking_send(line))
        });
    }
    receiver
}

/// The URL that a browser asks for.
async fn visited(socket: &mut TcpStream, base: &Url) -> Option<Url> {
    let mut lines = BufReader::new(socket.take(MAX_VISIT_BYTES)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    base.join(request.strip_prefix("GET ")?.split(' ').next()?).ok()
}

async fn answer(mut socket: TcpStream, status: &str, text: &str) {
    let headers = "content-type: text/plain; charset=utf-8\r\ncache-control: no-store\r\nconnection: close";
    let response = format!("HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: {}\r\n\r\n{text}", text.len());
    let _ = socket.write_all(response.as_bytes()).await;
}
