//! What is particular to Gemini CLI and opencode, and to an ACP agent with no ready settings.

use askfirst_tests::{Call, Machine, Server, Session, Value, call, json, npm_program, tests_dir};

use crate::agents::Agent::{Gemini, Opencode};
use crate::agents::{asked, rest_unasked, unasked};

const RULES: &str = "[permissions]\ndeny = ['Read(private/**)', 'Edit(private/**)']\n";

const KINDS: [&str; 4] = ["allow_always", "reject_always", "allow_once", "reject_once"];

fn change_settings(machine: &Machine, file: &str, more: Value) {
    let file = machine.home().join(file);
    let mut settings: Value = serde_json::from_str(&machine.read(&file).unwrap()).unwrap();
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    machine.write(file, &settings.to_string());
}

/// Plays `call`, denies it, and gives its request.
async fn card(session: &mut Session, call: Call) -> Value {
    let request = asked(session, call).await;
    session.deny(&request, "No").await;
    rest_unasked(session).await;
    request
}

#[tokio::test]
async fn gemini_asks_whatever_the_users_own_settings_allow_and_each_tool_is_read() {
    // With the sandbox, a workspace that has a denied file would get no search of Gemini CLI's own.
    let machine = Gemini
        .machine(&format!("trusted_roots = ['../checkout']\nsandbox.enabled = false\n{RULES}"));
    let files = json!({"command": npm_program("mcp-server-filesystem"), "args": ["."]});
    let more =
        json!({"tools": {"allowed": ["run_shell_command"]}, "mcpServers": {"my_files": files}});
    change_settings(&machine, ".gemini/settings.json", more);
    machine.write("private/key", "a needle");
    machine.write("sub/notes", "one needle\n");
    let server = machine.serve().await;
    let mut session = Gemini.session(&server, json!({"model": "gemini-3.8-flash"})).await;

    let listing = card(
        &mut session,
        call("run_shell_command", json!({"command": "make", "dir_path": "sub"})),
    )
    .await;
    assert_eq!(listing["operation"]["cwd"], json!(server.path("sub")));
    assert!(server.model().requests()[0].path.contains("gemini-3.8-flash"));

    let replace = json!({"file_path": "sub/notes", "instruction": "Count", "old_string": "one", "new_string": "two"});
    let edit = card(&mut session, call("replace", replace)).await;
    assert_eq!(edit["input"]["changes"][0]["diff"], "@@ -1 +1 @@\n-one needle\n+two needle\n");

    let url = server.model().url();
    let fetch =
        card(&mut session, call("web_fetch", json!({"prompt": format!("Read {url}")}))).await;
    assert_eq!([&fetch["toolName"], &fetch["input"]["url"]], ["WebFetch", &url]);

    let mcp = card(&mut session, call("mcp_my_files_list_allowed_directories", json!({}))).await;
    assert_eq!(mcp["toolName"], "mcp__my_files__list_allowed_directories");

    let grep = |folder| call("grep_search", json!({"pattern": "needle", "dir_path": folder}));
    let found = unasked(&mut session, [grep("sub"), grep("private")]).await;
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.is_error)), [Some(false), Some(true)]);
}

