//! What ordinary work needs from the folders that the sandbox hides.

use std::path::{Path, PathBuf};

use askfirst_policy::PathRules;

use crate::Environment;

const UNDER_HOME: &[&str] = &[
    ".asdf",
    ".bun",
    ".cache/node/corepack",
    ".config/git/attributes",
    ".config/git/config",
    ".config/git/ignore",
    ".config/mise",
    ".deno",
    ".fnm",
    ".ghcup",
    ".gitconfig",
    ".gitignore",
    ".gitignore_global",
    ".local/bin",
    ".local/lib",
    ".local/pipx",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".m2/repository",
    ".nix-profile",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".sdkman",
    ".tool-versions",
    ".volta",
    "go/pkg/mod",
];

/// Cargo's home is shown piece by piece, because its credentials lie beside these.
const UNDER_CARGO_HOME: &[&str] = &["bin", "config", "config.toml", "git", "registry"];

/// Variables that name a toolchain's folder.
pub(super) const FOLDER_VARIABLES: &[&str] = &[
    "ASDF_DATA_DIR",
    "CONDA_PREFIX",
    "GOMODCACHE",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "PYENV_ROOT",
    "RBENV_ROOT",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
    "VOLTA_HOME",
];

/// What the programs in a `bin` folder expect beside it.
const BESIDE_BIN: &[&str] = &["include", "lib", "lib64", "libexec", "pyvenv.cfg"];

/// Candidates, which need not exist, with each folder before what is in it.
pub(super) fn paths(environment: &Environment, rules: &PathRules) -> Vec<PathBuf> {
    let under = |folder: &Path, names: &[&str]| {
        names.iter().map(|name| folder.join(name)).collect::<Vec<_>>()
    };
    let mut paths = vec![PathBuf::from("/run/current-system")];
    paths.extend(rules.home().iter().flat_map(|home| under(home, UNDER_HOME)));
    let cargo_home = environment.get("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.or_else(|| Some(rules.home()?.join(".cargo")));
    paths.extend(cargo_home.iter().flat_map(|home| under(home, UNDER_CARGO_HOME)));
    paths.extend(
        FOLDER_VARIABLES.iter().filter_map(|name| environment.get(name)).map(PathBuf::from),
    );
    for folder in environment.search_path() {
        let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
        paths.extend(prefix.iter().flat_map(|prefix| under(prefix, BESIDE_BIN)));
        paths.push(folder);
    }
    // A command can make a link of anything in the workspace, so nothing there is followed.
    paths.retain(|path| path.is_absolute() && !path.starts_with(rules.workspace()));
    paths.sort();
    paths.dedup();
    paths
}
