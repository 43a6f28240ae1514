//! A project's instructions for the model, which the CLI would read only along with its settings.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::project::{LARGEST_FILE, Project, read_text};

const FILES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];
/// Read in a folder that has none of [`FILES`].
const FALLBACK: &str = "AGENTS.md";
const RULES_FOLDER: &str = ".claude/rules";
const DEEPEST: usize = 5;

const PREFACE: &str = "These are the project's own instructions. Follow them.";

/// The instruction files and what they import by `@path`, as text for the system prompt.
///
/// A file is left out if it lies outside the project, by a link or an import, or unless `may_read`.
pub(super) fn of(project: &Project, may_read: &dyn Fn(&Path) -> bool) -> Option<String> {
    let mut reader = Reader { project, may_read, seen: HashSet::new(), text: String::new() };
    for folder in project.folders() {
        let files = FILES.map(|name| folder.join(name));
        if !files.iter().any(|file| file.exists()) {
            reader.add_file(&folder.join(FALLBACK), 0);
        }
        files.iter().for_each(|file| reader.add_file(file, 0));
        reader.add_folder(&folder.join(RULES_FOLDER), 0);
    }
    (!reader.text.is_empty()).then(|| format!("{PREFACE}{}", reader.text))
}

struct Reader<'a> {
    project: &'a Project,
    may_read: &'a dyn Fn(&Path) -> bool,
    seen: HashSet<PathBuf>,
    text: String,
}

impl Reader<'_> {
    /// The real path, if it is new, inside the project and within the limits.
    fn admit(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let is_within_limits = depth <= DEEPEST && (self.text.len() as u64) < LARGEST_FILE;
        if !is_within_limits || !real.starts_with(&self.project.root) || !(self.may_read)(&real) {
            tracing::warn!("{path:?} is left out of the project's instructions");
            return None;
        }
        self.seen.insert(real.clone()).then_some(real)
    }

    fn add_file(&mut self, path: &Path, depth: usize) {
        if path.is_dir() {
            return;
        }
        let Some(real) = self.admit(path, depth) else { return };
        match read_text(&real) {
            Ok(content) => {
                self.text += &format!("\n\nContents of {}:\n\n{}", path.display(), content.trim());
                imports(&content).for_each(|name| self.add_import(&real, name, depth + 1));
            }
            Err(why) => tracing::warn!("{path:?} is left out of the project's instructions: {why}"),
        }
    }

    fn add_import(&mut self, importer: &Path, name: &str, depth: usize) {
        self.add_file(&importer.parent().unwrap_or(importer).join(name), depth);
    }

    fn add_folder(&mut self, folder: &Path, depth: usize) {
        let entries = self.admit(folder, depth).and_then(|real| fs::read_dir(real).ok());
        let mut paths: Vec<PathBuf> =
            entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        for path in paths {
            if path.is_dir() {
                self.add_folder(&path, depth + 1);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                self.add_file(&path, 0);
            }
        }
    }
}

/// The `@path` words that are not in code, which stands between backticks.
fn imports(markdown: &str) -> impl Iterator<Item = &str> {
    let prose = markdown.split("```").step_by(2).flat_map(str::lines);
    let words = prose.flat_map(|line| line.split('`').step_by(2)).flat_map(str::split_whitespace);
    words.filter_map(|word| {
        Some(word.strip_prefix('@')?.trim_end_matches(['.', ',', ';', ':', ')']))
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    /// Which of `files`, each holding its own name in brackets and then its text, are read.
    fn read_of(files: &[(&str, &str)], links: &[(&str, &str)]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("repo");
        for (name, text) in [(".git/HEAD", ""), ("sub/code", "")].iter().chain(files) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), format!("[{name}] {text}")).unwrap();
        }
        for (name, target) in links {
            std::os::unix::fs::symlink(target, root.join(name)).unwrap();
        }
        let text = of(&Project::around(&root.join("sub")), &|path| !path.ends_with(".env"));
        let text = text.unwrap_or_default();
        text.split('[').skip(1).map(|rest| rest.split(']').next().unwrap().to_owned()).collect()
    }

    #[test]
    fn files_are_read_from_the_top_down_with_their_imports_once_each() {
        let files = [
            ("CLAUDE.md", "See @docs/a.md.\r\n`@code.md`\n```\n@code.md\n```\n@docs @nobody"),
            ("docs/a.md", "@../CLAUDE.md @b.md"),
            ("docs/b.md", ""),
            ("code.md", ""),
            ("AGENTS.md", ""),
            (".claude/rules/deep/style.md", ""),
            ("sub/AGENTS.md", ""),
        ];
        let read =
            ["CLAUDE.md", "docs/a.md", "docs/b.md", ".claude/rules/deep/style.md", "sub/AGENTS.md"];
        assert_eq!(read_of(&files, &[]), read);
    }

    #[test]
    fn neither_a_link_nor_an_import_reaches_outside_the_project_or_past_a_rule() {
        let files = [("CLAUDE.md", "@.env @../secret"), (".env", ""), ("../secret", "")];
        let links = [("CLAUDE.local.md", "../secret"), ("sub/CLAUDE.md", "../.env")];
        assert_eq!(read_of(&files, &links), ["CLAUDE.md"]);
    }
}
