//! What a whole process costs, beside the cheapest that there is.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::compare;
use super::server::Home;
use crate::command::on_path;

fn microseconds_to_run(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} failed");
    Ok(started.elapsed().as_secs_f64() * 1e6)
}

fn spawning_true(home: &Home) -> Result<f64> {
    microseconds_to_run(&mut home.command(&on_path("true").context("`true` is not on PATH")?, &[]))
}

pub fn start(binary: &Path) -> Result<()> {
    let home = Home::new()?;
    home.serve(binary)?.load(json!({"sessions": 10_000, "detach": true}), "residentMib")?;
    let first = home.serve(binary)?.get("/v1/sessions")?["sessions"][0]["id"].take();
    let path = format!("/v1/sessions/{}", first.as_str().context("no session")?);
    compare("start to first answer, 10,000 stored sessions", "spawning `true`", 31, || {
        let yardstick = spawning_true(&home)?;
        let started = Instant::now();
        let server = home.serve(binary)?;
        server.get(&path)?;
        Ok((started.elapsed().as_secs_f64() * 1e6, yardstick))
    })
}

pub fn hook(binary: &Path) -> Result<()> {
    let home = Home::new()?;
    let rules = |pattern: &str, count: usize| -> Vec<String> {
        (0..count).map(|number| pattern.replace('#', &number.to_string())).collect()
    };
    let allow = json!(
        [
            rules("Bash(tool# build *)", 119),
            rules("Bash(cargo test *)", 1),
            rules("Edit(src/part#/**)", 20)
        ]
        .concat()
    );
    let deny =
        json!([rules("Bash(tool# publish *)", 40), rules("Read(./secret#/**)", 20)].concat());
    fs::write(
        home.path("data/askfirst.toml"),
        format!("[permissions]\nallow = {allow}\ndeny = {deny}\n"),
    )?;
    let payload = json!({
        "hook_event_name": "PreToolUse", "session_id": "benchmark", "cwd": home.path("work"),
        "permission_mode": "default", "tool_name": "Bash", "tool_use_id": "call",
        "tool_input": {"command": "cargo test --quiet 2>&1 | tail -n 20"},
    });
    fs::write(home.path("payload.json"), payload.to_string())?;

    let _server = home.serve(binary)?;
    compare("the PreToolUse hook, 200 rules", "spawning `true`", 501, || {
        let mut hook = home.command(binary, &["hook", "claude"]);
        hook.stdin(File::open(home.path("payload.json"))?);
        Ok((microseconds_to_run(&mut hook)?, spawning_true(&home)?))
    })
}
