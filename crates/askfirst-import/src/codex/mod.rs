//! Codex's `.rules`, in which the strictest rule wins, as it does here.

mod starlark;

use askfirst_policy::{RuleList, quote_word};
use starlark::{Call, Value};

use crate::RuleFile;

/// The most commands that one pattern's choices may stand for.
const MAX_CHOICES: usize = 1024;

pub(crate) fn read(text: &str) -> Result<RuleFile, String> {
    let mut file = RuleFile::default();
    for call in starlark::calls(text)? {
        let at_line = |problem| askfirst_policy::problem_at(text, call.offset, problem);
        match call.function {
            "prefix_rule" => {
                let list = list(call.argument(1, "decision")).map_err(at_line)?;
                for command in commands(call.argument(0, "pattern")).map_err(at_line)? {
                    let rule = format!("Bash({command}*)");
                    file.add(list, &rule, &rule);
                }
            }
            "network_rule" => network(&mut file, &call).map_err(at_line)?,
            "host_executable" => file.leave_out(
                "host_executable(…)",
                "an allow here meets a program only as it is written",
            ),
            _ => {
                return Err(at_line(
                    "only prefix_rule, network_rule and host_executable are known",
                ));
            }
        }
    }
    Ok(file)
}

fn list(decision: Option<&Value>) -> Result<RuleList, &'static str> {
    match decision.map(Value::text) {
        None | Some(Some("allow")) => Ok(RuleList::Allow),
        Some(Some("prompt")) => Ok(RuleList::Ask),
        Some(Some("forbidden" | "deny")) => Ok(RuleList::Deny),
        _ => Err(r#"a decision is "allow", "prompt" or "forbidden""#),
    }
}

/// Each command that the pattern stands for, with a space after every word.
fn commands(pattern: Option<&Value>) -> Result<Vec<String>, &'static str> {
    const EXPECTED: &str = "a pattern is a list of words, each of which may be a list of choices";
    let Some(Value::List(words)) = pattern else { return Err(EXPECTED) };
    let mut all = vec![String::new()];
    for word in words {
        let choices =
            if let Value::List(choices) = word { &choices[..] } else { std::slice::from_ref(word) };
        let choices: Vec<String> = choices
            .iter()
            .map(|it| it.text().map(quote_word))
            .collect::<Option<_>>()
            .ok_or(EXPECTED)?;
        if all.len() * choices.len() > MAX_CHOICES {
            return Err("its pattern stands for too many commands");
        }
        all = all
            .iter()
            .flat_map(|start| choices.iter().map(move |it| format!("{start}{it} ")))
            .collect();
    }
    if words.is_empty() || all.is_empty() { Err(EXPECTED) } else { Ok(all) }
}

fn network(file: &mut RuleFile, call: &Call) -> Result<(), &'static str> {
    let host =
        call.argument(0, "host").and_then(Value::text).ok_or("a network rule needs a host")?;
    let list = list(call.argument(2, "decision"))?;
    let port = match call.argument(1, "protocol").and_then(Value::text) {
        Some("http") if list == RuleList::Allow => ":80",
        Some("https") if list == RuleList::Allow => ":443",
        _ => "",
    };
    let rule = format!("Network({host}{port})");
    file.add(list, &rule, &rule);
    Ok(())
}
