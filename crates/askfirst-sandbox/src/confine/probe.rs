//! Finds out whether the sandbox works here, by using it.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use super::Bubblewrap;
use super::seccomp::UnixSockets;
use crate::plan::{Plan, View};
use crate::session::{create_private, digest};
use crate::{Ending, Environment, Invocation, NoSandbox, Outputs, Settings};

const APPARMOR_ADVICE: &str = "AppArmor restricts user namespaces here, as on Ubuntu from 24.04. \
    As root, write `abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` to \
    /etc/apparmor.d/bwrap and run `apparmor_parser -r /etc/apparmor.d/bwrap`";

/// Blocks for as long as an empty command takes, unless an earlier process's finding will do. If
/// that has gone stale, commands fail to start: none runs unconfined.
pub(crate) fn probe(
    environment: &Environment,
    settings: &Settings,
) -> Result<Bubblewrap, NoSandbox> {
    let state = settings.state.as_ref().filter(|_| settings.single_use);
    let record =
        state.and_then(|state| Some((state.join("probe.json"), circumstances(environment)?)));
    let Some((file, now)) = record else { return try_out(environment) };
    let earlier = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
    if let Some((_, found)) = earlier.filter(|(then, _): &(String, Bubblewrap)| *then == now) {
        return Ok(found);
    }
    let found = try_out(environment)?;
    let _ = file.parent().map(create_private);
    let _ = serde_json::to_vec(&(now, &found)).map(|json| fs::write(file, json));
    Ok(found)
}

/// Changes when the answer may have: with a restart, another bubblewrap or another container.
fn circumstances(environment: &Environment) -> Option<String> {
    let program = environment.program("bwrap")?;
    let metadata = program.metadata().ok()?;
    let namespace = |name| fs::read_link(PathBuf::from("/proc/self/ns").join(name)).ok();
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let filters = status.lines().find(|line| line.starts_with("Seccomp_filters"));
    let facts = (env!("CARGO_PKG_VERSION"), program, metadata.ino(), metadata.ctime(), filters);
    let facts = format!("{facts:?} {:?} {:?}", namespace("user"), namespace("mnt"));
    Some(digest(&[facts.as_bytes(), &fs::read("/proc/sys/kernel/random/boot_id").ok()?]))
}

fn try_out(environment: &Environment) -> Result<Bubblewrap, NoSandbox> {
    let supervised = Bubblewrap::new(environment, UnixSockets::Supervised)?;
    // This sends nothing, and a datagram socket connects though nothing listens.
    if let Ok((found, true)) = quickest(supervised, environment, ": </dev/udp/127.0.0.1/9") {
        return Ok(found);
    }
    let strict = Bubblewrap::new(environment, UnixSockets::Refused)?;
    let said = match quickest(strict, environment, ":") {
        Ok((found, _)) => {
            tracing::warn!(
                "sandboxed commands get no Unix sockets: this system cannot supervise them"
            );
            return Ok(found);
        }
        Err(said) => said,
    };
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let advice = if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        APPARMOR_ADVICE
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "set the sysctl kernel.unprivileged_userns_clone to 1"
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "raise the sysctl user.max_user_namespaces above 0"
    } else {
        "it needs user namespaces and a /proc of its own, which a container allows only if told to"
    };
    Err(NoSandbox::Refused { said: said.to_string(), advice })
}

/// Tries the line with late mounts and then without. Gives the way that worked, and its [`trial`].
fn quickest(
    bubblewrap: Bubblewrap,
    environment: &Environment,
    line: &str,
) -> io::Result<(Bubblewrap, bool)> {
    let mut narrowed = Plan::system();
    narrowed.mounts.insert("/etc".into(), View::ReadOnly);
    let works = |way| trial(&way, environment, &narrowed, line).map(|connected| (way, connected));
    works(bubblewrap.mounting_late()).or_else(|_| works(bubblewrap))
}

/// Returns whether a connection was made for the line.
fn trial(
    bubblewrap: &Bubblewrap,
    environment: &Environment,
    plan: &Plan,
    line: &str,
) -> io::Result<bool> {
    let (_held, mut invocation) = Invocation::of_line(line, "/".as_ref(), environment)?;
    invocation.timeout = Some(Duration::from_secs(30));
    let mut nowhere = io::sink();
    let mut outputs = Outputs::merged(&mut nowhere);
    let mut sandbox = bubblewrap.start(plan, None, &mut invocation, &outputs)?;
    match sandbox.running.follow(&invocation, &mut outputs)? {
        Ending::Exited(0) => Ok(sandbox.services.switchboard.is_some_and(|it| it.has_connected())),
        ending => Err(io::Error::other(format!("{} {ending}", sandbox.running.tail().trim()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_connections_cannot_be_supervised_there_are_no_unix_sockets_but_pairs() {
        let environment = Environment::inherited();
        let strict = Bubblewrap::new(&environment, UnixSockets::Refused).unwrap();
        let python = |code: &str| {
            let line = format!("/usr/bin/python3 -Sc 'from socket import *; {code}'");
            trial(&strict, &environment, &Plan::system(), &line).map_err(|it| it.to_string())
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
        plan.mounts.insert(swapped.clone(), View::Writable);

        let found = try_out(&environment).unwrap();
        let error = trial(&found, &environment, &plan, ":").unwrap_err();
        assert!(error.to_string().contains("changed while the sandbox was made"), "{error}");

        plan.mounts.insert(swapped, View::ReadOnly);
        let error = trial(&found, &environment, &plan, ":").unwrap_err();
        assert!(error.to_string().contains("could not be mounted"), "{error}");
    }

    #[test]
    fn a_path_that_vanished_after_the_plan_was_made_stops_the_start_only_if_it_is_read_only() {
        let environment = Environment::inherited();
        let found = try_out(&environment).unwrap();
        let (folder, mut plan) = (tempfile::tempdir().unwrap(), Plan::system());
        let folder = folder.path().canonicalize().unwrap();
        plan.mounts.insert(folder.clone(), View::Writable);
        plan.mounts.insert(folder.join("pinned"), View::Writable);
        plan.mounts.insert(folder.join("pinned/.env"), View::Unreadable);
        plan.mounts.insert(folder.join("secrets"), View::Empty);
        trial(&found, &environment, &plan, ":").unwrap();

        plan.mounts.insert(folder.join(".envrc"), View::ReadOnly);
        let plants = format!(": > {}/.envrc", folder.display());
        let error = trial(&found, &environment, &plan, &plants).unwrap_err();
        assert!(error.to_string().contains("could not be mounted"), "{error}");
        assert!(!folder.join(".envrc").exists());
    }

    #[test]
    fn where_no_mount_can_be_added_later_bubblewrap_makes_them_all() {
        let environment = Environment::inherited();
        let alone = Bubblewrap::new(&environment, UnixSockets::Refused).unwrap();
        let (folder, mut plan) = (tempfile::tempdir().unwrap(), Plan::system());
        let folder = folder.path().canonicalize().unwrap();
        fs::create_dir(folder.join("guarded")).unwrap();
        plan.mounts.insert(folder.join("guarded"), View::ReadOnly);
        plan.mounts.insert(folder.clone(), View::Writable);

        let line = format!("cd {} && : > free && ! : > guarded/new", folder.display());
        trial(&alone, &environment, &plan, &line).unwrap();
    }
}
