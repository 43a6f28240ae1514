//! The smallest agent: it runs each argument as a shell line, once askfirst has allowed it.
//!
//! ```sh
//! export ASKFIRST_URL=http://127.0.0.1:7483 ASKFIRST_TOKEN=$(cat "$ASKFIRST_HOME/agent-token")
//! cargo run -p askfirst-client --example agent -- 'date' 'touch hello'
//! ```

use std::env;
use std::error::Error;
use std::path::Path;

use askfirst_client::{Client, NotAllowed};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

#[derive(Serialize, Deserialize)]
struct Bash {
    command: String,
}

/// Gives what a model would be told about each line.
pub async fn work(
    client: &Client,
    folder: &Path,
    lines: Vec<String>,
) -> Result<Vec<String>, Box<dyn Error>> {
    let gate = client.gate_for(format!("example agent {}", std::process::id()), folder);
    let mut results = Vec::new();
    for command in lines {
        match gate.ask("Bash", Bash { command }).await {
            Ok(Bash { command }) => {
                let mut shell = Command::new("sh");
                let output = shell.args(["-c", &command]).current_dir(folder).output().await?;
                results.push(String::from_utf8_lossy(&output.stdout).trim_end().to_owned());
            }
            Err(refusal) => {
                results.push(refusal.to_string());
                if let NotAllowed::Denied { stop: true, .. } = refusal {
                    break;
                }
            }
        }
    }
    Ok(results)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let client = Client::new(&env::var("ASKFIRST_URL")?, env::var("ASKFIRST_TOKEN")?)?;
    let results = work(&client, &env::current_dir()?, env::args().skip(1).collect()).await?;
    println!("{}", results.join("\n"));
    Ok(())
}
