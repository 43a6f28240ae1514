//! The files that one run of the hook goes by. Each is read only if it is needed, and then kept.

use std::cell::OnceCell;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use askfirst_gate::{Call, Judgement, Snapshot, Way, judge};
use askfirst_policy::{Authority, Mode, Rule, RuleList};

use super::{Visit, install};
use crate::commands::exec::Origin;
use crate::config::Config;
use crate::config_file::{self, Reading};
use crate::snapshot;

#[derive(Default)]
pub(super) struct Sources {
    file: OnceCell<Result<Reading>>,
    snapshot: OnceCell<Result<Arc<Snapshot>>>,
    own_rules: OnceCell<Result<Vec<(RuleList, Rule)>>>,
}

fn once<T>(cell: &OnceCell<Result<T>>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(read).as_ref().map_err(|error| anyhow!("{error:#}"))
}

impl Visit<'_> {
    /// The verdict. It logs nothing.
    pub(super) fn judge(&self, call: &Call, way: Way) -> Result<Judgement> {
        let build =
            || snapshot::build(self.places, self.file()?, self.team, &self.session.workspace);
        let snapshot = once(&self.sources.snapshot, build)?;
        Ok(judge(snapshot, &Arc::new(self.origin(call)?.asker()), call, way))
    }

    pub(super) fn file(&self) -> Result<&Reading> {
        once(&self.sources.file, || config_file::read(self.places))
    }

    /// `None` while the configuration has a fault.
    pub(super) fn settings(&self) -> Option<&Config> {
        self.file().ok()?.settings.as_ref()
    }

    /// An agent that reports no mode takes the default preset.
    pub(super) fn mode(&self) -> Mode {
        let preset = || self.settings().map(|it| it.default_preset).unwrap_or_default();
        self.session.mode.unwrap_or_else(|| Authority::from(preset()).mode())
    }

    /// The agent applies its own rules itself, but not inside the sandbox.
    pub(super) fn origin(&self, call: &Call) -> Result<Origin> {
        let workspace = self.session.workspace.clone();
        let read = || Ok(self.dialect.own_rules(&install::own(self.dialect), &workspace)?);
        let own_rules = match call.sandbox {
            true => once(&self.sources.own_rules, read)?.clone(),
            false => Vec::new(),
        };
        Ok(Origin { key: self.key(), workspace, mode: self.mode(), own_rules })
    }
}
