//! Drives the built-in runner's tools through model `direct`.

use askfirst_tests::{Call, Machine, Server, Session, Value, call, eventually, in_order, json};

/// What a call gave: its output, or its error.
pub type Output = Result<String, String>;

pub fn on_host(command: &str) -> Call {
    call("Bash", json!({"command": command, "dangerouslyDisableSandbox": true}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Call {
    call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// A `direct` session in the checkout.
pub async fn direct(server: &Server, mode: &str) -> Session {
    direct_with(server, json!({"permissionMode": mode})).await
}

pub async fn direct_with(server: &Server, mut fields: Value) -> Session {
    (fields["runner"], fields["model"]) = (json!("builtin"), json!("direct"));
    server.session(fields).await
}

pub trait Drive {
    /// Starts a turn of one call.
    async fn begin(&mut self, call: Call);

    /// Waits for the end of the turn, and gives its last output. A request fails the test.
    async fn output(&mut self) -> Output;

    /// Runs a call that nobody must be asked about.
    async fn unasked(&mut self, call: Call) -> Output {
        self.begin(call).await;
        self.output().await
    }

    /// Starts a call that must wait, and gives its request.
    async fn held(&mut self, call: Call) -> Value;

    /// Runs a call that must wait, and allows it.
    async fn approved(&mut self, call: Call) -> Output;
}

impl Drive for Session {
    async fn begin(&mut self, call: Call) {
        self.prompt(&in_order([call])).await;
    }

    async fn output(&mut self) -> Output {
        let ends = |e: &Value| e["type"] == "permission_requested" || e["type"] == "turn_result";
        let end = self.event_where(ends).await;
        assert_eq!(end["type"], "turn_result", "it asked:\n{}", self.socket.transcript());
        let result = &self.seen("user_message").pop().unwrap()["message"]["content"][0];
        let text = result["content"].as_str().unwrap_or_else(|| panic!("no call ran: {end}"));
        if result["is_error"] == true { Err(text.into()) } else { Ok(text.into()) }
    }

    async fn held(&mut self, call: Call) -> Value {
        self.begin(call).await;
        self.request().await
    }

    async fn approved(&mut self, call: Call) -> Output {
        let request = self.held(call).await;
        self.allow(&request).await;
        self.output().await
    }
}

#[track_caller]
pub fn assert_fails(output: Output, words: &str) {
    assert!(
        output.as_ref().is_err_and(|error| error.contains(words)),
        "expected an error with {words:?}, and got {output:?}"
    );
}

/// The names in a folder, in order.
pub fn listing(folder: impl AsRef<std::path::Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Waits until exactly `count` processes run `sleep`.
pub async fn sleepers(machine: &Machine, count: usize) {
    let running = || machine.processes().iter().filter(|process| process.is("sleep")).count();
    eventually(&format!("{count} sleeping processes"), async || (running() == count).then_some(()))
        .await;
}
