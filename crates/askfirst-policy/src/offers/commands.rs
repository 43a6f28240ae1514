//! The Bash pattern to offer for one command.

use super::programs::telling_words;
use crate::shell::{Call, Word};

/// A longer command will hardly come again word for word.
const MAX_EXACT_BYTES: usize = 160;

/// Past these, no word bears on which rule fits.
const MAX_WORDS: usize = 64;

pub(super) fn pattern(call: &Call) -> Option<String> {
    let known: Vec<&str> = call.words.iter().take(MAX_WORDS).map_while(Word::literal).collect();
    let telling = telling_words(&known);
    let words = &call.words[..telling.unwrap_or(call.words.len())];
    let mut spelled: Vec<String> = call.settings().map(assignment).collect::<Option<_>>()?;
    for word in words {
        spelled.push(quote(word.literal()?));
    }
    spelled.extend(telling.map(|_| "*".into()));
    Some(spelled.join(" "))
        .filter(|text| text.len() <= MAX_EXACT_BYTES && !text.contains(char::is_control))
}

/// A value that changes from run to run gets a wildcard, if the variable is the script's own.
fn assignment(word: &Word) -> Option<String> {
    let name = word.assigned_name()?;
    match word.literal() {
        Some(text) => Some(format!("{name}{}", quote(&text[name.len()..]))),
        None => (!name.contains(char::is_uppercase)).then(|| format!("{name}=*")),
    }
}

fn quote(text: &str) -> String {
    if !text.is_empty()
        && !text.contains(|it: char| it.is_whitespace() || "*'\"\\;&|<>()".contains(it))
    {
        return text.into();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        quoted.extend("*\"\\".contains(character).then_some('\\'));
        quoted.push(character);
    }
    quoted + "\""
}
