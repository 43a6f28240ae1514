//! What one sandboxed command sees.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use askfirst_policy::{GUARDED_NAMES, PathRules, Treatment};
use rustix::fs::{Access, access};

use super::{environment, git, matches, toolchains};
use crate::Environment;

/// Folders that hold other people's files, or sockets and secrets of running services.
const PRIVATE_FOLDERS: &[&str] = &["/home", "/root", "/run", "/tmp", "/var/tmp"];

/// Readable only when the server runs as root.
const SYSTEM_SECRETS: &[&str] =
    &["/etc/gshadow", "/etc/gshadow-", "/etc/shadow", "/etc/shadow-", "/etc/ssl/private"];

/// Guarded names that do nothing when they newly appear in a folder other than home.
const INERT_WHEN_NEW: &[&str] = &[
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".claude.json",
    ".gitconfig",
    ".gitmodules",
    ".profile",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

/// The mode that tells a placeholder from a folder of the user's, even after a crash.
pub(super) const PLACEHOLDER_MODE: u32 = 0o1700;

/// What stands at a path inside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum View {
    /// The host's file or folder, read-only.
    ReadOnly,
    /// The host's file or folder.
    Writable,
    /// This host folder, which belongs to the session.
    Temp(PathBuf),
    /// An empty, read-only folder.
    Empty,
    /// A file that cannot be opened.
    Unreadable,
    /// A symbolic link to this path.
    Link(PathBuf),
    /// A private `/dev` with the harmless devices.
    Devices,
    /// A read-only `/proc` with the sandbox's own processes.
    Processes,
}

/// What a [`Plan`] is made from.
#[derive(Clone, Copy, Debug)]
pub struct Confinement<'a> {
    /// The workspace, the home folder, the path rules and the guards.
    pub rules: &'a PathRules,
    /// The server's environment.
    pub environment: &'a Environment,
    /// The session's temp folder if the command may write, and `None` if it may not.
    pub temp: Option<&'a Path>,
    /// Whether a person saw this command, which opens the paths under ask rules.
    pub seen_by_person: bool,
}

/// The mounts and the environment of one sandboxed command.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In mounting order: a folder comes before what is in it.
    pub mounts: BTreeMap<PathBuf, View>,
    /// Read-only paths that do not exist, and the missing folders above them. Only what exists can
    /// be mounted on, so each is an empty folder on the host while the command runs.
    pub placeholders: Vec<PathBuf>,
    /// Read-only paths that are symbolic links, with their targets. A link cannot be mounted on,
    /// so it is put back if the command replaces it.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// The whole environment.
    pub environment: BTreeMap<OsString, OsString>,
}

impl Plan {
    /// Looks at the host as it is now. Folders are searched only where a rule has a wildcard and,
    /// when the command may write, in the top levels of the workspace.
    pub fn new(confinement: Confinement) -> Self {
        let Confinement { rules, environment, temp, seen_by_person } = confinement;
        let mut plan = Self::system();
        plan.hide_private_folders(rules, environment);
        if let Some(temp) = temp {
            plan.mounts.insert("/tmp".into(), View::Temp(temp.into()));
        }
        for path in toolchains::paths(environment, rules) {
            plan.show_toolchain(&path, rules);
        }
        let repository = git::linked_folders(rules.workspace());
        repository.iter().for_each(|folder| plan.show(folder));

        let mut trees = plan.open_workspace_and_allowed(rules, temp.is_some());
        trees.extend(repository.iter().cloned());
        let (hidden, read_only): (&[Treatment], &[Treatment]) = if seen_by_person {
            (&[Treatment::Hidden], &[Treatment::ReadOnly])
        } else {
            (
                &[Treatment::Hidden, Treatment::AskToRead],
                &[Treatment::ReadOnly, Treatment::AskToEdit],
            )
        };
        if temp.is_some() {
            repository.iter().for_each(|folder| plan.protect(folder));
            plan.protect_guarded(rules);
            for &treatment in read_only {
                let found = matches::find(rules, treatment, &trees, |path| plan.is_writable(path));
                found.iter().for_each(|path| plan.protect(path));
            }
        }
        for &treatment in hidden {
            let found = matches::find(rules, treatment, &trees, |path| plan.is_visible(path));
            found.iter().for_each(|path| plan.hide(path, rules.workspace()));
        }
        plan.seal_folders_under_temp();
        let has_temp = matches!(plan.view_of("/tmp".as_ref()), View::Temp(_) | View::Writable);
        plan.environment = environment::inside(environment, has_temp);
        plan
    }