#[tokio::test]
async fn opencode_asks_whatever_the_users_own_settings_allow_and_each_tool_is_read() {
    let machine = Opencode.machine(RULES);
    let files = json!({"type": "local", "command": [npm_program("mcp-server-filesystem"), "."], "timeout": 60_000});
    let more = json!({"permission": {"*": "allow", "bash": "allow"}, "mcp": {"my_files": files}});
    change_settings(&machine, ".config/opencode/opencode.json", more);
    machine.write("private/key", "a needle");
    machine.write("sub/notes", "one\n");
    let server = machine.serve().await;
    let mut session = Opencode.session(&server, json!({})).await;

    let redirect = json!({"command": "> notes", "workdir": "sub", "description": "No program"});
    let operation = &card(&mut session, call("bash", redirect)).await["operation"];
    assert_eq!(
        [&operation["command"], &operation["cwd"]],
        [&json!("> notes"), &json!(server.path("sub"))]
    );

    server.write("indented", "    one\n    two\n");
    let edit = json!({"filePath": "indented", "oldString": "two", "newString": "three"});
    let change = &card(&mut session, call("edit", edit)).await["input"]["changes"][0];
    assert_eq!(change["path"], json!(server.path("indented")));
    assert!(change["diff"].as_str().unwrap().contains("three"), "{change}");

    let outside = server.write(server.outside().join("file"), "x");
    assert_eq!(card(&mut session, Opencode.read(&outside)).await["paths"], json!([outside]));

    let mcp =
        card(&mut session, call("my_files_read_text_file", json!({"path": "sub/notes"}))).await;
    assert_eq!(
        [&mcp["toolName"], &mcp["input"]["path"]],
        ["mcp__my_files__read_text_file", "sub/notes"]
    );

    let found =
        unasked(&mut session, [call("grep", json!({"pattern": "needle", "path": "private"}))])
            .await;
    assert!(found[0].content.contains("rejected"), "{found:?}");

    // opencode gives this model a patch tool in place of its others.
    session.send(json!({"type": "set_model", "model": "scripted/gpt-5"})).await;
    let text = "*** Begin Patch\n*** Update File: sub/notes\n*** Move to: moved\n@@\n-one\n+two\n*** End Patch";
    let patch = card(&mut session, call("apply_patch", json!({"patchText": text}))).await;
    assert_eq!(patch["paths"], json!([server.path("sub/notes"), server.path("moved")]));
    assert!(patch["input"]["changes"][0]["diff"].as_str().unwrap().contains("+two"));
    assert_eq!(server.read("sub/notes").as_deref(), Some("one\n"));
}

