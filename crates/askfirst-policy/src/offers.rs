//! The rules that a request offers to remember.

use crate::{Action, Context, Outcome, Reason, Rule, judge};

/// The narrowest useful allow rules that together would let this call run unasked.
///
/// Empty when the call does not ask, or when no allow rule can help: an ask rule, a guard, an
/// unknown part or a question.
pub fn offers(context: &Context, action: &Action) -> Vec<Rule> {
    let verdict = judge(context, action);
    let helps = matches!(verdict.outcome(), Outcome::Ask | Outcome::Classify)
        && matches!(verdict.reason(), Reason::Uncovered { .. })
        && matches!(action, Action::Mcp { .. } | Action::Other { .. });
    action.tool_name().parse().into_iter().filter(|_| helps).collect()
}
