//! A request, as a person reads it before they answer.

use askfirst_gate::{ChangeKind, FileChange};
use askfirst_session::{EXTERNAL_RUNNER, now_ms};
use askfirst_wire::{InboxEntry, Input, Operation, PermissionRequest, Span};

use super::{Ink, Paint, Question, one_line, visible};

/// Starts each line of the agent's text, so that none can pass for ours.
const GUTTER: &str = "  │ ";
/// The fields of a call that its diff stands for.
const DIFFED_FIELDS: [&str; 7] =
    ["file_path", "content", "old_string", "new_string", "replace_all", "edits", "changes"];

/// The request's id, then all that would run. It ends with a line break.
pub fn card(entry: &InboxEntry, paint: Paint) -> String {
    let request = &entry.request;
    let time_left = request.expires_at.map(|at| {
        let seconds = at.saturating_sub(now_ms()) / 1000;
        format!(" · {}:{:02} left", seconds / 60, seconds % 60)
    });
    // A caller of the gate is known only by the name that it gave itself.
    let caller = entry.title.as_ref().filter(|_| entry.runner == EXTERNAL_RUNNER);
    let agent = caller.map_or_else(|| entry.runner.clone(), |name| format!("\"{name}\""));
    let subagent = if request.agent_id.is_some() { "a subagent of " } else { "" };
    let person = entry.person.as_ref().map(|name| format!("{name}'s ")).unwrap_or_default();
    let whose =
        format!("{subagent}{person}{agent} in {}{}", entry.cwd, time_left.unwrap_or_default());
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
    } else if request.runs == Some(askfirst_gate::Runs::Sandbox) {
        note("Runs in", "the sandbox");
    }
    request.decision_reason.iter().for_each(|reason| note("Why:", reason));
    if let Some(quorum) = &request.quorum {
        note("Needs:", &askfirst_wire::Needed::all(&quorum.needs));
        if !quorum.votes.is_empty() {
            let label =
                if quorum.edited { "Edited, and allowed so far by:" } else { "Allowed so far by:" };
            note(label, &quorum.votes.join(", "));
        }
    }
    if !request.offered_rules.is_empty() {
        note("Can remember:", &request.offered_rules.join(", "));
    }
    lines.join("\n") + "\n"
}

/// What is not shown in a form of its own follows as JSON, so no field is hidden.
fn body(request: &PermissionRequest, paint: Paint) -> Vec<String> {
    let mut rest = (*request.input).clone();
    let questions = Question::all_in(request);
    let mut parts = Vec::new();
    match (request.tool_name.as_str(), &request.operation) {
        (_, Operation::FileWrite { diff, .. }) => {
            rest.retain(|field, _| !DIFFED_FIELDS.contains(&field.as_str()));
            parts.push(coloured_diff(diff, paint));
        }
        _ if !request.changes.is_empty() => {
            rest.retain(|field, _| !DIFFED_FIELDS.contains(&field.as_str()));
            parts.extend(request.changes.iter().map(|change| file_change(change, paint)));
        }
        ("Bash", _) => parts.extend(
            take_text(&mut rest, "command").map(|line| marked(&line, &request.uncovered, paint)),
        ),
        ("ExitPlanMode", _) => {
            parts.extend(take_text(&mut rest, "plan").map(|plan| visible(&plan)))
        }
        _ if !questions.is_empty() => {
            rest.shift_remove("questions");
            parts.extend(questions.iter().map(|question| options(question, paint)));
        }
        _ => {}
    }
    if !request.paths.is_empty() && request.tool_name != "Bash" {
        rest.shift_remove("file_path");
    }
    parts.extend(rest.iter().map(|(field, value)| {
        format!(
            "{} {}",
            paint.with(Ink::Faint, &one_line(&format!("{field}:"))),
            one_line(&value.to_string())
        )
    }));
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

fn file_change(change: &FileChange, paint: Paint) -> String {
    let FileChange { path, kind, moved_to, diff, caveat } = change;
    let heading = match (kind, moved_to) {
        (_, Some(target)) => format!("Moves {path} to {target}"),
        (ChangeKind::Create, _) => format!("Creates {path}"),
        (ChangeKind::Change, _) => format!("Changes {path}"),
        (ChangeKind::Delete, _) => format!("Deletes {path}"),
    };
    let mut lines = vec![paint.with(Ink::Bold, &one_line(&heading))];
    lines.extend(caveat.iter().map(|caveat| paint.with(Ink::Yellow, &one_line(caveat))));
    lines.push(coloured_diff(diff, paint));
    lines.join("\n")
}

fn coloured_diff(diff: &str, paint: Paint) -> String {
    if diff.is_empty() {
        return paint.with(Ink::Faint, "(no line to show)");
    }
    // Only where the line endings differ does each line need to show its own.
    let from_first_hunk = diff.split_inclusive('\n').skip_while(|line| !line.starts_with("@@"));
    let mut lines = from_first_hunk.filter(|line| line.starts_with([' ', '+', '-'])).peekable();
    if lines.peek().is_some() && lines.all(|line| line.ends_with("\r\n")) {
        let note = paint.with(Ink::Faint, "(lines end in CRLF)");
        return format!("{}\n{note}", coloured_lines(&diff.replace("\r\n", "\n"), paint));
    }
    coloured_lines(diff, paint)
}

fn coloured_lines(diff: &str, paint: Paint) -> String {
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
        for line in visible(option.preview.as_deref().unwrap_or_default()).lines() {
            text += &format!("\n       {}", paint.with(Ink::Faint, line));
        }
    }
    text
}
