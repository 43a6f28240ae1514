//! The rules that a request offers to remember.

mod commands;
mod programs;

use std::path::Path;

use crate::judge::{Need, examine};
use crate::rule::Access;
use crate::{Action, Context, Outcome, Reason, Rule, RuleList, RuleSet, judge};

/// A call that needs more rules than this is a one-off.
const MAX_OFFERS: usize = 8;

/// The narrowest useful allow rules that together would let this call run unasked.
///
/// Empty when the call does not ask, or when no allow rule can help: an ask rule, a guard, an
/// unknown part or a question. No offer is a wildcard over a shell, an interpreter or a wrapper.
pub fn offers(context: &Context, action: &Action) -> Vec<Rule> {
    let (verdict, needs) = examine(context, action);
    if !matches!(verdict.reason(), Reason::Uncovered { .. }) {
        return Vec::new();
    }
    let mut rules = Vec::new();
    for need in &needs {
        let rule = text_for(context, action, need).and_then(|text| text.parse::<Rule>().ok());
        rules.extend(rule.filter(|rule| !rules.contains(rule)));
        if rules.len() > MAX_OFFERS {
            return Vec::new();
        }
    }
    if !is_allowed_with(context, action, &rules) {
        return Vec::new();
    }
    // A rule that spells out `sudo make install` covers the `make install` in it.
    for at in (0..rules.len()).rev() {
        let rule = rules.remove(at);
        if rules.is_empty() || !is_allowed_with(context, action, &rules) {
            rules.insert(at, rule);
        }
    }
    rules
}

/// Whether the call would run unasked with these allow rules added.
pub(crate) fn is_allowed_with(context: &Context, action: &Action, added: &[Rule]) -> bool {
    let added: RuleSet = added.iter().map(|rule| (RuleList::Allow, rule.clone())).collect();
    let rules = [context.rules, &[&added]].concat();
    judge(&Context { rules: &rules, ..*context }, action).outcome() == Outcome::Allow
}

fn text_for(context: &Context, action: &Action, need: &Need) -> Option<String> {
    Some(match (need, action) {
        (Need::Command(call), _) => format!("Bash({})", commands::pattern(call)?),
        (Need::Path(Access::Read, path), Action::Read { tool, .. }) if tool != "Read" => {
            format!("Read({}/**)", spell(context, path).filter(|_| !is_wide(context, path))?)
        }
        (Need::Path(Access::Read, path), _) => format!("Read({})", around(context, path)?),
        (Need::Path(Access::Edit, path), _) if path.starts_with(context.workspace) => {
            format!("Edit({})", around(context, path)?)
        }
        (Need::Path(Access::Edit, path), _) => {
            format!("Edit({})", spell(context, path).filter(|_| !is_wide(context, path))?)
        }
        (Need::Tool, Action::Fetch { host, .. }) => format!("WebFetch(domain:{host})"),
        (Need::Tool, _) => action.tool_name().into_owned(),
    })
    // A wildcard in a tool's name would make its rule cover other tools too.
    .filter(|text| !matches!(need, Need::Tool) || !text.contains('*'))
}

/// The file's folder, or the file alone where that folder holds too much.
fn around(context: &Context, path: &Path) -> Option<String> {
    match path.parent().filter(|folder| !is_wide(context, folder) && *folder != context.workspace) {
        Some(folder) => Some(format!("{}/**", spell(context, folder)?)),
        None => spell(context, path).filter(|_| !is_wide(context, path)),
    }
}

/// A top-level folder, or one that holds the home folder or more than the workspace.
fn is_wide(context: &Context, folder: &Path) -> bool {
    let holds = |inner: &Path| inner.starts_with(folder);
    !folder.starts_with(context.workspace)
        && (folder.iter().count() <= 2
            || holds(context.workspace)
            || context.home.is_some_and(holds))
}

fn spell(context: &Context, path: &Path) -> Option<String> {
    let from = |start: &'static str, base: &Path| Some((start, path.strip_prefix(base).ok()?));
    let (start, rest) = from(".", context.workspace)
        .or_else(|| from("~", context.home?))
        .or_else(|| from("/", "/".as_ref()))?;
    let mut text = start.to_owned();
    for name in rest {
        text.push('/');
        for character in name.to_str()?.chars() {
            text.extend("*?[\\{".contains(character).then_some('\\'));
            text.push(character);
        }
    }
    Some(text)
}
