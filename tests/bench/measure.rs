//! Medians, and the line that shows one beside its baseline.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
    time::Instant,
};

/// What the ratio of our figure to its baseline should be.
#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    TimesSmaller(f64),
    None,
}

/// One run of a whole process, in milliseconds. It must succeed.
pub fn time(command: &mut Command) -> f64 {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let start = Instant::now();
    let status = command.status().unwrap();
    let elapsed = start.elapsed();
    assert!(status.success(), "{:?}", command.stderr(Stdio::piped()).output());
    elapsed.as_secs_f64() * 1e3
}

/// The medians of two measurements, taken in turns so that both meet the same machine.
pub fn medians(runs: usize, mut ours: impl FnMut() -> f64, mut baseline: impl FnMut() -> f64) -> (f64, f64) {
    let warm_up = runs.div_ceil(10);
    let (ours, baseline) = (0..warm_up + runs).map(|_| (ours(), baseline())).skip(warm_up).unzip();
    (median(ours), median(baseline))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn report(what: &str, (ours, baseline): (f64, f64), unit: &str, beside: &str, goal: Goal) {
    let verdict = |met| if met { "met" } else { "MISSED" };
    let ratio = ours / baseline;
    let judged = match goal {
        Goal::AtMost(most) => format!("{ratio:.2} times; goal at most {most}: {}", verdict(ratio <= most)),
        Goal::TimesSmaller(least) => {
            format!("1/{:.1}; goal 1/{least}: {}", ratio.recip(), verdict(ratio.recip() >= least))
        }
        Goal::None => format!("{ratio:.2} times"),
    };
    println!("  {what:<44} {ours:>9.2} {unit:<3} {beside:<22} {baseline:>9.2} {unit:<3} {judged}");
}

/// A program's full path, so that no measurement includes the search. A missing peer is an error.
pub fn peer(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("this benchmark needs `{name}` on the PATH"))
}

/// A field of one of a process's files in `/proc`, such as `status` and `VmHWM`, in megabytes.
pub fn memory(pid: i64, file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).expect("memory figures need Linux");
    let line = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() * 1024.0 / 1e6
}
