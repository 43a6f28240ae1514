//! The gate: verdicts for an agent that runs elsewhere and enforces them itself.

use std::path::Path;

use askfirst_policy::Mode;
use askfirst_wire::{CreateSessionRequest, GateReply, GateRequest};
use sha2::{Digest, Sha256};

use super::Gateway;
use super::registry::NewSession;
use crate::{Call, Denial, EXTERNAL_RUNNER, Session, SessionError};

const MAX_KEY_BYTES: usize = 256;

impl Gateway {
    /// Judges a call and waits for its verdict. Dropping the future withdraws the request.
    ///
    /// # Errors
    /// The request is invalid or its session cannot be had. The caller must treat that as a deny.
    pub async fn gate(&self, request: GateRequest) -> Result<GateReply, SessionError> {
        let link = self.gate_session(&request).await?.link();
        let call = Call {
            tool_name: request.tool_name,
            input: request.input,
            tool_use_id: request.tool_use_id.unwrap_or_default(),
            cwd: Some(request.cwd.into()),
            person_only: request.person_only,
            ..Call::default()
        };
        let permit = if request.agent_asked {
            link.ask(link.with_diff(call).await).await
        } else {
            link.authorize(call).await
        };
        let grant =
            permit.and_then(|it| it.redeem().map_err(|void| Denial::rejected(void.to_string())));
        Ok(match grant {
            Ok(grant) => GateReply::Allow { updated_input: grant.into_input() },
            Err(Denial { message, resolved_by, outcome, interrupt }) => {
                GateReply::Deny { message, resolved_by, outcome, interrupt }
            }
        })
    }

    /// Withdraws the oldest waiting call that this one repeats, since its agent has an answer
    /// from its own prompt. That answer may have added fields to the input.
    pub async fn withdraw_from_gate(&self, request: GateRequest) {
        let Some(session) = self.registry.get(&Self::gate_session_id(&request.session)) else {
            return;
        };
        let link = session.link();
        link.withdraw_where(move |call| {
            let is_repeated = |(field, value)| request.input.get(field) == Some(value);
            call.tool_name == request.tool_name && call.input.iter().all(is_repeated)
        });
        link.flushed().await;
    }

    /// The id of the session that a caller's key names. It is a hash, so that no key can name a
    /// session that a client created.
    pub fn gate_session_id(key: &str) -> String {
        format!("gate-{}", hex::encode(&Sha256::digest(key)[..16]))
    }

    async fn gate_session(&self, request: &GateRequest) -> Result<Session, SessionError> {
        let key = request.session.clone();
        let workspace = request.workspace.as_ref().unwrap_or(&request.cwd).clone();
        let invalid = |message: &str| Err(SessionError::Invalid(message.to_owned()));
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            return invalid(&format!("session must be from 1 to {MAX_KEY_BYTES} bytes"));
        }
        if !Path::new(&request.cwd).is_absolute() || !Path::new(&workspace).is_absolute() {
            return invalid("cwd and workspace must be absolute paths");
        }
        if request.tool_name.is_empty() {
            return invalid("toolName is required");
        }
        let first = CreateSessionRequest {
            cwd: workspace,
            runner: Some(EXTERNAL_RUNNER.to_owned()),
            // A wider default must not switch off the prompts of an agent that has its own.
            permission_mode: request.agent_asked.then_some(Mode::Default),
            ..CreateSessionRequest::default()
        };
        self.find_or_create(Self::gate_session_id(&key), move |gateway| {
            Ok(NewSession { title: Some(key), ..gateway.describe(first)? })
        })
        .await
    }
}
