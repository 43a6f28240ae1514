//! Fetches what the checks and tests need and the machine lacks.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::command::{cargo, command, on_path, output, root, run};

const OLDEST_NODE: u32 = 20;

/// A Debian package, and the names under which its program may already be on `PATH`.
struct SystemPackage {
    name: &'static str,
    programs: &'static [&'static str],
    needed: bool,
}

const LINUX: bool = cfg!(target_os = "linux");
const SYSTEM_PACKAGES: &[SystemPackage] = &[
    SystemPackage { name: "git", programs: &["git"], needed: true },
    SystemPackage { name: "nodejs", programs: &["node"], needed: true },
    SystemPackage { name: "npm", programs: &["npm"], needed: true },
    SystemPackage { name: "python3", programs: &["python3"], needed: true },
    SystemPackage { name: "bubblewrap", programs: &["bwrap"], needed: LINUX },
    SystemPackage {
        name: "chromium",
        programs: &["chromium", "chromium-browser", "google-chrome"],
        needed: true,
    },
];

pub fn all() -> Result<()> {
    system_packages()?;
    npm_packages()?;
    cargo_deny().map(drop)
}

fn system_packages() -> Result<()> {
    let missing: Vec<&str> = SYSTEM_PACKAGES
        .iter()
        .filter(|package| package.needed)
        .filter(|package| package.programs.iter().all(|program| on_path(program).is_none()))
        .map(|package| package.name)
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = output(&mut command("id", &["-u"])).is_ok_and(|id| id.trim() == "0");
    if !is_root || on_path("apt-get").is_none() {
        bail!("the tests need these system packages; please install: {}", missing.join(" "));
    }
    run(&mut command("apt-get", &["update", "-qq"]))?;
    run(command("apt-get", &["install", "-qq", "--yes", "--no-install-recommends"])
        .args(missing)
        .env("DEBIAN_FRONTEND", "noninteractive"))
}

fn npm_packages() -> Result<()> {
    let version = output(&mut command("node", &["--version"]))?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    ensure!(
        major >= Some(OLDEST_NODE),
        "the tests need Node {OLDEST_NODE} or later; please install it (this is {})",
        version.trim()
    );

    let tests = root().join("tests");
    let wanted = fs::read(tests.join("package-lock.json"))?;
    let stamp = tests.join("node_modules/.installed-lock.json");
    if fs::read(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    // `npm ci` refuses a lock file that lacks another platform's optional package; this follows it.
    let install = ["install", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund"];
    run(command("npm", &install).current_dir(&tests))?;
    // Only two install scripts matter: each puts its agent's native program in place. The others
    // compile optional add-ons that no test uses.
    run(command("npm", &["rebuild", "@anthropic-ai/claude-code", "opencode-ai"])
        .current_dir(&tests))?;
    fs::write(&stamp, wanted).with_context(|| format!("cannot write {}", stamp.display()))
}

/// The `cargo-deny` on `PATH`, else a copy kept under `target/`.
pub fn cargo_deny() -> Result<PathBuf> {
    if let Some(program) = on_path("cargo-deny") {
        return Ok(program);
    }
    let prefix = root().join("target/cargo-deny");
    let program = prefix.join("bin/cargo-deny");
    if program.is_file() {
        return Ok(program);
    }
    // conda-forge has it ready-built, where compiling it takes minutes.
    let mut install = match on_path("micromamba") {
        Some(micromamba) => {
            command(micromamba, &["create", "-qy", "-c", "conda-forge", "cargo-deny", "--prefix"])
        }
        None => cargo(&["install", "--locked", "cargo-deny", "--root"]),
    };
    run(install.arg(&prefix))?;
    Ok(program)
}
