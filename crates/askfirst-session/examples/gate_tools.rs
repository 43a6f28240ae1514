//! Gates your own agent's tools, with no HTTP and no SQLite.

use askfirst_session::policy::{RuleList, RuleSet};
use askfirst_session::wire::CreateSessionRequest;
use askfirst_session::{Call, Gateway, GatewayConfig};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut rules = RuleSet::default();
    rules.add(RuleList::Allow, "Bash(cargo test *)".parse()?);
    rules.add(RuleList::Deny, "Bash(git push *)".parse()?);
    let gateway = Gateway::in_memory(GatewayConfig { rules, ..GatewayConfig::default() });
    let agent = gateway.create(CreateSessionRequest::new(".")).await?.link();

    // A call that no rule decides would wait here for a person.
    let permit = agent.authorize(Call::new("Bash", json!({"command": "cargo test -q"}))).await?;
    // Run what the grant holds, not what you asked for: a person may have edited it.
    assert_eq!(permit.redeem()?.input()["command"], "cargo test -q");

    let refused = agent.authorize(Call::new("Bash", json!({"command": "git -C . push"}))).await;
    assert!(refused.is_err_and(|denial| denial.message.contains("Bash(git push *)")));
    Ok(())
}
