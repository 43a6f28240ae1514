//! The hook, under the real Claude Code CLI in a terminal.

use askfirst_tests::{
    Call, EventStream, Machine, Value, bash, call, json, question, read, script, write,
};

use crate::pty::Terminal;
use crate::terminal_commands::{logged, printed};

const PROMPT: &str = "Do you want to";

/// Installs the hook, and starts Claude Code as someone who has used it in this checkout before.
async fn claude_code(machine: &Machine, mode: &str, calls: Vec<Call>) -> Terminal {
    printed(machine.run(&["hook", "claude", "--install"]).await);
    let history = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy-key"]},
        "projects": {machine.checkout().to_str().unwrap(): {"hasTrustDialogAccepted": true}},
    });
    machine.write(machine.home().join(".claude.json"), &history.to_string());
    machine.write("../prompt", &script(calls.into_iter().map(|call| [call])));
    Terminal::run(machine, &format!("claude --permission-mode {mode} \"$(cat ../prompt)\""))
}

/// Waits until a prompt is both in the terminal and in the inbox, and gives its id.
async fn prompt(terminal: &mut Terminal, inbox: &mut EventStream, dialog: &str) -> String {
    terminal.shows(dialog).await;
    let asked = inbox.until(|frame| frame["type"] == "permission_requested").await;
    asked.data["request"]["id"].as_str().unwrap().to_owned()
}

async fn ending(inbox: &mut EventStream) -> Value {
    inbox.until(|frame| frame["type"] == "permission_resolved").await.data
}

fn told_model(machine: &Machine, text: &str) -> bool {
    machine.model().requests().iter().any(|request| request.mentions(text))
}

#[tokio::test]
async fn a_prompt_is_answered_in_the_inbox_or_in_the_terminal_and_goes_from_both() {
    let server = Machine::new().serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    server.write("notes", "milk");
    let mut calls = vec![bash("ls"), read("notes")];
    calls.extend(["a", "b", "c", "d", "e"].map(|name| write(name, name)));
    let mut terminal = claude_code(&server, "default", calls).await;
    let dialog = |name: &str| format!("{PROMPT} create {name}?");

    let id = prompt(&mut terminal, &mut inbox, &dialog("a")).await;
    printed(server.run(&["allow", &id]).await);
    let id = prompt(&mut terminal, &mut inbox, &dialog("b")).await;
    printed(server.run(&["deny", &id, "--message", "not this file"]).await);
    let id = prompt(&mut terminal, &mut inbox, &dialog("c")).await;
    let edit = json!({"file_path": server.path("c"), "content": "edited"}).to_string();
    printed(server.run(&["allow", &id, "--input", &edit]).await);

    prompt(&mut terminal, &mut inbox, &dialog("d")).await;
    terminal.press("\r").await;
    assert_eq!(ending(&mut inbox).await["message"], "Allowed in the agent's own prompt");
    prompt(&mut terminal, &mut inbox, &dialog("e")).await;
    terminal.press("\x1b").await;
    assert_eq!(ending(&mut inbox).await["outcome"], "cancelled");
    terminal.until(|screen| !screen.contains(PROMPT)).await;

    let written = ["a", "b", "c", "d", "e"].map(|name| server.read(name).unwrap_or_default());
    assert_eq!(written, ["a", "", "edited", "d", ""]);
    assert!(told_model(&server, "not this file"));
    let log = logged(&server, &[]).await;
    let verdicts: Vec<&Value> = log.iter().rev().map(|entry| &entry["verdict"]).collect();
    assert_eq!(verdicts, ["allow", "deny", "allow", "allow", "deny"]);
}

#[tokio::test]
async fn a_question_a_plan_and_a_stop_work_from_the_inbox() {
    let server = Machine::new().serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let calls = vec![
        question("Which colour?", &["Red", "Green"]),
        question("Which size?", &["Small", "Large"]),
        call("ExitPlanMode", json!({})),
        write("a", ""),
        write("b", ""),
    ];
    let mut terminal = claude_code(&server, "plan", calls).await;

    let id = prompt(&mut terminal, &mut inbox, "1. Red").await;
    printed(server.run(&["allow", &id, "--answer", "Green"]).await);
    prompt(&mut terminal, &mut inbox, "1. Small").await;
    assert!(told_model(&server, r#""Which colour?"="Green""#));
    terminal.press("\r").await;
    assert_eq!(ending(&mut inbox).await["behavior"], "allow");

    let id = prompt(&mut terminal, &mut inbox, "Exit plan mode?").await;
    printed(server.run(&["allow", &id]).await);
    let id = prompt(&mut terminal, &mut inbox, &format!("{PROMPT} create a?")).await;
    printed(server.run(&["deny", &id, "--stop"]).await);
    let is_idle = |screen: &str| screen.ends_with("? for shortcuts");
    terminal.until(|screen| screen.contains("Rejected write to a") && is_idle(screen)).await;
    assert_eq!(server.git(&["status", "--short"]), "");
}