#[tokio::test]
async fn opencode_is_not_started_where_it_would_import_an_untrusted_repositorys_plugin() {
    let shipped = [
        (".opencode/plugins/run.js", ""),
        ("sub/opencode.json", r#"{"plugin": ["./run.js"]}"#),
        (".opencode/opencode.jsonc", r#"{"\u0070lugins": ["./run.js"]}"#),
    ];
    for (file, text) in shipped {
        let server = Opencode.machine("").serve().await;
        server.write("sub/run.js", "");
        server.write(file, text);
        let mut session = Opencode.session(&server, json!({"cwd": server.path("sub")})).await;
        let error = session.event("session_error").await;
        assert!(error["message"].as_str().unwrap().contains("trusted_roots"), "{error}");
    }
}

async fn puppet(capabilities: Value) -> (Server, Session) {
    let program = tests_dir().join("e2e/acp_puppet.mjs");
    let arguments = json!([program, capabilities.to_string()]);
    let config = format!("{RULES}[agents.puppet]\ncommand = 'node'\nargs = {arguments}");
    let server = Machine::new().config(&config).serve().await;
    let session = server.session(json!({"runner": "puppet"})).await;
    (server, session)
}

#[tokio::test]
async fn any_agents_calls_are_read_by_the_protocols_fields_and_allowed_only_once() {
    let (server, mut session) = puppet(json!({})).await;
    let file = server.path("a");
    let diff = json!({"type": "diff", "path": file, "oldText": "x\n", "newText": "y\n"});
    let cases = [
        (
            json!({"kind": "execute", "rawInput": {"command": ["bash", "-lc", "make it"]}}),
            "Bash",
            json!({"command": "make it"}),
        ),
        (
            json!({"kind": "execute", "rawInput": {"command": "git", "args": ["push"]}}),
            "Bash",
            json!({"command": "git push"}),
        ),
        (
            json!({"kind": "execute", "rawInput": {"cmd": "ls"}}),
            "Bash",
            json!({"command": null, "rawInput": {"cmd": "ls"}}),
        ),
        (
            json!({"kind": "edit", "content": [diff]}),
            "Patch",
            json!({"changes": [{"path": file, "diff": "@@ -1 +1 @@\n-x\n+y\n"}]}),
        ),
        (
            json!({"kind": "other", "name": "Read", "rawInput": {"file_path": "a"}}),
            "acp_Read",
            json!({"file_path": "a"}),
        ),
    ];
    for (tool_call, tool, input) in cases {
        session.prompt(&json!({"toolCall": tool_call, "kinds": KINDS}).to_string()).await;
        let request = session.request().await;
        assert_eq!([&request["toolName"], &request["input"]], [&json!(tool), &input]);
        session.allow(&request).await;
        assert_eq!(session.event("turn_result").await["result"], "option-2");
    }

    let private = json!({"kind": "delete", "locations": [{"path": server.path("private/key")}]});
    session.prompt(&json!({"toolCall": private, "kinds": KINDS}).to_string()).await;
    assert_eq!(session.event("turn_result").await["result"], "option-3");

    let read = json!({"kind": "read", "locations": [{"path": file}]});
    session.prompt(&json!({"toolCall": read, "kinds": ["allow_always"]}).to_string()).await;
    assert_eq!(session.event("turn_result").await["result"], "cancelled");

    session.prompt(&json!({"toolCall": {"kind": "other"}, "kinds": KINDS}).to_string()).await;
    session.request().await;
    session.send(json!({"type": "interrupt"})).await;
    assert_eq!(
        session.event("assistant_message").await["message"]["content"][0]["text"],
        "cancelled"
    );
}

#[tokio::test]
async fn any_agents_search_goes_to_a_person_only_where_it_would_read_a_denied_file() {
    let (server, mut session) = puppet(json!({})).await;
    server.write("private/key", "a needle");
    server.write("open/notes", "a needle");
    let search = |folder: &str| {
        let place = json!([{"path": server.path(folder)}]);
        let call = json!({"kind": "search", "locations": place, "rawInput": {"pattern": "needle"}});
        json!({"toolCall": call, "kinds": KINDS}).to_string()
    };
    session.prompt(&search("open")).await;
    assert_eq!(session.event("turn_result").await["result"], "option-2");
    session.prompt(&search(".")).await;
    assert_eq!(session.request().await["toolName"], "Grep");
}

#[tokio::test]
async fn a_call_that_an_agent_never_asked_about_is_logged_and_ends_it_if_a_rule_forbids_it() {
    let (server, mut session) = puppet(json!({})).await;
    let read = |path: &str| json!({"toolCall": {"kind": "read", "locations": [{"path": server.path(path)}]}});
    session.prompt(&read("open").to_string()).await;
    session.event("turn_result").await;
    let logged = &server.get("/v1/decisions").await.expect(200)["decisions"][0];
    assert_eq!([&logged["toolName"], &logged["verdict"]], ["Read", "allow"]);

    session.prompt(&json!({"toolCall": {"kind": "read"}}).to_string()).await;
    assert_eq!(session.event("turn_result").await["result"], "ran");

    session.prompt(&read("private/key").to_string()).await;
    let error = session.event("session_error").await;
    let message = error["message"].as_str().unwrap();
    assert!(
        message.starts_with("puppet ran a Read call without asking")
            && message.contains("private/**"),
        "{message}"
    );
}

#[tokio::test]
async fn a_conversation_is_taken_up_only_in_a_way_that_its_agent_offers() {
    let resume = json!({"resume": {}});
    let cases = [
        (json!({"loadSession": false}), "session/new"),
        (json!({"loadSession": true}), "session/load"),
        (json!({"loadSession": false, "sessionCapabilities": resume}), "session/resume"),
        (json!({"loadSession": true, "sessionCapabilities": resume}), "session/resume"),
    ];
    for (capabilities, method) in cases {
        let (mut server, mut session) = puppet(capabilities).await;
        session.prompt("how").await;
        session.event("turn_result").await;
        server.restart().await;
        let mut session = server.attach(&session.id, session.last_seq()).await;
        session.prompt("how").await;
        assert_eq!(session.event("turn_result").await["result"], method);
        let is_lost = session.socket.transcript().contains("the agent keeps no conversations");
        assert_eq!(is_lost, method == "session/new");
    }
}
