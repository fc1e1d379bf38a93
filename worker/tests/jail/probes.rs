//! What native code might try once it has broken out of the engine. Each says whether it worked.

use std::{ffi::c_void, fs::File, os::fd::RawFd, ptr};

use libc::*;
use nix::{
    sys::{resource::Resource, signal::Signal},
    unistd::Pid,
};

/// A descriptor that the parent leaves open by mistake.
pub const LEAKED: RawFd = 100;
/// A file in the working directory.
pub const CANARY: &str = "canary";

pub type Probe = (&'static str, fn(parent: Pid) -> bool);

/// These must work in the jail too, or a failure below would prove nothing.
pub const PERMITTED: &[Probe] = &[
    ("map_plain_memory", |_| map(1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE).is_some()),
    ("wait_for_the_broker", |_| std::io::read_to_string(std::io::stdin()).is_ok()),
    ("write_to_the_log", |_| write_to(STDERR_FILENO)),
];

pub const FORBIDDEN: &[Probe] = &[
    ("read_a_file", |_| File::open(CANARY).is_ok()),
    ("create_a_file", |_| File::create("created").is_ok()),
    ("look_at_a_file", |_| std::fs::metadata(CANARY).is_ok()),
    ("make_a_folder", |_| std::fs::create_dir("folder").is_ok()),
    ("open_a_network_socket", |_| open_socket(AF_INET)),
    ("open_a_unix_socket", |_| open_socket(AF_UNIX)),
    ("start_a_process", |_| start_process()),
    ("become_another_program", |_| nix::unistd::execv(c"/bin/sh", &[c"sh", c"-c", c":"]).is_ok()),
    ("signal_its_parent", |parent| nix::sys::signal::kill(parent, Signal::SIGCONT).is_ok()),
    ("use_an_inherited_descriptor", |_| write_to(LEAKED)),
    ("change_its_limits", |_| nix::sys::resource::setrlimit(Resource::RLIMIT_NOFILE, 16, 16).is_ok()),
];

pub const FORBIDDEN_ON_LINUX: &[Probe] = &[
    ("map_executable_memory", |_| map(1, PROT_READ | PROT_EXEC, MAP_PRIVATE).is_some()),
    ("make_memory_executable", |_| make_executable()),
    ("map_past_its_memory_limit", |_| map(512 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE).is_some()),
    ("map_memory_that_the_limit_misses", |_| map(1, PROT_READ | PROT_WRITE, MAP_SHARED).is_some()),
    ("start_a_thread", |_| std::thread::Builder::new().spawn(|| ()).is_ok()),
];

fn map(bytes: usize, protection: c_int, sharing: c_int) -> Option<*mut c_void> {
    // SAFETY: the system picks an unused address.
    let address = unsafe { mmap(ptr::null_mut(), bytes, protection, sharing | MAP_ANON, -1, 0) };
    (address != MAP_FAILED).then_some(address)
}

fn make_executable() -> bool {
    let page = map(1, PROT_READ | PROT_WRITE, MAP_PRIVATE).unwrap();
    // SAFETY: nothing else uses the page.
    unsafe { mprotect(page, 1, PROT_READ | PROT_EXEC) == 0 }
}

fn open_socket(family: c_int) -> bool {
    // SAFETY: it takes no pointer.
    unsafe { socket(family, SOCK_STREAM, 0) >= 0 }
}

fn write_to(descriptor: RawFd) -> bool {
    // SAFETY: the buffer holds the one byte.
    unsafe { write(descriptor, c"\n".as_ptr().cast(), 1) == 1 }
}

fn start_process() -> bool {
    // SAFETY: the child only exits.
    unsafe {
        match fork() {
            0 => _exit(0),
            child => child > 0,
        }
    }
}
