//! The queue on a paused clock, with a store that can fail and an agent that can ignore it.

#![allow(clippy::unwrap_used, clippy::panic)]

mod fixture;
mod limits;
mod storage;
