//! `askfirst watch`: one request at a time, answered with single keys.

mod dialog;
mod screen;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use askfirst_client::{Client, InboxStream};
use askfirst_wire::{Behavior, Decision, InboxEntry, InboxFrame, Resolution, ResolvedBy};
use crossterm::event::KeyCode;

use self::dialog::{Dialog, Reaction};
use self::screen::Screen;
use crate::discovery;
use crate::places::Places;
use crate::terminal::{Ink, Paint, card, one_line};

/// A key pressed sooner than this after a card appeared was meant for the one before it.
const READING_TIME: Duration = Duration::from_millis(400);
const RECONNECT_EVERY: Duration = Duration::from_secs(1);

struct Watch {
    screen: Screen,
    paint: Paint,
    queue: VecDeque<Arc<InboxEntry>>,
    shown: Option<Dialog>,
    /// When the shown card starts to take keys, until its prompt is drawn.
    arming: Option<Instant>,
}

enum End {
    Quit,
    Disconnected,
}

pub async fn run(places: &Places) -> Result<()> {
    let mut connection = connect(places).await?;
    let (screen, paint) = (Screen::open()?, Paint::for_stdout());
    let mut watch = Watch { screen, paint, queue: VecDeque::new(), shown: None, arming: None };
    loop {
        if let End::Quit = watch.follow(connection).await? {
            return Ok(());
        }
        watch.shown = None;
        watch.screen.show("Disconnected. Trying again… (q quits)")?;
        connection = loop {
            tokio::select! {
                key = watch.screen.key() => if matches!(key, None | Some((KeyCode::Char('q'), _))) {
                    return Ok(());
                },
                () = tokio::time::sleep(RECONNECT_EVERY) => if let Ok(connection) = connect(places).await {
                    break connection;
                },
            }
        };
    }
}

async fn connect(places: &Places) -> Result<(Client, InboxStream)> {
    let client = discovery::approver(places)?;
    let stream = client.watch().await?;
    Ok((client, stream))
}

impl Watch {
    async fn follow(&mut self, (client, mut inbox): (Client, InboxStream)) -> Result<End> {
        let mut armed_at = Instant::now();
        loop {
            let arming = self.arming;
            tokio::select! {
                frame = inbox.next() => match frame {
                    Ok(Some(frame)) => self.take(frame, &client).await?,
                    _ => return Ok(End::Disconnected),
                },
                () = tokio::time::sleep_until(arming.unwrap_or(armed_at).into()), if arming.is_some() => {
                    armed_at = self.arming.take().unwrap_or(armed_at);
                    self.draw_prompt()?;
                }
                key = self.screen.key() => {
                    let reaction = match (key, &mut self.shown) {
                        (None, _) | (Some((KeyCode::Char('q'), _)), None) => Reaction::Quit,
                        (Some((key, at)), Some(dialog)) if arming.is_none() && at >= armed_at => dialog.press(key),
                        _ => Reaction::Nothing,
                    };
                    match reaction {
                        Reaction::Quit => return Ok(End::Quit),
                        Reaction::Nothing => {}
                        Reaction::Redraw => self.draw_prompt()?,
                        Reaction::Decide(decision) => self.send(&client, &decision).await?,
                        Reaction::Skip => {
                            self.queue.extend(self.shown.take().map(|dialog| dialog.entry));
                            self.screen.show("Skipped.\n\n")?;
                            self.show_next()?;
                        }
                    }
                }
            }
        }
    }

    async fn take(&mut self, frame: InboxFrame, client: &Client) -> Result<()> {
        match frame {
            InboxFrame::Snapshot(page) => {
                let rest = if page.next.is_some() { client.pending().await.ok() } else { None };
                (self.queue, self.shown) = (rest.unwrap_or(page.requests).into(), None);
            }
            InboxFrame::PermissionRequested(entry) => self.queue.push_back(entry),
            InboxFrame::PermissionResolved { resolution, .. } => {
                self.queue.retain(|entry| entry.request.id != resolution.request_id);
                if self
                    .shown
                    .take_if(|dialog| dialog.entry.request.id == resolution.request_id)
                    .is_some()
                {
                    self.screen.show(&format!("{}\n\n", settled_elsewhere(&resolution)))?;
                }
            }
        }
        if self.shown.is_none() { self.show_next() } else { Ok(()) }
    }

    fn show_next(&mut self) -> Result<()> {
        self.shown = self.queue.pop_front().map(Dialog::new);
        self.arming = self.shown.as_ref().map(|_| Instant::now() + READING_TIME);
        let Some(dialog) = &self.shown else {
            return self.screen.show("Nothing is waiting. (q quits)");
        };
        let mut text = card(&dialog.entry, self.paint);
        if self.screen.overflows(&text) {
            text += &(self.paint.with(
                Ink::Inverse,
                "This is taller than the window: scroll up to read all of it.",
            ) + "\n");
        }
        if !self.queue.is_empty() {
            text += &format!("  {} more waiting\n", self.queue.len());
        }
        // The bell marks the tab of a terminal that is out of sight.
        self.screen.show(&format!("{text}{}\n\x07", self.paint.with(Ink::Faint, &dialog.legend())))
    }

    fn draw_prompt(&self) -> Result<()> {
        self.shown.as_ref().map_or(Ok(()), |dialog| self.screen.show(&dialog.prompt()))
    }

    async fn send(&mut self, client: &Client, decision: &Decision) -> Result<()> {
        let Some(Dialog { entry, .. }) = self.shown.take() else { return Ok(()) };
        let said = match client.decide(&entry.session_id, &entry.request.id, decision).await {
            Ok(()) if decision.behavior == Behavior::Deny => self.paint.with(Ink::Red, "Denied."),
            Ok(()) if decision.remember.is_some() => {
                self.paint.with(Ink::Green, "Allowed and remembered.")
            }
            Ok(()) => self.paint.with(Ink::Green, "Allowed."),
            Err(error) => {
                // If it is no longer pending, its resolution is on its way and removes it.
                self.queue.push_front(entry);
                format!("Not accepted: {}", one_line(&error.to_string()))
            }
        };
        self.screen.show(&format!("{said}\n\n"))?;
        self.show_next()
    }
}

fn settled_elsewhere(resolution: &Resolution) -> String {
    let message = one_line(resolution.message.as_deref().unwrap_or_default());
    match (resolution.behavior, resolution.resolved_by) {
        (Behavior::Allow, ResolvedBy::Client) => "Allowed elsewhere.".to_owned(),
        (Behavior::Allow, _) => "Allowed by a new rule.".to_owned(),
        (Behavior::Deny, ResolvedBy::Client) => format!("Denied elsewhere: {message}"),
        (Behavior::Deny, _) => format!("Ended: {message}"),
    }
}
