//! Any text as a shell line: no panic, sound ranges, and no allow for what is not understood.
#![no_main]

use std::sync::LazyLock;

use askfirst_policy::{
    Action, Context, Outcome, Reading, RuleList, RuleSet, TextOnly, judge, offers,
};

static RULES: LazyLock<RuleSet> = LazyLock::new(|| {
    let rules = [
        (RuleList::Allow, "Bash(a *)"),
        (RuleList::Allow, "Bash(A=* sudo * b)"),
        (RuleList::Allow, "Bash(find *)"),
        (RuleList::Allow, "Edit(out/**)"),
        (RuleList::Ask, "Bash(git push -f --repo=a *)"),
        (RuleList::Deny, "Bash(rm *)"),
        (RuleList::Deny, "Edit(*.lock)"),
    ];
    rules.into_iter().map(|(list, rule)| (list, rule.parse().unwrap())).collect()
});

libfuzzer_sys::fuzz_target!(|line: &str| {
    let line = line.trim_end_matches('\0');
    let (rules, home) = ([&*RULES], Some("/home".as_ref()));
    let context = Context { rules: &rules, home, ..Context::new("/home/app".as_ref(), &TextOnly) };
    let action = Action::Shell { command: line.into(), cwd: None, wants_host: false };
    let verdict = judge(&context, &action);
    assert!(verdict.uncovered().iter().all(|range| line.get(range.clone()).is_some()));
    let reading = Reading::of(&context, line);
    assert!(verdict.outcome() != Outcome::Allow || reading.unknown.is_empty());
    assert!(verdict.outcome() == Outcome::Deny || reading.programs.iter().all(|it| it != "rm"));
    offers(&context, &action);
});
