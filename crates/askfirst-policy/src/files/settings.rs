//! Reading a settings file that a repository may have supplied, and saying where it is wrong.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Reads a file whole. A repository can link any name to a device or a pipe, so only a plain file
/// is opened.
///
/// # Errors
/// It cannot be read, is not a plain file, or is larger than `most_mib`.
pub fn read_plain_file(path: &Path, most_mib: u64) -> io::Result<Vec<u8>> {
    let file = path.metadata()?;
    if !file.is_file() || file.len() > most_mib << 20 {
        return Err(io::Error::other(format!("it is not a plain file of at most {most_mib} MiB")));
    }
    std::fs::read(path)
}

/// Like [`read_plain_file`], for a file that must be UTF-8.
///
/// # Errors
/// As there, or it is not UTF-8.
pub fn read_plain_text(path: &Path, most_mib: u64) -> io::Result<String> {
    String::from_utf8(read_plain_file(path, most_mib)?).map_err(io::Error::other)
}

/// Puts the number of the line that holds the byte at `offset` before a problem.
pub fn problem_at(text: &str, offset: usize, problem: impl Display) -> String {
    let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    format!("line {line}: {}", problem.to_string().trim())
}
