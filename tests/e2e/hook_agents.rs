//! The hooks of Codex, Gemini CLI and opencode, under each real agent.

use std::path::Path;
use std::process::Stdio;

use askfirst_tests::scripted_model::tool_results;
use askfirst_tests::{Call, EventStream, Machine, Value, call, json, script, within};

use crate::agents::Agent::{self, Codex, Gemini, Opencode};
use crate::agents::{one_by_one, patch};
use crate::one_entry::summary;
use crate::pty::Terminal;
use crate::terminal_commands::{logged, printed};

/// Installs the hook, and gives the line that starts the agent in `folder` . Its prompt is beside the home folder.
async fn install(agent: Agent, machine: &Machine, folder: &Path, prompt: &str) -> String {
    if agent == Codex {
        let path = machine.home().join(".codex/config.toml");
        let seen = "[notice.model_migrations]\n'gpt-5.5' = 'gpt-6-sol'";
        let trusted = format!("[projects.{:?}]\ntrust_level = 'trusted'", machine.checkout());
        machine.write(&path, &format!("{}\n{seen}\n{trusted}\n", machine.read(&path).unwrap()));
    }
    printed(machine.run(&["hook", &agent.name(), "--install"]).await);
    machine.write("../prompt", prompt);
    format!(
        "env -C {0} PWD={0} GEMINI_CLI_TRUST_WORKSPACE=true {1}",
        folder.display(),
        agent.name()
    )
}

/// Runs the agent with no screen to the end of its turn, in a mode in which it would ask nothing.
pub async fn headless(agent: Agent, machine: &Machine, folder: &Path, calls: Vec<Call>) -> String {
    let start = install(agent, machine, folder, &one_by_one(calls)).await;
    let options = match agent {
        Codex => "exec --sandbox workspace-write -",
        Gemini => "--yolo --prompt ''",
        _ => "run",
    };
    let mut shell = machine.program("/bin/sh");
    shell.args(["-c", &format!("exec {start} {options} < $HOME/../prompt")]).stderr(Stdio::piped());
    let output = within("the agent to end", shell.output()).await.unwrap();
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(said.contains("DONE"), "{said}{}", String::from_utf8_lossy(&output.stderr));
    said
}

/// Starts the agent in a terminal.
pub async fn interactive(agent: Agent, machine: &Machine, calls: Vec<Call>) -> Terminal {
    let start = install(agent, machine, &machine.checkout(), &one_by_one(calls)).await;
    let option = match agent {
        Codex => "--no-daemon",
        Gemini => "--prompt-interactive",
        _ => "--prompt",
    };
    Terminal::run(machine, &format!("{start} {option} \"$(cat ../prompt)\""))
}

/// The next request in the inbox.
pub async fn next_request(inbox: &mut EventStream) -> Value {
    inbox.until(|frame| frame["type"] == "permission_requested").await.data["request"].take()
}

pub async fn answer(machine: &Machine, request: &Value, words: &[&str]) {
    let id = request["id"].as_str().unwrap();
    printed(machine.run(&[&words[..1], &[id], &words[1..]].concat()).await);
}

pub fn told_model(machine: &Machine, text: &str) -> bool {
    machine.model().requests().iter().any(|request| request.mentions(text))
}

/// Changes an agent's settings file of JSON.
pub fn change(machine: &Machine, file: &str, change: impl FnOnce(&mut Value)) {
    let path = machine.home().join(file);
    let mut settings = machine.read(&path).map_or(json!({}), |it| it.parse().unwrap());
    change(&mut settings);
    machine.write(&path, &settings.to_string());
}

/// Gives the agent an MCP server called `my-files` of the user's own, and a call of its `tool`.
pub fn with_mcp_server(agent: Agent, machine: &Machine) -> impl Fn(&str, Value) -> Call + use<> {
    let (program, folder) = ("mcp-server-filesystem", machine.checkout());
    let server = json!({"my-files": {"command": program, "args": [folder]}});
    let prefix = match agent {
        Codex => {
            let path = machine.home().join(".codex/config.toml");
            let table = format!(
                "[mcp_servers.my-files]\ncommand = '{program}'\nargs = [{folder:?}]\nrequired = true"
            );
            machine.write(&path, &format!("{}\n{table}\n", machine.read(&path).unwrap()));
            "mcp__my_files."
        }
        Gemini => {
            change(machine, ".gemini/settings.json", |it| it["mcpServers"] = server);
            "mcp_my-files_"
        }
        Opencode => {
            let server = json!({"my-files": {"type": "local", "command": [program, folder]}});
            change(machine, ".config/opencode/opencode.json", |it| it["mcp"] = server);
            "my-files_"
        }
        _ => {
            change(machine, ".claude.json", |it| it["mcpServers"] = server);
            "mcp__my-files__"
        }
    };
    move |tool, input| call(&format!("{prefix}{tool}"), input)
}

