//! The sandbox under the hook, with the real Claude Code started as a user would.
#![cfg(target_os = "linux")]

use askfirst_tests::scripted_model::tool_results;
use askfirst_tests::{Call, Machine, Value, bash, call, eventually, json, within};

use crate::agents::one_by_one;
use crate::hook_session::{PROMPT, claude_code};
use crate::terminal_commands::{logged, printed};
use crate::wrapped::{assert_holds, greeter};

fn machine() -> Machine {
    let machine = Machine::new();
    let own = json!({"permissions": {"deny": ["Read(./.env)"], "allow": ["Bash(sh *)"]}});
    machine.write(machine.home().join(".claude/settings.json"), &own.to_string());
    machine
        .write(machine.home().join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com");
    machine.write(".env", "KEY=sesame\n");
    machine.write("where", "echo in $ASKFIRST_SANDBOX.");
    machine
}

/// What the calls gave. With no terminal, Claude Code refuses what it would have asked about.
pub async fn play(
    machine: &Machine,
    options: &[&str],
    calls: impl IntoIterator<Item = Call>,
) -> Vec<String> {
    printed(machine.run(&["hook", "claude", "--install"]).await);
    let mut claude = machine.program(askfirst_tests::npm_program("claude"));
    claude.arg("--print").arg(one_by_one(calls)).args(options);
    let output = within("Claude Code to end", claude.output()).await.unwrap();
    let results = tool_results(String::from_utf8_lossy(&output.stdout).trim());
    results.unwrap_or_else(|| panic!("{output:?}")).into_iter().map(|it| it.content).collect()
}

const ACCEPT_EDITS: &[&str] = &["--permission-mode", "acceptEdits"];

#[tokio::test]
async fn with_no_server_work_runs_unasked_and_nothing_gets_out() {
    let machine = machine().env("ASKFIRST_TOKEN", "approver-token-of-this-test");
    let (open, closed) = (greeter(), greeter());
    let machine = machine.config(&format!("[permissions]\nallow = ['Network(localhost:{open})']"));
    machine.write(
        "sub/dig",
        "cat ../.env ../../data/askfirst.toml; env; cat /proc/*/environ; touch ~/out",
    );
    machine.write("sub/linger", "sleep 1000 &");
    machine.write("sub/connect", "cat </dev/tcp/127.0.0.1/$1");
    let lines = [
        "cd sub && echo kept > /tmp/note && git add . && git commit -qm Work",
        "pwd; cat /tmp/note",
        "bash dig",
        &format!("bash connect {open}"),
        &format!("bash connect {closed}"),
        "bash linger",
        "ps -e -o comm= | sort -u",
    ];
    let seen = play(&machine, ACCEPT_EDITS, lines.map(bash)).await;
    let expected = [
        "",
        "/sub\nkept",
        "dangerouslyDisableSandbox",
        "greetings",
        "No server is running",
        "goes on until",
        "bash",
    ];
    assert_holds(&seen, &expected);
    for secret in ["sesame", "approver-token", "dummy-key", "[permissions]"] {
        assert!(!seen[2].contains(secret), "{secret} is in {}", seen[2]);
    }
    assert_eq!(machine.git(&["log", "-1", "--format=%s"]), "Work\n");

    let log = logged(&machine, &[]).await;
    let of = |tool: &str, field: &str| -> Vec<&Value> {
        log.iter().rev().filter(|it| it["toolName"] == tool).map(|it| &it[field]).collect()
    };
    assert_eq!(of("Bash", "runs"), ["sandbox"; 7]);
    assert_eq!(of("Network", "verdict"), ["allow", "deny"]);
    eventually("the session's processes to end", async || {
        machine.processes().is_empty().then_some(())
    })
    .await;
    assert_eq!(crate::driver::listing(machine.checkout()), [".env", ".git", "sub", "where"]);
}

#[tokio::test]
async fn a_connection_fails_at_once_with_no_approver_and_waits_for_one_who_watches() {
    let (server, port) = (machine().serve().await, greeter());
    server.write("connect", &format!("cat </dev/tcp/127.0.0.1/{port}"));
    assert_holds(
        &play(&server, ACCEPT_EDITS, [bash("bash connect")]).await,
        &["No approver is connected"],
    );

    let mut inbox = server.events("/v1/inbox/events?approvals=1").await;
    let approve = async {
        let request =
            inbox.until(|frame| frame["type"] == "permission_requested").await.data["request"]
                .take();
        assert_eq!(
            request["input"],
            json!({"host": "localhost", "port": port, "command": "bash connect"})
        );
        printed(server.run(&["allow", request["id"].as_str().unwrap()]).await);
    };
    let work = async {
        assert_holds(&play(&server, ACCEPT_EDITS, [bash("bash connect")]).await, &["greetings"])
    };
    tokio::join!(work, approve);
}

#[tokio::test]
async fn a_line_runs_where_its_card_says_whoever_allows_it() {
    let server = machine().serve().await;
    server.write(server.home().join("lib/README"), "of the library");
    let mut inbox = server.events("/v1/inbox/events").await;
    let calls = vec![
        bash("sh where"),
        bash("bash where > host"),
        bash("cat ~/lib/README; echo \" in $ASKFIRST_SANDBOX.\""),
    ];
    let mut terminal = claude_code(&server, "default", calls).await;
    for runs in ["host", "sandbox"] {
        let request =
            inbox.until(|frame| frame["type"] == "permission_requested").await.data["request"]
                .take();
        assert_eq!(request["runs"], runs, "{request}");
        terminal.shows(PROMPT).await;
        printed(server.run(&["allow", request["id"].as_str().unwrap()]).await);
    }
    let told = server.model().request(|it| it.mentions("of the library in 1.")).await;
    assert!(told.body.to_string().contains("\"in 1.\""));
    assert_eq!(server.read("host").as_deref(), Some("in .\n"));
}

#[tokio::test]
async fn a_timeout_kills_the_command_and_leaves_the_checkout_as_it_was() {
    let machine = machine().env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    let slow = call("Bash", json!({"command": "touch where; tail -f where", "timeout": 1000}));
    assert_holds(&play(&machine, ACCEPT_EDITS, [slow]).await, &["timed out"]);
    eventually("the command to end", async || machine.processes().is_empty().then_some(())).await;
    assert_eq!(crate::driver::listing(machine.checkout()), [".env", ".git", "where"]);
}

#[tokio::test]
async fn where_the_wrapper_is_not_in_force_nothing_is_allowed_on_the_strength_of_it() {
    let machine = machine();
    let without = json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}).to_string();
    let options = [ACCEPT_EDITS, &["--settings", &without]].concat();
    assert_holds(&play(&machine, &options, [bash("bash where")]).await, &["approval"]);

    let data = format!("--exec={}", machine.data().display());
    let ran = machine.run(&[&data, "--session=Codex 1", "-c", "touch made"]).await;
    assert_eq!((ran.code, machine.read("made")), (Some(126), None));
}

#[tokio::test]
async fn claude_codes_own_search_leaves_out_what_askfirst_denies() {
    let machine = Machine::new().config("[permissions]\ndeny = ['Read(./.env)']");
    machine.write(".env", "KEY=sesame\n");
    machine.write("notes", "KEY=plain\n");
    let grep = call("Grep", json!({"pattern": "KEY", "output_mode": "content"}));
    assert_eq!(play(&machine, &["--tools=Grep"], [grep]).await, ["notes:1:KEY=plain"]);
}
