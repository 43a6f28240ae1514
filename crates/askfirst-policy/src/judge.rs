//! The order of judgement.

use std::path::PathBuf;

use crate::{
    Action, Beyond, Context, Guard, Outcome, Preset, QuestionBehavior, Reason, RuleList, Stage,
    Verdict, guard,
};

/// Gives the verdict on one call.
pub fn judge(context: &Context, action: &Action) -> Verdict {
    let given = match action {
        Action::Read { path, .. } => std::slice::from_ref(path),
        Action::Write { paths, .. } => paths,
        _ => &[],
    };
    let resolved = given.iter().map(|path| context.files.resolve(&context.absolute(path)));
    let paths: Option<Vec<PathBuf>> = resolved.collect();
    let sandboxed = matches!(action, Action::Shell { wants_host: false, .. })
        && context.stage == Stage::Whole { sandbox: true }
        && !context.authority.is_full_access();
    let (outcome, reason) = decide(context, action, paths.as_deref(), sandboxed);
    Verdict { outcome, reason, uncovered: Vec::new(), paths: paths.unwrap_or_default(), sandboxed }
}

fn decide(
    context: &Context,
    action: &Action,
    resolved: Option<&[PathBuf]>,
    sandboxed: bool,
) -> (Outcome, Reason) {
    let (tool, paths) = (action.tool_name(), resolved.unwrap_or_default());
    let (preset, beyond) = (context.authority.preset(), context.authority.beyond());
    let full = context.authority.is_full_access();
    let writes = matches!(action, Action::Write { .. });
    let by_rule = |wanted| {
        let mut rules = context.rules.iter().flat_map(|set| set.iter());
        let (list, rule) = rules.find(|(list, rule)| *list == wanted && rule.names(&tool))?;
        Some(Reason::Rule { list, rule: rule.clone(), part: tool.to_string() })
    };
    let ask = |reason| match beyond {
        Beyond::Refuse => (Outcome::Deny, Reason::NotAsking(Box::new(reason))),
        _ => (Outcome::Ask, reason),
    };

    if let Some(reason) = by_rule(RuleList::Deny) {
        return (Outcome::Deny, reason);
    }
    if let Some(path) = paths.iter().find(|p| context.protected.iter().any(|d| p.starts_with(d))) {
        return (Outcome::Deny, Reason::Protected { part: path.display().to_string() });
    }
    match action {
        Action::Mcp { server, .. } if context.disabled_mcp_servers.contains(server) => {
            return (Outcome::Deny, Reason::DisabledServer { server: server.clone() });
        }
        Action::Question => {
            let outcome = match context.questions {
                QuestionBehavior::Ask => Outcome::Ask,
                QuestionBehavior::Auto => Outcome::Allow,
                QuestionBehavior::Deny => Outcome::Deny,
            };
            return (outcome, Reason::Question(context.questions));
        }
        Action::ExitPlan => return (Outcome::Ask, Reason::ExitPlan),
        _ => {}
    }
    let own_files = !paths.is_empty() && paths.iter().all(|path| context.is_agent_file(path));
    let harmless = sandboxed || matches!(action, Action::Read { .. } | Action::Fetch { .. });
    let changes = if writes { !own_files } else { !harmless && context.stage != Stage::Screen };
    if beyond == Beyond::AwaitPlan && changes {
        return (Outcome::Deny, Reason::Planning);
    }
    if let Some(reason) = by_rule(RuleList::Ask) {
        return ask(reason);
    }
    for path in paths.iter().filter(|path| !full && !context.is_agent_file(path)) {
        let part = path.display().to_string();
        if guard::is_credential(path, context.home) {
            return ask(Reason::Guarded { guard: Guard::Credentials, part });
        }
        if writes && guard::runs_later(path, context.workspace) {
            return ask(Reason::Guarded { guard: Guard::RunsLater, part });
        }
    }
    if let Action::Malformed { problem, .. } = action {
        return ask(Reason::Unknown { part: tool.to_string(), why: problem.clone() });
    }
    if resolved.is_none() {
        let why = "its path cannot be resolved".into();
        return ask(Reason::Unknown { part: tool.to_string(), why });
    }
    if context.stage == Stage::Screen {
        return (Outcome::NoOpinion, Reason::LeftToAgent);
    }
    if own_files {
        return (Outcome::Allow, Reason::AgentFile);
    }
    let inside = !paths.is_empty() && paths.iter().all(|path| path.starts_with(context.workspace));
    let covered = inside && (!writes || preset == Preset::WorkspaceWrite);
    if full || sandboxed || (covered && context.stage != Stage::AgentAsks) {
        return (Outcome::Allow, Reason::Preset(preset));
    }
    if let Some(reason) = by_rule(RuleList::Allow) {
        return (Outcome::Allow, reason);
    }
    let uncovered = Reason::Uncovered { parts: vec![tool.to_string()] };
    match beyond {
        Beyond::AwaitPlan => (Outcome::Deny, Reason::Planning),
        Beyond::Classify => (Outcome::Classify, uncovered),
        Beyond::Ask | Beyond::Refuse => ask(uncovered),
    }
}
