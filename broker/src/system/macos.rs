//! Process facts from libproc.

use std::{ffi::c_char, mem::MaybeUninit};

use nix::libc;

use super::Process;

pub(super) fn process(pid: u32) -> Option<Process> {
    // The short form is given for other users' processes too, such as `login`.
    let info: libc::proc_bsdshortinfo = info(pid, libc::PROC_PIDT_SHORTBSDINFO)?;
    Some(Process { name: text(&info.pbsi_comm), parent: info.pbsi_ppid })
}

pub(super) fn working_directory(pid: u32) -> Option<String> {
    let info: libc::proc_vnodepathinfo = info(pid, libc::PROC_PIDVNODEPATHINFO)?;
    Some(text(info.pvi_cdir.vip_path.as_flattened()))
}

/// The footprint counts compressed memory, which the resident size leaves out.
pub fn private_memory(pid: u32) -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v0>::zeroed();
    // Needed because nix has no binding for libproc.
    // SAFETY: the buffer is the structure that this flavour fills, and all zeroes is a valid value of it.
    unsafe {
        let status = libc::proc_pid_rusage(pid as _, libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast());
        (status == 0).then(|| usage.assume_init().ri_phys_footprint)
    }
}

/// `T` must be the plain C structure that `flavour` fills.
fn info<T: Copy>(pid: u32, flavour: libc::c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::zeroed();
    let size = size_of::<T>() as libc::c_int;
    // Needed because nix has no binding for libproc.
    // SAFETY: the system writes at most `size` bytes, and the value is read only if it wrote them all.
    unsafe {
        let written = libc::proc_pidinfo(pid as _, flavour, 0, info.as_mut_ptr().cast(), size);
        (written == size).then(|| info.assume_init())
    }
}

fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|c| *c as u8).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
