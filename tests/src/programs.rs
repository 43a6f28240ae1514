//! Where the programs under test are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

/// The repository's `tests/` folder.
pub fn tests_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The `askfirst` binary: the one that `ASKFIRST_TEST_BINARY` names, else a fresh build.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("ASKFIRST_TEST_BINARY").map_or_else(build, PathBuf::from));
    &BINARY
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--package=askfirst", "--message-format=json-render-diagnostics"]);
    // Some build scripts watch the variables in which cargo describes this package to its tests.
    let own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    cargo.env_clear().envs(env::vars_os().filter(|(name, _)| !own(&name.to_string_lossy())));
    let built = cargo.current_dir(tests_dir()).stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success(), "askfirst does not build");
    serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .find_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .expect("cargo built no executable")
}

/// A program of the pinned npm packages, such as `claude`.
pub fn npm_program(name: &str) -> PathBuf {
    let program = tests_dir().join("node_modules/.bin").join(name);
    assert!(program.is_file(), "{} is missing: run `cargo xtask setup`", program.display());
    program
}

/// A program on the `PATH` of whoever runs the tests. Never use it to find an agent.
pub fn system_program(name: &str) -> PathBuf {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|dir| dir.join(name))
        .find(|program| program.is_file())
        .unwrap_or_else(|| panic!("{name} is not installed: run `cargo xtask setup`"))
}
