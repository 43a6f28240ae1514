//! Read: a window of numbered lines, from a file of any size.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use super::change::BOM;
use super::open_file;
use crate::blocking::Wanted;

const DEFAULT_LINES: usize = 2000;
const LONGEST_LINE: u64 = 8000;
const LARGEST_ANSWER: usize = 100_000;

#[derive(Debug, Deserialize)]
pub(super) struct ReadInput {
    /// The first line to show, counted from 1.
    offset: Option<usize>,
    limit: Option<usize>,
}

pub(super) fn read(path: &Path, input: &ReadInput, wanted: &Wanted) -> io::Result<String> {
    let mut file = BufReader::new(open_file(path)?);
    if file.fill_buf()?.contains(&0) {
        return Err(io::Error::other("this is a binary file, or text that is not UTF-8"));
    }
    let first = input.offset.unwrap_or(1).max(1);
    let end = first.saturating_add(input.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES));
    let (mut answer, mut line, mut number) = (String::new(), Vec::new(), 1);
    while !file.fill_buf()?.is_empty() && wanted.still() {
        if number >= end || answer.len() > LARGEST_ANSWER {
            let _ = writeln!(answer, "[The file goes on. Continue with offset {number}.]");
            break;
        }
        line.clear();
        file.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        let is_cut = !line.ends_with(b"\n") && file.skip_until(b'\n')? > 1;
        if number >= first {
            let text = String::from_utf8_lossy(&line);
            let text = text.strip_prefix(BOM).filter(|_| number == 1).unwrap_or(&text);
            let rest = if is_cut { " [line cut]" } else { "" };
            let _ =
                writeln!(answer, "{number:>6}\t{}{rest}", text.lines().next().unwrap_or_default());
        }
        number += 1;
    }
    Ok(match number - 1 {
        0 => "[The file is empty.]".into(),
        lines if answer.is_empty() => format!("[The file has only {lines} lines.]"),
        _ => answer,
    })
}
