//! What a hook leaves for the wrapper, in the data folder, where no sandboxed command can see it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use askfirst_gate::{Asker, Call, Judgement, now_ms};
use askfirst_policy::{Action, Mode, Rule, RuleList};
use askfirst_runner::sandbox::{Reach, Session, Terms};
use askfirst_session::{EXTERNAL_RUNNER, Gateway};
use askfirst_store::create_private_dir;
use serde::{Deserialize, Serialize};

use crate::places::Places;

const VERSION: u32 = 1;

/// How long after its ticket a line that nobody was asked about may come.
const AWAITED_MS: u64 = 60_000;

/// What an agent that was killed leaves behind goes after this long.
const KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// In a session's folder, this says that its agent has run a line without the wrapper.
const BYPASSED: &str = "bypassed";

/// The extension of a ticket whose call goes on in the background.
const LATE: &str = "late";

/// That of one which the wrapper has taken.
const USED: &str = "used";

/// The session that a line belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    /// Its key at the gate.
    pub key: String,
    pub workspace: PathBuf,
    pub mode: Mode,
    /// The deny and ask rules of the agent's own settings.
    pub own_rules: Vec<(RuleList, Rule)>,
}

impl Origin {
    pub fn asker(&self) -> Asker {
        Asker {
            session: Gateway::gate_session_id(&self.key),
            agent: EXTERNAL_RUNNER.to_owned(),
            authority: self.mode.into(),
            rules: vec![std::sync::Arc::new(self.own_rules.iter().cloned().collect())],
            ..Asker::default()
        }
    }
}

/// Lets one line run once, on these terms.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ticket {
    version: u32,
    issued_at: u64,
    /// The agent's id for the call.
    pub call: String,
    /// The call was reported as started, and the wrapper may still come.
    #[serde(skip)]
    pub is_late: bool,
    /// All that tells the call from another with the same line, for an event that has no id.
    likeness: String,
    pub origin: Origin,
    pub line: String,
    pub cwd: Option<PathBuf>,
    pub terms: Terms,
    /// The configuration, if it is not the data folder's.
    pub config: Option<PathBuf>,
    /// The variables that the configuration passes into the sandbox.
    pub variables: Vec<String>,
}

impl Ticket {
    /// `None` unless the call is a shell line.
    pub fn new(
        places: &Places,
        origin: Origin,
        call: &Call,
        judgement: &Judgement,
    ) -> Option<Self> {
        let (Action::Shell { command, .. }, verdict) = (judgement.action(), judgement.verdict())
        else {
            return None;
        };
        Some(Self {
            version: VERSION,
            issued_at: now_ms(),
            call: call.tool_use_id.clone(),
            is_late: false,
            likeness: likeness(call),
            origin,
            line: command.clone(),
            cwd: call.cwd.clone(),
            terms: Terms::of(verdict.place(), verdict, verdict.folders()),
            config: places.named_config.clone(),
            variables: Vec::new(),
        })
    }

    pub fn with_variables(self, variables: Vec<String>) -> Self {
        Self { variables, ..self }
    }

    pub fn is_like(&self, call: &Call) -> bool {
        self.likeness == likeness(call)
    }
}

fn likeness(call: &Call) -> String {
    let flag = |name| call.input.get(name).is_some_and(|value| *value == true);
    let facts =
        (call.input.get("command"), flag("dangerouslyDisableSandbox"), &call.agent_id, &call.cwd);
    Gateway::gate_session_id(&format!("{facts:?}"))
}

/// The tickets of a data folder, and its sessions' own folders.
pub struct Tickets {
    tickets: PathBuf,
    sessions: PathBuf,
}

impl Tickets {
    pub fn of(data_dir: &Path) -> Self {
        Self {
            tickets: data_dir.join("sandbox/tickets"),
            sessions: data_dir.join("sandbox/sessions"),
        }
    }

    pub fn issue(&self, ticket: &Ticket) -> io::Result<()> {
        create_private_dir(&self.tickets)?;
        let name = Gateway::gate_session_id(&format!("{:?}", (&ticket.origin.key, &ticket.call)));
        let draft = self.tickets.join(format!("{name}.draft"));
        fs::write(&draft, serde_json::to_vec(ticket)?)?;
        fs::rename(draft, self.tickets.join(name))
    }

    /// Of two tickets for one line, the narrower goes first.
    pub fn take(&self, key: &str, line: &str) -> Option<Ticket> {
        let mark = |file: &Path| either_name(file, |it| fs::rename(it, file.with_extension(USED)));
        self.claim(key, |ticket| ticket.line == line, mark)
    }

