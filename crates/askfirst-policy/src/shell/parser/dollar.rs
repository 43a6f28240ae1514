//! What can follow a `$`.

use super::words::{Quoting, push_text};
use super::{Parser, is_name_byte};
use crate::shell::syntax::{Expansion, Piece};

fn unreadable() -> Expansion {
    Expansion::Parameter { inner: Vec::new(), assigns: None, is_list: false }
}

fn named(name: String) -> Expansion {
    match name.as_str() {
        "?" | "$" | "#" => Expansion::Number,
        "@" => Expansion::Parameter { inner: Vec::new(), assigns: None, is_list: true },
        _ => Expansion::Variable(name),
    }
}

impl Parser<'_> {
    pub(super) fn dollar(&mut self, pieces: &mut Vec<Piece>, quoting: Quoting) {
        let start = self.at;
        self.at += 1;
        let expansion = if self.eat("((") {
            Expansion::Arithmetic(self.arithmetic())
        } else if self.eat("(") {
            Expansion::Command(self.substitution())
        } else if self.eat("{") {
            self.nested(|parser| Some(parser.parameter(quoting))).unwrap_or_else(unreadable)
        } else if self.eat("[") {
            self.bash_only();
            Expansion::Arithmetic(self.index())
        } else if !quoting.is_quoted() && self.eat("'") {
            match self.ansi_quotes() {
                Some(text) => return push_text(pieces, &text, true),
                None => return self.push_expansion(pieces, unreadable(), Quoting::Double, start),
            }
        } else if !quoting.is_quoted() && self.sees("\"") {
            return self.bash_only();
        } else if let Some(name) = self.parameter_name() {
            named(name)
        } else {
            // Bash drops such quotes before it expands, so `"$"(…)` would run.
            if matches!(quoting, Quoting::QuotedOperand | Quoting::Requoted) {
                self.doubt("its quotes within `${…}` are not understood");
            }
            return push_text(pieces, "$", quoting.is_quoted());
        };
        self.push_expansion(pieces, expansion, quoting, start);
    }

    fn parameter_name(&mut self) -> Option<String> {
        let first = self.peek()?;
        if first.is_ascii_digit() || b"@*#?-$!".contains(&first) {
            self.at += 1;
            return Some(char::from(first).into());
        }
        Some(self.eat_while(is_name_byte)).filter(|name| !name.is_empty())
    }

    /// What follows `((`, with the `))`.
    pub(super) fn arithmetic(&mut self) -> Vec<Piece> {
        let expression = self.nested(|parser| parser.pieces(Quoting::Arithmetic(b')')));
        self.expect("))");
        expression
    }

    fn index(&mut self) -> Vec<Piece> {
        let expression = self.nested(|parser| parser.pieces(Quoting::Arithmetic(b']')));
        self.expect("]");
        expression
    }

    /// What follows `${`, with the `}`.
    fn parameter(&mut self, around: Quoting) -> Expansion {
        let is_length = !self.sees("#}") && self.eat("#");
        let is_indirect = !self.sees("!}") && self.eat("!");
        let Some(mut name) = self.parameter_name() else {
            self.fail("its `${…}` is not understood");
            return unreadable();
        };
        name.push_str(&self.eat_while(|byte| byte.is_ascii_digit()));
        if !is_indirect && self.eat("}") {
            return if is_length { Expansion::Number } else { named(name) };
        }
        let computed = |expression| Piece::Expansion {
            expansion: Expansion::Arithmetic(expression),
            quoted: true,
            written: String::new(),
        };
        let is_list = self.eat("[@]") || self.eat("[*]") || name == "@";
        let mut inner = Vec::new();
        if self.eat("[") {
            inner.push(computed(self.index()));
        }
        let assigns = (self.eat(":=") || self.eat("=")).then_some(name);
        let has_default =
            assigns.is_some() || [":-", ":+", ":?"].into_iter().any(|operator| self.eat(operator));
        let is_slice = !has_default && self.sees(":");
        if is_indirect || !has_default && self.sees("@") {
            self.doubt("its `${…}` can run the code in a variable");
        }
        let operand =
            self.pieces(if around.is_quoted() { Quoting::QuotedOperand } else { Quoting::Operand });
        self.expect("}");
        let is_list = is_list || operand.iter().any(Piece::is_list);
        inner.extend(if is_slice { vec![computed(operand)] } else { operand });
        Expansion::Parameter { inner, assigns, is_list }
    }

    /// What follows `$'`, with the `'`. `None` if an escape's value is not plain.
    fn ansi_quotes(&mut self) -> Option<String> {
        self.bash_only();
        let rest = self.rest();
        let mut is_escaped = false;
        let Some(end) = rest.bytes().position(|byte| {
            let ends = byte == b'\'' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            ends
        }) else {
            self.fail("a quote is not closed");
            return None;
        };
        self.at += end + 1;
        unescape(&rest[..end])
    }
}

fn unescape(mut rest: &str) -> Option<String> {
    let mut text = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        let number = |skip: usize, radix: u32, most: usize| {
            let digits = escape[skip..].chars().take(most).take_while(|it| it.is_digit(radix));
            let end = skip + digits.count();
            let value = u8::from_str_radix(&escape[skip..end], radix).ok()?;
            (1..0x80).contains(&value).then_some((char::from(value), end))
        };
        let (character, length) = match escape.chars().next()? {
            'n' => ('\n', 1),
            't' => ('\t', 1),
            'r' => ('\r', 1),
            'e' | 'E' => ('\x1b', 1),
            same @ ('\\' | '\'' | '"') => (same, 1),
            'x' => number(1, 16, 2)?,
            'u' => number(1, 16, 4)?,
            _ => number(0, 8, 3)?,
        };
        text.push_str(before);
        text.push(character);
        rest = &escape[length..];
    }
    Some(text + rest)
}
