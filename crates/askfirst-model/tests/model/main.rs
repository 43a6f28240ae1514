//! The client against an endpoint on loopback that replays recorded shapes of answer.

#![allow(clippy::unwrap_used, clippy::panic)]

mod classifier;
mod endpoint;
mod failures;
mod requests;
mod streams;
