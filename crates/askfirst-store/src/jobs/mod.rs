//! Jobs and their outbox: in SQLite, and in memory.

mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(test)]
mod tests;

pub use memory::MemoryJobStore;
