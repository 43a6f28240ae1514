//! The terminal in raw mode: keys in, lines out.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use anyhow::{Result, ensure};
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{execute, queue, terminal};
use tokio::sync::mpsc;

/// The legend and the prompt.
const LINES_BELOW_A_CARD: usize = 3;

/// What the user did.
#[derive(PartialEq, Eq)]
pub enum Stroke {
    Key(KeyCode),
    Paste(String),
}

/// Restores the terminal when it is dropped.
pub struct Screen {
    strokes: mpsc::UnboundedReceiver<(Stroke, Instant)>,
}

impl Screen {
    pub fn open() -> Result<Self> {
        ensure!(
            io::stdin().is_terminal() && io::stdout().is_terminal(),
            "`askfirst watch` needs a terminal; a program can use `pending --json`, `allow` and `deny`"
        );
        terminal::enable_raw_mode()?;
        let (sender, strokes) = mpsc::unbounded_channel();
        let screen = Self { strokes };
        execute!(io::stdout(), EnableBracketedPaste)?;
        std::thread::spawn(move || {
            while let Ok(event) = crossterm::event::read() {
                let stroke = match event {
                    Event::Paste(text) => Stroke::Paste(text),
                    Event::Key(key) if key.kind == KeyEventKind::Press => {
                        match (key.modifiers - KeyModifiers::SHIFT, key.code) {
                            (KeyModifiers::CONTROL, KeyCode::Char('c' | 'd')) => break,
                            (KeyModifiers::NONE, code) => Stroke::Key(code),
                            _ => continue,
                        }
                    }
                    _ => continue,
                };
                let _ = sender.send((stroke, Instant::now()));
            }
        });
        Ok(screen)
    }

    /// A stroke and when it came; `None` after Ctrl-C or Ctrl-D.
    pub async fn stroke(&mut self) -> Option<(Stroke, Instant)> {
        self.strokes.recv().await
    }

    /// Replaces the line that the cursor is on.
    pub fn show(&self, text: &str) -> Result<()> {
        self.append(&format!("\r\x1b[2K{}", text.replace('\n', "\r\n")))
    }

    /// Like [`show`](Self::show), for a line that will be replaced again, and so must not wrap.
    pub fn show_prompt(&self, line: &str) -> Result<()> {
        queue!(io::stdout(), terminal::DisableLineWrap)?;
        self.show(line)?;
        Ok(execute!(io::stdout(), terminal::EnableLineWrap)?)
    }

    fn append(&self, text: &str) -> Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(text.as_bytes())?;
        Ok(out.flush()?)
    }

    /// Whether `text` is taller than the window.
    pub fn overflows(&self, text: &str) -> bool {
        let (columns, rows) = terminal::size().ok().filter(|size| size.0 > 0).unwrap_or((80, 24));
        // Bytes overcount colours and wide characters, which errs towards a warning.
        let height: usize = text.lines().map(|line| line.len() / usize::from(columns) + 1).sum();
        height + LINES_BELOW_A_CARD > usize::from(rows)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.append("\r\n");
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = terminal::disable_raw_mode();
    }
}
