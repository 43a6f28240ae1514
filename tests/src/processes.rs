//! Finding and signalling the processes that a test caused.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

/// A live process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its id.
    pub id: u32,
    /// Its program and arguments.
    pub arguments: Vec<String>,
}

impl Process {
    /// Whether its program, without the folder, is `name`.
    pub fn is(&self, name: &str) -> bool {
        self.arguments.first().is_some_and(|program| Path::new(program).ends_with(name))
    }

    /// Sends SIGKILL.
    pub fn kill(&self) {
        signal(self.id, Signal::KILL);
    }
}

pub(crate) fn signal(id: u32, signal: Signal) {
    // It may have ended already.
    kill_process(Pid::from_raw(id.try_into().unwrap()).unwrap(), signal).ok();
}

/// The processes whose `HOME` is `home`. That survives a change of parent, group or session.
pub(crate) fn at_home(home: &Path) -> Vec<Process> {
    let variable = format!("HOME={}", home.display());
    let words = |path: &Path| -> Vec<String> {
        let bytes = fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    };
    let entries = fs::read_dir("/proc").expect("listing processes needs /proc");
    entries
        .filter_map(|entry| {
            let entry = entry.ok()?;
            let id = entry.file_name().to_str()?.parse().ok()?;
            let ours = words(&entry.path().join("environ")).contains(&variable);
            ours.then(|| Process { id, arguments: words(&entry.path().join("cmdline")) })
        })
        .collect()
}
