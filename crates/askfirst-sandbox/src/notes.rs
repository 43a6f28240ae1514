//! What the model is told when the sandbox got in its way.

use std::path::Path;

use crate::plan::{Plan, View};
use crate::{Ending, Reach};

pub(crate) const ENDED_WITH_GIT: &str = "What this command left running was stopped, because it \
    could write to git. Start a server in a command of its own.";

const READ_ONLY: &[&str] = &["Read-only file system", "EROFS", "Device or resource busy", "EBUSY"];
const UNREADABLE: &[&str] = &["Permission denied", "EACCES"];
const MISSING: &[&str] = &["No such file or directory", "ENOENT", "not found"];
const NO_ROUTE: &[&str] = &[
    "Network is unreachable",
    "ENETUNREACH",
    "EAI_AGAIN",
    "Could not resolve host",
    "Temporary failure in name resolution",
];

/// A program says in its own words that a call failed, so the end of its output is searched for
/// them. `refused` holds a sentence for each connection that was.
pub(crate) fn blocked(
    plan: &Plan,
    reach: Reach,
    ending: Ending,
    output: &str,
    refused: Vec<String>,
) -> Vec<String> {
    let mut notes = refused;
    // A pipe hides the exit code of its first program, and a search can print any words.
    let is_error = |line: &&str| ending != Ending::Exited(0) || is_complaint(line);
    for line in output.lines().rev().take(200).filter(is_error) {
        let note = explain(plan, reach, line);
        notes.extend(note.filter(|note| notes.len() < 4 && !notes.contains(note)));
    }
    notes
}

/// Whether a line ends as those do in which a program reports a failed call.
fn is_complaint(line: &str) -> bool {
    let line = line.trim_end().trim_end_matches("(os error 30)").trim_end();
    let signs = [READ_ONLY, UNREADABLE, MISSING, NO_ROUTE].concat();
    signs.iter().any(|sign| line.strip_suffix(sign).is_some_and(|rest| rest.ends_with(": ")))
}

fn explain(plan: &Plan, reach: Reach, line: &str) -> Option<String> {
    let says = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
    let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
    let mut paths = words.filter(|word| word.len() > 1).map(Path::new);
    if says(UNREADABLE) {
        // It is named as the program named it, since several denied files may end so.
        let is_denied = |path: &&Path| {
            let end = path.strip_prefix(".").unwrap_or(path);
            plan.denied.iter().any(|denied| denied.ends_with(end))
        };
        let denied = paths.find(is_denied)?.display();
        return Some(format!("A rule hides {denied}. Do not look for another way to read it."));
    }
    if plan.is_host() {
        return says(READ_ONLY).then(|| "A rule keeps this path from being changed.".to_owned());
    }
    if says(MISSING) {
        let is_hidden = |path: &&Path| {
            path.is_absolute()
                && matches!(plan.view_of(path), View::Empty | View::Own(_))
                && path.exists()
        };
        let hidden = paths.find(is_hidden)?;
        let is_denied = plan.denied.iter().any(|denied| hidden.starts_with(denied));
        return (!is_denied).then(|| format!("The sandbox hides {}.", hidden.display()));
    }
    if says(READ_ONLY) {
        let is_git = line.contains(".git/");
        return Some(match reach {
            Reach::Read => "This command ran in a sandbox where nothing can be written.",
            Reach::Write if is_git => "The sandbox lets only a line that itself calls git, such as `git commit`, write to the repository.",
            _ if is_git => "The sandbox keeps git's configuration, hooks, worktrees and submodules read-only.",
            _ => "The sandbox lets a command write only in the workspace and /tmp, less the paths that rules and guards protect.",
        }.to_owned());
    }
    says(NO_ROUTE).then(|| {
        "The sandbox reaches the network only through the proxy in HTTPS_PROXY, which this program did not use.".to_owned()
    })
}

pub(crate) fn put_back(link: &Path) -> String {
    format!("{} is read-only and was put back.", link.display())
}

pub(crate) fn left_running(job_file: &Path) -> String {
    format!(
        "What this command left running goes on until the session ends. Later commands reach its \
         ports but do not see its processes: to stop it, run `rm {}`.",
        job_file.display()
    )
}
