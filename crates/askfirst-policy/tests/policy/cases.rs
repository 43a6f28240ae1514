//! Model-labelled cases, drawn from the kinds of fault that users of other tools report.

use askfirst_policy::{RuleList, judge};
use serde_json::Value;

use crate::setting::{Setting, parse};

#[test]
fn every_case_gets_a_verdict_that_it_accepts() {
    for line in include_str!("cases.jsonl").lines() {
        let mut setting = Setting::on_disk();
        let line = line.replace("$WS", setting.workspace().to_str().unwrap());
        let case: Value = serde_json::from_str(&line).unwrap();
        for list in RuleList::ALL {
            let rules = case["rules"][list.name()].as_array().unwrap();
            setting =
                setting.with(list, &rules.iter().filter_map(Value::as_str).collect::<Vec<_>>());
        }
        let action = parse(case["tool"].as_str().unwrap(), &case["input"]);
        let verdict = setting.context(|context| judge(context, &action));
        let outcome = format!("{:?}", verdict.outcome()).to_lowercase();
        let accepted = case["expect"].as_array().unwrap();
        assert!(accepted.contains(&outcome.into()), "{}: {verdict:?}", case["id"]);
    }
}
