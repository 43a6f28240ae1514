//! `askfirst changes` and `askfirst undo`. Both work on the data folder, with or without a server.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail, ensure};
use askfirst_session::{LogWrite, UndoEntry};
use askfirst_store::Spool;
use askfirst_undo::{CallKind, Checkpoints, Difference, Effect, Selection, Thing};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::config::Config;
use crate::places::Places;
use crate::terminal::{Ink, Paint, one_line, visible, visible_json};
use crate::wiring::checkpoints;

/// How many changes are listed under each call, and how many other sessions.
const GLIMPSE: usize = 8;
/// The words for what is added, modified and removed.
const PAST: [&str; 3] = ["added", "modified", "removed"];
const TO_DO: [&str; 3] = ["restore", "revert", "remove"];

#[derive(clap::Args)]
struct Which {
    /// The session's id, or the start of it [default: the latest in this project]
    session: Option<String>,
    /// Only this call
    #[arg(long, value_name = "ID")]
    call: Option<String>,
}

#[derive(clap::Args)]
pub struct ChangesArgs {
    #[command(flatten)]
    which: Which,
    /// Leave the diffs out
    #[arg(long)]
    stat: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    #[command(flatten)]
    which: Which,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn changes(places: &Places, ChangesArgs { which, stat, json }: ChangesArgs) -> Result<()> {
    let checkpoints = checkpoints::of(places, Config::load(places).ok().as_ref());
    let Chosen { session, workspace, others } = choose(&checkpoints, which.session)?;
    let selection = Selection { session: &session, call: which.call.as_deref() };
    let changes = checkpoints.changes(selection, if stat { 0 } else { usize::MAX })?;
    let mut screen = Screen::new(workspace);
    if json {
        let mut report = serde_json::to_value(changes)?;
        report["sessionId"] = session.into();
        return screen.line(&visible_json(&report)?);
    }

    screen.heading(&session, &changes.warnings)?;
    for call in &changes.calls {
        let remark = if call.kind == CallKind::Unfinished { "  (no end reported)" } else { "" };
        let id = screen.paint.with(Ink::Cyan, &one_line(&call.id));
        screen.line(&format!("\n{}  {id}  {}{remark}", time(call.ts), one_line(&call.label)))?;
        if which.call.is_none() {
            screen.list(&call.differences, PAST, GLIMPSE)?;
        }
    }
    if changes.differences.is_empty() {
        let all_undone = changes.calls.iter().any(|call| call.kind != CallKind::Between);
        screen.line(if all_undone {
            "\nIn all, nothing is changed."
        } else {
            "\nIt changed nothing."
        })?;
    } else if which.call.is_none() {
        screen.line("\nIn all:")?;
    }
    screen.list(&changes.differences, PAST, usize::MAX)?;
    if !others.is_empty() {
        screen.line("\nEarlier sessions in this project:")?;
    }
    others.iter().take(GLIMPSE).try_for_each(|it| {
        screen.line(&format!(
            "{}  {}  {:.60}",
            time(it.ts),
            one_line(&it.id),
            one_line(&it.last_call)
        ))
    })
}

pub fn undo(places: &Places, UndoArgs { which, yes }: UndoArgs) -> Result<()> {
    let checkpoints = checkpoints::of(places, Config::load(places).ok().as_ref());
    let Chosen { session, workspace, .. } = choose(&checkpoints, which.session)?;
    let selection = Selection { session: &session, call: which.call.as_deref() };
    let plan = checkpoints.plan(selection)?;
    let mut screen = Screen::new(workspace);
    screen.heading(&session, &plan.warnings)?;
    screen.section("The undo will:", &plan.steps)?;
    screen.section("It will not:", &plan.left)?;
    let Some(first) = plan.steps.first() else {
        return screen.line(
            "\nThere is nothing to undo. `askfirst changes` also lists what changed between calls.",
        );
    };
    if !yes {
        ensure!(io::stdin().is_terminal(), "nothing was undone: add --yes to do this");
        write!(screen.out, "\nUndo? [y/N] ")?;
        screen.out.flush()?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "nothing was undone");
    }

