//! The system calls that a worker may make, on x86-64 and aarch64. Any other ends the process.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// A call, the conditions that its arguments must all meet, and why it is needed.
type Allowed = (c_long, &'static [Argument], &'static str);
/// A call that fails with `EACCES`, and who tries it.
type Refused = (c_long, &'static str);

/// A condition on the argument at an index.
enum Argument {
    Is(u8, c_int),
    /// The bits of the mask have this value.
    Masked(u8, c_int, c_int),
    IsNull(u8),
    IsThisProcess(u8),
}
use Argument::*;

/// Memory that is never executable, and of the only kind that `RLIMIT_DATA` counts.
const PLAIN_MEMORY: &[Argument] = &[
    Is(2, PROT_READ | PROT_WRITE),
    Masked(3, MAP_ANONYMOUS | MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB, MAP_ANONYMOUS),
];

const ALLOWED: &[Allowed] = &[
    (SYS_read, &[], "the sockets, and tokio's wake-ups"),
    (SYS_recvfrom, &[], "the sockets"),
    (SYS_write, &[], "the log, and tokio's wake-ups"),
    (SYS_writev, &[], "the sockets"),
    (SYS_sendto, &[IsNull(4)], "the sockets, with no address"),
    (SYS_close, &[], "a channel that has ended"),
    (SYS_epoll_ctl, &[], "a channel that has ended"),
    (SYS_fcntl, &[Is(1, F_GETFD)], "a debug build checks a descriptor as it closes it"),
    (SYS_epoll_pwait, &[], "tokio waits for the sockets and timers"),
    #[cfg(target_arch = "x86_64")]
    (SYS_epoll_wait, &[], "the same; aarch64 has only the newer call"),
    (SYS_futex, &[], "locks and one-time initialisers"),
    (SYS_brk, &[], "the allocator grows its heap"),
    (SYS_mmap, PLAIN_MEMORY, "large allocations"),
    (SYS_mremap, &[], "large allocations grow; their protection cannot change"),
    (SYS_munmap, &[], "large allocations are freed"),
    (SYS_madvise, &[Is(2, MADV_DONTNEED)], "the allocator gives pages back"),
    (SYS_madvise, &[Is(2, MADV_HUGEPAGE)], "a large body is about to be read"),
    (SYS_clock_gettime, &[], "the time, where the kernel has no vDSO for it"),
    (SYS_gettimeofday, &[], "the same, for `Date`"),
    (SYS_getrandom, &[], "`crypto`, hash seeds and tarpc's trace ids"),
    (SYS_getpid, &[], "`abort` finds its target"),
    (SYS_gettid, &[], "`abort` finds its target"),
    (SYS_tgkill, &[IsThisProcess(0)], "`abort` signals this process"),
    (SYS_rt_sigaction, &[], "`abort` and the stack guard restore a default action"),
    (SYS_rt_sigprocmask, &[], "`abort` unblocks its signal"),
    (SYS_rt_sigreturn, &[], "a signal handler returns"),
    (SYS_restart_syscall, &[], "a wait resumes after the process was stopped"),
    (SYS_exit_group, &[], "the worker ends"),
];

/// What libraries try, and manage without.
const REFUSED: &[Refused] = &[
    (SYS_openat, "libc looks for a time zone file"),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, "musl does the same"),
    (SYS_newfstatat, "libc checks whether that file changed"),
    (SYS_fstat, "stdio sizes its buffer"),
    (SYS_sysinfo, "`qsort` sizes its scratch space"),
];

/// A filter has two outcomes, so three take two filters. The kernel follows the stricter answer.
pub fn enter() -> anyhow::Result<()> {
    let refused: BTreeMap<_, _> = REFUSED.iter().map(|(call, _)| (*call, Vec::new())).collect();
    let mut survivable = refused.clone();
    for (call, arguments, _) in ALLOWED {
        let conditions = arguments.iter().map(Argument::condition).collect::<Result<Vec<_>, _>>()?;
        let rule = if conditions.is_empty() { None } else { Some(SeccompRule::new(conditions)?) };
        survivable.entry(*call).or_default().extend(rule);
    }
    install(refused, SeccompAction::Errno(EACCES as u32), SeccompAction::Allow)?;
    install(survivable, SeccompAction::Allow, SeccompAction::KillProcess)
}

fn install(calls: BTreeMap<i64, Vec<SeccompRule>>, listed: SeccompAction, other: SeccompAction) -> anyhow::Result<()> {
    let filter = SeccompFilter::new(calls, other, listed, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter)?)?)
}

impl Argument {
    fn condition(&self) -> Result<SeccompCondition, seccompiler::BackendError> {
        use {SeccompCmpArgLen::*, SeccompCmpOp::*};
        match *self {
            Is(index, value) => SeccompCondition::new(index, Dword, Eq, value as u64),
            Masked(index, mask, value) => SeccompCondition::new(index, Dword, MaskedEq(mask as u64), value as u64),
            IsNull(index) => SeccompCondition::new(index, Qword, Eq, 0),
            IsThisProcess(index) => SeccompCondition::new(index, Dword, Eq, std::process::id().into()),
        }
    }
}
