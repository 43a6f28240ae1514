//! A [`Plan`] as bubblewrap's command line.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::{Plan, View};

impl Plan {
    /// The arguments that make bubblewrap apply this plan, without the filter and the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let flags = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"];
        let mut arguments: Vec<&OsStr> = flags.map(OsStr::new).into();
        for (path, view) in &self.mounts {
            let (flag, source): (&str, Option<&Path>) = match view {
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
            arguments.push(flag.as_ref());
            arguments.extend(source.map(Path::as_os_str));
            arguments.push(path.as_ref());
        }
        // Last, because the mount points inside them had to be made first. Root needs no
        // capability to write kernel settings, so `/proc` is among them.
        for (path, view) in &self.mounts {
            if matches!(view, View::Empty | View::Processes) {
                arguments.extend([OsStr::new("--remount-ro"), path.as_ref()]);
            }
        }
        arguments.into_iter().map(OsString::from).collect()
    }
}
