//! The few rules that would have saved the most prompts.

use std::collections::HashMap;

use crate::offers::is_allowed_with;
use crate::{Action, Context, Mode, Preset, Rule, RuleList, RuleSet, Stage, offers};

/// The most rules that are suggested.
const MAX_SUGGESTIONS: usize = 10;

/// A call that a person answered.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Answered {
    /// The call.
    pub action: Action,
    /// The preset of its session at the time.
    pub preset: Preset,
    /// Whether the person allowed it.
    pub allowed: bool,
}

/// An allow rule worth adding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    /// The rule.
    pub rule: Rule,
    /// How many prompts it would have saved, given the other suggestions.
    pub count: usize,
}

/// Allow rules for the calls that a person kept allowing, the most useful first.
///
/// Even all together, they let no call run that a person denied. The context gives the workspace
/// and the rules that are in effect now.
pub fn suggest(context: &Context, history: &[Answered]) -> Vec<Suggestion> {
    let mut times: HashMap<&Answered, usize> = HashMap::new();
    history.iter().for_each(|call| *times.entry(call).or_default() += 1);
    let (mut prompts, denied): (Vec<_>, Vec<_>) =
        times.into_iter().partition(|(call, _)| call.allowed);
    prompts.retain(|(call, _)| !call.runs_with(context, &[]));

    let no_rules = Context { rules: &[], ..*context };
    let frees_denied = |rules: &[Rule]| {
        let frees = |call: &Answered, context| {
            call.runs_with(context, rules) && !call.runs_with(context, &[])
        };
        denied.iter().any(|(call, _)| frees(call, context) || frees(call, &no_rules))
    };
    let mut chosen: Vec<Rule> = Vec::new();
    loop {
        let bundles = best_first(context, &prompts, &chosen).into_iter();
        let mut grown = bundles.map(|bundle| [&chosen[..], &bundle].concat());
        match grown.find(|rules| rules.len() <= MAX_SUGGESTIONS && !frees_denied(rules)) {
            Some(rules) => chosen = rules,
            None => break,
        }
    }

    let saved = |rules: &[Rule]| -> usize {
        prompts
            .iter()
            .filter(|(call, _)| call.runs_with(context, rules))
            .map(|(_, times)| times)
            .sum()
    };
    let without = |rules: &[Rule], rule: &Rule| {
        Vec::from_iter(rules.iter().filter(|it| *it != rule).cloned())
    };
    let total = saved(&chosen);
    // A later, wider rule can make an earlier one needless.
    for rule in chosen.clone() {
        let others = without(&chosen, &rule);
        if saved(&others) == total {
            chosen = others;
        }
    }
    let counted = |rule: &Rule| Suggestion {
        rule: rule.clone(),
        count: total - saved(&without(&chosen, rule)),
    };
    let mut suggestions: Vec<_> = chosen.iter().map(counted).collect();
    suggestions.sort_by_key(|suggestion| std::cmp::Reverse(suggestion.count));
    suggestions
}

/// The sets of rules that the remaining prompts would offer, by prompts saved for each rule.
fn best_first(
    context: &Context,
    prompts: &[(&Answered, usize)],
    chosen: &[Rule],
) -> Vec<Vec<Rule>> {
    let chosen: RuleSet = chosen.iter().map(|rule| (RuleList::Allow, rule.clone())).collect();
    let rules = [context.rules, &[&chosen]].concat();
    let context = Context { rules: &rules, ..*context };
    let mut saved: HashMap<Vec<Rule>, usize> = HashMap::new();
    for (call, times) in prompts {
        *saved.entry(offers(&call.as_asked(&context), &call.action)).or_default() += times;
    }
    saved.remove(&Vec::new());
    let mut bundles: Vec<_> = saved.into_iter().collect();
    bundles.sort_by(|(one, saves), (other, other_saves)| {
        let by_text = || one.iter().map(Rule::as_str).cmp(other.iter().map(Rule::as_str));
        (other_saves * one.len()).cmp(&(saves * other.len())).then_with(by_text)
    });
    bundles.into_iter().map(|(bundle, _)| bundle).collect()
}

impl Answered {
    /// It was put to a person, so the preset did not cover it.
    fn as_asked<'a>(&self, context: &Context<'a>) -> Context<'a> {
        let mode = if self.preset == Preset::ReadOnly { Mode::Default } else { Mode::AcceptEdits };
        Context { authority: mode.into(), stage: Stage::AgentAsks, ..*context }
    }

    fn runs_with(&self, context: &Context, added: &[Rule]) -> bool {
        is_allowed_with(&self.as_asked(context), &self.action, added)
    }
}
