//! `askfirst doctor`: each part is tried, and what is missing comes with its cure.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use askfirst_model::{Message, ModelClient, ModelConfig, ModelError, Request, Step, Tool};
use askfirst_runner::builtin::Builtin;
use askfirst_runner::process::{AgentProgram, Pipes, check_isolation};
use askfirst_session::Runner;
use askfirst_store::Spool;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::hook::install;
use crate::config::Config;
use crate::discovery::{self, running_servers};
use crate::places::Places;
use crate::terminal::{Ink, Paint, one_line};
use crate::{config_file, wiring};

/// How long an agent or the model has to answer.
const PATIENCE: Duration = Duration::from_secs(60);

const MOST_VERSION_BYTES: u64 = 200;

/// What works, or what does not and how to get it.
type Finding = Result<String, String>;

pub async fn run(places: &Places) -> Result<()> {
    let mut config = match Config::load(places) {
        Ok(config) => config,
        Err(error) => {
            let notices =
                config_file::read(places).map(|it| it.configured.notices).unwrap_or_default();
            notices.into_iter().try_for_each(|notice| report("config", Err(notice)))?;
            return Err(error);
        }
    };
    let gateway = wiring::gateway_config(places, &mut config, Vec::new())?;

    let file = places.config();
    let absent = if file.exists() { "" } else { " (absent, so the defaults apply)" };
    report("config", Ok(format!("{}{absent}", file.display())))?;
    servers(places).await?;
    if let Some(file) = Spool::of(&places.data_dir).unreadable() {
        let file = file.display();
        report(
            "log",
            Err(format!("some of the hooks' entries could not be read. They are in {file}.")),
        )?;
    }

    for (name, runner) in &gateway.runners {
        let found = match name.as_str() {
            Builtin::NAME => Ok("part of askfirst".to_owned()),
            _ => agent(&**runner, program(places, &config, name)).await,
        };
        let default = if *name == gateway.default_runner { ", the default runner" } else { "" };
        report(name, found.map(|found| found + default))?;
    }
    hooks(places, sandbox(places, &config).is_ok()).await?;
    report("model", model(config.model.clone()).await)?;
    report("sandbox", sandbox(places, &config))?;
    Ok(report("isolation", isolation(&config).await)?)
}

async fn servers(places: &Places) -> Result<()> {
    let addresses = running_servers(&places.data_dir);
    if addresses.is_empty() {
        report("server", Err("not running. Start it with `askfirst serve`.".to_owned()))?;
    }
    addresses.iter().try_for_each(|address| report("server", Ok(format!("http://{address}"))))?;
    for client in discovery::clients(places, &places.approver_token())? {
        let notices = timeout(PATIENCE, client.server()).await.into_iter().flatten();
        notices.flat_map(|info| info.notices).try_for_each(|it| report("server", Err(it)))?;
    }
    Ok(())
}

/// One line for each agent that the user could start in this folder.
async fn hooks(places: &Places, has_sandbox: bool) -> Result<()> {
    let folder = std::env::current_dir()?;
    for dialect in install::agents_here() {
        let name = dialect.name();
        let found = match install::check(places, dialect, &folder).await {
            Ok(true) if has_sandbox => {
                Ok(format!("{name}'s is in force in this folder, with the sandbox"))
            }
            Ok(true) => Ok(format!("{name}'s is in force in this folder, with no sandbox")),
            Ok(false) => Err(format!(
                "{name}'s is in force, but the agent's own settings keep its commands out of the sandbox"
            )),
            Err(why) => Err(format!("{name}'s is not in force: {why}")),
        };
        report("hook", found)?;
    }
    Ok(())
}

fn report(part: &str, finding: Finding) -> io::Result<()> {
    let (ink, mark, text) = match finding {
        Ok(text) => (Ink::Green, "ok", text),
        Err(text) => (Ink::Yellow, "no", text),
    };
    let mark = Paint::for_stdout().with(ink, mark);
    writeln!(io::stdout(), "{mark}  {:<10} {}", one_line(part), one_line(&text))
}

