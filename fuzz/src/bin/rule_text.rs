//! Any text as a rule, with a call after the first newline: no panic, and what the rule allows on
//! the allow list, it denies on the deny list.
#![no_main]

use askfirst_policy::{
    Action, Context, Outcome, PathRules, Rule, RuleList, RuleSet, TextOnly, Treatment, judge,
};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let input = input.trim_end_matches('\0');
    let (text, subject) = input.split_once('\n').unwrap_or((input, "git push -f a"));
    let _ = Rule::parse_list(text);
    let Ok(rule) = text.parse::<Rule>() else { return };
    assert_eq!(rule.as_str().parse().as_ref(), Ok(&rule));
    for action in [
        Action::Shell { command: subject.into(), cwd: None, wants_host: false },
        Action::Write { tool: "Write".into(), paths: vec![subject.into()] },
        Action::Read { tool: "Read".into(), path: subject.into() },
    ] {
        let [allowing, denying] = [RuleList::Allow, RuleList::Deny].map(|list| {
            let set = RuleSet::from_iter([(list, rule.clone())]);
            let (rules, home) = ([&set], Some("/home".as_ref()));
            let context =
                Context { rules: &rules, home, ..Context::new("/home/app".as_ref(), &TextOnly) };
            PathRules::of(&context).regions(Treatment::Hidden);
            judge(&context, &action)
        });
        assert!(allowing.rule().is_none() || denying.outcome() == Outcome::Deny);
    }
});
