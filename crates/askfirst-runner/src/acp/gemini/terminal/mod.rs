//! Gemini CLI in the user's own terminal. Its hook can refuse a call or ask, but not allow one.

mod headless;
mod install;

use std::io;
use std::path::{Path, PathBuf};

use askfirst_import::{Agent, LeftOut};
use askfirst_session::policy::{PathRules, Rule, RuleList};
use askfirst_session::{BoxFuture, Call, Fate};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::acp::searches;
use crate::acp::standard::{own_tool, renamed, shell};
use crate::own_rules::OwnRules;
use crate::process::AgentProgram;
use crate::relay::arguments;
use crate::terminal::{Asking, Dialect, Edit, Event, HookCommand, Message, Reply, Session};
use crate::terminal::{Wrapper, wrapper};

pub(super) const NAME: &str = "gemini";

const SHELL: &str = "run_shell_command";

const FILTERED: &str = "askfirst leaves denied files out of this search. In the others it found:";

pub(crate) struct Terminal;

#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    cwd: PathBuf,
    #[serde(default)]
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
    #[serde(default)]
    tool_response: Value,
    mcp_context: Option<McpTool>,
    /// What a dialog shows.
    #[serde(default)]
    details: Value,
}

#[derive(Deserialize)]
struct McpTool {
    server_name: String,
    tool_name: String,
}

impl Dialect for Terminal {
    fn name(&self) -> &'static str {
        NAME
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn read(&self, _: &AgentProgram, payload: Value) -> serde_json::Result<Option<Message>> {
        let mut payload: Payload = serde_json::from_value(payload)?;
        if payload.hook_event_name == "AfterTool"
            && let Some(Value::String(line)) =
                payload.tool_input.get_mut("command").filter(|_| payload.tool_name == SHELL)
        {
            *line = Wrapper::inside(line);
        }
        let event = match payload.hook_event_name.as_str() {
            "BeforeTool" => {
                // Told to ask with no screen to ask on, it would wait for ever.
                let asking =
                    if headless::has_dialog() { Asking::OwnDialog } else { Asking::InboxOnly };
                Event::Before { call: payload.call(), asking }
            }
            "Notification" => Event::Prompted(prompted(&payload.details)),
            "AfterTool" if matches!(&*payload.tool_name, "glob" | "grep_search") => {
                let result = payload.tool_response["llmContent"].clone();
                Event::Searched { call: payload.call(), result }
            }
            "AfterTool" => Event::Ran { call: payload.call(), time: None },
            // A turn that the user stops reports no end, so the start of the next stands for it.
            "AfterAgent" | "BeforeAgent" => {
                Event::MovedOn { ended: Vec::new(), others: Fate::Refused }
            }
            "SessionEnd" => Event::Ended,
            _ => return Ok(None),
        };
        let (id, workspace) = (payload.session_id, payload.cwd);
        let session = Session { id, workspace, fixed_input: true, ..Session::default() };
        Ok(Some(Message { session, event }))
    }

    fn write(&self, _: &Message, reply: Reply, notice: Option<String>) -> Value {
        let (mut output, why_asked) = match reply {
            Reply::Deny { reason, stop } => {
                (json!({"decision": "deny", "reason": reason, "continue": !stop}), None)
            }
            Reply::Ask(reason) => (json!({"decision": "ask"}), Some(reason)),
            // A denial is the only way to replace a tool's result.
            Reply::Found(found) => {
                let reason = format!("{FILTERED}\n{}", found.as_str().unwrap_or_default());
                (json!({"decision": "deny", "reason": reason}), None)
            }
            Reply::NoOpinion | Reply::Allow(_) | Reply::Approved { .. } => (json!({}), None),
        };
        let said: Vec<String> = why_asked.into_iter().chain(notice).collect();
        if !said.is_empty() {
            output["systemMessage"] = said.join(" ").into();
        }
        output
    }

