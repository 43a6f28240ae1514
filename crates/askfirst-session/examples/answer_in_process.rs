//! Subscribes to a session and answers its requests, all in one process.

use askfirst_session::wire::{CreateSessionRequest, Decision};
use askfirst_session::{Call, Gateway, GatewayConfig};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gateway = Gateway::in_memory(GatewayConfig::default());
    let session = gateway.create(CreateSessionRequest::new(".")).await?;
    let agent = session.link();

    let mut events = session.events();
    tokio::spawn(async move {
        while let Ok(request) = events.next_request().await {
            let decision = match request.tool_name.as_str() {
                "Write" => Decision::allow(),
                _ => Decision::deny("Only writes today"),
            };
            // This fails if someone else answered first.
            session.decide(&request.id, decision, "my reviewer").await.ok();
        }
    });

    let write = Call::new("Write", json!({"file_path": "notes.md", "content": "Hello"}));
    assert_eq!(agent.authorize(write).await?.redeem()?.tool_name(), "Write");
    let refused = agent.authorize(Call::new("Bash", json!({"command": "make install"}))).await;
    assert!(refused.is_err_and(|denial| denial.message == "Only writes today"));
    Ok(())
}
