//! PreToolUse: the rules, judged in this process, so that they hold while the server is down.

use anyhow::{Context as _, Result};
use askfirst_policy::{
    Action, Context, FileSystem, HostFileSystem, Mode, Outcome, RuleList, RuleSet, Stage, Verdict,
    judge,
};
use askfirst_session::{EXTERNAL_RUNNER, Gateway, input_for_log, now_ms};
use askfirst_store::SqliteStore;
use askfirst_wire::{Behavior, DecidedBy, DecisionRecord, ResolvedBy};
use serde_json::{Value, json};

use super::Payload;
use crate::config::Config;
use crate::places::Places;
use crate::terminal::visible;

/// What the rules say about a call.
pub struct Opinion {
    pub verdict: Verdict,
    action: Action,
    workspace: String,
}

/// The hook's output; `None` leaves the call to Claude Code.
pub fn judge_call(places: &Places, payload: &Payload) -> Option<Value> {
    let opinion = match consult_rules(places, payload) {
        Ok(opinion) => opinion?,
        Err(error) => return Some(output("ask", format!("its rules cannot be read: {error:#}"))),
    };
    let log =
        |behavior| SqliteStore::log_one(&places.data_dir, &entry(payload, &opinion, behavior));
    let decision = match opinion.verdict.outcome() {
        // An allow that cannot be logged is not given.
        Outcome::Allow => log(Behavior::Allow).ok().map(|()| "allow")?,
        Outcome::Deny => {
            let _ = log(Behavior::Deny);
            "deny"
        }
        // The prompt that follows is logged by the server.
        _ => "ask",
    };
    Some(output(decision, opinion.verdict.reason().to_string()))
}

fn output(decision: &str, reason: String) -> Value {
    // Claude Code prints the reason, which quotes the call.
    let reason = format!("askfirst: {}", visible(&reason));
    json!({ "permissionDecision": decision, "permissionDecisionReason": reason })
}

/// Reads the configuration and the project's rules, and logs nothing.
pub fn consult_rules(places: &Places, payload: &Payload) -> Result<Option<Opinion>> {
    let resolve =
        |path: &std::path::Path| HostFileSystem.resolve(path).context("a path cannot be resolved");
    let config = Config::load(places)?;
    let workspace = resolve(&payload.workspace())?;
    let workspace_name = workspace.to_string_lossy();
    let remembered = SqliteStore::peek_rules(&places.data_dir, &workspace_name)?;
    let remembered = remembered.iter().map(|it| it.rule.parse().map(|rule| (it.list, rule)));
    let remembered: RuleSet = remembered.collect::<Result<_, _>>()?;
    let home = places.home.as_deref().map(resolve).transpose()?;

    let context = Context {
        cwd: &resolve(&payload.cwd)?,
        home: home.as_deref(),
        protected: &places
            .protected()
            .iter()
            .map(|path| resolve(path))
            .collect::<Result<Vec<_>>>()?,
        disabled_mcp_servers: &config.mcp.disabled(),
        rules: &[&config.permissions.into_rules(), &remembered],
        ..Context::new(&workspace, &HostFileSystem)
    };
    let action = Action::parse(&payload.tool_name, &payload.tool_input);
    let verdict = verdict_of_rules(&context, &action, payload.is_planning());
    Ok(verdict.map(|verdict| Opinion { verdict, action, workspace: workspace_name.into_owned() }))
}

/// Only a rule may add a prompt or lift one. Guards add none, but keep a rule from lifting one.
fn verdict_of_rules(context: &Context, action: &Action, is_planning: bool) -> Option<Verdict> {
    let rules_alone =
        Context { authority: Mode::BypassPermissions.into(), stage: Stage::Screen, ..*context };
    let screened = judge(&rules_alone, action);
    match screened.outcome() {
        Outcome::Deny => return Some(screened),
        // Claude Code has its own dialogs for these.
        _ if matches!(action, Action::Question | Action::ExitPlan) => return None,
        // A call that cannot be read asks only if there is a rule that it might be hiding from.
        Outcome::Ask => {
            let mut rules = context.rules.iter().flat_map(|set| set.iter());
            return rules.any(|(list, _)| list != RuleList::Allow).then_some(screened);
        }
        _ if is_planning => return None,
        _ => {}
    }
    let verdict = judge(&Context { stage: Stage::AgentAsks, ..*context }, action);
    (verdict.outcome() == Outcome::Allow && verdict.rule().is_some()).then_some(verdict)
}

fn entry(payload: &Payload, opinion: &Opinion, behavior: Behavior) -> DecisionRecord {
    let Opinion { verdict, action, workspace } = opinion;
    DecisionRecord {
        id: 0,
        ts: now_ms(),
        session_id: Gateway::gate_session_id(&payload.gate_key()),
        runner: EXTERNAL_RUNNER.to_owned(),
        cwd: workspace.clone(),
        mode: payload.permission_mode.parse().unwrap_or_default(),
        tool_name: payload.tool_name.clone(),
        input: input_for_log(action, &payload.tool_input),
        edited: false,
        tool_use_id: payload.tool_use_id.clone().unwrap_or_default(),
        request_id: None,
        verdict: behavior,
        resolved_by: ResolvedBy::Policy,
        decided_by: DecidedBy::from(verdict),
        waited_ms: 0,
    }
}