    let entry = UndoEntry {
        session: &session,
        call: selection.call,
        id: &plan.id,
        workspace: &first.workspace,
        changes: plan.steps.len(),
        client: "askfirst undo",
        person: None,
    };
    let logged = Spool::of(&places.data_dir).append_synced(&[LogWrite::Final(entry.into())]);
    logged.context("nothing was undone, because the undo cannot be logged")?;
    let undone = checkpoints.undo(selection, &plan.id)?;
    let failed: Vec<_> = undone.left.into_iter().filter(|it| !plan.left.contains(it)).collect();
    screen.section("It could not:", &failed)?;
    let way_back = shlex::try_join(["askfirst", "undo", &session, "--call", &undone.id])?;
    screen.line(&format!("\nUndone. To take this back: {}", one_line(&way_back)))?;
    ensure!(!undone.has_failures, "a part of the undo failed");
    Ok(())
}

struct Chosen {
    session: String,
    workspace: String,
    /// The project's other sessions, if none was named.
    others: Vec<askfirst_undo::SessionSummary>,
}

fn choose(checkpoints: &Checkpoints, named: Option<String>) -> Result<Chosen> {
    let mut sessions = match &named {
        Some(_) => checkpoints.sessions(),
        None => checkpoints.sessions_around(&std::env::current_dir()?)?,
    };
    if let Some(start) = &named {
        let is_whole = sessions.iter().any(|it| it.id == *start);
        sessions.retain(|it| if is_whole { it.id == *start } else { it.id.starts_with(start) });
        match sessions.len() {
            0 => bail!("there are no checkpoints of a session {start}"),
            1 => {}
            many => bail!("the ids of {many} sessions start with {start:?}"),
        }
    }
    ensure!(!sessions.is_empty(), "no session has checkpoints in this project");
    let first = sessions.remove(0);
    Ok(Chosen { session: first.id, workspace: first.workspace, others: sessions })
}

struct Screen {
    out: io::Stdout,
    paint: Paint,
    /// What lies elsewhere is shown with its own workspace.
    workspace: String,
}

impl Screen {
    fn new(workspace: String) -> Self {
        Self { out: io::stdout(), paint: Paint::for_stdout(), workspace }
    }

    fn line(&mut self, text: &str) -> Result<()> {
        Ok(writeln!(self.out, "{text}")?)
    }

    fn heading(&mut self, session: &str, warnings: &[String]) -> Result<()> {
        let heading = one_line(&format!("Session {session} in {}", self.workspace));
        self.line(&self.paint.with(Ink::Bold, &heading))?;
        warnings.iter().try_for_each(|it| self.line(&self.paint.with(Ink::Yellow, &one_line(it))))
    }

    fn section(&mut self, title: &str, steps: &[Difference]) -> Result<()> {
        if !steps.is_empty() {
            self.line(&format!("\n{title}"))?;
        }
        self.list(steps, TO_DO, usize::MAX)
    }

    fn list(&mut self, differences: &[Difference], words: [&str; 3], most: usize) -> Result<()> {
        differences.iter().take(most).try_for_each(|it| self.difference(it, words))?;
        match differences.len().saturating_sub(most) {
            0 => Ok(()),
            more => self.line(&format!("  and {more} more")),
        }
    }

    fn difference(&mut self, it: &Difference, [added, modified, removed]: [&str; 3]) -> Result<()> {
        let paint = self.paint;
        let (word, ink) = match it.effect {
            Effect::Added => (added, Ink::Green),
            Effect::Modified => (modified, Ink::Yellow),
            Effect::Removed => (removed, Ink::Red),
        };
        let mut name = match it.thing {
            Thing::File | Thing::Head => it.name.clone(),
            Thing::Folder => format!("{}/", it.name),
            Thing::Index => format!("git's index for {}", it.name),
            Thing::Operation => format!("git's {}", it.name),
            thing => format!("{} {}", thing.name(), it.name),
        };
        if it.workspace != self.workspace {
            name = format!("{name} in {}", it.workspace);
        }
        let mut line = format!("  {} {}", paint.with(ink, &format!("{word:8}")), one_line(&name));
        for remark in it.detail.iter().chain(&it.note) {
            line += &paint.with(Ink::Faint, &format!("  ({})", one_line(remark)));
        }
        self.line(&line)?;
        it.diff.iter().flat_map(|diff| diff.split_terminator('\n')).try_for_each(|text| {
            let shown = visible(text);
            self.line(&match text.chars().next() {
                Some('+') => format!("  │ {}", paint.with(Ink::Green, &shown)),
                Some('-') => format!("  │ {}", paint.with(Ink::Red, &shown)),
                Some('@') => format!("  │ {}", paint.with(Ink::Cyan, &shown)),
                _ => format!("  │ {shown}"),
            })
        })
    }
}

fn time(milliseconds: i64) -> String {
    let time = Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned(TimeZone::system()).strftime("%F %T").to_string()
}
