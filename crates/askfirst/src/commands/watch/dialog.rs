//! Turns keys into the answer to one request.

use std::collections::BTreeSet;
use std::sync::Arc;

use askfirst_session::EXTERNAL_RUNNER;
use askfirst_wire::{Decision, InboxEntry, Mode, Remember, Scope};
use crossterm::event::KeyCode;

use crate::terminal::{Question, one_line};

pub struct Dialog {
    pub entry: Arc<InboxEntry>,
    questions: Vec<Question>,
    answers: Vec<String>,
    ticked: BTreeSet<usize>,
    typing: Option<(Typed, String)>,
}

#[derive(Clone, Copy)]
enum Typed {
    DenyMessage,
    Answer,
}

pub enum Reaction {
    Nothing,
    /// The prompt has changed.
    Redraw,
    Decide(Box<Decision>),
    Skip,
    Quit,
}

impl Dialog {
    pub fn new(entry: Arc<InboxEntry>) -> Self {
        let questions = Question::all_in(&entry.request);
        Self { entry, questions, answers: Vec::new(), ticked: BTreeSet::new(), typing: None }
    }

    fn question(&self) -> Option<&Question> {
        self.questions.get(self.answers.len())
    }

    /// The mode of an agent that runs elsewhere is not ours to set.
    fn can_set_mode(&self) -> bool {
        self.entry.request.tool_name == "ExitPlanMode" && self.entry.runner != EXTERNAL_RUNNER
    }

    /// Whether the user has begun an answer that takes several keys.
    pub fn is_half_answered(&self) -> bool {
        self.typing.is_some() || !self.ticked.is_empty() || !self.answers.is_empty()
    }

    /// Pasted text is never taken for keys.
    pub fn paste(&mut self, pasted: &str) -> Reaction {
        let Some((_, text)) = &mut self.typing else { return Reaction::Nothing };
        text.push_str(&pasted.replace("\r\n", "\n").replace('\r', "\n"));
        Reaction::Redraw
    }

    /// The keys that work on this request.
    pub fn legend(&self) -> String {
        let allow = if self.question().is_some() {
            "1-9 choose · t type an answer"
        } else if self.can_set_mode() {
            "y approve · a approve and accept edits"
        } else if self.entry.request.offered_rules.is_empty() {
            "y allow"
        } else {
            "y allow · s remember for the session · p for the project"
        };
        format!("{allow}\nn deny · m with a message · x deny and stop · tab skip · q quit")
    }

    /// The line that the cursor is on.
    pub fn prompt(&self) -> String {
        let position =
            || format!("Question {} of {}", self.answers.len() + 1, self.questions.len());
        match (&self.typing, self.question()) {
            (Some((typed, text)), _) => {
                let tail: String =
                    text.chars().skip(text.chars().count().saturating_sub(40)).collect();
                let label = if matches!(typed, Typed::Answer) { "Answer" } else { "Message" };
                format!("{label} (enter sends, esc goes back): {}", one_line(&tail))
            }
            (None, Some(question)) if question.multi_select => {
                let ticked: Vec<String> =
                    self.ticked.iter().map(|index| (index + 1).to_string()).collect();
                format!("{}, any number, then enter: {}", position(), ticked.join(" "))
            }
            (None, Some(_)) => format!("{}: ", position()),
            (None, None) => "Your answer: ".to_owned(),
        }
    }

    pub fn press(&mut self, key: KeyCode) -> Reaction {
        if let Some((typed, text)) = self.typing.take() {
            return self.type_key(key, typed, text);
        }
        let decide = |decision| Reaction::Decide(Box::new(decision));
        let rules = &self.entry.request.offered_rules;
        let remember = |scope| Decision {
            remember: Some(Remember { rules: rules.clone(), scope }),
            ..Decision::allow()
        };
        match key {
            KeyCode::Char('q') => Reaction::Quit,
            KeyCode::Tab => Reaction::Skip,
            KeyCode::Char('n') => decide(Decision::deny("Denied")),
            KeyCode::Char('x') => {
                decide(Decision { interrupt: Some(true), ..Decision::deny("Denied") })
            }
            KeyCode::Char('m') => self.start_typing(Typed::DenyMessage),
            _ if self.question().is_some() => self.choose(key),
            KeyCode::Char('y') => decide(Decision::allow()),
            KeyCode::Char('a') if self.can_set_mode() => {
                decide(Decision { mode: Some(Mode::AcceptEdits), ..Decision::allow() })
            }
            KeyCode::Char('s') if !rules.is_empty() => decide(remember(Scope::Session)),
            KeyCode::Char('p') if !rules.is_empty() => decide(remember(Scope::Project)),
            _ => Reaction::Nothing,
        }
    }

    fn start_typing(&mut self, typed: Typed) -> Reaction {
        self.typing = Some((typed, String::new()));
        Reaction::Redraw
    }

    fn type_key(&mut self, key: KeyCode, typed: Typed, mut text: String) -> Reaction {
        match (key, typed) {
            (KeyCode::Esc, _) => return Reaction::Redraw,
            (KeyCode::Enter, Typed::DenyMessage) => {
                return Reaction::Decide(Box::new(Decision::deny(text)));
            }
            (KeyCode::Enter, Typed::Answer) if !text.trim().is_empty() => return self.answer(text),
            (KeyCode::Backspace, _) => drop(text.pop()),
            (KeyCode::Char(character), _) => text.push(character),
            _ => {}
        }
        self.typing = Some((typed, text));
        Reaction::Redraw
    }

    fn choose(&mut self, key: KeyCode) -> Reaction {
        let Some(question) = self.questions.get(self.answers.len()) else {
            return Reaction::Nothing;
        };
        let digit = key.as_char().and_then(|key| key.to_digit(10)?.checked_sub(1));
        match digit.map(|digit| digit as usize).filter(|index| *index < question.options.len()) {
            Some(index) if question.multi_select => {
                self.ticked = &self.ticked ^ &BTreeSet::from([index]);
                return Reaction::Redraw;
            }
            Some(index) => self.ticked = BTreeSet::from([index]),
            None if key == KeyCode::Char('t') => return self.start_typing(Typed::Answer),
            None if key == KeyCode::Enter && !self.ticked.is_empty() => {}
            None => return Reaction::Nothing,
        }
        let labels: Vec<&str> =
            self.ticked.iter().map(|index| question.options[*index].label.as_str()).collect();
        self.answer(labels.join(", "))
    }

    fn answer(&mut self, text: String) -> Reaction {
        self.ticked.clear();
        self.answers.push(text);
        if self.question().is_some() {
            return Reaction::Redraw;
        }
        let input = Question::answered(&self.entry.request, &self.questions, &self.answers);
        Reaction::Decide(Box::new(Decision { updated_input: Some(input), ..Decision::allow() }))
    }
}
