//! What a sandboxed `true` costs, beside bubblewrap alone with the same mounts.
//!
//! askfirst's side is a whole call: verdict, log entry in memory, plan, placeholders, filter,
//! command and clearing up. Bubblewrap's side is `bwrap MOUNTS bash -c true` with its output
//! captured, and all else made beforehand. The two take turns, so that noise falls on both.

#[cfg(not(target_os = "linux"))]
fn main() -> Result<(), askfirst_tools::NoSandbox> {
    Err(askfirst_tools::NoSandbox::UnsupportedSystem)
}

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(linux::report())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::error::Error;
    use std::fs;
    use std::path::Path;
    use std::process::Command;
    use std::sync::Arc;
    use std::time::{Duration, Instant};

    use askfirst_policy::Preset;
    use askfirst_session::{Call, Gateway, GatewayConfig, WebSession};
    use askfirst_store::MemoryStore;
    use askfirst_tools::sandbox::{Confinement, Plan};
    use askfirst_tools::{Environment, McpServers, Tools};
    use serde_json::json;

    const ROUNDS: usize = 200;
    const WARM_UP: usize = 10;

    pub async fn report() -> Result<(), Box<dyn Error>> {
        println!("medians of {ROUNDS}\npreset           mounts  bubblewrap  askfirst  ratio");
        measure("read-only", Preset::ReadOnly).await?;
        measure("workspace-write", Preset::WorkspaceWrite).await
    }

    async fn measure(name: &str, preset: Preset) -> Result<(), Box<dyn Error>> {
        let (workspace, temp) = (tempfile::tempdir()?, tempfile::tempdir()?);
        fs::create_dir(workspace.path().join(".git"))?;
        let config =
            GatewayConfig { roots: vec![workspace.path().into()], ..GatewayConfig::default() };
        let gateway = Gateway::new(config, Arc::new(MemoryStore::default()));
        let cwd = workspace.path().display().to_string();
        let session =
            gateway.create_web(WebSession { cwd, preset, ..WebSession::default() }).await?;
        let environment = Environment::inherited();
        let tools = Tools::new(environment.clone(), McpServers::default());
        let toolbox = tools.for_session(session.link());
        let plan = Plan::new(Confinement {
            rules: &session.link().path_rules().await?,
            environment: &environment,
            temp: (preset != Preset::ReadOnly).then(|| temp.path()),
            seen_by_person: false,
        });

        let (mut theirs, mut ours) = (Vec::new(), Vec::new());
        for _ in 0..WARM_UP + ROUNDS {
            theirs.push(bare(tools.sandbox()?, &plan)?);
            let started = Instant::now();
            toolbox.call(Call::new("Bash", json!({"command": "true"}))).await?;
            ours.push(started.elapsed());
        }
        let (mounts, theirs, ours) = (plan.mounts.len(), median_ms(theirs), median_ms(ours));
        println!("{name:<16} {mounts:>6} {theirs:>8.2} ms {ours:>6.2} ms {:>6.2}", ours / theirs);
        Ok(())
    }

    fn bare(bubblewrap: &Path, plan: &Plan) -> Result<Duration, Box<dyn Error>> {
        plan.placeholders.iter().try_for_each(fs::create_dir)?;
        let mut command = Command::new(bubblewrap);
        command.env_clear().envs(&plan.environment).args(plan.arguments());
        command.args(["--", "bash", "--norc", "-c", "true"]);
        let started = Instant::now();
        let output = command.output()?;
        let took = started.elapsed();
        plan.placeholders.iter().rev().try_for_each(fs::remove_dir)?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(took)
    }

    fn median_ms(mut times: Vec<Duration>) -> f64 {
        let times = &mut times[WARM_UP..];
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    }
}