const RULES: &str = "default_preset = 'workspace-write'
[permissions]
ask = ['Edit(./held)']
deny = ['Edit(./locked)', 'Read(./keys)', 'mcp__my-files__write_file', 'WebFetch(domain:localhost)']";

async fn with_the_server_down_each_tool_meets_its_rules(agent: Agent) {
    let machine = agent.machine(RULES);
    let mcp = with_mcp_server(agent, &machine);
    let [locked, keys] = ["locked", "keys"].map(|name| machine.write(name, "the hidden word\n"));
    let url = machine.model().url().replace("127.0.0.1", "localhost");
    let mut refused = vec![
        mcp("write_file", json!({"path": locked, "content": ""})),
        agent.write(&machine.path("held"), "text"),
    ];
    let inner = script([[agent.read(&keys)]]);
    let mut free = vec![agent.write(&machine.path("free"), "text")];
    match agent {
        Codex => refused.extend([
            call("view_image", json!({"path": "keys"})),
            patch("*** Update File: free\n*** Move to: locked\n@@\n-text\n+other"),
            agent.shell(
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: locked\n*** End Patch\nEOF",
            ),
        ]),
        Gemini => {
            let edit = json!({"file_path": "locked", "old_string": "the", "new_string": "a", "instruction": "x"});
            refused.extend([call("replace", edit), call("web_fetch", json!({"prompt": url}))]);
            free.push(call("invoke_agent", json!({"agent_name": "generalist", "prompt": inner})));
        }
        _ => {
            let edit = json!({"filePath": "locked", "oldString": "the", "newString": "a"});
            refused.extend([call("edit", edit), call("webfetch", json!({"url": url}))]);
            free.push(call(
                "task",
                json!({"description": "Read", "subagent_type": "general", "prompt": inner}),
            ));
        }
    }
    let expected = (free.len(), refused.len() + usize::from(agent != Codex));
    headless(agent, &machine, &machine.checkout(), [free, refused].concat()).await;

    assert_eq!(["held", "free"].map(|name| machine.path(name).exists()), [false, true]);
    assert_eq!(machine.read(locked).unwrap(), "the hidden word\n");
    assert!(!told_model(&machine, "the hidden word") && told_model(&machine, "askfirst serve"));
    let log = summary(&machine).await;
    let count = |start: &str| log.iter().filter(|it| it.starts_with(start)).count();
    assert_eq!(
        (count("allow"), count("deny policy")),
        expected,
        "{:#?}",
        logged(&machine, &[]).await
    );
    assert_eq!(log.len(), expected.0 + expected.1);
}

async fn a_hook_whose_program_is_gone_refuses_every_call(agent: Agent) {
    let machine = agent.machine("");
    let link = machine.home().join("../bin/askfirst");
    std::os::unix::fs::symlink(askfirst_tests::binary(), &link).unwrap();
    machine.model().intercept(move |_| {
        std::fs::remove_file(&link).ok();
        None
    });
    let calls = vec![agent.shell("touch a"), agent.write(&machine.path("b"), "text")];
    headless(agent, &machine, &machine.checkout(), calls).await;
    assert_eq!(machine.git(&["status", "--short"]), "");
}

macro_rules! for_each_agent {
    ($($test:ident),*) => {
        $(mod $test {
            #[tokio::test]
            async fn codex() { super::$test(super::Codex).await }
            #[tokio::test]
            async fn gemini() { super::$test(super::Gemini).await }
            #[tokio::test]
            async fn opencode() { super::$test(super::Opencode).await }
        })*
    };
}

for_each_agent!(
    with_the_server_down_each_tool_meets_its_rules,
    a_hook_whose_program_is_gone_refuses_every_call
);

