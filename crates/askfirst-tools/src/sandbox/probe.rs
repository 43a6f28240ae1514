//! Finds out whether the sandbox works here, by using it.

use std::path::Path;
use std::time::Duration;

use super::seccomp::UnixSockets;
use super::{Bubblewrap, Plan};
use crate::process::{Ending, Finished, Invocation, Leash};
use crate::{Environment, NoSandbox};

/// Blocks for as long as an empty command takes.
pub(crate) fn probe(environment: &Environment) -> Result<Bubblewrap, NoSandbox> {
    let program = environment.program("bwrap").ok_or(NoSandbox::NoBubblewrap)?;
    let bash = environment.bash().ok_or(NoSandbox::NoBash)?;
    let supervised = Bubblewrap::new(program.clone(), bash.clone(), UnixSockets::Supervised)?;
    // This sends nothing, and a datagram socket connects though nothing listens.
    if trial(&supervised, &bash, ": </dev/udp/127.0.0.1/9") == Ok(true) {
        return Ok(supervised);
    }
    let strict = Bubblewrap::new(program, bash.clone(), UnixSockets::Refused)?;
    let said = match trial(&strict, &bash, ":") {
        Ok(_) => {
            tracing::warn!(
                "sandboxed commands get no Unix sockets: this system cannot supervise them"
            );
            return Ok(strict);
        }
        Err(said) => said,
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

/// Returns whether a connection was made for the script, or what went wrong.
fn trial(sandbox: &Bubblewrap, bash: &Path, script: &str) -> Result<bool, String> {
    let run = Leash::new().and_then(|(_held, leash)| {
        let timeout = Duration::from_secs(30);
        let invocation = Invocation { bash, script, cwd: "/".as_ref(), timeout, leash };
        sandbox.run_plan(&Plan::system(), &invocation)
    });
    match run.map_err(|error| error.to_string())? {
        (Finished { ending: Ending::Exited(0), .. }, has_connected) => Ok(has_connected),
        (Finished { ending, output }, _) => {
            Err(format!("{} {ending}", output.trim()).trim().into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_connections_cannot_be_supervised_there_are_no_unix_sockets_but_pairs() {
        let environment = Environment::inherited();
        let (program, bash) = (environment.program("bwrap").unwrap(), environment.bash().unwrap());
        let strict = Bubblewrap::new(program, bash.clone(), UnixSockets::Refused).unwrap();
        let python = |code: &str| {
            trial(&strict, &bash, &format!("/usr/bin/python3 -Sc 'from socket import *; {code}'"))
        };
        assert_eq!(python("socketpair(); socket(AF_INET)"), Ok(false));
        assert!(python("socket(AF_UNIX)").unwrap_err().contains("Operation not permitted"));
    }

    #[test]
    fn a_folder_that_became_a_link_after_the_plan_was_made_is_not_mounted() {
        let environment = Environment::inherited();
        let (folder, mut plan) = (tempfile::tempdir().unwrap(), Plan::system());
        let swapped = folder.path().canonicalize().unwrap().join("swapped");
        std::os::unix::fs::symlink(".", &swapped).unwrap();
        plan.mounts.insert(swapped, crate::sandbox::View::Writable);

        let (bash, (_held, leash)) = (&environment.bash().unwrap(), Leash::new().unwrap());
        let timeout = Duration::from_secs(30);
        let invocation = Invocation { bash, script: ":", cwd: "/".as_ref(), timeout, leash };
        let error = probe(&environment).unwrap().run_plan(&plan, &invocation).err().unwrap();
        assert!(error.to_string().contains("changed while the sandbox was made"), "{error}");
    }
}
