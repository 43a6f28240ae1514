//! Finds out whether the sandbox works here, by using it.

use super::Bubblewrap as Sandbox;
use crate::Environment;

/// Why shell commands cannot be sandboxed on this machine, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSandbox {
    /// Not Linux, or a processor that the filter is not written for.
    #[error("the sandbox needs Linux on x86-64, AArch64 or RISC-V")]
    UnsupportedSystem,
    /// No `bwrap` on `PATH`.
    #[error("bubblewrap (`bwrap`) is not on PATH; install the `bubblewrap` package")]
    NoBubblewrap,
    /// No `bash`.
    #[error("`bash` is not installed")]
    NoBash,
    /// Bubblewrap is there and could not make a sandbox.
    #[error("bubblewrap could not make a sandbox ({said}); {advice}")]
    Refused {
        /// What bubblewrap printed.
        said: String,
        /// The likely cause, and its cure.
        advice: &'static str,
    },
}

/// Blocks for as long as an empty command takes.
#[cfg(target_os = "linux")]
pub(crate) fn probe(environment: &Environment) -> Result<Sandbox, NoSandbox> {
    use crate::process::{Ending, Invocation, Leash};

    let sandbox = Sandbox::new(environment.program("bwrap").ok_or(NoSandbox::NoBubblewrap)?)?;
    let bash = environment.bash().ok_or(NoSandbox::NoBash)?;
    let trial = Leash::new().and_then(|(_held, leash)| {
        let timeout = std::time::Duration::from_secs(30);
        let invocation = Invocation { bash: &bash, script: ":", cwd: "/".as_ref(), timeout, leash };
        sandbox.run_plan(&super::Plan::system(), &invocation)
    });
    let said = match trial {
        Ok(finished) if finished.ending == Ending::Exited(0) => return Ok(sandbox),
        Ok(finished) => format!("{} {}", finished.output.trim(), finished.ending).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let setting =
        |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let advice = if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        "AppArmor restricts user namespaces here, so load a profile that grants `userns` to bwrap"
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "set the sysctl kernel.unprivileged_userns_clone to 1"
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "raise the sysctl user.max_user_namespaces above 0"
    } else {
        "it needs user namespaces and a /proc of its own, which a container allows only if told to"
    };
    Err(NoSandbox::Refused { said, advice })
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn probe(_: &Environment) -> Result<Sandbox, NoSandbox> {
    Err(NoSandbox::UnsupportedSystem)
}

/// There is none on this system.
#[cfg(not(target_os = "linux"))]
#[derive(Debug)]
pub(crate) enum Bubblewrap {}

#[cfg(not(target_os = "linux"))]
impl Bubblewrap {
    pub(crate) fn program(&self) -> &std::path::Path {
        match *self {}
    }

    pub(crate) fn run(
        &self,
        _: super::Confinement,
        _: &crate::process::Invocation,
    ) -> std::io::Result<crate::process::Finished> {
        match *self {}
    }
}
