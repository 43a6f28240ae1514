//! Reaching into a server's database, to make its writes fail.

use std::time::Duration;

use rusqlite::Connection;

use crate::Machine;

const TABLES: [&str; 4] = ["sessions", "chunks", "decisions", "rules"];

impl Machine {
    /// A connection of the test's own to the data folder's database.
    pub fn database(&self) -> Connection {
        let database = Connection::open(self.data().join("askfirst.db")).unwrap();
        database.busy_timeout(Duration::from_secs(30)).unwrap();
        database
    }

    /// Makes SQLite refuse every write of a session, a transcript, a decision or a rule.
    pub fn break_store(&self) {
        self.for_each_write(|name, write| {
            let refuse = "BEGIN SELECT RAISE(ABORT, 'the disk is broken'); END";
            format!("CREATE TRIGGER IF NOT EXISTS {name} BEFORE {write} {refuse};")
        });
    }

    /// Undoes [`break_store`](Self::break_store).
    pub fn mend_store(&self) {
        self.for_each_write(|name, _| format!("DROP TRIGGER IF EXISTS {name};"));
    }

    fn for_each_write(&self, statement: impl Fn(&str, &str) -> String) {
        let writes = TABLES.iter().flat_map(|table| ["INSERT", "UPDATE"].map(|verb| (verb, table)));
        let statements: String = writes
            .map(|(verb, table)| {
                statement(&format!("{verb}_{table}"), &format!("{verb} ON {table}"))
            })
            .collect();
        self.database().execute_batch(&format!("BEGIN IMMEDIATE; {statements} COMMIT")).unwrap();
    }
}
