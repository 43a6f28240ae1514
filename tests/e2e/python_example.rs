//! The Python script that asks the gate.

use askfirst_tests::{Machine, json, tests_dir};

#[tokio::test]
async fn the_script_runs_what_a_person_allowed_and_nothing_that_was_denied() {
    let server = Machine::new().serve().await;
    let mut inbox = server.events("/v1/inbox/events").await;
    let edit = json!({"behavior": "allow", "updatedInput": {"command": "touch edited"}});
    for (decision, code) in [(json!({"behavior": "deny"}), 1), (edit, 0)] {
        let mut python = server.program("python3");
        python.arg(tests_dir().join("../crates/askfirst/examples/gate.py")).arg("touch asked");
        python.env("ASKFIRST_URL", server.url()).env("ASKFIRST_TOKEN", server.agent_token());
        let output = tokio::spawn(python.output());

        let entry = inbox.until(|frame| frame["type"] == "permission_requested").await.data;
        let session = entry["sessionId"].as_str().unwrap();
        server.resolve(session, &entry["request"], decision).await.expect(200);
        assert_eq!(output.await.unwrap().unwrap().status.code(), Some(code));
    }
    assert_eq!(server.git(&["status", "--porcelain"]), "?? edited\n");
}
