//! A request, as a person reads it before they answer.

use askfirst_session::now_ms;
use askfirst_wire::{InboxEntry, Input, Operation, PermissionRequest, Span};
use serde_json::Value;
use similar::TextDiff;

use super::{Ink, Paint, Question, one_line, visible};

/// Starts each line of the agent's text, so that none can pass for ours.
const GUTTER: &str = "  │ ";

/// The request's id, then all that would run. It ends with a line break.
pub fn card(entry: &InboxEntry, paint: Paint) -> String {
    let request = &entry.request;
    let time_left = request.expires_at.map(|at| {
        let seconds = at.saturating_sub(now_ms()) / 1000;
        format!(" · {}:{:02} left", seconds / 60, seconds % 60)
    });
    let whose = format!("{} in {}{}", entry.runner, entry.cwd, time_left.unwrap_or_default());
    let mut lines = vec![format!(
        "{}  {}  {}",
        paint.with(Ink::Cyan, &one_line(&request.id)),
        paint.with(Ink::Bold, &one_line(&request.tool_name)),
        paint.with(Ink::Faint, &one_line(&whose)),
    )];
    lines.extend(
        body(request, paint)
            .iter()
            .flat_map(|text| text.split('\n'))
            .map(|line| [GUTTER, line].concat()),
    );

    let mut note = |label: &str, text: &str| {
        lines.push(format!("  {} {}", paint.with(Ink::Faint, label), one_line(text)))
    };
    request.paths.iter().for_each(|path| note("File:", path));
    if let Operation::ShellUnrestricted { cwd, .. } = &request.operation {
        note("Runs on the host, in", cwd);
    }
    request.decision_reason.iter().for_each(|reason| note("Why:", reason));
    if !request.offered_rules.is_empty() {
        note("Can remember:", &request.offered_rules.join(", "));
    }
    lines.join("\n") + "\n"
}

/// What is not shown in a form of its own follows as JSON, so no field is hidden.
fn body(request: &PermissionRequest, paint: Paint) -> Vec<String> {
    let mut rest = request.input.clone();
    let questions = Question::all_in(request);
    let mut parts = Vec::new();
    match (request.tool_name.as_str(), &request.operation) {
        (_, Operation::FileWrite { diff, .. }) => {
            rest.clear();
            parts.push(coloured_diff(diff, paint));
        }
        ("Bash", _) => parts.extend(
            take_text(&mut rest, "command").map(|line| marked(&line, &request.uncovered, paint)),
        ),
        ("Write" | "Edit", _) => {
            let before = take_text(&mut rest, "old_string").unwrap_or_default();
            let after = take_text(
                &mut rest,
                if request.tool_name == "Edit" { "new_string" } else { "content" },
            );
            let diff = TextDiff::configure()
                .timeout(std::time::Duration::from_secs(1))
                .diff_lines(&before, after.as_deref().unwrap_or(""));
            parts.push(coloured_diff(
                &diff.unified_diff().missing_newline_hint(false).to_string(),
                paint,
            ));
        }
        ("Patch", _) => {
            let changes =
                rest.get_mut("changes").and_then(Value::as_array_mut).into_iter().flatten();
            let diffs = changes.filter_map(|change| take_text(change.as_object_mut()?, "diff"));
            parts.extend(diffs.map(|diff| coloured_diff(&diff, paint)));
        }
        ("ExitPlanMode", _) => {
            parts.extend(take_text(&mut rest, "plan").map(|plan| visible(&plan)))
        }
        _ if !questions.is_empty() => {
            rest.shift_remove("questions");
            parts.extend(questions.iter().map(|question| options(question, paint)));
        }
        _ => {}
    }
    if !request.paths.is_empty() {
        rest.shift_remove("file_path");
    }
    parts.extend(
        rest.iter()
            .map(|(field, value)| paint.with(Ink::Faint, &one_line(&format!("{field}: {value}")))),
    );
    parts
}

fn take_text(input: &mut Input, field: &str) -> Option<String> {
    let text = input.get(field)?.as_str()?.to_owned();
    input.shift_remove(field);
    Some(text)
}

fn marked(command: &str, uncovered: &[Span], paint: Paint) -> String {
    let (mut shown, mut at) = (String::new(), 0);
    for span in uncovered {
        if let (Some(before), Some(part)) =
            (command.get(at..span.start), command.get(span.start..span.end))
        {
            let lines: Vec<String> =
                visible(part).split('\n').map(|line| paint.with(Ink::Yellow, line)).collect();
            shown += &(visible(before) + &lines.join("\n"));
            at = span.end;
        }
    }
    shown + &visible(command.get(at..).unwrap_or(command))
}

fn coloured_diff(diff: &str, paint: Paint) -> String {
    let diff = visible(diff.trim_end_matches('\n'));
    let lines = diff.split('\n').map(|line| match line.chars().next() {
        Some('+') => paint.with(Ink::Green, line),
        Some('-') => paint.with(Ink::Red, line),
        Some('@') => paint.with(Ink::Cyan, line),
        _ => line.to_owned(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn options(question: &Question, paint: Paint) -> String {
    let mut text = paint.with(Ink::Bold, &one_line(&question.question));
    for (number, option) in (1..).zip(&question.options) {
        let description =
            paint.with(Ink::Faint, &one_line(option.description.as_deref().unwrap_or_default()));
        text += &format!("\n  {number}. {}  {description}", one_line(&option.label));
    }
    text
}
