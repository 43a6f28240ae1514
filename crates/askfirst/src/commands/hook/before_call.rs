//! PreToolUse: the rules, judged in this process, so that they hold while the server is down.

use anyhow::{Context as _, Result};
use askfirst_policy::{
    Action, Context, FileSystem, HostFileSystem, Mode, Outcome, RuleSet, Stage, Verdict, judge,
};
use askfirst_session::{EXTERNAL_RUNNER, Gateway, input_for_log, now_ms};
use askfirst_store::SqliteStore;
use askfirst_wire::{Behavior, DecidedBy, DecisionRecord, ResolvedBy};
use serde_json::{Value, json};

use super::Payload;
use crate::config::Config;
use crate::places::Places;

/// The hook's output; `None` is no opinion.
pub fn judge_call(places: &Places, payload: &Payload) -> Option<Value> {
    let (decision, reason) = match decide(places, payload) {
        Ok(decided) => decided?,
        Err(error) => ("ask", format!("its rules cannot be read: {error:#}")),
    };
    Some(
        json!({ "permissionDecision": decision, "permissionDecisionReason": format!("askfirst: {reason}") }),
    )
}

fn decide(places: &Places, payload: &Payload) -> Result<Option<(&'static str, String)>> {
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
    let Some(verdict) = opinion(&context, &action, payload.is_planning()) else { return Ok(None) };

    let log = |behavior| {
        SqliteStore::log_one(
            &places.data_dir,
            &entry(payload, &action, &workspace_name, &verdict, behavior),
        )
    };
    let decision = match verdict.outcome() {
        // An allow that cannot be logged is not given.
        Outcome::Allow => log(Behavior::Allow).ok().map(|()| "allow"),
        Outcome::Deny => {
            let _ = log(Behavior::Deny);
            Some("deny")
        }
        // The prompt that follows is logged by the server.
        _ => Some("ask"),
    };
    Ok(decision.map(|decision| (decision, verdict.reason().to_string())))
}

/// Only a rule may add a prompt or lift one. Guards add none, but keep a rule from lifting one.
fn opinion(context: &Context, action: &Action, is_planning: bool) -> Option<Verdict> {
    let rules_alone =
        Context { authority: Mode::BypassPermissions.into(), stage: Stage::Screen, ..*context };
    let screened = judge(&rules_alone, action);
    match screened.outcome() {
        Outcome::Deny => return Some(screened),
        // Claude Code has its own dialogs for these.
        _ if matches!(action, Action::Question | Action::ExitPlan) => return None,
        Outcome::Ask => return Some(screened),
        _ if is_planning => return None,
        _ => {}
    }
    let verdict = judge(&Context { stage: Stage::AgentAsks, ..*context }, action);
    (verdict.outcome() == Outcome::Allow && verdict.rule().is_some()).then_some(verdict)
}

fn entry(
    payload: &Payload,
    action: &Action,
    workspace: &str,
    verdict: &Verdict,
    behavior: Behavior,
) -> DecisionRecord {
    DecisionRecord {
        id: 0,
        ts: now_ms(),
        session_id: Gateway::gate_session_id(&payload.gate_key()),
        runner: EXTERNAL_RUNNER.to_owned(),
        cwd: workspace.to_owned(),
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
