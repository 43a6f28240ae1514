//! The environment inside the sandbox. A secret can have any name, so only known names pass.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::toolchains::FOLDER_VARIABLES;
use crate::Environment;

const PASSED: &[&str] = &[
    "CARGO_HOME",
    "CI",
    "DENO_DIR",
    "GOPATH",
    "HOME",
    "LANG",
    "LANGUAGE",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_MESSAGES",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_ENV",
    "NO_COLOR",
    "PATH",
    "PKG_CONFIG_PATH",
    "PYENV_VERSION",
    "PYTHONPATH",
    "RUSTUP_TOOLCHAIN",
    "RUST_BACKTRACE",
    "TZ",
    "USER",
];

pub(super) fn inside(host: &Environment, has_temp: bool) -> BTreeMap<OsString, OsString> {
    // With nowhere to write, heredocs and `sort` still need scratch space. This one is in memory
    // and ends with the command.
    let temp = if has_temp { "/tmp" } else { "/dev/shm" };
    let own = [
        ("ASKFIRST_SANDBOX", "1".to_owned()),
        // Without these two, cargo and npm spend up to a minute on retries before they say why.
        ("CARGO_NET_OFFLINE", "true".to_owned()),
        ("npm_config_fetch_retries", "0".to_owned()),
        ("SHELL", host.bash().unwrap_or_default().display().to_string()),
        ("TERM", "dumb".to_owned()),
        ("TMPDIR", temp.to_owned()),
        ("XDG_CACHE_HOME", format!("{temp}/.cache")),
        ("npm_config_cache", format!("{temp}/.cache/npm")),
        ("npm_config_update_notifier", "false".to_owned()),
    ];
    let passed = PASSED.iter().chain(FOLDER_VARIABLES);
    let passed = passed.filter_map(|&name| Some((name.into(), host.get(name)?.to_owned())));
    passed.chain(own.map(|(name, value)| (name.into(), value.into()))).collect()
}