    /// The host read-only, with its own devices and processes: what every plan starts from.
    pub(super) fn system() -> Self {
        let mounts = [("/", View::ReadOnly), ("/dev", View::Devices), ("/proc", View::Processes)];
        Self { mounts: mounts.map(|(path, view)| (path.into(), view)).into(), ..Self::default() }
    }

    /// The mount that governs this path.
    pub fn view_of(&self, path: &Path) -> &View {
        path.ancestors().find_map(|above| self.mounts.get(above)).unwrap_or(&View::Empty)
    }

    fn is_visible(&self, path: &Path) -> bool {
        matches!(self.view_of(path), View::ReadOnly | View::Writable)
    }

    fn is_writable(&self, path: &Path) -> bool {
        *self.view_of(path) == View::Writable
    }

    fn hide_private_folders(&mut self, rules: &PathRules, environment: &Environment) {
        let own = rules.home().into_iter().chain(environment.get("TMPDIR").map(Path::new));
        for folder in PRIVATE_FOLDERS.iter().map(Path::new).chain(own) {
            let Some(folder) = resolve(folder) else { continue };
            let is_allowed = rules.applies(Treatment::Readable, &folder) && folder != *"/run";
            if folder.parent().is_some() && !is_allowed && self.is_visible(&folder) {
                self.mounts.insert(folder, View::Empty);
            }
        }
        for secret in SYSTEM_SECRETS.iter().filter(|path| access(**path, Access::READ_OK).is_ok()) {
            self.hide(secret.as_ref(), rules.workspace());
        }
    }

    fn show(&mut self, path: &Path) {
        if !self.is_visible(path) && !is_kernel_interface(path) {
            self.mounts.insert(path.into(), View::ReadOnly);
        }
    }

    /// Dotfiles and toolchains are often links, so both the name and its target are shown.
    fn show_toolchain(&mut self, path: &Path, rules: &PathRules) {
        let Some(real) = resolve(path) else { return };
        let uncovers =
            |(mount, view): (&PathBuf, &View)| *view == View::Empty && mount.starts_with(&real);
        let holds_home = rules.home().is_some_and(|home| home.starts_with(&real));
        if holds_home || self.mounts.iter().any(uncovers) || rules.applies(Treatment::Hidden, &real)
        {
            return;
        }
        self.show(&real);
        if real != path && matches!(self.view_of(path), View::Empty | View::Temp(_)) {
            self.mounts.insert(path.into(), View::Link(real));
        }
    }

    /// Returns the trees that were opened.
    fn open_workspace_and_allowed(&mut self, rules: &PathRules, may_write: bool) -> Vec<PathBuf> {
        let workspace = rules.workspace();
        let mut trees = vec![workspace.to_owned()];
        let writable = may_write && access(workspace, Access::WRITE_OK).is_ok();
        self.open(workspace, if writable { View::Writable } else { View::ReadOnly });
        for path in matches::allowed(rules, Treatment::Readable) {
            if !self.is_visible(&path) && !is_kernel_interface(&path) {
                self.open(&path, View::ReadOnly);
            }
            trees.push(path);
        }
        for path in matches::allowed(rules, Treatment::Writable) {
            // Too much under home runs code later for guards to make all of it safe to write.
            let holds_home = rules.home().is_some_and(|home| home.starts_with(&path));
            let is_safe = !holds_home && !is_kernel_interface(&path) && !rules.is_guarded(&path);
            if may_write && is_safe && !self.is_writable(&path) {
                self.open(&path, View::Writable);
                trees.push(path);
            }
        }
        trees.retain(|tree| tree.parent().is_some() || tree == workspace);
        trees
    }

    /// Shows all of a tree, in place of the toolchains that were shown in it one by one.
    fn open(&mut self, tree: &Path, view: View) {
        self.mounts.retain(|path, view| {
            !(path.starts_with(tree) && matches!(view, View::Link(_) | View::ReadOnly))
        });
        self.mounts.insert(tree.into(), view);
    }