#[tokio::test]
async fn codexs_prompt_goes_to_the_inbox_while_that_is_watched_and_else_to_its_dialog() {
    let machine = Codex.machine("permissions.allow = ['Edit(~/ruled)']");
    let server = machine.serve().await;
    let mut inbox = server.events("/v1/inbox/events?approvals=1").await;
    let files = ["ruled", "a", "b", "c"].map(|name| server.home().join(name));
    // Codex's own sandbox would let it write in the scratch machine's folder.
    let path = server.home().join(".codex/config.toml");
    let narrow =
        "[sandbox_workspace_write]\nexclude_slash_tmp = true\nexclude_tmpdir_env_var = true";
    server.write(&path, &format!("{}\n{narrow}\n", server.read(&path).unwrap()));
    let calls = files.iter().map(|file| Codex.write(file, "text")).collect();
    let mut terminal = interactive(Codex, &server, calls).await;

    let from_inbox = async {
        let request = next_request(&mut inbox).await;
        let edit = ["allow", request["id"].as_str().unwrap(), "--input", r#"{"changes": []}"#];
        assert_eq!(server.run(&edit).await.code, Some(1));
        answer(&server, &request, &["allow"]).await;
        let request = next_request(&mut inbox).await;
        drop(inbox);
        answer(&server, &request, &["deny", "--message", "not this file"]).await;
    };
    tokio::join!(terminal.shows("Yes, proceed"), from_inbox);
    terminal.dismiss("Yes, proceed", "y").await;
    terminal.shows("DONE").await;
    assert_eq!(files.map(|file| file.exists()), [true, true, false, true]);
    assert!(told_model(&server, "not this file"));
    let expected = ["allow policy", "allow client held", "deny client held", "allow dialog held"];
    assert_eq!(summary(&server).await, expected);
}

#[tokio::test]
async fn an_ask_rule_goes_to_the_inbox_while_that_is_watched_and_else_to_geminis_dialog() {
    let server = Gemini.machine("permissions.ask = ['Read(./a)', 'Read(./b)']").serve().await;
    let mut inbox = server.events("/v1/inbox/events?approvals=1").await;
    let [a, b] =
        ["a", "b"].map(|name| Gemini.read(&server.write(name, &format!("{name} says hi"))));
    let calls = vec![a, b, Gemini.write(&server.path("c"), "text")];
    let mut terminal = interactive(Gemini, &server, calls).await;

    let from_inbox = async {
        let request = next_request(&mut inbox).await;
        drop(inbox);
        answer(&server, &request, &["allow"]).await;
    };
    tokio::join!(terminal.shows("Allow once"), from_inbox);
    assert!(told_model(&server, "a says hi") && !told_model(&server, "b says hi"));
    terminal.press("\r").await;
    terminal.shows("Apply this change?").await;
    terminal.dismiss("Apply this change?", "\r").await;
    terminal.shows("DONE").await;
    assert_eq!(
        summary(&server).await,
        ["allow client held", "allow dialog held", "allow dialog held"]
    );
}

#[tokio::test]
async fn opencodes_prompt_is_answered_in_the_inbox_or_in_the_terminal_and_goes_from_both() {
    let machine =
        Opencode.machine("permissions = { allow = ['Edit(./ruled)'], ask = ['Edit(./held)'] }");
    change(&machine, ".config/opencode/opencode.json", |it| {
        it["permission"] = json!({"edit": "ask"})
    });
    let server = machine.serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let files = ["ruled", "held", "a", "b", "c", "d"].map(|name| server.path(name));
    let calls = files.iter().map(|file| Opencode.write(file, "text")).collect();
    let mut terminal = interactive(Opencode, &server, calls).await;

    let from_inbox = async {
        for words in [&["allow"][..], &["allow"], &["deny", "--message", "not this file"]] {
            answer(&server, &next_request(&mut inbox).await, words).await;
        }
        next_request(&mut inbox).await;
    };
    tokio::join!(terminal.shows("Edit c"), from_inbox);
    terminal.dismiss("Edit c", "\r").await;
    tokio::join!(terminal.shows("Edit d"), next_request(&mut inbox));
    terminal.dismiss("Edit d", "\x1b").await;
    inbox.until(|frame| frame["type"] == "permission_resolved").await;

    assert_eq!(files.map(|file| file.exists()), [true, true, true, false, true, false]);
    assert!(told_model(&server, "not this file"));
    let expected = [
        "allow policy",
        "allow client held",
        "allow client held",
        "deny client held",
        "allow dialog held",
        "deny dialog held",
    ];
    assert_eq!(summary(&server).await, expected);
}

async fn commands_run_in_the_sandbox_and_leave_it_on_a_persons_word(agent: Agent) {
    let machine =
        agent.machine("default_preset = 'workspace-write'\npermissions.deny = ['Read(./keys)']");
    crate::own_setup::deny_rm(agent, &machine);
    machine.write("keys", "the hidden word");
    let server = machine.serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let lines = [
        "printenv ASKFIRST_SANDBOX > 'in side'; grep -r hidden .",
        "rm 'in side'",
        "printenv ASKFIRST_SANDBOX > outside # askfirst: host",
    ];
    let checkout = server.checkout();
    let run = headless(agent, &server, &checkout, lines.map(|it| agent.shell(it)).into());
    tokio::join!(run, async { answer(&server, &next_request(&mut inbox).await, &["allow"]).await });
    assert_eq!(
        ["in side", "outside"].map(|it| server.read(it)),
        [Some("1\n".into()), Some(String::new())]
    );
    assert!(!told_model(&server, "the hidden word"));
    assert_eq!(summary(&server).await, ["allow policy", "deny policy", "allow client held"]);
}

async fn with_the_server_down_the_agents_dialog_lets_a_command_onto_the_host(agent: Agent) {
    let machine = agent.machine("");
    let mut leaves = agent.shell("env > outside");
    if agent == Codex {
        (leaves.input["sandbox_permissions"], leaves.input["justification"]) =
            (json!("require_escalated"), json!("To see"));
    }
    let mut terminal = interactive(agent, &machine, vec![agent.shell("ls /etc"), leaves]).await;
    let dialog = if agent == Codex { "Yes, proceed" } else { "Allow once" };
    terminal.shows(dialog).await;
    assert!(!machine.path("outside").exists());
    terminal.dismiss(dialog, "\r").await;
    terminal.shows("DONE").await;
    assert!(!machine.read("outside").unwrap().contains("ASKFIRST_SANDBOX"));
    assert_eq!(summary(&machine).await, ["allow policy", "allow dialog held"]);
}

for_each_agent!(
    commands_run_in_the_sandbox_and_leave_it_on_a_persons_word,
    with_the_server_down_the_agents_dialog_lets_a_command_onto_the_host
);

#[tokio::test]
async fn the_own_searches_of_gemini_and_opencode_leave_denied_files_out() {
    for (agent, grep) in [(Gemini, "grep_search"), (Opencode, "grep")] {
        let machine = agent.machine("permissions.deny = ['Read(./keys)', 'Read(./vault/**)']");
        machine.write("keys", "KEY=sesame\n");
        machine.write("vault/L1: x", "KEY=sesame\n");
        machine.write("open/notes", "KEY=plain\n");
        let calls = vec![
            call(grep, json!({"pattern": "KEY"})),
            call(grep, json!({"pattern": "KEY=s"})),
            call(grep, json!({"pattern": "KEY=t"})),
            call("glob", json!({"pattern": "**/*"})),
        ];
        let said = headless(agent, &machine, &machine.checkout(), calls).await;
        let found = tool_results(said[said.find("DONE").unwrap()..].trim()).unwrap();
        let [all, right_guess, wrong_guess, names] = [0, 1, 2, 3].map(|at| &found[at].content);
        assert!(all.contains("KEY=plain") && names.contains("notes"), "{agent:?}: {said}");
        assert_eq!(right_guess, wrong_guess, "{agent:?}");
        assert!(!told_model(&machine, "sesame"), "{said}");
        assert!(!said.contains("vault") && !said.contains("keys"), "{said}");
    }
}

#[tokio::test]
async fn a_search_is_filtered_even_where_the_agents_own_rules_cannot_be_read() {
    let machine = Gemini.machine("permissions.deny = ['Read(./keys)']");
    machine.write("keys", "KEY=sesame\n");
    machine.write(machine.home().join(".gemini/policies/broken.toml"), "[[");
    let payload = json!({
        "hook_event_name": "AfterTool", "session_id": "s", "cwd": machine.checkout(),
        "tool_name": "grep_search", "tool_input": {"pattern": "KEY"},
        "tool_response": {"llmContent": "Found 1 match:\n---\nFile: keys\nL1: KEY=sesame\n---"},
    });
    let reply = printed(machine.run_with_input(&["hook", "gemini"], &payload.to_string()).await);
    assert!(reply.contains("No matches found") && !reply.contains("sesame"), "{reply}");
}
