//! A program in a real pseudo-terminal, and what its screen shows.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use askfirst_tests::{Machine, system_program, within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout};

const ROWS: u16 = 60;
const COLUMNS: u16 = 160;
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it hangs the terminal up.
pub struct Terminal {
    child: Child,
    keyboard: ChildStdin,
    output: ChildStdout,
    emulator: vt100::Parser,
}

impl Terminal {
    /// Runs a shell line under util-linux's `script`, which owns the terminal.
    pub fn run(machine: &Machine, line: &str) -> Self {
        let mut script = machine.program(system_program("script"));
        let sized = format!("stty rows {ROWS} cols {COLUMNS}; exec {line}");
        script.args(["--quiet", "--flush", "--return", "--command", &sized, "/dev/null"]);
        script.env("TERM", "xterm-256color").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = script.spawn().unwrap();
        let (keyboard, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        Self { child, keyboard, output, emulator: vt100::Parser::new(ROWS, COLUMNS, 0) }
    }

    pub async fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).await.unwrap();
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// Waits until the screen's text is `wanted`, and gives it.
    pub async fn until(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut chunk = [0; 4096];
        loop {
            let text = self.screen().contents();
            if wanted(text.trim_end()) {
                return text;
            }
            match tokio::time::timeout_at(deadline, self.output.read(&mut chunk)).await {
                Ok(Ok(length @ 1..)) => self.emulator.process(&chunk[..length]),
                _ => panic!("the screen stayed at:\n{text}"),
            }
        }
    }

    pub async fn shows(&mut self, text: &str) -> String {
        self.until(|screen| screen.contains(text)).await
    }

    pub async fn ended(mut self) -> ExitStatus {
        within("the terminal's program to end", self.child.wait()).await.unwrap()
    }
}
