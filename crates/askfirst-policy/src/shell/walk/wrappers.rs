//! Finds the command that a wrapper starts.

use super::calls::Site;
use super::wrapper_table::{Style, Wrapper};
use super::{Flow, Walker};
use crate::shell::syntax::Dialect;
use crate::shell::word::{Count, Open, Source};
use crate::shell::{Effect, Word};
use crate::wildcard::Token;

/// A wrapper's own options.
struct Options<'a> {
    /// Each with its value, which is empty if it has none and `None` if it is open.
    given: Vec<(String, Option<&'a str>)>,
    /// The index of the first word after them.
    end: usize,
    only_tune: bool,
}

impl<'a> Options<'a> {
    fn read(words: &'a [Word], wrapper: &Wrapper) -> Self {
        let mut options = Self { given: Vec::new(), end: 1, only_tune: true };
        while let Some(word) = words.get(options.end).filter(|word| word.text.starts_with('-')) {
            options.end += 1;
            options.only_tune &= word.open.is_none();
            match word.text.as_str() {
                "--" => break,
                "-" => options.only_tune = false,
                long if long.starts_with("--") => {
                    let (name, value) =
                        long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b)));
                    options.take(name.into(), value, words, wrapper);
                }
                bundle => {
                    for (at, letter) in bundle.char_indices().skip(1) {
                        let rest =
                            Some(&bundle[at + letter.len_utf8()..]).filter(|it| !it.is_empty());
                        if options.take(format!("-{letter}"), rest, words, wrapper) {
                            break;
                        }
                    }
                }
            }
        }
        options
    }

    /// Returns whether the option takes a value.
    fn take(
        &mut self,
        name: String,
        attached: Option<&'a str>,
        words: &'a [Word],
        wrapper: &Wrapper,
    ) -> bool {
        let mark_in = |list: &'static str| {
            let mut marks = list.split(' ').filter_map(|entry| entry.strip_prefix(&name));
            marks.find(|mark| matches!(*mark, "" | "=" | "?"))
        };
        let tuning = mark_in(wrapper.tuning);
        self.only_tune &= tuning.is_some();
        let mark = tuning.or_else(|| mark_in(wrapper.valued)).unwrap_or_default();
        let mut value = attached.or(Some(""));
        if let ("=", None, Some(next)) = (mark, attached, words.get(self.end)) {
            self.end += 1;
            self.only_tune &= next.count() == Count::One;
            value = next.literal();
        }
        self.given.push((name, value));
        !mark.is_empty()
    }

    fn last(&self, names: &[&str]) -> Option<Option<&'a str>> {
        self.given.iter().rfind(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| *value)
    }
}

impl Walker<'_> {
    pub(super) fn wrapper(&mut self, site: &Site, wrapper: Wrapper) -> Flow {
        let words = &site.call.words;
        let options = Options::read(words, &wrapper);
        if site.name == "command" && options.last(&["-v", "-V"]).is_some() {
            self.plain(site);
            return self.stay();
        }
        let assignments_start = words.len().min(options.end + wrapper.operands);
        let is_fixed = |word: &Word| word.count() == Count::One && !word.could_be_option();
        if !options.only_tune || !words[options.end..assignments_start].iter().all(is_fixed) {
            self.unknown("it has options that do more than tune it, or that are open", site.span);
        }
        // `env` takes any word with a `=` for an assignment, and the keyword `time` real ones.
        let assigns = |word: &&Word| match wrapper.style {
            Style::Assigning if word.open.is_none() => word.text.contains('='),
            _ => {
                (wrapper.style == Style::Assigning || site.name == "time")
                    && word.assigned_name().is_some()
            }
        };
        let start =
            assignments_start + words[assignments_start..].iter().take_while(assigns).count();
        let (assignments, mut inner) = (&words[assignments_start..start], words[start..].to_vec());

        let is_alone = inner.is_empty() && wrapper.style != Style::Xargs;
        let needs_rule = wrapper.needs_rule || !site.is_system || is_alone;
        self.note(Effect::Command(self.describe(&site.call, needs_rule)), site.span);
        self.arguments(site, 0..start);
        let before = self.bases.clone();
        match wrapper.style {
            Style::Joining | Style::Templating => {
                if wrapper.style == Style::Templating {
                    self.may_run("it builds commands from its input", site.span);
                    inner.push(Word::new("$_", site.span.end..site.span.end));
                }
                self.child_shell(site, start..words.len(), &inner, Dialect::Other);
                return self.stay();
            }
            Style::Xargs => self.add_input(site, &options, &mut inner),
            _ if is_alone && assignments.is_empty() => return self.stay(),
            _ => {}
        }
        let flow = self.run_words(site, start, assignments, inner);
        Flow::at(if wrapper.style == Style::InShell { before.or(&flow.either()) } else { before })
    }

    fn add_input(&mut self, site: &Site, options: &Options, words: &mut Vec<Word>) {
        let end = site.span.end..site.span.end;
        if words.is_empty() {
            words.push(Word::new("echo", end.clone()));
        }
        let marker = options.last(&["-I", "-i", "--replace", "-J"]);
        match marker {
            Some(Some(marker)) => {
                let marker = if marker.is_empty() { "{}" } else { marker };
                let count = if options.last(&["-J"]).is_some() { Count::Any } else { Count::One };
                words.iter_mut().for_each(|word| fill(word, marker, &[Token::Star], count));
            }
            Some(None) => self.unknown("what it replaces is only known at run time", site.span),
            None => {}
        }
        // An option that sets the size of a batch can cancel the replacing.
        let batches =
            options.last(&["-n", "--max-args", "-L", "-l", "--max-lines", "-J"]).is_some();
        if marker.is_none() || batches {
            words.push(Word::anything("…", Count::Any, end));
        }
    }
}

/// Opens a word in which a program puts a value of this shape for each `marker`.
pub(super) fn fill(word: &mut Word, marker: &str, value: &[Token], count: Count) {
    if word.open.is_some() {
        // Its run-time value could hold the marker too.
        let count = count.max(word.count());
        word.open = Word::anything("", count, 0..0).open;
    } else if word.text.contains(marker) {
        let between = word.text.split(marker).map(|text| text.chars().map(Token::Char).collect());
        let shape = between.collect::<Vec<Vec<Token>>>().join(value);
        let shape = if count == Count::Any { vec![Token::Star] } else { shape };
        word.open = Some(Box::new(Open { shape, source: Source::Anything, count }));
    }
}
