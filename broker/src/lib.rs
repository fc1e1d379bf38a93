//! The kernel: gate, handles, policy, secrets, audit and supervisor.

pub mod home;

/// This program's file. On Linux it is still this program after an upgrade has replaced that file.
pub fn own_executable() -> std::io::Result<std::path::PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
