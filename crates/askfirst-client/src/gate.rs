//! An agent's view of the server: ask, and run what comes back.

use askfirst_wire::{GateReply, GateRequest};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Client, ClientError};

/// The gate for one run of an agent, from [`Client::gate_for`]. Calls may wait side by side.
#[derive(Clone, Debug)]
pub struct Gate {
    client: Client,
    session: String,
    cwd: String,
}

/// Why a call may not run. Its text is meant for the model.
#[derive(Debug, thiserror::Error)]
pub enum NotAllowed {
    /// A rule, a person or the deadline said no.
    #[error("{message}")]
    Denied {
        /// The reason.
        message: String,
        /// The person also wants the agent's turn to end.
        stop: bool,
    },
    /// No verdict came, which counts as a no.
    #[error("The call was not run, since no verdict came: {0}")]
    NoVerdict(#[from] ClientError),
    /// The input is not a JSON object, or an approver's edit does not fit its type.
    #[error("The call was not run, since its input is not valid: {0}")]
    BadInput(#[from] serde_json::Error),
}

impl Gate {
    pub(crate) fn new(client: Client, session: String, cwd: String) -> Self {
        Self { client, session, cwd }
    }

    /// Waits until a rule or a person allows the call, and gives back the input to run, which they
    /// may have edited. Dropping the future withdraws the request.
    ///
    /// `input` is a `serde_json::Value` or a type of your own. Rules and cards understand Claude
    /// Code's tools and fields, such as `Bash` with `command` and `Read` with `file_path`. Any other
    /// tool is judged by its name.
    ///
    /// # Errors
    /// The call may not run.
    pub async fn ask<I>(&self, tool: &str, input: I) -> Result<I, NotAllowed>
    where
        I: Serialize + DeserializeOwned,
    {
        let request = GateRequest {
            session: self.session.clone(),
            cwd: self.cwd.clone(),
            tool_name: tool.to_owned(),
            input: serde_json::from_value(serde_json::to_value(input)?)?,
            ..GateRequest::default()
        };
        match self.client.gate(&request).await? {
            GateReply::Allow { updated_input } => Ok(serde_json::from_value(updated_input.into())?),
            GateReply::Deny { message, interrupt, .. } => {
                Err(NotAllowed::Denied { message, stop: interrupt })
            }
        }
    }
}