fn program(places: &Places, config: &Config, name: &str) -> AgentProgram {
    let mut settings = config.agents.get(name).cloned().unwrap_or_default();
    // Isolation has a line of its own.
    settings.isolate = false;
    let secrets = wiring::runners::secrets(places, config);
    AgentProgram { name: name.to_owned(), install_hint: String::new(), settings, secrets }
}

async fn agent(runner: &dyn Runner, program: AgentProgram) -> Finding {
    runner.check_installed().map_err(|missing| missing.0)?;
    let path = program.locate().map_err(|missing| missing.to_string())?;
    let started = program.spawn("/".as_ref(), |command| {
        command.arg("--version");
    });
    let (process, Pipes { stdin, stdout }) = started.await.map_err(|why| why.to_string())?;
    drop(stdin);
    let (mut said, mut stdout) = (Vec::new(), stdout.take(MOST_VERSION_BYTES));
    timeout(PATIENCE, stdout.read_to_end(&mut said)).await.ok();
    let said = String::from_utf8_lossy(&said);
    match said.lines().map(str::trim).find(|line| !line.is_empty()) {
        Some(version) => Ok(format!("{version} at {}", path.display())),
        None => {
            let problem = format!("is at {}, but `--version` printed nothing", path.display());
            Err(process.fail(problem).await.to_string())
        }
    }
}

async fn model(config: Option<ModelConfig>) -> Finding {
    let client = config.map(ModelClient::new).ok_or(
        "none is set, so the built-in runner takes only `!COMMAND` prompts and auto mode has no \
         classifier. Add a [model] table to askfirst.toml.",
    )?;
    let name = client.name();
    let late = Err(format!("it took over {PATIENCE:?}"));
    match timeout(PATIENCE, call_a_tool(&client)).await.unwrap_or(late) {
        Ok(how) => {
            Ok(format!("{name} answers and calls tools{how} (key: {})", client.key_source()))
        }
        Err(why) => Err(format!("{name} does not work: {why}. Check [model] in askfirst.toml.")),
    }
}

/// Has the model call a tool that does nothing, and gives any condition that the endpoint set.
async fn call_a_tool(client: &ModelClient) -> Result<&'static str, String> {
    let tools = &[Tool {
        name: "ready".to_owned(),
        description: "Reports that you can call tools.".to_owned(),
        input_schema: serde_json::json!({"type": "object"}),
    }];
    let messages = &[Message::user_text("Call the tool `ready` now.")];
    let mut exchange = client.start(&Request { messages, tools, ..Request::default() });
    let mut how = "";
    loop {
        match exchange.next().await.map_err(|error| error.to_string())? {
            Step::Event(_) => {}
            // The only refusal that is tried again is the one that asks for this.
            Step::Retrying { error: ModelError::Refused { .. }, .. } => {
                how = ", with reasoning off"
            }
            Step::Retrying { error, .. } => return Err(error.to_string()),
            Step::Done(reply) if reply.tool_calls().any(|call| call.input.is_ok()) => {
                return Ok(how);
            }
            Step::Done(_) => return Err("it answers, but did not call a tool when told to".into()),
        }
    }
}

fn sandbox(places: &Places, config: &Config) -> Finding {
    match wiring::runners::sandbox(places, config).program() {
        Ok(_) if !config.sandbox.enabled => {
            Err("`enabled = false` under [sandbox] leaves only the built-in agent in it".to_owned())
        }
        Ok(program) => Ok(format!("commands run in {}", program.display())),
        Err(why) => {
            Err(format!("commands run on the host, and ask unless a rule covers them: {why}"))
        }
    }
}

async fn isolation(config: &Config) -> Finding {
    const EXPOSED: &str = "can read the approver token, and so answer requests";
    check_isolation().await.map_err(|why| {
        format!("an agent's own program {EXPOSED}: {why}. It needs bubblewrap, on Linux.")
    })?;
    let exempt = config.agents.iter().filter(|(_, agent)| !agent.isolate);
    match exempt.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => {
            Ok("agents see neither the data folder nor the server".to_owned())
        }
        names => {
            Err(format!("`isolate = false` is set for {names}, whose own programs {EXPOSED}."))
        }
    }
}
