//! The files below a folder that a search may show.

use std::path::{Path, PathBuf};

use askfirst_policy::PathRules;
use ignore::WalkBuilder;

use super::folder::{Folder, split};
use crate::ToolError;
use crate::blocking::Wanted;

/// Where an allowed search starts, and what it must leave out.
pub(super) struct Scope {
    pub(super) root: PathBuf,
    pub(super) rules: PathRules,
}

impl Scope {
    /// The regular files, in order of name. No link is followed, and `.git` is not entered.
    ///
    /// The walk goes by paths, so a folder can be swapped under it. Whoever shows a file must
    /// reach it again through handles.
    pub(super) fn files<'a>(
        &self,
        configure: impl FnOnce(&mut WalkBuilder),
        keep: impl Fn(&Path) -> bool + Send + Sync + 'static,
        wanted: &'a Wanted,
    ) -> Result<impl Iterator<Item = PathBuf> + 'a, ToolError> {
        self.check_root().map_err(|error| ToolError::file(&self.root, error))?;
        let mut walk = WalkBuilder::new(&self.root);
        configure(&mut walk);
        let (root, rules) = (self.root.clone(), self.rules.clone());
        walk.hidden(false).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
            entry.file_name() != ".git" && keep(entry.path()) && rules.may_show(&root, entry.path())
        });
        let entries = walk.build().take_while(|_| wanted.still()).flatten();
        let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        Ok(files.map(ignore::DirEntry::into_path))
    }

    fn check_root(&self) -> std::io::Result<()> {
        let as_file =
            |_| split(&self.root).and_then(|(folder, name)| Folder::open(folder)?.file(name));
        Folder::open(&self.root).map(|folder| folder.0).or_else(as_file).map(drop)
    }

    /// Relative where it can be, since that is shorter and every tool accepts it.
    pub(super) fn name(&self, path: &Path) -> String {
        let name = path.strip_prefix(self.rules.workspace()).unwrap_or(path).to_string_lossy();
        name.replace('\n', "\\n")
    }
}

pub(super) fn glob(pattern: &str) -> Result<globset::GlobMatcher, ToolError> {
    let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
    Ok(glob.map_err(|error| ToolError::Input(error.to_string()))?.compile_matcher())
}
