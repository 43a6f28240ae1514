//! What Write and Edit make of a file's text.

use std::borrow::Cow;

use serde::Deserialize;

use super::target::LARGEST_FILE;

pub(super) const BOM: &str = "\u{feff}";

#[derive(Debug, Deserialize)]
pub(super) struct WriteInput {
    content: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct EditInput {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

#[derive(Debug)]
pub(super) enum Change {
    Write(WriteInput),
    Edit(EditInput),
}

impl Change {
    /// The new content, or why there can be none.
    pub(super) fn apply(&self, before: Option<&[u8]>) -> Result<String, String> {
        let text = before.map(str::from_utf8);
        match (self, text) {
            (Self::Write(WriteInput { content }), Some(Ok(before))) => {
                Ok(in_style_of(before, content))
            }
            (Self::Write(WriteInput { content }), _) => Ok(content.clone()),
            (Self::Edit(edit), None | Some(Ok(""))) if edit.old_string.is_empty() => {
                Ok(edit.new_string.clone())
            }
            (Self::Edit(edit), Some(Ok(before))) => edit.apply(before),
            (Self::Edit(_), Some(Err(_))) => Err("the file is not UTF-8 text".into()),
            (Self::Edit(_), None) => Err("the file does not exist".into()),
        }
    }
}

impl EditInput {
    /// Read shows no carriage returns, so text is matched without them. All that lies outside a
    /// match keeps its bytes, even in a file with both kinds of line ending.
    fn apply(&self, before: &str) -> Result<String, String> {
        if self.old_string.is_empty() {
            return Err("old_string is empty, and the file is not".into());
        }
        if self.old_string == self.new_string {
            return Err("old_string and new_string are the same".into());
        }
        // A call that spells out a carriage return means its line endings as they are written.
        let is_literal = self.old_string.contains('\r');
        let plain =
            if is_literal { Cow::from(before) } else { before.replace("\r\n", "\n").into() };
        let starts: Vec<usize> =
            plain.match_indices(&self.old_string).map(|(start, _)| start).collect();
        self.check_count(&plain, &starts)?;

        let returns = before.match_indices("\r\n").filter(|_| !is_literal);
        let dropped: Vec<usize> = returns.enumerate().map(|(count, (at, _))| at - count).collect();
        let original = |offset: usize| offset + dropped.partition_point(|&at| at < offset);
        let newlines: Vec<usize> = before.match_indices('\n').map(|(at, _)| at).collect();
        let crlf = with_crlf(&self.new_string);

        let mut after = String::new();
        let mut copied = 0;
        for start in starts {
            let (start, end) = (original(start), original(start + self.old_string.len()));
            let line_end =
                newlines.get(newlines.partition_point(|&at| at < start)).or(newlines.last());
            let is_crlf = !is_literal && line_end.is_some_and(|&at| before[..at].ends_with('\r'));
            after += &before[copied..start];
            after += if is_crlf { &crlf } else { &self.new_string };
            copied = end;
            if after.len() > LARGEST_FILE {
                return Err("the file would be larger than 8 MiB".into());
            }
        }
        Ok(after + &before[copied..])
    }

    fn check_count(&self, text: &str, starts: &[usize]) -> Result<(), String> {
        let Some(&first) = starts.first() else {
            return Err("old_string was not found in the file".into());
        };
        // Matches that overlap are ambiguous too.
        if self.replace_all != Some(true) && text.rfind(&self.old_string) != Some(first) {
            let count = starts.len().max(2);
            return Err(format!(
                "old_string occurs {count} times; add the lines around it, or set replace_all"
            ));
        }
        Ok(())
    }
}

/// Keeps the byte order mark and the prevailing line ending of the text that is replaced.
fn in_style_of(before: &str, content: &str) -> String {
    let is_crlf = 2 * before.matches("\r\n").count() > before.matches('\n').count();
    let mark = if before.starts_with(BOM) && !content.starts_with(BOM) { BOM } else { "" };
    mark.to_owned() + &if is_crlf { with_crlf(content) } else { content.to_owned() }
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(before: &str, old: &str, new: &str, all: bool) -> Result<String, String> {
        let input =
            EditInput { old_string: old.into(), new_string: new.into(), replace_all: Some(all) };
        Change::Edit(input).apply(Some(before.as_bytes()))
    }

    #[test]
    fn an_edit_keeps_the_line_endings_around_and_inside_it() {
        let cases = [
            ("a\nb\nc\n", "a\nb", "x\ny", "x\ny\nc\n"),
            ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
            ("a\r\nb\r\n", "\nb\n", "\nx\n", "a\r\nx\r\n"),
            ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
            ("a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n"),
            ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
            ("\u{feff}é\r\nü\r\n", "é\nü", "ö", "\u{feff}ö\r\n"),
            ("", "", "new", "new"),
        ];
        for (before, old, new, after) in cases {
            assert_eq!(edit(before, old, new, false).as_deref(), Ok(after), "{before:?} {old:?}");
        }
        assert_eq!(edit("a\r\na\n", "a", "b\nc", true).unwrap(), "b\r\nc\r\nb\nc\n");
    }

    #[test]
    fn an_edit_that_is_not_one_exact_replacement_says_why() {
        let cases = [
            ("abc", "x", "y", "not found"),
            ("a a a", "a", "b", "occurs 3 times"),
            ("aaa", "aa", "b", "occurs 2 times"),
            ("abc", "", "b", "is empty"),
            ("abc", "b", "b", "are the same"),
        ];
        for (before, old, new, problem) in cases {
            assert!(edit(before, old, new, false).unwrap_err().contains(problem), "{problem}");
        }
        let flood = edit(&"a".repeat(100_000), "a", &"b".repeat(100_000), true);
        assert!(flood.unwrap_err().contains("8 MiB"));
    }

    #[test]
    fn a_write_takes_the_style_of_the_file_that_it_replaces() {
        let write = |before: Option<&[u8]>| {
            Change::Write(WriteInput { content: "x\ny\n".into() }).apply(before).unwrap()
        };
        assert_eq!(write(None), "x\ny\n");
        assert_eq!(write(Some(b"\xff\r\n")), "x\ny\n");
        assert_eq!(write(Some("\u{feff}a\r\n".as_bytes())), "\u{feff}x\r\ny\r\n");
    }
}
