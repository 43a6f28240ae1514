//! Groups, conditions, loops and functions.

use super::{Parser, is_name_byte};
use crate::shell::syntax::{Chain, Form, List, Piece, Pipeline, RawWord};
use crate::shell::word::is_name;

impl Parser<'_> {
    /// The compound command that starts here, if one does.
    pub(super) fn compound(&mut self) -> Option<Form> {
        Some(if self.eat("((") {
            self.bash_only();
            Form::Arithmetic { expression: self.arithmetic(), body: List::new() }
        } else if self.eat("(") {
            let list = self.body();
            self.expect(")");
            Form::Subshell(list)
        } else if self.eat_keyword("{") {
            Form::Group(self.body_until("}"))
        } else if self.eat_keyword("if") {
            self.branches()
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            Form::While { condition: self.body_until("do"), body: self.body_until("done") }
        } else if self.eat_keyword("for") {
            self.for_loop()
        } else if self.eat_keyword("select") {
            self.doubt("`select` takes its value from input");
            self.for_loop()
        } else if self.eat_keyword("case") {
            self.case()
        } else if self.eat_keyword("[[") {
            self.test()
        } else if self.eat_keyword("function") {
            self.required_word();
            self.skip_blanks();
            self.eat("()");
            self.function_body()
        } else if self.eat_keyword("coproc") {
            self.doubt("it starts a coprocess");
            self.enclosed_command()
        } else {
            return None;
        })
    }

    /// The body is read for what a deny rule may find in it.
    pub(super) fn function_body(&mut self) -> Form {
        self.doubt("a function can give any name a new meaning");
        self.enclosed_command()
    }

    fn enclosed_command(&mut self) -> Form {
        self.skip_lines();
        let commands = self.nested(|parser| vec![parser.command()]);
        let pipelines = vec![Pipeline { after_failure: false, negated: false, commands }];
        Form::Subshell(vec![Chain { pipelines, in_background: false }])
    }

    fn body_until(&mut self, keyword: &str) -> List {
        let list = self.body();
        self.expect_keyword(keyword);
        list
    }

    fn branches(&mut self) -> Form {
        let mut branches = vec![(self.body_until("then"), self.body())];
        while self.eat_keyword("elif") {
            branches.push((self.body_until("then"), self.body()));
        }
        let otherwise = if self.eat_keyword("else") { self.body() } else { List::new() };
        self.expect_keyword("fi");
        Form::If { branches, otherwise }
    }

    fn for_loop(&mut self) -> Form {
        self.skip_blanks();
        if self.eat("((") {
            return Form::Arithmetic { expression: self.arithmetic(), body: self.loop_body() };
        }
        let name = self.eat_while(is_name_byte);
        if !is_name(&name) || self.sees_word() {
            self.fail("it has a syntax error");
        }
        self.skip_lines();
        let values = self.eat_keyword("in").then(|| {
            let mut values = Vec::new();
            self.skip_blanks_and_comment();
            while self.sees_word() {
                values.push(self.word());
                self.skip_blanks_and_comment();
            }
            values
        });
        Form::For { name, values, body: self.loop_body() }
    }

    fn loop_body(&mut self) -> List {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines();
        self.expect_keyword("do");
        self.body_until("done")
    }

    fn case(&mut self) -> Form {
        let (mut words, mut arms) = (vec![self.required_word()], Vec::new());
        self.skip_lines();
        self.expect_keyword("in");
        self.skip_lines();
        while !self.sees_keyword(&["esac"]) {
            self.eat("(");
            loop {
                words.push(self.required_word());
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")");
            arms.push(self.list());
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&")) {
                break;
            }
            self.skip_lines();
        }
        self.expect_keyword("esac");
        Form::Case { words, arms }
    }

    fn test(&mut self) -> Form {
        self.bash_only();
        let mut words = vec![self.operator_word("[[", self.command_start)];
        let mut open_groups = 0_usize;
        loop {
            self.skip_blanks();
            let start = self.at;
            if open_groups == 0 && self.eat_keyword("]]") {
                words.push(self.operator_word("]]", start));
                return Form::Test(words);
            }
            if self.sees_word() && !self.sees("#") {
                words.push(RawWord { whole: true, ..self.word() });
                continue;
            }
            let operators = ["&&", "||", "|", "(", ")", "<", ">"];
            let Some(operator) = operators.into_iter().find(|it| self.eat(it)) else {
                self.fail("its `[[` is not understood");
                return Form::Test(words);
            };
            open_groups += usize::from(operator == "(");
            open_groups = open_groups.saturating_sub((operator == ")").into());
            words.push(self.operator_word(operator, start));
        }
    }

    fn operator_word(&self, operator: &str, start: usize) -> RawWord {
        let pieces = vec![Piece::Text { text: operator.into(), quoted: true }];
        RawWord { pieces, whole: true, span: self.span_from(start) }
    }
}
