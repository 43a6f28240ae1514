//! A [`Plan`] as bubblewrap's command line, and the mounts that are quicker made without it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::isolation::DROPPED_CAPABILITIES;
use crate::plan::{Plan, View};

/// Bubblewrap takes 9000 arguments at most, and the kernel 100,000 mounts by default.
const MOST_EARLY: usize = 2000;
const MOST_LATE: usize = 90_000;

pub(super) type Mount<'a> = (&'a Path, &'a View);

/// A plan's mounts, each list in mounting order.
pub(super) struct Mounts<'a> {
    plan: &'a Plan,
    early: Vec<Mount<'a>>,
    /// Those that only narrow what the early ones show. They are made without bubblewrap, which
    /// reads the whole table of mounts again for each one.
    pub(super) late: Vec<Mount<'a>>,
}

impl<'a> Mounts<'a> {
    pub(super) fn of(plan: &'a Plan, can_mount_late: bool) -> io::Result<Self> {
        let (mut early, mut late) = (Vec::new(), Vec::new());
        let mut above_early = BTreeSet::new();
        for (path, view) in plan.mounts.iter().rev() {
            let narrows = || {
                let around = path.parent().map(|parent| plan.view_of(parent));
                matches!(
                    (around, view),
                    (Some(View::Writable), View::Writable)
                        | (
                            Some(View::Writable | View::ReadOnly),
                            View::ReadOnly | View::Empty | View::Unreadable
                        )
                )
            };
            if can_mount_late && !above_early.contains(&**path) && narrows() {
                late.push((&**path, view));
            } else {
                early.push((&**path, view));
                above_early.extend(path.ancestors());
            }
        }
        if early.len() > MOST_EARLY || late.len() > MOST_LATE {
            let count = plan.mounts.len();
            let problem = format!("the path rules need {count} mounts, which is too many");
            return Err(io::Error::other(problem + "; name folders in place of files"));
        }
        early.reverse();
        late.reverse();
        Ok(Self { plan, early, late })
    }

    /// The host's files and folders that bubblewrap mounts under their own names.
    pub(super) fn sources(&self) -> impl Iterator<Item = &'a Path> {
        let shown =
            self.early.iter().filter(|(_, it)| matches!(it, View::ReadOnly | View::Writable));
        shown.map(|&(path, _)| path).filter(|path| path.parent().is_some())
    }

    /// Bubblewrap will hold the `opened` sources, which are in order, as descriptors from `first` up.
    pub(super) fn arguments(&self, opened: &[&Path], first: usize) -> Vec<OsString> {
        let mut flags = vec!["--die-with-parent", "--as-pid-1", "--new-session"];
        if self.plan.is_host() {
            flags.push("--unshare-pid");
            flags.extend(DROPPED_CAPABILITIES.iter().flat_map(|name| ["--cap-drop", name]));
        } else {
            flags.extend(["--unshare-all", "--cap-drop", "ALL"]);
        }
        let mut arguments: Vec<OsString> = flags.into_iter().map(OsString::from).collect();
        for &(path, view) in &self.early {
            let index = opened.binary_search(&path);
            let handle = index.ok().map(|index| PathBuf::from((first + index).to_string()));
            let (flag, source): (&str, Option<&Path>) = match view {
                View::ReadOnly if handle.is_some() => ("--ro-bind-fd", handle.as_deref()),
                View::Writable if handle.is_some() => ("--bind-fd", handle.as_deref()),
                View::Writable if path.parent().is_none() => ("--dev-bind", Some(path)),
                View::ReadOnly => ("--ro-bind", Some(path)),
                View::Writable => ("--bind", Some(path)),
                View::Own(source) => ("--bind", Some(source)),
                View::StandIn(source) => ("--ro-bind", Some(source)),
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
        let sealed =
            self.early.iter().filter(|(_, it)| matches!(it, View::Empty | View::Processes));
        for path in sealed.map(|&(path, _)| path).chain(self.plan.sealed.as_deref()) {
            arguments.extend(["--remount-ro".into(), path.into()]);
        }
        arguments
    }
}