    fn is_wrapped(
        &self,
        agent: &AgentProgram,
        folder: &Path,
        program: &Path,
        data_dir: &Path,
    ) -> bool {
        // Its own rules do not see a wrapped line, so askfirst must be able to apply them all.
        let is_about_shell = |it: &LeftOut| {
            !it.entry.starts_with("allow")
                && [SHELL, " *", "tools.core", "safety_checker"]
                    .iter()
                    .any(|sign| it.entry.contains(sign))
        };
        let own = OwnRules::read(Agent::Gemini, agent, folder);
        own.is_ok_and(|it| !it.left_out.iter().any(is_about_shell))
            && wrapper::is_installed(self, agent, program, data_dir)
    }

    fn own_rules(&self, agent: &AgentProgram, folder: &Path) -> io::Result<Vec<(RuleList, Rule)>> {
        Ok(OwnRules::read(Agent::Gemini, agent, folder)?.rules)
    }

    fn without_denied(&self, rules: &PathRules, call: &Call, result: &Value) -> Option<Value> {
        searches::filter(rules, call, result)
    }

    fn wrap(&self, output: &mut Value, payload: &Value, wrapper: &Wrapper) {
        let mut input = payload["tool_input"].clone();
        input["command"] = wrapper.around(input["command"].as_str().unwrap_or_default()).into();
        output["hookSpecificOutput"] = json!({"hookEventName": "BeforeTool", "tool_input": input});
    }

    fn edits(&self, agent: &AgentProgram, command: Option<&HookCommand>) -> io::Result<Vec<Edit>> {
        install::edits(agent, command)
    }

    fn installed(&self, agent: &AgentProgram) -> io::Result<Option<HookCommand>> {
        install::installed(agent)
    }

    fn obstacle<'a>(
        &self,
        agent: &'a AgentProgram,
        folder: &'a Path,
    ) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { install::obstacle(agent, folder) })
    }
}

impl Payload {
    fn call(&self) -> Call {
        let input = &self.tool_input;
        // Gemini CLI takes `~` for a folder of that name.
        let place = |field: &str| self.cwd.join(input[field].as_str().unwrap_or_default());
        let at = |tool, fields: &[_], (theirs, ours)| {
            let mut call = renamed(tool, input, fields);
            call.set(ours, place(theirs).to_string_lossy());
            call
        };
        let (file, folder) = (("file_path", "file_path"), ("dir_path", "path"));
        if let Some(McpTool { server_name, tool_name }) = &self.mcp_context {
            return Call::new(format!("mcp__{server_name}__{tool_name}"), arguments(input));
        }
        match self.tool_name.as_str() {
            SHELL => shell(input, place("dir_path")),
            "read_file" => at("Read", &[], file),
            "write_file" => at("Write", &[("content", "content")], file),
            "replace" => {
                let texts = [("old_string", "old_string"), ("new_string", "new_string")];
                at("Edit", &[texts[0], texts[1], ("allow_multiple", "replace_all")], file)
            }
            "list_directory" => {
                let mut call = at("Glob", &[], folder);
                call.set("pattern", "*");
                call
            }
            "glob" => at("Glob", &[("pattern", "pattern")], folder),
            "grep_search" => {
                let filters = [("include_pattern", "glob"), ("no_ignore", "no_ignore")];
                at("Grep", &[("pattern", "pattern"), filters[0], filters[1]], folder)
            }
            "web_fetch" => match input["url"].as_str() {
                Some(url) => Call::fetch(url),
                None => super::fetch_by_prompt(input["prompt"].as_str().unwrap_or_default()),
            },
            "google_web_search" => renamed("WebSearch", input, &[("query", "query")]),
            "invoke_agent" => {
                renamed("Agent", input, &[("agent_name", "subagent_type"), ("prompt", "prompt")])
            }
            "activate_skill" => renamed("Skill", input, &[("name", "skill")]),
            name => own_tool(name, input.clone()),
        }
    }
}

/// The call that a notice of a dialog is about. The notice says only enough to tell the tool.
fn prompted(details: &Value) -> Call {
    let text = |field: &str| details[field].as_str().unwrap_or_default();
    match text("type") {
        "exec" => Call::shell(Wrapper::inside(text("command"))),
        "edit" if text("title").starts_with("Confirm Write") => Call::new("Write", json!({})),
        "edit" => Call::new("Edit", json!({})),
        "mcp" => Call::new(format!("mcp__{}__{}", text("serverName"), text("toolName")), json!({})),
        _ => Call::new("WebFetch", json!({})),
    }
}
