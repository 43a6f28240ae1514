//! Grep: the lines that match a regular expression, in files that git does not ignore.

use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::change::BOM;
use super::open_file;
use super::target::read_whole;
use super::walk::Scope;
use crate::ToolError;
use crate::blocking::Wanted;

const DEFAULT_LINES: usize = 250;
const LONGEST_LINE: usize = 500;
const LARGEST_ANSWER: usize = 50_000;

#[derive(Debug, Deserialize)]
pub(super) struct GrepInput {
    pattern: String,
    glob: Option<String>,
    #[serde(rename = "type")]
    file_type: Option<String>,
    output_mode: Option<OutputMode>,
    #[serde(rename = "-i")]
    ignore_case: Option<bool>,
    #[serde(rename = "-n")]
    line_numbers: Option<bool>,
    #[serde(rename = "-A")]
    after: Option<usize>,
    #[serde(rename = "-B")]
    before: Option<usize>,
    #[serde(rename = "-C", alias = "context")]
    around: Option<usize>,
    multiline: Option<bool>,
    head_limit: Option<usize>,
    offset: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Content,
    #[default]
    FilesWithMatches,
    Count,
}

pub(super) fn grep(scope: &Scope, input: &GrepInput, wanted: &Wanted) -> Result<String, ToolError> {
    let invalid = |error: &dyn std::error::Error| ToolError::Input(error.to_string());
    let regex = input.regex().map_err(|error| invalid(&error))?;
    let globs = input.globs(&scope.root).map_err(|error| invalid(&error))?;
    let types = input.types().map_err(|error| invalid(&error))?;
    let files = scope.files(
        |walk| _ = walk.require_git(false).overrides(globs).types(types),
        |_| true,
        wanted,
    )?;

    let mut page = Page::new(input);
    let mut too_large = Vec::new();
    for path in files {
        match read_text(&path) {
            Ok(text) => input.report(&regex, &scope.name(&path), &text, &mut page),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                too_large.push(scope.name(&path))
            }
            Err(error) if path == scope.root => return Err(ToolError::file(&path, error)),
            Err(_) => {}
        }
        if page.has_more {
            break;
        }
    }
    let mut answer = page.into_text();
    if let Some(example) = too_large.first() {
        answer += &format!(
            "\n[Not searched, being over 8 MiB: {} files, such as {example}.]",
            too_large.len()
        );
    }
    Ok(answer)
}

fn read_text(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = BufReader::new(open_file(path)?);
    let mut text = file.fill_buf()?.to_vec();
    if text.contains(&0) {
        return Err(io::Error::other("this is a binary file"));
    }
    text.extend(read_whole(file.get_ref())?);
    if text.starts_with(BOM.as_bytes()) {
        text.drain(..BOM.len());
    }
    Ok(text)
}

impl GrepInput {
    fn regex(&self) -> Result<Regex, regex::Error> {
        let mut regex = RegexBuilder::new(&self.pattern);
        regex.multi_line(true).crlf(true).case_insensitive(self.ignore_case == Some(true));
        regex.dot_matches_new_line(self.multiline == Some(true)).build()
    }

    fn globs(&self, root: &Path) -> Result<Override, ignore::Error> {
        let mut globs = OverrideBuilder::new(root);
        for glob in self.glob.iter().flat_map(|globs| globs.split_whitespace()) {
            globs.add(glob)?;
        }
        globs.build()
    }

    fn types(&self) -> Result<Types, ignore::Error> {
        let mut types = TypesBuilder::new();
        if let Some(name) = self.file_type.as_deref().filter(|name| !name.is_empty()) {
            types.add_defaults().select(name);
        }
        types.build()
    }

    fn report(&self, regex: &Regex, name: &str, text: &[u8], page: &mut Page) {
        let lines: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let matching = self.matching_lines(regex, text, &lines);
        match self.output_mode.unwrap_or_default() {
            _ if matching.is_empty() => {}
            OutputMode::FilesWithMatches => page.push(name.into()),
            OutputMode::Count => page.push(format!("{name}:{}", matching.len())),
            OutputMode::Content => self.quote(name, &lines, &matching, page),
        }
    }

    fn matching_lines(&self, regex: &Regex, text: &[u8], lines: &[&[u8]]) -> Vec<usize> {
        if self.multiline != Some(true) {
            return (0..lines.len())
                .filter(|&index| regex.is_match(without_ending(lines[index])))
                .collect();
        }
        let ends: Vec<usize> = lines
            .iter()
            .scan(0, |end, line| {
                *end += line.len();
                Some(*end)
            })
            .collect();
        let line_of = |offset: usize| ends.partition_point(|&end| end <= offset);
        let span =
            |Range { start, end }| line_of(start)..=line_of(end.saturating_sub(1).max(start));
        let mut matching: Vec<usize> = regex
            .find_iter(text)
            .flat_map(|found| span(found.range()))
            .filter(|&index| index < lines.len())
            .collect();
        matching.dedup();
        matching
    }

    fn quote(&self, name: &str, lines: &[&[u8]], matching: &[usize], page: &mut Page) {
        let [before, after] =
            [self.before, self.after].map(|side| side.or(self.around).unwrap_or(0));
        let mut next = 0;
        for &hit in matching {
            let first = hit.saturating_sub(before).max(next);
            next = hit.saturating_add(after).min(lines.len() - 1) + 1;
            for (index, line) in lines.iter().enumerate().take(next).skip(first) {
                let mark = if matching.binary_search(&index).is_ok() { ':' } else { '-' };
                let number = if self.line_numbers == Some(false) {
                    String::new()
                } else {
                    format!("{}{mark}", index + 1)
                };
                let line = without_ending(line);
                let shown = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
                let rest = if line.len() > LONGEST_LINE { " [line cut]" } else { "" };
                page.push(format!("{name}{mark}{number}{shown}{rest}"));
                if page.has_more {
                    return;
                }
            }
        }
    }
}

fn without_ending(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

/// The part of the results that `offset` and `head_limit` ask for.
struct Page {
    wanted: Range<usize>,
    seen: usize,
    text: String,
    has_more: bool,
}

impl Page {
    fn new(input: &GrepInput) -> Self {
        let first = input.offset.unwrap_or(0);
        let limit = input
            .head_limit
            .map_or(DEFAULT_LINES, |limit| if limit == 0 { usize::MAX } else { limit });
        Self {
            wanted: first..first.saturating_add(limit),
            seen: 0,
            text: String::new(),
            has_more: false,
        }
    }

    fn push(&mut self, line: String) {
        self.has_more = self.seen >= self.wanted.end || self.text.len() > LARGEST_ANSWER;
        if !self.has_more {
            if self.wanted.contains(&self.seen) {
                self.text += &(line + "\n");
            }
            self.seen += 1;
        }
    }

    fn into_text(mut self) -> String {
        if self.has_more {
            return self.text + &format!("[There are more. Continue with offset {}.]", self.seen);
        }
        if self.text.pop().is_none() { "No matches found.".into() } else { self.text }
    }
}
