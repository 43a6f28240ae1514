//! The folders that a command may be running in.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::FileSystem;
use crate::files::fold;

/// Past these, a command is taken to run anywhere.
const MAX_FOLDERS: usize = 16;
const MAX_FOLDER_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Base {
    /// As the shell names it: `cd ..` goes back through a link.
    pub(crate) logical: PathBuf,
    pub(crate) real: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Bases {
    pub(crate) known: Rc<[Base]>,
    /// It may also be a folder that cannot be told.
    pub(crate) anywhere: bool,
}

impl Bases {
    pub(super) fn at(folder: &Path) -> Self {
        Self {
            known: [Base { logical: folder.into(), real: folder.into() }].into(),
            anywhere: false,
        }
    }

    pub(super) fn or_anywhere(&self) -> Self {
        Self { known: self.known.clone(), anywhere: true }
    }

    pub(super) fn or(&self, other: &Self) -> Self {
        let anywhere = self.anywhere || other.anywhere;
        if Rc::ptr_eq(&self.known, &other.known) {
            return Self { known: self.known.clone(), anywhere };
        }
        Self::gather(self.known.iter().chain(&*other.known).cloned().map(Some), anywhere)
    }

    /// Where a `cd` that succeeds leads. It goes by the text of `..` first, and by the disk if
    /// that fails, so both count.
    pub(super) fn moved(&self, target: &Path, files: &dyn FileSystem) -> Self {
        let mut moved = Vec::new();
        for base in self.known.iter().filter(|_| target.as_os_str().len() <= MAX_FOLDER_BYTES) {
            let logical = fold(&base.logical.join(target));
            let by_text = files.resolve(&logical);
            let by_disk = files.resolve_from(&base.real, target);
            if by_disk != by_text {
                moved.push(by_disk.map(|real| Base { logical: real.clone(), real }));
            }
            let is_short = logical.as_os_str().len() <= MAX_FOLDER_BYTES;
            moved.push(by_text.filter(|_| is_short).map(|real| Base { logical, real }));
        }
        let anywhere = moved.is_empty() || self.anywhere && target.is_relative();
        Self::gather(moved.into_iter(), anywhere)
    }

    fn gather(bases: impl Iterator<Item = Option<Base>>, mut anywhere: bool) -> Self {
        let mut known = Vec::new();
        for base in bases {
            match base {
                Some(base) if known.contains(&base) => {}
                Some(base) if known.len() < MAX_FOLDERS => known.push(base),
                _ => anywhere = true,
            }
        }
        Self { known: known.into(), anywhere }
    }

    pub(super) fn are_inside(&self, workspace: &Path) -> bool {
        self.known.iter().all(|base| base.real.starts_with(workspace))
    }
}
