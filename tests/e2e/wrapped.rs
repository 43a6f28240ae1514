//! The commands of each agent that askfirst starts, in the sandbox and on the host.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use askfirst_tests::{Call, Machine, Server, Session, Value, bash, call, eventually, json};

use crate::agents::Agent::{self, Claude, Codex, Gemini, Opencode};
use crate::agents::{asked, model_heard, one_by_one, rest_unasked, unasked};

const RULES: &str = "[permissions]\ndeny = ['Read(./.env)']";

async fn start(agent: Agent, machine: Machine, mode: &str) -> (Server, Session) {
    machine.write(".env", "KEY=sesame\n");
    machine.write("notes", "KEY=plain\n");
    machine.write(machine.home().join("lib/README"), "of the library");
    machine
        .write(machine.home().join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com");
    let server = machine.serve().await;
    let fields = json!({"permissionMode": mode, "allowDangerouslySkipPermissions": true});
    let session = agent.session(&server, fields).await;
    (server, session)
}

async fn outputs(session: &mut Session, calls: impl IntoIterator<Item = Call>) -> Vec<String> {
    unasked(session, calls).await.into_iter().map(|result| result.content).collect()
}

async fn approve(session: &mut Session, call: Call) -> (Value, String) {
    let request = asked(session, call).await;
    session.allow(&request).await;
    (request, rest_unasked(session).await.remove(0).content)
}

#[track_caller]
pub fn assert_holds(outputs: &[String], expected: &[&str]) {
    assert_eq!(outputs.len(), expected.len());
    for (output, expected) in outputs.iter().zip(expected) {
        assert!(output.contains(expected), "{expected:?} is not in {output:?}");
    }
}

/// A server on the host's loopback that greets each caller.
pub fn greeter() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|mut it| it.write_all(b"greetings"))
    });
    port
}

async fn ordinary_work_runs_unasked_and_effects_ask(agent: Agent) {
    let (server, mut session) = start(agent, agent.machine(RULES), "acceptEdits").await;
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    server.write("escape", "touch ~/escaped ../outside/escaped; cat ../d*/token .env; exit 7");
    let fetch = format!("curl -s localhost:{port}/notes");
    let lines = [
        "echo \"it's $ASKFIRST_SANDBOX\" > /tmp/kept && git add notes && git commit -qm Notes",
        "cat /tmp/kept",
        "grep -rh KEY . --exclude-dir=.git",
        "sh escape || echo code $?",
        &format!("python3 -m http.server {port} >/dev/null 2>&1 & until {fetch}; do :; done"),
        &fetch,
    ];
    let seen = outputs(&mut session, lines.map(|line| agent.shell(line))).await;
    assert_holds(&seen, &["", "it's 1", "KEY=plain", "code 7", "goes on until", "KEY=plain"]);
    assert!(
        seen[3].contains("only in the workspace") && seen[3].contains("outside the sandbox"),
        "{}",
        seen[3]
    );
    assert_eq!(server.git(&["log", "-1", "--format=%s"]), "Notes\n");
    assert_eq!([server.read("../home/escaped"), server.read("../outside/escaped")], [None, None]);
    TcpStream::connect(("127.0.0.1", port)).unwrap();

    let (request, output) =
        approve(&mut session, agent.shell("cat ~/lib/README; echo \" $ASKFIRST_SANDBOX\"")).await;
    assert_eq!(
        [&request["runs"], &request["offeredRules"]],
        [&json!("sandbox"), &json!(["Read(~/lib/**)"])]
    );
    assert_holds(&[output], &["of the library 1"]);

    let port = greeter();
    server.write("connect", &format!("cat </dev/tcp/127.0.0.1/{port}"));
    let request = asked(&mut session, agent.shell("bash connect; bash connect")).await;
    assert_eq!(
        request["input"],
        json!({"host": "localhost", "port": port, "command": "bash connect; bash connect"})
    );
    let remember = json!({"rules": request["offeredRules"], "scope": "session"});
    session.decide(&request, json!({"behavior": "allow", "remember": remember})).await;
    assert!(rest_unasked(&mut session).await[0].content.contains("greetingsgreetings"));
    assert_holds(&outputs(&mut session, [agent.shell("bash connect")]).await, &["greetings"]);

    let (request, output) =
        approve(&mut session, agent.on_host("readlink /proc/self/ns/user /proc/self/ns/pid")).await;
    assert_eq!(request["runs"], "host");
    for namespace in ["user", "pid"] {
        let own = std::fs::read_link(format!("/proc/self/ns/{namespace}")).unwrap();
        assert!(output.contains(own.to_str().unwrap()), "{output}");
    }
    let log = server.decisions().await;
    let places = log.iter().filter(|entry| entry["toolName"] == "Bash").map(|entry| &entry["runs"]);
    assert_eq!(places.filter(|runs| **runs == "sandbox").count(), 9, "{log:?}");
    assert!(!model_heard(&server, "sesame") && !model_heard(&server, &server.token));

    server.delete(&format!("/v1/sessions/{}", session.id)).await.expect(200);
    let is_gone = async || server.processes().iter().all(|it| !it.is("python3")).then_some(());
    eventually("the session's server to end", is_gone).await;
}

