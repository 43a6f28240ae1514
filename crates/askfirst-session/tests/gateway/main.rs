//! The gateway as a host embeds it.
#![cfg(test)]

mod fixture;
mod host;
mod limits;
mod permits;
mod recovery;
