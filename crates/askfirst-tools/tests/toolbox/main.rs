//! What happens between a permit and its use, a moment that no client of the server can reach.

#![allow(clippy::unwrap_used, reason = "failing is their job")]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;

use askfirst_policy::{Mode, Preset};
use askfirst_session::{Call, Gateway, GatewayConfig, Session, WebSession};
use askfirst_store::MemoryStore;
use askfirst_tools::{Environment, McpServers, ToolError, Toolbox, Tools};
use serde_json::json;
use tempfile::TempDir;

/// `workspace/src/a` and `outside/a`, which both hold `old`.
struct Fixture {
    root: TempDir,
    session: Session,
    toolbox: Toolbox,
    _gateway: Gateway,
}

impl Fixture {
    async fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["workspace/src", "outside"].map(|name| root.path().join(name)) {
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("a"), "old").unwrap();
        }
        let config = GatewayConfig { roots: vec![root.path().into()], ..GatewayConfig::default() };
        let gateway = Gateway::new(config, Arc::new(MemoryStore::default()));
        let cwd = root.path().join("workspace").display().to_string();
        let web = WebSession { cwd, preset: Preset::WorkspaceWrite, ..WebSession::default() };
        let session = gateway.create_web(web).await.unwrap();
        let tools = Tools::new(Environment::inherited(), McpServers::default());
        Self { root, toolbox: tools.for_session(session.link()), session, _gateway: gateway }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }
}

fn write() -> Call {
    Call::new("Write", json!({"file_path": "src/a", "content": "new"}))
}

#[tokio::test]
async fn a_link_that_appears_after_the_permit_is_never_followed() {
    let calls = [
        write(),
        Call::new("Read", json!({"file_path": "src/a"})),
        Call::new("Grep", json!({"pattern": "old", "path": "src/a"})),
    ];
    for (swapped, target) in [("workspace/src/a", "outside/a"), ("workspace/src", "outside")] {
        for call in &calls {
            let fixture = Fixture::new().await;
            let allowed = fixture.toolbox.request(call.clone()).await.unwrap();
            fs::rename(fixture.path(swapped), fixture.path("moved")).unwrap();
            symlink(fixture.path(target), fixture.path(swapped)).unwrap();

            let error = fixture.toolbox.run(allowed).await.unwrap_err().to_string();
            assert!(error.contains("symbolic link"), "{swapped}, {call:?}: {error}");
            assert_eq!(fs::read_to_string(fixture.path("outside/a")).unwrap(), "old");
        }
    }
}

#[tokio::test]
async fn a_permit_does_nothing_once_the_mode_has_changed() {
    let fixture = Fixture::new().await;
    let allowed = fixture.toolbox.request(write()).await.unwrap();
    fixture.session.set_mode(Mode::Plan).await.unwrap();
    assert!(matches!(fixture.toolbox.run(allowed).await, Err(ToolError::Void(_))));
    assert_eq!(fs::read_to_string(fixture.path("workspace/src/a")).unwrap(), "old");
}

#[tokio::test]
async fn of_two_writes_prepared_from_one_content_only_one_is_made() {
    let fixture = Fixture::new().await;
    let toolbox = &fixture.toolbox;
    let (one, other) = (toolbox.request(write()).await, toolbox.request(write()).await);
    let results = tokio::join!(toolbox.run(one.unwrap()), toolbox.run(other.unwrap()));
    assert!(
        matches!(
            results,
            (Ok(_), Err(ToolError::Changed { .. })) | (Err(ToolError::Changed { .. }), Ok(_))
        ),
        "{results:?}"
    );
    assert_eq!(fs::read_dir(fixture.path("workspace/src")).unwrap().count(), 1);
}