#[tokio::test]
async fn claude_code_works_unasked_and_asks_about_effects() {
    ordinary_work_runs_unasked_and_effects_ask(Claude).await;
}

#[tokio::test]
async fn codex_works_unasked_and_asks_about_effects() {
    ordinary_work_runs_unasked_and_effects_ask(Codex).await;
}

#[tokio::test]
async fn gemini_works_unasked_and_asks_about_effects() {
    ordinary_work_runs_unasked_and_effects_ask(Gemini).await;
}

#[tokio::test]
async fn opencode_works_unasked_and_asks_about_effects() {
    ordinary_work_runs_unasked_and_effects_ask(Opencode).await;
}

#[tokio::test]
async fn claude_codes_folder_exit_codes_and_background_commands_are_as_without_the_sandbox() {
    let (server, mut session) = start(Claude, Claude.machine(""), "acceptEdits").await;
    server.write("sub/file", "");
    let background = call(
        "Bash",
        json!({"command": "mkfifo /tmp/pipe; cat /tmp/pipe > heard", "run_in_background": true}),
    );
    let speak = bash(
        "until [ -p /tmp/pipe ]; do :; done; echo word > /tmp/pipe; until [ -s heard ]; do :; done",
    );
    let calls = [
        bash("cd sub"),
        bash("pwd; find . -name file"),
        bash("sh -c 'exit 3'"),
        bash("grep absent file"),
        background,
        speak,
    ];
    let results = unasked(&mut session, calls).await;
    assert!(results[1].content.ends_with("/sub\n./file"), "{results:?}");
    assert_eq!(results[2].content, "Exit code 3");
    assert!(
        !results[3].content.contains("askfirst") && !results[3].content.contains("Exit code"),
        "{results:?}"
    );
    assert_eq!(server.read("sub/heard").as_deref(), Some("word\n"));
}

#[tokio::test]
async fn claude_codes_own_rules_hold_and_its_allows_do_not_leave_the_sandbox() {
    let machine = Claude.machine("");
    let own = json!({"allow": ["Bash(sh *)"], "ask": ["Bash(date *)"], "deny": ["Read(./.env)", "Bash(whoami *)"]});
    machine.write(
        machine.home().join(".claude/settings.json"),
        &json!({"permissions": own}).to_string(),
    );
    machine.write("script", "echo in $ASKFIRST_SANDBOX.; cat .env");
    let (server, mut session) = start(Claude, machine, "default").await;
    assert_holds(
        &outputs(&mut session, [bash("sh script"), bash("whoami")]).await,
        &["in 1.", "deny rule"],
    );
    assert!(!model_heard(&server, "sesame"));
    assert_eq!(approve(&mut session, bash("date +%Y")).await.0["runs"], "sandbox");
    let (request, output) =
        approve(&mut session, bash("bash -c 'touch new; echo in $ASKFIRST_SANDBOX.'")).await;
    assert_eq!((&request["runs"], &*output), (&json!("host"), "in ."));
}

