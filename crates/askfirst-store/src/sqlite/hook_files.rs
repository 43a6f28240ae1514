//! The two plain files through which a hook reads the project rules and logs its verdicts.
//!
//! A hook is a new process for each tool call, and opening the database would be most of its cost.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use askfirst_session::StoreError;
use askfirst_session::wire::{DecisionRecord, RememberedRule};
use rusqlite::Connection;
use serde_json::value::RawValue;

use super::{Database, Fallible, Outlast, decisions, rules};
use crate::private_files::private_options;
use crate::{create_private_dir, write_private};

pub(super) struct HookFiles {
    /// A copy of the project rules, by workspace.
    rules: PathBuf,
    /// Decisions that are not in the database yet, one to a line.
    log: PathBuf,
}

impl HookFiles {
    pub(super) fn of(data_dir: &Path) -> Self {
        Self { rules: data_dir.join("hook-rules.v1.json"), log: data_dir.join("hook-log.v1.jsonl") }
    }

    /// Call it inside the transaction, so that copies are made in the order of the changes.
    pub(super) fn copy_rules(&self, db: &Connection) -> Fallible<()> {
        let mut by_workspace: BTreeMap<String, Vec<RememberedRule>> = BTreeMap::new();
        for rule in rules::list(db, None)? {
            by_workspace.entry(rule.cwd.clone()).or_default().push(rule);
        }
        let json = serde_json::to_vec(&by_workspace)?;
        if fs::read(&self.rules).ok().as_ref() != Some(&json) {
            write_private(&self.rules, &json)?;
        }
        Ok(())
    }

    /// `None` if there is no copy.
    pub(super) fn rules_of(&self, workspace: &str) -> Fallible<Option<Vec<RememberedRule>>> {
        let json = match fs::read_to_string(&self.rules) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            json => json?,
        };
        let by_workspace: BTreeMap<String, &RawValue> = serde_json::from_str(&json)?;
        Ok(Some(serde_json::from_str(by_workspace.get(workspace).map_or("[]", |it| it.get()))?))
    }

    pub(super) fn append(&self, entry: &DecisionRecord) -> Fallible<()> {
        let open = || private_options().append(true).open(&self.log);
        let mut file = open().or_else(|_| {
            self.log.parent().map_or(Ok(()), create_private_dir).and_then(|()| open())
        })?;
        file.lock()?;
        // The break comes first, so that a line which a full disk cut short spoils no other.
        Ok(file.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())?)
    }

    pub(super) fn has_uncollected(&self) -> bool {
        self.log.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Moves the hooks' decisions into the database. A kill just after the commit repeats them.
    pub(super) fn collect(&self, database: &Database) -> Result<(), StoreError> {
        if !self.has_uncollected() {
            return Ok(());
        }
        let collected = database.write(Outlast::Kill, |db| {
            let file = File::options().read(true).write(true).open(&self.log)?;
            // A hook that was suspended in mid-write must not stop the server.
            if file.try_lock().is_err() {
                return Ok(None);
            }
            for line in BufReader::new(&file).split(b'\n') {
                if let Ok(entry) = serde_json::from_slice(&line?) {
                    decisions::insert(db, &entry, None)?;
                }
            }
            Ok(Some(file))
        })?;
        collected.map_or(Ok(()), |file| file.set_len(0)).map_err(StoreError::failed)
    }
}
