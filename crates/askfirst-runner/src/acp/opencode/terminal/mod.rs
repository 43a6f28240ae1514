//! opencode in the user's own terminal. It has no hooks, so a plugin of ours runs the command.

mod install;

use std::io;
use std::path::{Path, PathBuf};

use askfirst_import::Agent;
use askfirst_session::gate::Opens;
use askfirst_session::policy::Mode;
use askfirst_session::policy::{PathRules, Rule, RuleList};
use askfirst_session::{BoxFuture, Call, Fate};
use serde::Deserialize;
use serde_json::{Value, json};

use super::mcp_name;
use crate::acp::searches;
use crate::acp::standard::{own_tool, renamed, shell};
use crate::own_rules::OwnRules;
use crate::process::AgentProgram;
use crate::relay::arguments;
use crate::terminal::{Asking, Dialect, Edit, Event, HookCommand, Message, Reply, Session, patch};
use crate::terminal::{Wrapper, wrapper};

pub(super) const NAME: &str = "opencode";

pub(crate) struct Terminal;

/// What `plugin.js` sends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Payload {
    event: String,
    session: String,
    subagent: Option<String>,
    directory: PathBuf,
    /// Which of opencode's agents has the turn.
    agent: Option<String>,
    #[serde(default)]
    id: String,
    #[serde(default)]
    tool: String,
    #[serde(default)]
    args: Value,
    /// What a search has found.
    found: Option<Value>,
    #[serde(default)]
    mcp_servers: Vec<String>,
    /// Its `shell` is ours.
    #[serde(default)]
    has_shell: bool,
    /// It is `opencode run`, which refuses whatever it would ask about.
    #[serde(default)]
    is_headless: bool,
}

impl Dialect for Terminal {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        NAME
    }

    fn read(&self, _: &AgentProgram, payload: Value) -> serde_json::Result<Option<Message>> {
        let payload: Payload = serde_json::from_value(payload)?;
        let (tool_use_id, agent_id) = (payload.id.clone(), payload.subagent.clone());
        let call = Call { tool_use_id, agent_id, ..payload.call() };
        let event = match payload.event.as_str() {
            "before" if payload.tool == "bash" && payload.has_shell && !payload.is_headless => {
                Event::Before { call, asking: Asking::LenientDialog }
            }
            "before" => Event::Before { call, asking: Asking::InboxOnly },
            "prompt" => Event::Prompt { call, opens: Opens::Now, has_heard_rules: false },
            "approved" => Event::Approved(call),
            "dismissed" => Event::Dismissed(payload.id),
            "ran" => match payload.found {
                Some(result) => Event::Searched { call, result },
                None => Event::Ran { call, time: None },
            },
            "refused" => Event::Refused(payload.id),
            "idle" => Event::MovedOn { ended: Vec::new(), others: Fate::Unknown },
            "end" => Event::Ended,
            _ => return Ok(None),
        };
        let session = Session {
            id: payload.session,
            workspace: payload.directory,
            mode: (payload.agent.as_deref() == Some("plan")).then_some(Mode::Plan),
            subagent: payload.subagent,
            fixed_input: true,
            bars_wrapper: !payload.has_shell,
        };
        Ok(Some(Message { session, event }))
    }

    fn write(&self, message: &Message, reply: Reply, notice: Option<String>) -> Value {
        let mut output = match reply {
            Reply::Deny { reason, stop } => json!({"deny": reason, "stop": stop}),
            Reply::Ask(_)
                if matches!(message.event, Event::Before { asking: Asking::LenientDialog, .. }) =>
            {
                json!({"ask": true})
            }
            Reply::Ask(reason) => json!({"deny": reason}),
            Reply::Approved { .. } => json!({"allow": true, "approved": true}),
            Reply::Allow(_) => json!({"allow": true}),
            Reply::Found(found) => json!({"found": found}),
            Reply::NoOpinion => json!({}),
        };
        output["notice"] = notice.into();
        output
    }

    fn is_wrapped(&self, agent: &AgentProgram, _: &Path, program: &Path, data_dir: &Path) -> bool {
        wrapper::is_installed(self, agent, program, data_dir)
    }

    fn would_wrap(
        &self,
        agent: &AgentProgram,
        folder: &Path,
        program: &Path,
        data_dir: &Path,
    ) -> bool {
        !install::has_own_shell(agent, folder) && self.is_wrapped(agent, folder, program, data_dir)
    }

    // It applies its rules to each line itself. Its denied paths are to be hidden as well.
    fn own_rules(&self, agent: &AgentProgram, folder: &Path) -> io::Result<Vec<(RuleList, Rule)>> {
        let mut rules = OwnRules::read(Agent::Opencode, agent, folder)?.rules;
        rules.retain(|(list, _)| *list != RuleList::Ask);
        Ok(rules)
    }

    fn without_denied(&self, rules: &PathRules, call: &Call, result: &Value) -> Option<Value> {
        searches::filter(rules, call, result)
    }

    fn wrap(&self, output: &mut Value, _: &Value, wrapper: &Wrapper) {
        output["wrapper"] = wrapper.session.as_str().into();
    }

    fn edits(&self, agent: &AgentProgram, command: Option<&HookCommand>) -> io::Result<Vec<Edit>> {
        install::edits(agent, command)
    }

    fn installed(&self, agent: &AgentProgram) -> io::Result<Option<HookCommand>> {
        install::installed(agent)
    }

    fn obstacle<'a>(&self, agent: &'a AgentProgram, _: &'a Path) -> BoxFuture<'a, Option<String>> {
        let is_pure = agent.variable("OPENCODE_PURE").is_some_and(|it| it == "1" || it == "true");
        Box::pin(async move { is_pure.then(|| "OPENCODE_PURE switches it off".to_owned()) })
    }
}

impl Payload {
    fn call(&self) -> Call {
        let input = &self.args;
        // opencode takes `~` for a folder of that name.
        let place = |field: &str| self.directory.join(input[field].as_str().unwrap_or_default());
        let at = |tool, fields: &[_], (theirs, ours)| {
            let mut call = renamed(tool, input, fields);
            call.set(ours, place(theirs).to_string_lossy());
            call
        };
        let (file, folder) = (("filePath", "file_path"), ("path", "path"));
        match self.tool.as_str() {
            "bash" => shell(input, place("workdir")),
            "read" | "lsp" => at("Read", &[], file),
            "write" => at("Write", &[("content", "content")], file),
            "edit" => {
                let texts = [("oldString", "old_string"), ("newString", "new_string")];
                at("Edit", &[texts[0], texts[1], ("replaceAll", "replace_all")], file)
            }
            "apply_patch" => {
                patch::call(input["patchText"].as_str().unwrap_or_default(), &self.directory)
            }
            "glob" => at("Glob", &[("pattern", "pattern")], folder),
            "grep" => at("Grep", &[("pattern", "pattern"), ("include", "glob")], folder),
            "webfetch" => renamed("WebFetch", input, &[("url", "url")]),
            "websearch" => renamed("WebSearch", input, &[("query", "query")]),
            "task" => {
                renamed("Agent", input, &[("subagent_type", "subagent_type"), ("prompt", "prompt")])
            }
            "skill" => renamed("Skill", input, &[("name", "skill")]),
            name => match mcp_name(name, &self.mcp_servers) {
                Some(tool) => Call::new(tool, arguments(input)),
                None => own_tool(name, input.clone()),
            },
        }
    }
}