    /// Whether the wrapper has taken a ticket for this line. It says so once for each.
    pub fn was_used(&self, key: &str, line: &str) -> bool {
        let is_meant = |it: Ticket| it.origin.key == key && it.line == line;
        let mut used =
            entries(&self.tickets).filter(|file| file.extension().is_some_and(|it| it == USED));
        used.any(|file| read(&file).is_some_and(is_meant) && fs::remove_file(&file).is_ok())
    }

    /// Takes back a ticket that has not been used.
    pub fn withdraw(&self, key: &str, is_meant: impl Fn(&Ticket) -> bool) -> Option<Ticket> {
        self.claim(key, is_meant, |file| either_name(file, fs::remove_file))
    }

    /// Whoever succeeds in moving a ticket's file away has the ticket.
    fn claim(
        &self,
        key: &str,
        is_meant: impl Fn(&Ticket) -> bool,
        move_away: impl Fn(&Path) -> io::Result<()>,
    ) -> Option<Ticket> {
        let mut meant: Vec<_> =
            self.all().filter(|(_, it)| it.origin.key == key && is_meant(it)).collect();
        meant.sort_by_key(|(_, it)| (it.terms.breadth(), it.issued_at));
        meant.into_iter().find_map(|(file, ticket)| move_away(&file).ok().map(|()| ticket))
    }

    /// Keeps a ticket past the end of its call. It stays in place meanwhile, or the wrapper could miss it.
    pub fn mark_late(&self, key: &str, call: &str) {
        if let Some((file, _)) = self.all().find(|(_, it)| it.origin.key == key && it.call == call)
        {
            let _ = fs::rename(&file, file.with_extension(LATE));
        }
    }

    /// Whether such a line was just allowed on the strength of the sandbox, and has not come.
    pub fn awaits(&self, is_meant: impl Fn(&Ticket) -> bool) -> bool {
        let is_fresh = |ticket: &Ticket| now_ms().saturating_sub(ticket.issued_at) < AWAITED_MS;
        self.all().any(|(_, it)| it.terms.reach < Reach::Host && is_fresh(&it) && is_meant(&it))
    }

    pub fn session(&self, key: &str) -> Session {
        Session::at(self.folder_of(key))
    }

    /// Notes that the session's agent goes round the wrapper, so that nothing counts on it again.
    pub fn mark_bypassed(&self, key: &str) -> io::Result<()> {
        create_private_dir(&self.folder_of(key))?;
        fs::write(self.folder_of(key).join(BYPASSED), "")
    }

    pub fn is_bypassed(&self, key: &str) -> bool {
        self.folder_of(key).join(BYPASSED).exists()
    }

    /// Removes the session's `/tmp`, which stops what its commands left running.
    pub fn end_session(&self, key: &str) {
        let own =
            entries(&self.tickets).filter(|file| read(file).is_some_and(|it| it.origin.key == key));
        own.for_each(|file| drop(fs::remove_file(file)));
        let is_old = |path: &PathBuf| {
            let changed = [path.clone(), path.join("made"), path.join("tmp")]
                .map(|it| it.metadata().and_then(|it| it.modified()));
            changed.into_iter().flatten().all(|at| at.elapsed().is_ok_and(|age| age > KEPT))
        };
        entries(&self.tickets).filter(is_old).for_each(|file| drop(fs::remove_file(file)));
        for folder in entries(&self.sessions).filter(is_old).chain([self.folder_of(key)]) {
            Session::remove(&folder);
        }
    }

    fn folder_of(&self, key: &str) -> PathBuf {
        self.sessions.join(Gateway::gate_session_id(key))
    }

    fn all(&self) -> impl Iterator<Item = (PathBuf, Ticket)> {
        let unused =
            entries(&self.tickets).filter(|file| file.extension().is_none_or(|it| it == LATE));
        unused.filter_map(|file| Some((file.clone(), read(&file)?)))
    }
}

fn read(file: &Path) -> Option<Ticket> {
    let ticket: Ticket = serde_json::from_slice(&either_name(file, fs::read).ok()?).ok()?;
    (ticket.version == VERSION).then_some(Ticket { is_late: file.extension().is_some(), ..ticket })
}

/// A ticket can be marked as late at any moment.
fn either_name<T>(file: &Path, act: impl Fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    act(file.into()).or_else(|_| act(file.with_extension(LATE)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
