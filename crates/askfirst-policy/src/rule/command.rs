//! The pattern of a Bash rule.

use std::sync::OnceLock;

use super::wide::Wide;
use crate::shell::assigned_name;
use crate::wildcard::{Token, Wildcard};

/// The most words in a pattern. Wide matching keeps one bit for each.
const MAX_WORDS: usize = 60;

/// Redirects that touch no file, and that commands are matched without.
const HARMLESS_REDIRECTS: &[&str] =
    &["2>&1", ">&2", "1>&2", ">/dev/null", "2>/dev/null", "&>/dev/null"];

/// Settings that grew by "always allow" hold pieces of loops, such as `Bash(done)`.
const KEYWORDS: &[&str] =
    &["if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac"];

#[derive(Debug)]
pub(crate) struct PatternWord {
    pub(super) text: Wildcard,
    /// Its wildcards are in quotes, so they stay within one word.
    pub(super) is_quoted: bool,
}

#[derive(Debug)]
pub(crate) struct CommandPattern {
    pub(super) assignments: Vec<Wildcard>,
    pub(super) words: Vec<PatternWord>,
    /// It ended with ` *` or `:*`.
    pub(super) takes_more: bool,
    /// Worked out when it is first needed, which for an allow rule is never.
    pub(super) wide: OnceLock<Wide>,
}

impl CommandPattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let prefix = text.strip_suffix(":*").or_else(|| text.strip_suffix(" *"));
        let mut words = split(prefix.unwrap_or(text))?;
        if words.len() > MAX_WORDS {
            return Err(format!("it has more than {MAX_WORDS} words"));
        }
        if let Some(keyword) =
            words.first().and_then(|it| it.text.literal()).filter(|it| KEYWORDS.contains(it))
        {
            return Err(format!(
                "`{keyword}` is the shell's grammar and no command; the commands in it are judged"
            ));
        }
        let count = words.iter().take_while(|word| is_assignment(&word.text)).count();
        let assignments: Vec<_> = words.drain(..count).map(|word| word.text).collect();
        if words.is_empty() && assignments.is_empty() {
            return Err("it names no command".into());
        }
        Ok(Self { assignments, words, takes_more: prefix.is_some(), wide: OnceLock::new() })
    }

    /// Its program, unless that has a wildcard.
    pub(crate) fn program(&self) -> Option<&str> {
        self.words.first()?.text.literal()
    }

    /// Words that are in every command that it allows.
    pub(crate) fn narrow_keys(&self) -> Vec<String> {
        self.words.iter().skip(1).filter_map(|word| word.text.literal()).map(String::from).collect()
    }
}

fn is_assignment(word: &Wildcard) -> bool {
    match word {
        Wildcard::Literal(text) => assigned_name(text).is_some(),
        Wildcard::Tokens(tokens) => {
            let fixed =
                tokens.iter().map_while(|it| if let Token::Char(c) = it { Some(*c) } else { None });
            assigned_name(&fixed.collect::<String>()).is_some()
        }
    }
}

/// Splits at blanks and takes off quotes, as a shell does. `\*` is a star that is no wildcard.
fn split(text: &str) -> Result<Vec<PatternWord>, String> {
    let (mut words, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let blank = rest.find(char::is_whitespace).unwrap_or(rest.len());
        let (first, mut after) = rest.split_at(blank);
        // find's `;` is often written bare.
        if first == ";" && after.is_empty()
            || !first.contains(['*', '\'', '"', '\\', ';', '&', '|', '<', '>'])
        {
            words.push(PatternWord { text: Wildcard::Literal(first.into()), is_quoted: false });
        } else if !HARMLESS_REDIRECTS.contains(&first) {
            let mut characters = rest.chars();
            words.push(unquote(&mut characters)?);
            after = characters.as_str();
        }
        rest = after.trim_start();
    }
    Ok(words)
}

fn unquote(characters: &mut std::str::Chars) -> Result<PatternWord, String> {
    let (mut tokens, mut quote, mut is_quoted) = (Vec::new(), None, true);
    while let Some(character) = characters.next() {
        let next = characters.clone().next();
        let escapes = |next: char| match quote {
            None => true,
            Some('"') => "*$`\"\\".contains(next),
            _ => next == '*',
        };
        match (character, quote) {
            ('\\', _) if next.is_some_and(escapes) => {
                tokens.extend(characters.next().map(Token::Char))
            }
            ('*', _) => {
                is_quoted &= quote.is_some();
                tokens.push(Token::Star);
            }
            ('\'' | '"', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (';' | '&' | '|', None) => {
                return Err(format!(
                    "a pattern meets one command, so it cannot hold `{character}`; write a rule for each command"
                ));
            }
            ('<' | '>', None) => {
                return Err("a pattern holds no redirect; Read and Edit rules govern those".into());
            }
            (_, None) if character.is_whitespace() => break,
            _ => tokens.push(Token::Char(character)),
        }
    }
    match quote {
        Some(_) => Err("a quote is not closed".into()),
        None => Ok(PatternWord { text: Wildcard::new(tokens), is_quoted }),
    }
}
