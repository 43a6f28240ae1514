//! `cargo bench -p askfirst-policy [-- FILE]`: how much of a set of shell lines the reader
//! understands, and what a verdict costs. `FILE` holds one line each; they are read, never run.
#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use askfirst_policy::{Action, Context, Reading, RuleList, RuleSet, TextOnly, judge};

const LINES: &[&str] = &[
    "git status --short",
    "cd crates/core && cargo test --lib 2>&1 | tail -n 30",
    "grep -rn 'fn main' src | head",
    "find . -name '*.rs' -exec wc -l {} +",
    "ls -la src/*.rs",
    "git diff \"$(git merge-base HEAD main)\" > changes.patch",
    "RUST_LOG=debug timeout 60 npm test -- --bail",
];

/// One in ten rules is of each kind. Most are about programs that the lines do use.
const KINDS: [(RuleList, &str); 10] = [
    (RuleList::Allow, "Bash(PROGRAM task# *)"),
    (RuleList::Allow, "Bash(PROGRAM . -name file#)"),
    (RuleList::Allow, "Bash(tool# *)"),
    (RuleList::Allow, "Bash(npm run script#:*)"),
    (RuleList::Allow, "Edit(src/module#/**)"),
    (RuleList::Allow, "WebFetch(domain:host#.example.com)"),
    (RuleList::Ask, "Bash(PROGRAM --option# *)"),
    (RuleList::Deny, "Bash(git command# *)"),
    (RuleList::Deny, "Read(./secrets#/**)"),
    (RuleList::Deny, "Read(*.key#)"),
];

const PROGRAMS: [&str; 8] = ["find", "grep", "git", "cat", "ls", "sort", "rm", "cargo"];

fn rules(count: usize) -> RuleSet {
    let rule = |at: usize| {
        let (list, text) = KINDS[at % 10];
        let text = text.replace("PROGRAM", PROGRAMS[at / 10 % 8]).replace('#', &at.to_string());
        (list, text.parse().unwrap())
    };
    (0..count).map(rule).collect()
}

fn context<'a>(rules: &'a [&'a RuleSet]) -> Context<'a> {
    let home = Some("/home/user".as_ref());
    Context { rules, home, ..Context::new("/home/user/app".as_ref(), &TextOnly) }
}

/// The best of a few runs, which leaves out what else the machine was doing.
fn time<T>(work: impl Fn() -> T) -> Duration {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    (0..7).map(once).min().unwrap()
}

fn verdict_time(rules: &RuleSet, line: &str) -> Duration {
    let action = Action::Shell { command: line.into(), cwd: None, wants_host: false };
    time(|| judge(&context(&[rules]), black_box(&action)))
}

fn understanding(lines: &[&str]) {
    let (mut reasons, mut may_run) = (BTreeMap::<&str, usize>::new(), 0);
    for line in lines {
        let reading = Reading::of(&context(&[]), line);
        match reading.unknown.first() {
            Some(why) => *reasons.entry(why).or_default() += 1,
            None => may_run += usize::from(!reading.may_run.is_empty()),
        }
    }
    let understood = lines.len() - reasons.values().sum::<usize>();
    let share = |count: usize| 100.0 * count as f64 / lines.len() as f64;
    println!(
        "{understood} of {} lines have no unknown part: {:.1}%",
        lines.len(),
        share(understood)
    );
    println!("{may_run} of those have a value that could start a command: {:.1}%", share(may_run));
    reasons.iter().for_each(|(why, count)| println!("{count:7}  {why}"));
}

fn main() {
    let file = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let text = file.map(|path| std::fs::read_to_string(path).unwrap());
    let lines: Vec<&str> = text.as_deref().map_or(LINES.to_vec(), |text| text.lines().collect());
    understanding(&lines);

    println!("\n  rules    median      mean       p99");
    for count in [10, 1_000] {
        let rules = rules(count);
        let mut times: Vec<_> = lines.iter().map(|line| verdict_time(&rules, line)).collect();
        times.sort();
        let mean = times.iter().sum::<Duration>() / times.len() as u32;
        println!(
            "{count:7} {:9.2?} {mean:9.2?} {:9.2?}",
            times[times.len() / 2],
            times[times.len() * 99 / 100]
        );
    }

    println!("\nnanoseconds a byte, against 1,000 rules, at 2, 16 and 128 KiB");
    let rules_1000 = rules(1_000);
    let shapes = [
        ("", "ls a | wc; "),
        ("ls ", "a/b.rs "),
        ("ls ", "$(ls) "),
        ("ls ", "'a'"),
        ("", "cd a && "),
        ("find ", "-exec a {} + "),
        ("ls ", "a*/"),
    ];
    for (start, unit) in shapes {
        let per_byte = [2, 16, 128].map(|kibibytes: usize| {
            let line = format!("{start}{}a", unit.repeat(kibibytes * 1024 / unit.len()));
            verdict_time(&rules_1000, &line).as_nanos() / line.len() as u128
        });
        println!("{per_byte:7?}  {start}{unit}…");
    }
    println!("\nreading and indexing 200 rules: {:.0?}", time(|| rules(200)));
}
