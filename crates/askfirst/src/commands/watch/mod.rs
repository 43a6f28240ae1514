//! `askfirst watch`: one request at a time, answered with single keys.

mod desk;
mod dialog;
mod queue;
mod screen;

use std::time::{Duration, Instant};

use anyhow::Result;
use askfirst_client::{Client, InboxStream};
use askfirst_wire::InboxFrame;
use crossterm::event::KeyCode;

use self::desk::Desk;
use self::dialog::Reaction;
use self::screen::{Screen, Stroke};
use crate::discovery;
use crate::places::Places;

const RECONNECT_EVERY: Duration = Duration::from_secs(1);
/// Keys are not read while an answer is sent, so a server that hangs must not hold them for ever.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

type Connection = (Client, InboxStream);

enum End {
    Quit,
    Disconnected,
}

pub async fn run(places: &Places) -> Result<()> {
    let mut connection = Some(connect(places).await?);
    let mut desk = Desk::new(Screen::open()?);
    while let Some(live) = connection
        && let End::Disconnected = follow(&mut desk, live).await?
    {
        desk.disconnect()?;
        connection = tokio::select! {
            live = reconnect(places) => Some(live),
            () = until_quit(&mut desk.screen) => None,
        };
    }
    Ok(())
}

async fn connect(places: &Places) -> Result<Connection> {
    let client = discovery::approver(places)?;
    let stream = client.watch().await?;
    Ok((client, stream))
}

async fn reconnect(places: &Places) -> Connection {
    loop {
        tokio::time::sleep(RECONNECT_EVERY).await;
        if let Ok(connection) = connect(places).await {
            return connection;
        }
    }
}

async fn until_quit(screen: &mut Screen) {
    while screen.stroke().await.is_some_and(|(it, _)| it != Stroke::Key(KeyCode::Char('q'))) {}
}

async fn follow(desk: &mut Desk, (client, mut inbox): Connection) -> Result<End> {
    loop {
        let arms_at = desk.arms_at();
        tokio::select! {
            // Keys first: one that is waiting must be able to put off the arming.
            biased;
            stroke = desk.screen.stroke() => {
                let Some((stroke, at)) = stroke else { return Ok(End::Quit) };
                match desk.take(stroke, at)? {
                    Reaction::Quit => return Ok(End::Quit),
                    Reaction::Decide(decision) => {
                        let Some(entry) = desk.shown() else { continue };
                        let sending = client.decide(&entry.session_id, &entry.request.id, &decision);
                        let Ok(sent) = tokio::time::timeout(ANSWER_TIMEOUT, sending).await else {
                            return Ok(End::Disconnected);
                        };
                        desk.conclude(&decision, sent)?;
                    }
                    Reaction::Nothing | Reaction::Redraw | Reaction::Skip => {}
                }
            }
            () = tokio::time::sleep_until(arms_at.unwrap_or_else(Instant::now).into()),
                if arms_at.is_some() => desk.arm()?,
            frame = inbox.next() => match frame {
                Ok(Some(InboxFrame::Snapshot(page))) if page.next.is_none() => {
                    desk.start_over(page.requests)?;
                }
                Ok(Some(InboxFrame::Snapshot(_))) => match client.pending().await {
                    Ok(all) => desk.start_over(all)?,
                    Err(_) => return Ok(End::Disconnected),
                },
                Ok(Some(InboxFrame::PermissionRequested(entry))) => desk.add(entry)?,
                Ok(Some(InboxFrame::PermissionResolved { resolution, .. })) => {
                    desk.remove(&resolution)?;
                }
                Ok(None) | Err(_) => return Ok(End::Disconnected),
            },
        }
    }
}
