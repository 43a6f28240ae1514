//! OpenAI's chat completions, as its many imitators serve it.

mod calls;
mod request;
mod translate;

pub(crate) use request::body;
pub(crate) use translate::Translator;

/// The signature of reasoning that came in the field of this name. Endpoints that use it want it
/// back beside the calls that it led to; others refuse the field.
pub(crate) const ECHOED_REASONING: &str = "reasoning_content";

/// The type of the block that keeps the next call's `extra_content`, without which Gemini refuses the
/// call's result.
pub(crate) const CALL_STATE: &str = "tool_use_state";
