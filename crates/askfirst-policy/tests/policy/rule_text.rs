//! Reading a rule's text.

use std::hash::{BuildHasher, RandomState};

use askfirst_policy::{MAX_RULE_BYTES, Rule, RuleList, RuleSet};

#[test]
fn a_rule_that_could_have_no_effect_is_refused_with_the_cause() {
    let cases = [
        ("", "Tool or Tool(pattern)"),
        ("git status", "Tool or Tool(pattern)"),
        ("Bash(ls", "does not end with"),
        ("Bash()", "empty"),
        ("bash(ls)", "spelled Bash"),
        ("Bash(a && b)", "a rule for each command"),
        ("Bash(curl * | sh)", "a rule for each command"),
        ("Bash(a ; b)", "a rule for each command"),
        ("Bash(a > b)", "no redirect"),
        ("Bash(2>&1)", "names no command"),
        ("Bash(a 'b *)", "quote is not closed"),
        ("Bash(do a *)", "grammar"),
        ("Read(!a)", "negated"),
        ("Read($HOME/a)", "no variables"),
        ("Read(${HOME}/a)", "no variables"),
        ("Read(\"a b\")", "quotes"),
        ("Read(*/../a)", "cannot follow a wildcard"),
        ("Read(a[b)", "not closed"),
        ("Read(a[])", "a class holds"),
        ("Read([[:alpha:]])", "a class holds"),
        ("Read(a\\)", "backslash"),
        ("Read({a,{b,c}})", "cannot nest"),
        ("Read({a,})", "is empty"),
        ("Read({a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b})", "more than 64"),
        ("Read({a,b,c,d,e,f,g,h,i}{a,b,c,d,e,f,g,h})", "more than 64"),
        ("WebFetch(a.test)", "domain:HOST"),
        ("WebFetch(domain:https://a.test)", "no scheme"),
        ("WebFetch(domain:a.*)", "domain:HOST"),
        ("WebFetch(domain:.a.test)", "domain:HOST"),
        ("WebFetch(domain:)", "empty host"),
        ("mcp__*", "only in TOOL"),
        ("mcp__a__", "only in TOOL"),
        ("Agent(Explore)", "take a pattern"),
        (&format!("Bash({})", "a ".repeat(61)), "more than 60 words"),
        (&"a".repeat(MAX_RULE_BYTES + 1), "longer than"),
    ];
    for (text, cause) in cases {
        let error = text.parse::<Rule>().unwrap_err();
        assert!(error.problem().contains(cause), "{error}");
    }
    let longest = [
        "a".repeat(MAX_RULE_BYTES),
        format!("Bash({})", "a ".repeat(60)),
        format!("Read({})", "{a,b}".repeat(6)),
    ];
    let odd = [
        "Bash(find -exec a ;)",
        "Bash(a 'b|c' \\; \"\\\"\")",
        "Bash(:*)",
        "Read(\\{a,b})",
        "Grep(a)",
    ];
    for text in longest.iter().map(String::as_str).chain(odd) {
        assert_eq!(text.parse::<Rule>().unwrap().as_str(), text);
    }
}

#[test]
fn an_entry_of_allowed_tools_splits_only_outside_brackets() {
    let rules = Rule::parse_list("Read, Bash(git log --format=(a,b) *) Edit(a b),,mcp__a").unwrap();
    assert_eq!(
        format!("{rules:?}"),
        r#"["Read", "Bash(git log --format=(a,b) *)", "Edit(a b)", "mcp__a"]"#
    );
}

#[test]
fn a_set_holds_a_rule_once_on_each_list() {
    let entries = [
        (RuleList::Allow, " Read "),
        (RuleList::Allow, "Read"),
        (RuleList::Deny, "Read"),
        (RuleList::Deny, "Edit"),
    ];
    let set: RuleSet =
        entries.into_iter().map(|(list, text)| (list, text.parse().unwrap())).collect();
    assert_eq!(
        set.iter().map(|(list, rule)| format!("{list} {rule}")).collect::<Vec<_>>(),
        ["allow Read", "deny Read", "deny Edit"]
    );
    assert!(!set.is_empty() && RuleSet::default().is_empty());
    let hasher = RandomState::new();
    let hashes: Vec<u64> = set.iter().map(|(_, rule)| hasher.hash_one(rule)).collect();
    assert!(hashes[0] == hashes[1] && hashes[1] != hashes[2]);
    let rule: Rule = serde_json::from_str(r#""Bash(ls)""#).unwrap();
    assert_eq!(serde_json::to_string(&rule).unwrap(), r#""Bash(ls)""#);
}
