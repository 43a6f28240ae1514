//! Lists, pipelines and simple commands.

use super::Parser;
use crate::shell::syntax::{
    Chain, Expansion, Form, List, Node, Piece, Pipeline, RawWord, Redirect,
};
use crate::shell::word::{assigned_name, is_name};

const CLOSERS: &[&str] = &["}", "then", "elif", "else", "fi", "do", "done", "esac", "in", "]]"];

/// After `time`, these are grammar, where anything else is a command for a wrapper to run.
const OPENERS: &[&str] = &[
    "!", "{", "[[", "if", "for", "while", "until", "case", "select", "function", "coproc", "time",
];

const DECLARATIONS: &[&str] = &["export", "declare", "typeset", "local", "readonly"];

impl Parser<'_> {
    /// Reads up to whatever closes the list, which is the caller's to take.
    pub(super) fn list(&mut self) -> List {
        self.nested(|parser| {
            let mut list = List::new();
            loop {
                parser.skip_lines();
                if matches!(parser.peek(), None | Some(b')' | b';')) || parser.sees_keyword(CLOSERS)
                {
                    return list;
                }
                let pipelines = parser.pipelines();
                let in_background = parser.eat("&");
                list.push(Chain { pipelines, in_background });
                let ends_arm = parser.sees(";;") || parser.sees(";&");
                if ends_arm || !(in_background || parser.eat(";") || parser.sees("\n")) {
                    return list;
                }
            }
        })
    }

    /// A list that must hold a command.
    pub(super) fn body(&mut self) -> List {
        let list = self.list();
        if list.is_empty() {
            self.fail("it has a syntax error");
        }
        list
    }

    fn pipelines(&mut self) -> Vec<Pipeline> {
        let mut pipelines = vec![self.pipeline(false)];
        loop {
            let after_failure = self.eat("||");
            if !after_failure && !self.eat("&&") {
                return pipelines;
            }
            self.skip_lines();
            pipelines.push(self.pipeline(after_failure));
        }
    }

    fn pipeline(&mut self, after_failure: bool) -> Pipeline {
        let mut negated = false;
        loop {
            if !self.sees("!(") && self.eat_keyword("!") {
                negated = !negated;
            } else if !self.eat_time_keyword() {
                break;
            }
            self.skip_blanks();
        }
        let mut commands = vec![self.command()];
        while !self.sees("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            commands.push(self.command());
        }
        Pipeline { after_failure, negated, commands }
    }

    fn eat_time_keyword(&mut self) -> bool {
        let start = self.at;
        if !self.eat_keyword("time") {
            return false;
        }
        for option in ["-p", "--"] {
            self.skip_blanks();
            self.eat_keyword(option);
        }
        self.skip_blanks();
        let is_grammar = self.sees("(") || self.sees_keyword(OPENERS);
        if !is_grammar {
            self.at = start;
        }
        is_grammar
    }

    pub(super) fn command(&mut self) -> Node {
        let start = self.at;
        let outer_start = std::mem::replace(&mut self.command_start, start);
        if self.sees_keyword(CLOSERS) || self.sees_keyword(&["!"]) {
            self.fail("it has a syntax error");
        }
        let node = match self.compound() {
            Some(form) => {
                let (span, mut redirects) = (self.span_from(start), Vec::new());
                while self.trailing_redirect(&mut redirects) {}
                Node { form, redirects, span }
            }
            None => self.simple(),
        };
        self.command_start = outer_start;
        node
    }

    fn simple(&mut self) -> Node {
        let (start, mut end) = (self.at, self.at);
        let (mut assignments, mut redirects) = (Vec::new(), Vec::<Redirect>::new());
        let mut words: Vec<RawWord> = Vec::with_capacity(8);
        let mut after_both_outputs = false;
        loop {
            self.skip_blanks_and_comment();
            after_both_outputs |= self.sees("&>");
            if let Some(redirect) = self.redirect() {
                redirects.push(redirect);
            } else if self.sees_word() {
                if after_both_outputs {
                    // In dash `&>` ends the command, and this word starts another.
                    self.bash_only();
                }
                let mut word = self.word();
                let program = words.first().map(RawWord::plain);
                let declares =
                    |name: Option<&str>| name.is_some_and(|it| DECLARATIONS.contains(&it));
                word.whole = program.is_none_or(declares) && self.finish_assignment(&mut word);
                if word.whole && words.is_empty() { &mut assignments } else { &mut words }
                    .push(word);
            } else {
                break;
            }
            end = self.at;
        }
        let span = self.origin.span(start..end);
        if start == end {
            self.fail("it has a syntax error");
        } else if words.len() == 1 && self.eat("(") {
            self.skip_blanks();
            self.expect(")");
            return Node { form: self.function_body(), redirects, span };
        }
        Node { form: Form::Simple { assignments, words }, redirects, span }
    }

    /// Whether the word is an assignment. An array's values are read into it.
    fn finish_assignment(&mut self, word: &mut RawWord) -> bool {
        let start = word.start().unwrap_or_default();
        if start.split_once('[').is_some_and(|(name, _)| is_name(name)) {
            self.doubt("an array's index can run code");
        }
        if assigned_name(start).is_none() {
            return false;
        }
        let opened_at = self.at;
        if word.plain().is_some_and(|text| text.ends_with('=')) && self.eat("(") {
            let mut inner = Vec::new();
            self.skip_lines();
            while self.sees_word() {
                if self.sees("[") {
                    self.doubt("an array's index can run code");
                }
                inner.extend(self.word().pieces);
                self.skip_lines();
            }
            self.expect(")");
            if self.sees_word() {
                self.fail("it has a syntax error");
            }
            let expansion = Expansion::Parameter { inner, assigns: None, is_list: false };
            let written = self.text[opened_at..self.at].to_owned();
            word.pieces.push(Piece::Expansion { expansion, quoted: true, written });
        }
        true
    }

    fn trailing_redirect(&mut self, redirects: &mut Vec<Redirect>) -> bool {
        self.skip_blanks_and_comment();
        self.redirect().map(|redirect| redirects.push(redirect)).is_some()
    }
}
