//! The permission model. It does no I/O and has no clock.

mod authority;

pub use authority::{Authority, Beyond, Mode, Preset, QuestionBehavior, UnknownName};
