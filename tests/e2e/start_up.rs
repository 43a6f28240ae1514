//! A server on a machine that has never run one.

use askfirst_tests::{Machine, json};

#[tokio::test]
async fn a_first_start_needs_no_configuration_and_has_no_sessions() {
    let server = Machine::new().serve().await;
    assert_eq!(server.get("/v1/sessions").await.expect(200), json!({"sessions": []}));
}

#[tokio::test]
async fn a_fault_in_the_configuration_stops_the_start_and_shows_its_line() {
    let cases = [
        ("\nrots = []", "line 2", "unknown field `rots`"),
        ("[permissions]\ndeny = ['Bash(rm']", "line 2", "Bash(rm"),
        ("default_preset = 'all'", "line 1", "`read-only`"),
        ("approval_timeout_ms = 2147483648", "line 1", "2147483647"),
        ("public_url = 'https://box.example/inbox'", "line 1", "no path"),
        ("[mcp.files]\nargs = []", "line 1", "either `command`"),
        ("default_runner = 'nobody'", "default_runner", "builtin"),
        (
            "disable_bypass = true\ndefault_preset = 'danger-full-access'",
            "disable_bypass",
            "forbids",
        ),
    ];
    for (toml, place, cause) in cases {
        let output = Machine::new().config(toml).run(&["serve", "--listen", "127.0.0.1:0"]).await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{toml}");
        assert!(output.stderr.contains(place) && output.stderr.contains(cause), "{output:?}");
    }
}

#[tokio::test]
async fn a_configuration_saved_on_windows_reads_like_a_clean_one() {
    let toml = "\u{feff}# Mine\r\n  default_preset  =  \"workspace-write\"  \r\n\r\n";
    let server = Machine::new().config(toml).serve().await;
    let settings = server.get("/api/settings/general").await.expect(200);
    assert_eq!(settings["permissionPreset"], "workspace-write");
}

#[tokio::test]
async fn started_at_home_the_server_has_no_root_and_says_how_to_name_one() {
    let machine = Machine::new();
    let server = machine.clone().env("HOME", machine.checkout()).serve().await;
    server.create_session(json!({"runner": "builtin"})).await.expect_error(403, "--root DIR");
}

#[tokio::test]
async fn the_schema_of_the_configuration_names_every_table_and_takes_no_other_key() {
    let output = Machine::new().run(&["schema"]).await;
    let schema: askfirst_tests::Value = serde_json::from_str(&output.stdout).unwrap();
    for key in ["roots", "permissions", "model", "agents", "mcp", "jobs", "webhooks"] {
        assert!(schema["properties"][key].is_object(), "{key}");
    }
    assert_eq!(schema["additionalProperties"], false);
}
