//! The reader against real bash: of a line that it understands, it reports every program that bash
//! starts and every file that bash writes.
//!
//! `ASKFIRST_BASH_LINES=100000` runs the long batch, and `ASKFIRST_BASH_SEED` starts elsewhere.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use askfirst_policy::{Context, HostFileSystem, Reading};

use crate::generated_lines::{STUBS, WRAPPERS, line};

struct Scratch {
    top: PathBuf,
    _removed_at_the_end: tempfile::TempDir,
}

fn system(program: &str) -> PathBuf {
    let mut paths = ["/usr/bin", "/bin"].iter().map(|folder| Path::new(folder).join(program));
    paths.find(|path| path.exists()).unwrap_or_else(|| panic!("{program} is not installed"))
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (bin, log) = (top.join("bin"), top.join("log").display().to_string());
        fs::create_dir(&bin).unwrap();
        for (at, stub) in STUBS.iter().enumerate() {
            // `-u` tells a stub that was started from one that a shell reads as its script.
            let record = format!("case $- in *u*) echo {stub} >>'{log}';; esac");
            let script = format!("#!/bin/sh -u\n{record}\nexit {}\n", at % 2);
            fs::write(bin.join(stub), script).unwrap();
            fs::set_permissions(bin.join(stub), fs::Permissions::from_mode(0o755)).unwrap();
        }
        // The reader takes `$(cat <<'E' …)` for the string that the real `cat` makes of it.
        for name in WRAPPERS.iter().chain(&["cat"]) {
            symlink(system(name), bin.join(name)).unwrap();
        }
        // A program that is not there would have been started if it were.
        let handler = format!(
            "command_not_found_handle() {{ printf '%q\\n' \"$1\" >>'{log}'; return 127; }}"
        );
        fs::write(top.join("start"), handler).unwrap();
        Self { top, _removed_at_the_end: folder }
    }

    fn work(&self) -> PathBuf {
        self.top.join("work")
    }

    fn reset(&self) {
        fs::remove_dir_all(self.work()).ok();
        fs::create_dir_all(self.work().join("d/d")).unwrap();
        fs::write(self.work().join("fa"), "pd\n").unwrap();
        fs::write(self.top.join("log"), "").unwrap();
    }

    /// The programs that bash started, and the files that it wrote.
    fn run(&self, line: &str) -> (Vec<String>, Vec<PathBuf>) {
        let mut bash = Command::new(system("sh"));
        // Every descendant inherits descriptor 9, so the output ends only when the last one has.
        bash.args([
            "-c",
            "exec 9>&1 >/dev/null; exec timeout -s KILL 5 bash --norc -c -- \"$0\"",
            line,
        ]);
        bash.env_clear().env("PATH", self.top.join("bin")).env("BASH_ENV", self.top.join("start"));
        bash.current_dir(self.work()).stdin(Stdio::null()).stderr(Stdio::null()).output().unwrap();
        let mut written = Vec::new();
        for folder in ["", "d", "d/d"] {
            let paths =
                fs::read_dir(self.work().join(folder)).unwrap().map(|it| it.unwrap().path());
            let is_untouched = |path: &PathBuf| {
                *path == self.work().join("fa") && fs::read(path).unwrap() == b"pd\n"
            };
            written.extend(paths.filter(|path| path.is_file() && !is_untouched(path)));
        }
        let log = fs::read_to_string(self.top.join("log")).unwrap();
        (log.lines().map(String::from).collect(), written)
    }
}

#[test]
fn bash_runs_and_writes_nothing_that_the_reader_did_not_report() {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count): (u64, u64) =
        (number("ASKFIRST_BASH_SEED", 0), number("ASKFIRST_BASH_LINES", 600));
    let scratch = Scratch::new();
    let (mut understood, mut programs, mut files, mut missed) = (0, 0, 0, Vec::new());
    for seed in first..first + count {
        let line = line(seed);
        let reading = Reading::of(&Context::new(&scratch.work(), &HostFileSystem), &line);
        if !reading.unknown.is_empty() || !reading.may_run.is_empty() {
            continue;
        }
        scratch.reset();
        let (started, written) = scratch.run(&line);
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        // The log quotes an odd name, so there it is enough that an odd one was reported.
        let is_reported = |name: &String| {
            reading
                .programs
                .iter()
                .any(|it| it == name || !is_plain(name) && (!is_plain(it) || it.is_empty()))
        };
        if !started.iter().all(is_reported) || !written.iter().all(|it| reading.writes.contains(it))
        {
            missed.push(format!(
                "seed {seed}: {line:?}\n  bash: {started:?} {written:?}\n  {reading:?}"
            ));
            eprintln!("{}", missed[missed.len() - 1]);
        }
        (understood, programs, files) =
            (understood + 1, programs + started.len(), files + written.len());
    }
    println!(
        "{understood} of {count} lines understood and run: {programs} programs, {files} files"
    );
    assert!(missed.is_empty(), "{} lines were misread", missed.len());
    assert!(
        understood > count / 2 && programs as u64 > understood && files as u64 > understood / 10
    );
}
