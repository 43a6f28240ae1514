//! End-to-end tests of the real `askfirst` binary, one module to a topic.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "failing is their job")]
