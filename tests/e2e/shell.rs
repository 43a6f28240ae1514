//! The built-in runner's Bash: approvals for the host, and how a command ends.

use std::io::Write;
use std::net::TcpListener;

use askfirst_tests::{Machine, Server, Session, bash, call, json, write};

use crate::driver::{Drive, assert_fails, direct, on_host, sleepers};

/// A child, an orphan in a session of its own, and one that ignores SIGTERM.
const TREE: &str = "sleep 1000 & (setsid sleep 1001 &); trap '' TERM; sleep 1002";

/// The sandbox, then the host.
const PLACES: [&str; 2] = ["acceptEdits", "bypassPermissions"];

async fn growing_a_tree(server: &Server, mode: &str) -> Session {
    let mut session = direct(server, mode).await;
    session.begin(bash(TREE)).await;
    sleepers(server, 3).await;
    session
}

#[tokio::test]
async fn an_approval_runs_one_invocation_with_the_hosts_files_network_and_environment() {
    let machine = Machine::new().env("DEPLOY_KEY", "sesame");
    let server = machine.env("ASKFIRST_TOKEN", "approver-token-of-this-test").serve().await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"hello "));
    let line = format!(
        "sh -c 'echo ran >> ../outside/log'; cat </dev/tcp/127.0.0.1/{port}; echo $DEPLOY_KEY$ASKFIRST_TOKEN"
    );
    let mut session = direct(&server, "default").await;

    session.prompt(&format!("!!{line}")).await;
    let request = session.request().await;
    let operation =
        json!({"kind": "shell-unrestricted", "command": line, "cwd": server.checkout()});
    assert_eq!(request["operation"], operation);
    session.allow(&request).await;
    assert_eq!(session.output().await.unwrap(), "hello sesame");

    let again = session.held(on_host(&line)).await;
    session.deny(&again, "Once is enough").await;
    assert_fails(session.output().await, "Once is enough");
    assert_eq!(server.read("../outside/log").unwrap(), "ran\n");
    assert_fails(session.unasked(bash("touch a")).await, "Read-only file system");
}

#[tokio::test]
async fn an_approval_is_for_one_call_and_leaves_the_stored_preset_alone() {
    let mut server = Machine::new().serve().await;
    let mut session = direct(&server, "default").await;
    let url = format!("/api/sessions/{}", session.id);
    for call in [write("a", "x"), on_host("touch b"), write("a", "y"), on_host("touch b")] {
        let request = session.held(call).await;
        assert_eq!(request.get("allowSession"), None);
        let answer = format!("{url}/approvals/{}", request["id"].as_str().unwrap());
        let refusal = server.post(&answer, json!({"decision": "allowed-session"})).await;
        assert_eq!(refusal.expect(409)["code"], "approval_not_pending");
        let snapshot = server.post(&answer, json!({"decision": "allowed-once"})).await.expect(200);
        assert_eq!(snapshot["state"]["permissionPreset"], "read-only");
        session.output().await.unwrap();
    }
    server.restart().await;
    assert_eq!(server.get(&url).await.expect(200)["state"]["permissionPreset"], "read-only");
}

#[tokio::test]
async fn a_command_is_not_judged_by_its_looks_nor_tried_again_outside_the_sandbox() {
    let server = Machine::new().serve().await;
    server.write("junk/file", "");
    let mut session = direct(&server, "acceptEdits").await;
    session.unasked(bash("rm -rf junk")).await.unwrap();
    assert!(!server.path("junk").exists());
    assert_eq!(session.approved(on_host("echo harmless")).await.unwrap(), "harmless");

    let blocked = session.unasked(bash("echo try >> tries; touch ../beside")).await;
    assert_fails(blocked, "This ran in the sandbox");
    assert_eq!(server.read("tries").unwrap(), "try\n");
    assert_eq!(server.read("../beside"), None);
}

#[tokio::test]
async fn an_interrupt_kills_every_descendant_and_the_session_goes_on() {
    let server = Machine::new().serve().await;
    for mode in PLACES {
        let mut session = growing_a_tree(&server, mode).await;
        session.send(json!({"type": "interrupt"})).await;
        assert_fails(session.output().await, "stopped");
        sleepers(&server, 0).await;
        assert_eq!(session.unasked(bash("echo next")).await.unwrap(), "next");
    }
}

#[tokio::test]
async fn closing_the_session_or_killing_the_server_kills_every_descendant() {
    let mut server = Machine::new().serve().await;
    for mode in PLACES {
        let session = growing_a_tree(&server, mode).await;
        server.delete(&format!("/v1/sessions/{}", session.id)).await.expect(200);
        sleepers(&server, 0).await;

        let _session = growing_a_tree(&server, mode).await;
        server.restart().await;
        sleepers(&server, 0).await;
    }
}

#[tokio::test]
async fn no_process_outlives_a_command_that_ends_or_times_out() {
    let server = Machine::new().serve().await;
    let none_left = || server.processes().iter().all(|process| !process.is("sleep"));
    for mode in PLACES {
        let mut session = direct(&server, mode).await;
        let slow = call("Bash", json!({"command": TREE, "timeout": 500}));
        assert_fails(session.unasked(slow).await, "Timed out after 500ms");
        assert!(none_left(), "{mode}");

        let daemon = bash("(setsid sleep 1000 &); sleep 1000 & echo left");
        assert_eq!(session.unasked(daemon).await.unwrap(), "left");
        assert!(none_left(), "{mode}");
    }
}

#[tokio::test]
async fn output_keeps_its_order_its_ends_and_the_exit_code_however_long_it_is() {
    let server = Machine::new().serve().await;
    for mode in PLACES {
        let mut session = direct(&server, mode).await;
        let mixed = session.unasked(bash("cat; echo a; echo b >&2; printf 'c\\377'; exit 3")).await;
        assert_fails(mixed, "a\nb\nc\u{fffd}\nExit code 3");

        let flood = bash("echo first; yes | head -c 50000000; echo last");
        let output = session.unasked(flood).await.unwrap();
        assert!(output.starts_with("first\n") && output.ends_with("\nlast"), "{mode}");
        assert!(output.contains("[49970011 bytes left out]") && output.len() < 31_000, "{mode}");

        let endless = call("Bash", json!({"command": "yes", "timeout": 200}));
        assert_fails(session.unasked(endless).await, "Timed out");
    }
}

#[tokio::test]
async fn without_a_working_sandbox_every_command_asks_and_the_user_is_told_why() {
    let refusing = Machine::new();
    refusing.install_script(
        "bwrap",
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1",
    );
    let only_it = refusing.checkout().with_file_name("bin");
    let cases = [
        (Machine::new().only_programs(&[]), "install the `bubblewrap` package"),
        (refusing.env("PATH", only_it), "No permissions to create new namespace"),
    ];
    for (machine, why) in cases {
        let server = machine.serve().await;
        let mut session = direct(&server, "acceptEdits").await;
        let request = session.held(bash("echo $ASKFIRST_SANDBOX.")).await;
        assert_eq!(request["operation"]["kind"], "shell-unrestricted");
        session.allow(&request).await;
        assert_eq!(session.output().await.unwrap(), ".");

        for mode in ["plan", "dontAsk"] {
            direct(&server, mode).await.unasked(bash("echo > ran")).await.unwrap_err();
        }
        assert_eq!(server.read("ran"), None);
        assert!(server.log().contains(why));
    }
}
