//! Colour, where the output is a terminal.

use std::io::IsTerminal;

/// Whether to use colour.
#[derive(Clone, Copy)]
pub struct Paint(bool);

/// A style, by its SGR code.
#[derive(Clone, Copy)]
pub enum Ink {
    Bold = 1,
    Faint = 2,
    Inverse = 7,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Paint {
    /// Colour on a terminal, unless `NO_COLOR` is set.
    pub fn for_stdout() -> Self {
        Self(
            std::io::stdout().is_terminal()
                && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()),
        )
    }

    /// `text` must already be safe to print.
    pub fn with(self, ink: Ink, text: &str) -> String {
        if self.0 { format!("\x1b[{}m{text}\x1b[0m", ink as u8) } else { text.to_owned() }
    }
}
