//! Words and their quotes.

use super::Parser;
use crate::shell::syntax::{Expansion, List, Piece, RawWord};

/// What surrounds the text that is being read, which decides what is special in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    None,
    Double,
    Heredoc,
    /// After the operator of a `${…}` that is not in quotes.
    Operand,
    /// The same, in quotes.
    QuotedOperand,
    /// Double quotes within that.
    Requoted,
    /// An expression that ends at this bracket.
    Arithmetic(u8),
}

impl Quoting {
    pub(super) fn is_quoted(self) -> bool {
        !matches!(self, Self::None | Self::Operand)
    }
}

fn is_special(byte: u8) -> bool {
    matches!(
        byte,
        b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' | b']' | b'}'
    ) || matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`')
}

pub(super) fn push_text(pieces: &mut Vec<Piece>, more: &str, is_quoted: bool) {
    match pieces.last_mut() {
        Some(Piece::Text { text, quoted }) if *quoted == is_quoted => text.push_str(more),
        _ => pieces.push(Piece::Text { text: more.into(), quoted: is_quoted }),
    }
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> RawWord {
        let start = self.at;
        let pieces = self.pieces(Quoting::None);
        RawWord { pieces, whole: false, span: self.span_from(start) }
    }

    pub(super) fn required_word(&mut self) -> RawWord {
        self.skip_blanks_and_comment();
        if !self.sees_word() {
            self.fail("it has a syntax error");
        }
        self.word()
    }

    /// Reads up to what ends this quoting, which is the caller's to take.
    pub(super) fn pieces(&mut self, quoting: Quoting) -> Vec<Piece> {
        let mut pieces = Vec::with_capacity(1);
        self.read_into(&mut pieces, quoting);
        pieces
    }

    fn read_into(&mut self, pieces: &mut Vec<Piece>, quoting: Quoting) {
        let mut open_brackets = 0_usize;
        while let Some(byte) = self.peek() {
            match (byte, quoting) {
                (b'"', Quoting::Double | Quoting::Requoted)
                | (b'}', Quoting::Operand | Quoting::QuotedOperand) => return,
                (_, Quoting::Arithmetic(closer)) if byte == closer && open_brackets == 0 => return,
                (_, Quoting::None) if !self.sees_word() => return,
                (b'$', _) => self.dollar(pieces, quoting),
                (b'`', _) => self.backticks(pieces, quoting),
                (b'\\' | b'\'' | b'"', Quoting::Arithmetic(_)) => {
                    self.fail("it has quotes in arithmetic");
                }
                (b'\\', _) => self.escape(pieces, quoting),
                (b'\'', Quoting::None | Quoting::Operand | Quoting::QuotedOperand) => {
                    self.single_quotes(pieces, quoting);
                }
                (b'"', Quoting::None | Quoting::Operand | Quoting::QuotedOperand) => {
                    self.double_quotes(pieces, quoting);
                }
                (b'<' | b'>', Quoting::None) => self.process_substitution(pieces),
                (b'<' | b'>', Quoting::Operand | Quoting::QuotedOperand) if self.sees_word() => {
                    self.fail("it has a process substitution in `${…}`");
                }
                _ => {
                    open_brackets += usize::from(byte == b'(');
                    open_brackets = open_brackets.saturating_sub((byte == b')').into());
                    let rest = self.rest();
                    let run = rest.bytes().skip(1).take_while(|&it| !is_special(it)).count() + 1;
                    push_text(pieces, &rest[..run], quoting.is_quoted());
                    self.at += run;
                }
            }
        }
    }

    fn escape(&mut self, pieces: &mut Vec<Piece>, quoting: Quoting) {
        self.at += 1;
        let next = self.rest().chars().next();
        let escaped = next.filter(|next| match quoting {
            Quoting::Double => "$`\\\"".contains(*next),
            Quoting::Heredoc => "$`\\".contains(*next),
            _ => true,
        });
        if quoting == Quoting::Requoted {
            self.doubt("its quotes within `${…}` are not understood");
        }
        if next.is_none() {
            self.doubt("it ends with a backslash");
        }
        self.at += escaped.map_or(0, char::len_utf8);
        push_text(pieces, escaped.unwrap_or('\\').encode_utf8(&mut [0; 4]), true);
    }

    fn single_quotes(&mut self, pieces: &mut Vec<Piece>, quoting: Quoting) {
        let Some((text, _)) = self.rest()[1..].split_once('\'') else {
            return self.fail("a quote is not closed");
        };
        self.at += text.len() + 2;
        // There they hide a bracket from the parser, and nothing from expansion.
        if quoting == Quoting::QuotedOperand && text.contains(['$', '`', '"', '\\', '}', '(']) {
            self.doubt("its quotes within `${…}` are not understood");
        }
        push_text(pieces, text, true);
    }

    fn double_quotes(&mut self, pieces: &mut Vec<Piece>, around: Quoting) {
        self.at += 1;
        if self.sees("\"") {
            push_text(pieces, "", true);
        }
        self.read_into(
            pieces,
            if around.is_quoted() { Quoting::Requoted } else { Quoting::Double },
        );
        if !self.eat("\"") {
            self.fail("a quote is not closed");
        }
    }

    fn backticks(&mut self, pieces: &mut Vec<Piece>, quoting: Quoting) {
        let start = self.at;
        let mut code = String::new();
        let mut characters = self.rest()[1..].chars();
        let mut is_sure = true;
        loop {
            match characters.next() {
                None => return self.fail("a backtick is not closed"),
                Some('`') => break,
                Some('\\') => match characters.next() {
                    None | Some('\n') => {}
                    Some(escaped @ ('$' | '`' | '\\')) => code.push(escaped),
                    Some('"') if quoting == Quoting::Double => code.push('"'),
                    Some(other) => {
                        is_sure &= other != '"' || quoting == Quoting::None;
                        code.extend(['\\', other]);
                    }
                },
                Some(other) => code.push(other),
            }
        }
        self.at = self.text.len() - characters.as_str().len();
        let is_in_operand = matches!(quoting, Quoting::QuotedOperand | Quoting::Requoted);
        if !is_sure || is_in_operand && self.text[start..self.at].contains(['\\', '"']) {
            self.doubt("its quotes within backticks are not understood");
        }
        let list = self.inner(&code, start).script();
        self.push_expansion(pieces, Expansion::Command(list), quoting, start);
    }

    fn process_substitution(&mut self, pieces: &mut Vec<Piece>) {
        let start = self.at;
        self.at += 1;
        self.eat("(");
        if self.sees("(") {
            self.doubt("it starts a substitution with two brackets");
        }
        let list = self.substitution();
        self.push_expansion(pieces, Expansion::Process(list), Quoting::Double, start);
    }

    /// The commands after an opening bracket, and the closing one.
    pub(super) fn substitution(&mut self) -> List {
        let waiting = std::mem::take(&mut self.heredocs);
        let around = self.substitution;
        self.substitution = Some(around == Some(true) || !waiting.is_empty());
        let list = self.list();
        if !std::mem::replace(&mut self.heredocs, waiting).is_empty() {
            self.fail("a heredoc has no body");
        }
        self.substitution = around;
        self.expect(")");
        list
    }

    pub(super) fn push_expansion(
        &self,
        pieces: &mut Vec<Piece>,
        expansion: Expansion,
        quoting: Quoting,
        start: usize,
    ) {
        let written = self.text[start..self.at].to_owned();
        pieces.push(Piece::Expansion { expansion, quoted: quoting.is_quoted(), written });
    }
}