    fn protect_guarded(&mut self, rules: &PathRules) {
        let workspace = rules.workspace();
        let is_home = rules.home() == Some(workspace);
        for name in GUARDED_NAMES.iter().filter(|name| is_home || !INERT_WHEN_NEW.contains(name)) {
            self.protect(&workspace.join(name));
        }
        let writable = self.mounts.iter().filter(|(_, view)| **view == View::Writable);
        let existing: Vec<PathBuf> =
            writable.flat_map(|(tree, _)| matches::guarded(tree)).collect();
        for path in existing.iter().chain(&git::submodule_links(workspace)) {
            self.protect(path);
        }
    }

    /// Makes a path read-only, whether or not it exists.
    fn protect(&mut self, path: &Path) {
        for (_, view) in self.mounts.iter_mut().filter(|(mount, _)| mount.starts_with(path)) {
            if *view == View::Writable {
                *view = View::ReadOnly;
            }
        }
        if !self.is_writable(path) {
            return;
        }
        if let Ok(target) = fs::read_link(path) {
            if self.links.iter().all(|(link, _)| link != path) {
                self.links.push((path.into(), target.clone()));
                self.pin_folders_above(path);
                let dangling = || path.with_file_name("").join(target);
                self.protect(&path.canonicalize().unwrap_or_else(|_| dangling()));
            }
            return;
        }
        let missing: Vec<&Path> = path.ancestors().take_while(|above| is_vacant(above)).collect();
        let Some(existing) = path.ancestors().nth(missing.len()) else { return };
        let is_real = existing.canonicalize().is_ok_and(|real| real == existing);
        let is_plain = missing.iter().all(|folder| folder.file_name().is_some());
        if is_real && is_plain && (missing.is_empty() || existing.is_dir()) {
            self.placeholders.extend(missing.into_iter().rev().map(PathBuf::from));
            self.pin_folders_above(path);
            self.mounts.insert(path.into(), View::ReadOnly);
        }
    }

    fn hide(&mut self, path: &Path, workspace: &Path) {
        let Some(real) = resolve(path) else { return };
        if real.parent().is_none() {
            // A rule against all reads still leaves the programs that the command is made of.
            self.mounts.insert(workspace.into(), View::Empty);
            self.mounts.retain(|mount, _| mount == workspace || !mount.starts_with(workspace));
            return;
        }
        if is_kernel_interface(&real) {
            return;
        }
        self.mounts.retain(|mount, view| {
            !mount.starts_with(&real)
                || matches!(view, View::Empty | View::Temp(_)) && *mount == real
        });
        if self.is_visible(&real) {
            self.pin_folders_above(&real);
            let view = if real.is_dir() { View::Empty } else { View::Unreadable };
            self.mounts.insert(real.clone(), view);
        }
        if workspace.starts_with(&real) {
            self.mounts.insert(workspace.into(), View::Empty);
        }
    }

    /// A mount point cannot be renamed. Without this, renaming a folder above a path would carry
    /// it out from under its rule.
    fn pin_folders_above(&mut self, path: &Path) {
        for folder in path.ancestors().skip(1) {
            if self.is_writable(folder) {
                self.mounts.insert(folder.into(), View::Writable);
            }
        }
    }

    /// With a workspace under `/tmp`, a write beside it must fail, not land in the temp folder.
    fn seal_folders_under_temp(&mut self) {
        let temp = Path::new("/tmp");
        if matches!(self.view_of(temp), View::Temp(_)) {
            let top =
                |mount: &PathBuf| Some(temp.join(mount.strip_prefix(temp).ok()?.iter().next()?));
            for folder in self.mounts.keys().filter_map(top).collect::<Vec<_>>() {
                self.mounts.entry(folder).or_insert(View::Empty);
            }
        }
    }
}

/// Most of the paths that a plan considers do not exist, and one system call tells that.
fn resolve(path: &Path) -> Option<PathBuf> {
    access(path, Access::EXISTS).ok().and_then(|()| path.canonicalize().ok())
}

/// No rule puts the host's processes or devices in the sandbox.
fn is_kernel_interface(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

/// Missing, or held by another command's placeholder.
fn is_vacant(path: &Path) -> bool {
    path.symlink_metadata().map_or(true, |metadata| is_placeholder(&metadata))
}

pub(super) fn is_placeholder(metadata: &fs::Metadata) -> bool {
    // A folder inherits the set-group-id bit, so that one says nothing.
    metadata.is_dir() && metadata.mode() & 0o1777 == PLACEHOLDER_MODE
}
