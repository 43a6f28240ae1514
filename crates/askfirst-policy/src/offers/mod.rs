//! The rules that a request offers to remember.

mod commands;

use std::path::Path;

use crate::folders::is_wide;
use crate::judge::{Need, examine};
use crate::rule::{Access, is_local};
use crate::{Action, Context, Folder, Outcome, Rule, RuleList, RuleSet, judge, programs};

/// A call that needs more rules than this is a one-off.
const MAX_OFFERS: usize = 8;

/// Allow rules that together would let this call run unasked, and others of its kind, but nothing
/// more destructive. Where no such rules can be had, the offer is the very call.
///
/// Empty when the call does not ask, or when no allow rule can help: an ask rule, a guard or a
/// question.
pub fn offers(context: &Context, action: &Action) -> Vec<Rule> {
    offers_of_width(context, action, false)
}

/// The allow rules that would cover only this call's exact commands and files.
pub fn exact_offers(context: &Context, action: &Action) -> Vec<Rule> {
    offers_of_width(context, action, true)
}

fn offers_of_width(context: &Context, action: &Action, is_exact: bool) -> Vec<Rule> {
    // No allow rule answers these, so none is worth trying.
    if matches!(action, Action::Question | Action::ExitPlan) {
        return Vec::new();
    }
    let (verdict, needs) = examine(context, action);
    if !matches!(verdict.outcome(), Outcome::Ask | Outcome::Classify) {
        return Vec::new();
    }
    let for_needs = |is_exact| {
        let mut rules = Vec::new();
        for need in &needs {
            let rule = text_for(context, action, need, is_exact).and_then(|text| text.parse().ok());
            rules.extend(rule.filter(|rule| !rules.contains(rule) && rules.len() <= MAX_OFFERS));
        }
        rules
    };
    let for_line = || {
        let Action::Shell { command, .. } = action else { return Vec::new() };
        let folders =
            verdict.folders().iter().filter_map(|it| for_folder(context, it)?.parse().ok());
        Rule::for_line(command).into_iter().chain(folders).collect()
    };
    let choices: [&dyn Fn() -> Vec<Rule>; 3] =
        [&|| for_needs(false), &|| for_needs(true), &for_line];
    let helps = |rules: &Vec<Rule>| {
        (1..=MAX_OFFERS).contains(&rules.len()) && is_allowed_with(context, action, rules)
    };
    let mut rules =
        choices.iter().skip(is_exact.into()).map(|choice| choice()).find(helps).unwrap_or_default();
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

fn text_for(context: &Context, action: &Action, need: &Need, is_exact: bool) -> Option<String> {
    Some(match (need, action) {
        (Need::Command(call), _) => format!("Bash({})", commands::pattern(call, is_exact)?),
        (Need::Exact(call), _) => format!("Bash({})", commands::pattern(call, true)?),
        (Need::Line, _) => return None,
        (Need::Folder(folder), _) => for_folder(context, folder)?,
        (Need::Path(access, path), _) if is_exact => {
            for_folder(context, &Folder { path: path.clone(), access: *access })?
        }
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
        (Need::Tool, Action::Connect { host, port: 80 | 443 }) if !is_local(host) => {
            format!("Network({host})")
        }
        (Need::Tool, Action::Connect { host, port }) => format!("Network({host}:{port})"),
        // Alone, such a name is refused as a slip for a Bash rule.
        (Need::Tool, Action::Other { tool }) if programs::find(tool).is_some() => {
            return Some(format!("{tool}(*)"));
        }
        (Need::Tool, _) => action.tool_name().into_owned(),
    })
    // A wildcard in a tool's name would make its rule cover other tools too.
    .filter(|text| !matches!(need, Need::Tool) || !text.contains('*'))
}

/// The folder to offer for a file, or the file alone if that folder holds too much.
fn around(context: &Context, path: &Path) -> Option<String> {
    match path.parent().filter(|folder| !is_wide(context, folder) && *folder != context.workspace) {
        Some(folder) => Some(format!("{}/**", spell(context, folder)?)),
        None => spell(context, path).filter(|_| !is_wide(context, path)),
    }
}

fn for_folder(context: &Context, Folder { path, access }: &Folder) -> Option<String> {
    let start = spell(context, path).filter(|_| !is_wide(context, path))?;
    let rest = if context.files.is_folder(path) { "/**" } else { "" };
    Some(format!("{access:?}({start}{rest})"))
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
            text.extend("*?[\\{,|".contains(character).then_some('\\'));
            text.push(character);
        }
    }
    Some(text)
}
