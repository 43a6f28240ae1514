//! Redirects, and the bodies of heredocs.

use std::cell::OnceCell;
use std::rc::Rc;

use super::words::Quoting;
use super::{Parser, is_name_byte};
use crate::shell::syntax::{Piece, Redirect, Target};

/// A heredoc whose body starts on the next line.
pub(super) struct Heredoc {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Vec<Piece>>>,
}

impl Parser<'_> {
    /// The redirect that starts here, if one does.
    pub(super) fn redirect(&mut self) -> Option<Redirect> {
        if !matches!(self.peek()?, b'0'..=b'9' | b'{' | b'<' | b'>' | b'&') {
            return None;
        }
        let start = self.at;
        let is_named = self.eat("{") && !self.eat_while(is_name_byte).is_empty() && self.eat("}");
        if !is_named {
            self.at = start;
        }
        let digits = if is_named { 0 } else { self.eat_while(|byte| byte.is_ascii_digit()).len() };
        let is_operator = matches!(self.peek(), Some(b'<' | b'>')) && !self.sees_word();
        if !(is_operator || self.at == start && self.sees("&>")) {
            self.at = start;
            return None;
        }
        if is_named || digits > 1 {
            self.bash_only();
        }
        if is_named || digits > 4 {
            self.doubt("its descriptor is not a small number");
        }
        let target = self.target(self.at == start);
        Some(Redirect { target, span: self.span_from(start) })
    }

    fn target(&mut self, is_default_descriptor: bool) -> Target {
        if self.eat("<<<") {
            Target::HereString(self.required_word())
        } else if self.eat("<<") {
            self.open_heredoc(is_default_descriptor)
        } else if self.eat("<&") || self.eat(">&") {
            self.skip_blanks();
            // The dash is a token of its own, even with a word right after it.
            if self.eat("-") { Target::Close } else { Target::Copy(self.required_word()) }
        } else if self.eat("<>") {
            Target::ReadWrite(self.required_word())
        } else if self.eat("<") {
            Target::Read(self.required_word())
        } else {
            ["&>>", "&>", ">>", ">|", ">"].into_iter().find(|operator| self.eat(operator));
            Target::Write(self.required_word())
        }
    }

    fn open_heredoc(&mut self, is_input: bool) -> Target {
        let strips_tabs = self.eat("-");
        let start = self.at;
        let (mut delimiter, mut quoted) = (String::new(), false);
        for piece in self.required_word().pieces {
            if let Piece::Text { text, quoted: is_quoted } = piece {
                delimiter.push_str(&text);
                quoted |= is_quoted;
            }
        }
        if self.text[start..self.at].contains(['$', '`', '(', '\n']) {
            self.fail("a heredoc's delimiter is not plain text");
        }
        let body = Rc::new(OnceCell::new());
        self.heredocs.push(Heredoc { delimiter, quoted, strips_tabs, body: body.clone() });
        Target::Heredoc { body, is_quoted_input: quoted && is_input }
    }

    /// Call it after each newline that is not in a word.
    pub(super) fn heredoc_bodies(&mut self) {
        if self.substitution == Some(true) {
            self.fail("a heredoc starts around a substitution of several lines");
        }
        for heredoc in std::mem::take(&mut self.heredocs) {
            let start = self.at;
            let text = self.heredoc_text(&heredoc);
            heredoc.body.get_or_init(|| {
                if heredoc.quoted {
                    return vec![Piece::Text { text, quoted: true }];
                }
                self.inner(&text, start).pieces(Quoting::Heredoc)
            });
        }
    }

    fn heredoc_text(&mut self, heredoc: &Heredoc) -> String {
        let mut text = String::new();
        while !self.rest().is_empty() {
            let whole = self.heredoc_line(heredoc.quoted);
            let line = if heredoc.strips_tabs { whole.trim_start_matches('\t') } else { &whole };
            if line == heredoc.delimiter || whole == heredoc.delimiter {
                return text;
            }
            // In a substitution, bash takes `EOF)` for the end of both.
            let after = line.strip_prefix(&heredoc.delimiter);
            if self.substitution.is_some() && after.is_some_and(|after| after.contains(')')) {
                break;
            }
            text.extend([line, "\n"]);
        }
        self.fail("a heredoc is not closed");
        text
    }

    fn heredoc_line(&mut self, quoted: bool) -> String {
        let mut line = String::new();
        loop {
            let rest = self.rest();
            let piece = rest.split('\n').next().unwrap_or_default();
            self.at += rest.len().min(piece.len() + 1);
            line.push_str(piece);
            let backslashes = piece.bytes().rev().take_while(|byte| *byte == b'\\').count();
            if quoted || backslashes.is_multiple_of(2) {
                return line;
            }
            self.bash_only();
            line.pop();
        }
    }
}