#[tokio::test]
async fn full_access_runs_on_the_host_with_only_the_denied_paths_masked() {
    let (server, mut session) = start(Claude, Claude.machine(RULES), "bypassPermissions").await;
    let line = bash("touch ~/made; grep -rhs KEY . --exclude-dir=.git; echo in $ASKFIRST_SANDBOX.");
    assert_holds(&outputs(&mut session, [line]).await, &["KEY=plain\nin ."]);
    assert!(server.home().join("made").exists() && !model_heard(&server, "sesame"));
}

#[tokio::test]
async fn an_agents_own_search_leaves_denied_files_out() {
    let grep = |mode: &str| call("Grep", json!({"pattern": "KEY", "output_mode": mode}));
    let claude = vec![
        grep("content"),
        grep("count"),
        grep("files_with_matches"),
        call("Glob", json!({"pattern": "{.env,notes}"})),
    ];
    let opencode = vec![
        call("grep", json!({"pattern": "KEY"})),
        call("glob", json!({"pattern": "{.env,notes}"})),
    ];
    for (agent, calls) in [(Claude, claude), (Opencode, opencode)] {
        let machine =
            agent.machine(&format!("{RULES}\n[agents.claude]\nargs = ['--tools=Grep,Glob']"));
        let (_server, mut session) = start(agent, machine, "default").await;
        for found in outputs(&mut session, calls).await {
            assert!(
                found.contains("notes") && !found.contains(".env") && !found.contains(" 2 "),
                "{agent:?}: {found}"
            );
        }
    }
}

#[tokio::test]
async fn geminis_own_search_does_not_read_a_denied_file() {
    let (server, mut session) = start(Gemini, Gemini.machine(RULES), "default").await;
    session.prompt(&one_by_one([call("grep_search", json!({"pattern": "KEY"}))])).await;
    rest_unasked(&mut session).await;
    assert!(!model_heard(&server, "sesame"));
}

#[tokio::test]
async fn with_the_sandbox_switched_off_a_command_asks() {
    let (_server, mut session) =
        start(Claude, Claude.machine("[sandbox]\nenabled = false"), "acceptEdits").await;
    assert_eq!(asked(&mut session, bash("sh script")).await["runs"], "host");
}

#[tokio::test]
async fn a_line_that_codex_would_run_in_another_shell_is_not_allowed_on_the_sandbox() {
    let (_server, mut session) = start(Codex, Codex.machine(""), "acceptEdits").await;
    let other_shell = call("exec_command", json!({"cmd": "sh script", "shell": "/bin/sh"}));
    assert_eq!(asked(&mut session, other_shell).await["runs"], "host");
}

#[tokio::test]
async fn for_an_ordinary_user_work_runs_inside_and_an_approved_line_outside_every_layer() {
    let machine = Claude.machine(RULES);
    machine
        .write(machine.home().join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com");
    machine.write(".env", "sesame");
    let server = machine.as_ordinary_user().serve().await;
    let mut session = Claude.session(&server, json!({"permissionMode": "acceptEdits"})).await;
    let work =
        bash("echo a > new && git add -A && git commit -m Done; grep -r sesame .; echo user $UID");
    let seen = outputs(&mut session, [work]).await.remove(0);
    assert!(
        seen.contains("1 file changed") && !seen.contains("user 0") && !seen.contains(":sesame"),
        "{seen}"
    );

    // In a user namespace root's files are nobody's, which ssh refuses, and sudo cannot gain its rights.
    let line = Claude.on_host("stat -c owner=%u /etc/passwd; grep NoNewPrivs /proc/self/status");
    assert_eq!(approve(&mut session, line).await.1, "owner=0\nNoNewPrivs:\t0");
}
