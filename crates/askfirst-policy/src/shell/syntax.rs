//! A line as bash's grammar sees it, before anything is expanded.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Span;

/// Which shell reads a text. Where the others part from bash, the text is not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Bash,
    Other,
}

pub(super) type List = Vec<Chain>;

/// Pipelines joined by `&&` and `||`.
pub(super) struct Chain {
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) in_background: bool,
}

pub(super) struct Pipeline {
    /// It follows `||`.
    pub(super) after_failure: bool,
    pub(super) negated: bool,
    pub(super) commands: Vec<Node>,
}

pub(super) struct Node {
    pub(super) form: Form,
    pub(super) redirects: Vec<Redirect>,
    pub(super) span: Span,
}

pub(super) enum Form {
    Simple {
        assignments: Vec<RawWord>,
        words: Vec<RawWord>,
    },
    Group(List),
    Subshell(List),
    If {
        branches: Vec<(List, List)>,
        otherwise: List,
    },
    While {
        condition: List,
        body: List,
    },
    /// With no `values`, they come from the arguments or from input.
    For {
        name: String,
        values: Option<Vec<RawWord>>,
        body: List,
    },
    Case {
        words: Vec<RawWord>,
        arms: Vec<List>,
    },
    /// `[[ … ]]`, brackets and operators included.
    Test(Vec<RawWord>),
    /// `(( … ))`, and the loop's body if it heads a `for`.
    Arithmetic {
        expression: Vec<Piece>,
        body: List,
    },
}

pub(super) struct Redirect {
    pub(super) target: Target,
    pub(super) span: Span,
}

pub(super) enum Target {
    Read(RawWord),
    Write(RawWord),
    ReadWrite(RawWord),
    /// `>&` or `<&`.
    Copy(RawWord),
    Close,
    HereString(RawWord),
    Heredoc {
        /// Filled in at the end of the line that opens it.
        body: Rc<OnceCell<Vec<Piece>>>,
        /// Its delimiter is quoted, and it names no descriptor.
        is_quoted_input: bool,
    },
}

pub(super) struct RawWord {
    pub(super) pieces: Vec<Piece>,
    /// It is neither split nor globbed, as the value of an assignment is not.
    pub(super) whole: bool,
    pub(super) span: Span,
}

impl RawWord {
    /// Its text, if it has no quote and no expansion.
    pub(super) fn plain(&self) -> Option<&str> {
        self.start().filter(|_| self.pieces.len() == 1)
    }

    /// The unquoted text that it starts with.
    pub(super) fn start(&self) -> Option<&str> {
        match self.pieces.first()? {
            Piece::Text { text, quoted: false } => Some(text),
            _ => None,
        }
    }
}

pub(super) enum Piece {
    Text { text: String, quoted: bool },
    Expansion { expansion: Expansion, quoted: bool, written: String },
}

impl Piece {
    /// Whether it gives several words even in quotes, as `"$@"` does.
    pub(super) fn is_list(&self) -> bool {
        matches!(
            self,
            Self::Expansion { expansion: Expansion::Parameter { is_list: true, .. }, .. }
        )
    }
}

pub(super) enum Expansion {
    /// `$name` or `${name}`.
    Variable(String),
    /// `$?`, `${#name}` and the like.
    Number,
    /// Any other `${…}`, with what is expanded inside it.
    Parameter {
        inner: Vec<Piece>,
        assigns: Option<String>,
        is_list: bool,
    },
    Command(List),
    Process(List),
    Arithmetic(Vec<Piece>),
}
