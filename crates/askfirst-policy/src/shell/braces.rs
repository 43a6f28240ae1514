//! Brace expansion, for the forms on which there is no doubt.

use super::MAX_NESTING;

/// The most words that one is expanded to. One that gives more is taken as open.
const MAX_WORDS: usize = 256;

/// One step of a word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atom {
    Bare(char),
    Quoted(char),
    /// `""`, which keeps an empty word from vanishing.
    EmptyQuotes,
    /// The expansion with this number.
    Hole(usize),
}

/// Whether bash might find something to expand.
pub(super) fn may_expand(atoms: &[Atom]) -> bool {
    let open = atoms.iter().position(|atom| *atom == Atom::Bare('{'));
    let close = atoms.iter().rposition(|atom| *atom == Atom::Bare('}'));
    let inside = open.zip(close).and_then(|(open, close)| atoms.get(open..close));
    inside.is_some_and(|inside| inside.contains(&Atom::Bare(',')) || has_dots(inside))
}

fn has_dots(atoms: &[Atom]) -> bool {
    atoms.windows(2).any(|pair| pair == [Atom::Bare('.'); 2])
}

/// The words that `atoms` stand for, or `None` if that is unsure or comes to more than `budget`.
pub(super) fn expand(atoms: &[Atom], budget: &mut usize) -> Option<Vec<Vec<Atom>>> {
    expand_at(atoms, 0, budget)
}

fn expand_at(mut rest: &[Atom], depth: usize, budget: &mut usize) -> Option<Vec<Vec<Atom>>> {
    let mut words = vec![Vec::new()];
    while let Some((&first, after)) = rest.split_first() {
        if first == Atom::Bare('}') || depth > MAX_NESTING {
            return None;
        }
        if first != Atom::Bare('{') {
            *budget = budget.checked_sub(words.len())?;
            words.iter_mut().for_each(|word| word.push(first));
            rest = after;
            continue;
        }
        let (choices, length) = split_group(after)?;
        let mut endings = Vec::new();
        match choices[..] {
            [only] if has_dots(only) => endings = sequence(only)?,
            [only] => {
                let inner = expand_at(only, depth + 1, budget)?.into_iter();
                endings.extend(inner.map(|it| [&[first], &it[..], &[Atom::Bare('}')]].concat()));
            }
            _ => {
                for choice in choices {
                    endings.extend(expand_at(choice, depth + 1, budget)?);
                }
            }
        }
        if words.len() * endings.len() > MAX_WORDS {
            return None;
        }
        let mut longer = Vec::new();
        for (word, ending) in words.iter().flat_map(|word| endings.iter().map(move |it| (word, it)))
        {
            *budget = budget.checked_sub(word.len() + ending.len() + 1)?;
            longer.push([&word[..], ending].concat());
        }
        (words, rest) = (longer, &after[length..]);
    }
    Some(words)
}

/// The choices between the commas of a group, and its length with the closing brace.
fn split_group(atoms: &[Atom]) -> Option<(Vec<&[Atom]>, usize)> {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    for (at, atom) in atoms.iter().enumerate() {
        match (atom, depth) {
            (Atom::Bare('{'), _) => depth += 1,
            (Atom::Bare(','), 0) => {
                choices.push(&atoms[start..at]);
                start = at + 1;
            }
            (Atom::Bare('}'), 0) => {
                choices.push(&atoms[start..at]);
                return Some((choices, at + 1));
            }
            (Atom::Bare('}'), _) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// `1..5`, rising and without padding or a step.
fn sequence(atoms: &[Atom]) -> Option<Vec<Vec<Atom>>> {
    let bare = atoms.iter().map(|atom| if let Atom::Bare(c) = atom { Some(*c) } else { None });
    let text: String = bare.collect::<Option<_>>()?;
    let number = |text: &str| text.parse::<u32>().ok().filter(|it| it.to_string() == text);
    let (from, to) = text.split_once("..")?;
    let (from, to) = (number(from)?, number(to)?);
    let numbers = (from..=to).take(MAX_WORDS + 1);
    (from <= to)
        .then(|| numbers.map(|it| it.to_string().chars().map(Atom::Bare).collect()).collect())
}
