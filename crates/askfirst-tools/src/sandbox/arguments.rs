//! A [`Plan`] as bubblewrap's command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{Plan, View};

impl Plan {
    /// The arguments that make bubblewrap apply this plan, without the filter and the command.
    pub fn arguments(&self) -> Vec<OsString> {
        self.arguments_by_handle(&[], 0)
    }

    /// The host's files and folders that are mounted.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Path> {
        let shown =
            self.mounts.iter().filter(|(_, it)| matches!(it, View::ReadOnly | View::Writable));
        shown.map(|(path, _)| path.as_path()).filter(|path| path.parent().is_some())
    }

    /// Bubblewrap will hold the `opened` sources, which are in order, as descriptors from `first` up.
    pub(super) fn arguments_by_handle(&self, opened: &[&Path], first: usize) -> Vec<OsString> {
        let flags = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
        let mut arguments: Vec<OsString> = flags.map(OsString::from).into();
        for (path, view) in &self.mounts {
            let index = opened.binary_search(&path.as_path());
            let handle = index.ok().map(|index| PathBuf::from((first + index).to_string()));
            let (flag, source): (&str, Option<&Path>) = match view {
                View::ReadOnly if handle.is_some() => ("--ro-bind-fd", handle.as_deref()),
                View::Writable if handle.is_some() => ("--bind-fd", handle.as_deref()),
                View::ReadOnly => ("--ro-bind", Some(path)),
                View::Writable => ("--bind", Some(path)),
                View::Temp(folder) => ("--bind", Some(folder)),
                View::Empty => ("--tmpfs", None),
                // A bind mount allows no devices, so this cannot be opened.
                View::Unreadable => ("--ro-bind", Some("/dev/null".as_ref())),
                View::Link(target) => ("--symlink", Some(target)),
                View::Devices => ("--dev", None),
                View::Processes => ("--proc", None),
            };
            arguments.push(flag.into());
            arguments.extend(source.map(OsString::from));
            arguments.push(path.into());
        }
        // Last, because the mount points inside them had to be made first. Root needs no
        // capability to write kernel settings, so `/proc` is among them.
        for (path, view) in &self.mounts {
            if matches!(view, View::Empty | View::Processes) {
                arguments.extend(["--remount-ro".into(), path.into()]);
            }
        }
        arguments
    }
}
