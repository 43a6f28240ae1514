//! The figures of docs/performance.md. Each is printed beside its yardstick from the same run.

mod approvals;
mod call;
mod processes;
mod server;
mod servers;
mod upkeep;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::command::{cargo, run};
use crate::dist::release_binary;

type Benchmark = fn(&std::path::Path) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("cycle", approvals::cycle),
    ("memory", approvals::memory),
    ("crowd", approvals::crowd),
    ("replay", approvals::replay),
    ("upkeep", upkeep::all),
    ("servers", servers::approvals),
    ("start", processes::start),
    ("hook", processes::hook),
    ("call", call::writing),
    ("sandbox", |_| of_crate("askfirst-sandbox", "sandbox")),
    ("checkpoint", |_| of_crate("askfirst-undo", "checkpoint")),
    ("rules", |_| of_crate("askfirst-policy", "verdict")),
];

/// Runs the named benchmarks, or with no name all of them.
pub fn run_named(names: &[&str]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmarks read /proc, so they need Linux");
    let known: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    ensure!(
        names.iter().all(|name| known.contains(name)),
        "the benchmarks are: {}",
        known.join(" ")
    );
    let given = std::env::var_os("ASKFIRST_TEST_BINARY").map(PathBuf::from);
    let binary = given.map_or_else(release_binary, Ok)?;
    let mut wanted = BENCHMARKS.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    wanted.try_for_each(|(_, benchmark)| benchmark(&binary))
}

/// With the binary's package beside it, the dependencies that were built for that are used again.
fn of_crate(package: &str, name: &str) -> Result<()> {
    run(&mut cargo(&["bench", "--quiet", "-p", "askfirst", "-p", package, "--bench", name]))
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Measures both in turn, so that a change in the machine's load touches both alike.
fn compare(
    what: &str,
    yardstick: &str,
    rounds: usize,
    mut measure: impl FnMut() -> Result<(f64, f64)>,
) -> Result<()> {
    let (ours, theirs) = (0..rounds).map(|_| measure()).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let (ours, theirs) = (median(ours), median(theirs));
    println!("{what}: {ours:.0} µs, {:.2} × {yardstick} ({theirs:.0} µs)", ours / theirs);
    Ok(())
}
