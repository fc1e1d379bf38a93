//! The stand-in worker: no jail, no engine and no tarpc, only frames on its two sockets.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::FromRawFd,
};

use serde::{Serialize, de::DeserializeOwned};
use switchboard_caps::{
    Handle, Json, Result,
    host::{
        HostAnswer, HostCall, HostRequest, HostResponse, Verdict,
        secrets::SecretsRequest,
        storage::{StorageRequest, StorageResponse},
        timers::TimersRequest,
    },
    wire::{self, ClientFrame},
    worker::{Invocation, WorkerRequest, WorkerResponse},
};
use switchboard_manifests::Capability;

struct Worker {
    commands: File,
    host: File,
    kept: Option<Handle>,
}

pub fn run() {
    // SAFETY: the broker opened both for this process, and nothing else here uses them.
    let [commands, host] = [0, 1].map(|descriptor| unsafe { File::from_raw_fd(descriptor) });
    let mut worker = Worker { commands, host, kept: None };
    while let Some(frame) = receive(&mut worker.commands) {
        let ClientFrame::Request { id, request, .. } = frame else { continue };
        let response = match request {
            WorkerRequest::Ready {} => WorkerResponse::Ready(Vec::new()),
            WorkerRequest::Load { .. } => WorkerResponse::Load(Ok(Vec::new())),
            WorkerRequest::Invoke { invocation } => match worker.invoke(invocation) {
                Some(result) => WorkerResponse::Invoke(result.map(Into::into)),
                None => continue,
            },
        };
        send(&mut worker.commands, &tarpc::Response { request_id: id, message: Ok(response) });
    }
}

impl Worker {
    /// `None` leaves the call unanswered.
    fn invoke(&mut self, Invocation { command, args, handles, .. }: Invocation) -> Option<Result<Json>> {
        let [storage, timers] = [Capability::Storage, Capability::Timers].map(|it| handles.for_capability(Some(it)));
        let set = |key: &str, value: &str| {
            HostRequest::Storage(StorageRequest::Set { key: key.into(), value: Json(value.into()) })
        };
        let sleep =
            || HostCall { handle: timers, request: HostRequest::Timers(TimersRequest::Sleep { millis: u32::MAX }) };
        let lent = || {
            serde_json::from_str(args.json.parse::<serde_json::Value>().unwrap()["handle"].as_str().unwrap()).unwrap()
        };
        match command.as_str() {
            "store" => return Some(self.ask(storage, set("own", "1"))),
            "stored" => {
                return Some(self.ask(storage, HostRequest::Storage(StorageRequest::List { prefix: String::new() })));
            }
            "keep-the-handle" => {
                self.kept = Some(storage);
                return Some(Ok(Json::null()));
            }
            "lend-the-handle" => eprintln!("lent {}", Json::of(&storage).0),

            "forge-a-handle" => return Some(self.ask(Handle::mint(), set("gained", "1"))),
            "reuse-a-dead-handle" => return Some(self.ask(self.kept.unwrap(), set("gained", "1"))),
            "use-another-workers-handle" => return Some(self.ask(lent(), set("gained", "1"))),
            "use-the-wrong-capabilitys-handle" => return Some(self.ask(timers, set("gained", "1"))),
            "use-an-undeclared-capability" => {
                return Some(self.ask(storage, HostRequest::Secrets(SecretsRequest::Get { key: "token".into() })));
            }
            "store-broken-json" => return Some(self.ask(storage, set("gained", "1, 2"))),
            "answer-with-broken-json" => return Some(Ok(Json("1}\n{\"ok\":true".into()))),

            "send-garbage" => send(&mut self.host, &[0xffu8; 32]),
            "answer-with-garbage" => send(&mut self.commands, &[0xffu8; 32]),
            "announce-an-oversized-frame" => self.host.write_all(&u32::MAX.to_be_bytes()).unwrap(),
            "close-the-host-channel" => self.host = File::open("/dev/null").unwrap(),
            "flood-without-reading" => {
                (0..10_000).for_each(|id| {
                    send(&mut self.host, &ClientFrame::Request { id, millis: 60_000, request: sleep() })
                });
            }
            // The first variant, an id, and a deadline of 64 bits where 32 belong.
            "overflow-the-deadline" => send(&mut self.host, &(0u32, 1u64, u64::MAX, sleep())),
            "ask-for-the-longest-deadline" => {
                send(&mut self.host, &ClientFrame::Request { id: 1, millis: u32::MAX, request: sleep() })
            }
            other => panic!("there is no case named {other}"),
        }
        None
    }

    fn ask(&mut self, handle: Handle, request: HostRequest) -> Result<Json> {
        send(&mut self.host, &ClientFrame::Request { id: 0, millis: 60_000, request: HostCall { handle, request } });
        match receive::<tarpc::Response<HostAnswer>>(&mut self.host).unwrap().message.unwrap()? {
            HostResponse::Storage(StorageResponse::List(keys)) => Ok(Json::of(&keys?)),
            response => response.failure().map_or(Ok(Json::null()), Err),
        }
    }
}

/// The broker may hang up at any moment, and then kills this process.
fn send(socket: &mut File, value: &impl Serialize) {
    let body = wire::encode(value);
    let _ = socket.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat());
}

fn receive<T: DeserializeOwned>(socket: &mut File) -> Option<T> {
    let mut length = [0; 4];
    socket.read_exact(&mut length).ok()?;
    let mut body = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut body).ok()?;
    wire::decode(&body).ok()
}
