//! The terminal in raw mode: keys in, lines out.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal;
use tokio::sync::mpsc;

/// Restores the terminal when it is dropped.
pub struct Screen {
    keys: mpsc::UnboundedReceiver<(KeyCode, Instant)>,
}

impl Screen {
    pub fn open() -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "`askfirst watch` needs a terminal; a program can use `pending --json`, `allow` and `deny`"
        );
        terminal::enable_raw_mode()?;
        let (sender, keys) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            while let Ok(event) = crossterm::event::read() {
                let Event::Key(key) = event else { continue };
                let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
                if has_control && matches!(key.code, KeyCode::Char('c' | 'd')) {
                    break;
                }
                if key.kind == KeyEventKind::Press && !has_control {
                    let _ = sender.send((key.code, Instant::now()));
                }
            }
        });
        Ok(Self { keys })
    }

    /// A key and when it was pressed; `None` after Ctrl-C or Ctrl-D.
    pub async fn key(&mut self) -> Option<(KeyCode, Instant)> {
        self.keys.recv().await
    }

    /// Replaces the line that the cursor is on.
    pub fn show(&self, text: &str) -> Result<()> {
        self.append(&format!("\r\x1b[2K{}", text.replace('\n', "\r\n")))
    }

    pub fn append(&self, text: &str) -> Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes())?;
        Ok(out.flush()?)
    }

    /// Whether `text` is taller than the window.
    pub fn overflows(&self, text: &str) -> bool {
        let (columns, rows) = terminal::size().ok().filter(|size| size.0 > 0).unwrap_or((80, 24));
        let height: usize =
            text.lines().map(|line| line.chars().count() / usize::from(columns) + 1).sum();
        height + 3 > usize::from(rows)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.append("\r\n");
        let _ = terminal::disable_raw_mode();
    }
}
