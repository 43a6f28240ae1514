//! The preset of new `/api` sessions.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use askfirst_tests::{Machine, Response, Server, Value, WebSession, json};
use futures::future::join_all;

const ROUTE: &str = "/api/settings/general";

fn file(machine: &Machine) -> PathBuf {
    machine.data().join("web-ui/settings.json")
}

async fn save(server: &Server, preset: &str) -> Response {
    server.put(ROUTE, json!({"permissionPreset": preset})).await
}

async fn saved(server: &Server) -> Value {
    server.get(ROUTE).await.expect(200)["permissionPreset"].take()
}

async fn preset_of(server: &Server, session: &WebSession) -> Value {
    session.snapshot(server).await["state"]["permissionPreset"].take()
}

#[tokio::test]
async fn without_the_file_the_configured_default_applies_and_else_read_only() {
    let cases = [("", "read-only"), ("default_preset = 'workspace-write'", "workspace-write")];
    for (config, preset) in cases {
        let server = Machine::new().config(config).serve().await;
        assert_eq!(saved(&server).await, preset);
        assert_eq!(preset_of(&server, &WebSession::create(&server, json!({})).await).await, preset);
    }
}

#[tokio::test]
async fn a_saved_default_is_private_and_reaches_only_new_web_sessions_in_any_project() {
    let mut server = Machine::new().serve().await;
    let draft = WebSession::create(&server, json!({})).await;
    let answer = save(&server, "workspace-write").await.expect(200);
    assert_eq!(answer, json!({"permissionPreset": "workspace-write"}));
    assert_eq!(
        serde_json::from_str::<Value>(&server.read(file(&server)).unwrap()).unwrap(),
        answer
    );
    assert_eq!(file(&server).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(preset_of(&server, &draft).await, "read-only");

    server.restart().await;
    assert_eq!(preset_of(&server, &draft).await, "read-only");
    let project = server.write("other/README", "");
    let new = WebSession::create(&server, json!({"cwd": project.parent()})).await;
    assert_eq!(preset_of(&server, &new).await, "workspace-write");
    let v1 = server.create_session(json!({"runner": "builtin"})).await.expect(201);
    assert_eq!(v1["session"]["permissionMode"], "default");
    assert!(server.model().requests().is_empty());
}

#[tokio::test]
async fn a_missing_or_invalid_preset_or_an_extra_field_is_refused() {
    let server = Machine::new().serve().await;
    let bodies = [
        json!({}),
        json!({"permissionPreset": "all"}),
        json!({"permissionPreset": null}),
        json!({"permissionPreset": ["read-only"]}),
        json!({"permissionPreset": "read-only", "theme": "dark"}),
    ];
    for body in bodies {
        server.put(ROUTE, body).await.expect_code(400, "invalid_permission_preset");
    }
    assert!(!file(&server).exists());
}

#[tokio::test]
async fn an_invalid_file_stops_new_sessions_but_no_existing_one_until_a_put_repairs_it() {
    let mut server = Machine::new().serve().await;
    let existing = WebSession::create(&server, json!({})).await;
    for text in ["", "{", "{}", r#"["read-only"]"#, r#"{"permissionPreset": "all"}"#] {
        server.write(file(&server), text);
        server.get(ROUTE).await.expect_code(500, "settings_unreadable");
        server.post("/api/sessions", json!({})).await.expect_code(500, "settings_unreadable");
    }
    server.restart().await;
    assert_eq!(preset_of(&server, &existing).await, "read-only");
    save(&server, "read-only").await.expect(200);
    WebSession::create(&server, json!({})).await;

    server
        .write(file(&server), "\u{feff}{\r\n\t\"permissionPreset\" : \"workspace-write\"\r\n}\r\n");
    assert_eq!(saved(&server).await, "workspace-write");
    fs::remove_file(file(&server)).unwrap();
    fs::create_dir(file(&server)).unwrap();
    server.post("/api/sessions", json!({})).await.expect_code(500, "settings_unreadable");
}

#[tokio::test]
async fn a_write_that_fails_leaves_the_saved_default() {
    let machine = Machine::new();
    machine.write(file(&machine), r#"{"permissionPreset": "workspace-write"}"#);
    let folder = machine.data().join("web-ui");
    let server =
        machine.mounts(&["--ro-bind".as_ref(), folder.as_ref(), folder.as_ref()]).serve().await;
    save(&server, "danger-full-access").await.expect_code(500, "save_failed");
    assert_eq!(saved(&server).await, "workspace-write");
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_at_once_from_two_servers_leave_one_whole_file_and_the_last_wins() {
    let machine = Machine::new();
    let servers = [machine.serve().await, machine.serve().await];
    let writes =
        servers.iter().cycle().zip(["read-only", "workspace-write", "read-only"].repeat(6));
    join_all(writes.map(async |(server, preset)| {
        save(server, preset).await.expect(200);
        saved(server).await
    }))
    .await;
    save(&servers[0], "danger-full-access").await.expect(200);
    assert_eq!(saved(&servers[1]).await, "danger-full-access");
    assert_eq!(machine.data().join("web-ui").read_dir().unwrap().count(), 1);
}
