//! A program in a real pseudo-terminal, and what its screen shows.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use askfirst_tests::{Machine, system_program, within};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::{Instant, timeout_at};

const ROWS: u16 = 60;
const COLUMNS: u16 = 160;
const PATIENCE: Duration = Duration::from_secs(60);
/// A key that has had no effect after this long was dropped.
const KEY_PATIENCE: Duration = Duration::from_secs(2);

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

    /// Presses `key` until `dialog` has left the screen. Claude Code drops an answer that comes
    /// just after a dialog opens, and shows no sign of when it starts to listen.
    pub async fn dismiss(&mut self, dialog: &str, key: &str) {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            self.press(key).await;
            if self.watch(KEY_PATIENCE, |screen| !screen.contains(dialog)).await.is_ok() {
                return;
            }
        }
        panic!("the dialog stayed:\n{}", self.screen().contents());
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    /// Waits until the screen's text is `wanted`, and gives it.
    pub async fn until(&mut self, wanted: impl Fn(&str) -> bool) -> String {
        let seen = self.watch(PATIENCE, wanted).await;
        seen.unwrap_or_else(|text| panic!("the screen stayed at:\n{text}"))
    }

    /// Gives the screen's text: `Ok` once it is `wanted`, `Err` when `patience` has run out.
    async fn watch(
        &mut self,
        patience: Duration,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<String, String> {
        let deadline = Instant::now() + patience;
        let mut chunk = [0; 4096];
        loop {
            let text = self.screen().contents();
            if wanted(text.trim_end()) {
                return Ok(text);
            }
            match timeout_at(deadline, self.output.read(&mut chunk)).await {
                Ok(Ok(length @ 1..)) => self.emulator.process(&chunk[..length]),
                Ok(_) => panic!("the program ended at:\n{text}"),
                Err(_) => return Err(text),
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
