//! End-to-end tests of the real `askfirst` binary. Each file in this folder is one topic's module.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "failing is their job")]

automod::dir!("e2e");
