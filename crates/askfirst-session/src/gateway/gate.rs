//! The gate: verdicts for an agent that runs elsewhere and enforces them itself.

use std::path::Path;

use askfirst_wire::{CreateSessionRequest, GateReply, GateRequest, ResolvedBy};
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
        let GateRequest { session, cwd, tool_name, input, tool_use_id } = request;
        if tool_name.is_empty() {
            return Err(SessionError::Invalid("toolName is required".to_owned()));
        }
        let session = self.gate_session(&session, &cwd).await?;
        let tool_use_id = tool_use_id.unwrap_or_default();
        let call = Call { tool_name, input, tool_use_id, cwd: Some(cwd.into()), ..Call::default() };
        Ok(match session.link().authorize(call).await.map(crate::Permit::redeem) {
            Ok(Ok(grant)) => GateReply::Allow { updated_input: grant.into_input() },
            Ok(Err(void)) => GateReply::Deny {
                message: void.to_string(),
                resolved_by: ResolvedBy::Policy,
                interrupt: false,
            },
            Err(Denial { message, resolved_by, interrupt, .. }) => {
                GateReply::Deny { message, resolved_by, interrupt }
            }
        })
    }

    /// The unattended session that a caller's `key` names. Its first use fixes the workspace.
    ///
    /// # Errors
    /// As for [`gate`](Self::gate).
    pub async fn gate_session(&self, key: &str, cwd: &str) -> Result<Session, SessionError> {
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            return Err(SessionError::Invalid(format!(
                "session must be from 1 to {MAX_KEY_BYTES} bytes"
            )));
        }
        if !Path::new(cwd).is_absolute() {
            return Err(SessionError::Invalid("cwd must be an absolute path".to_owned()));
        }
        // Hashed, so that no key can name a session that a client created.
        let id = format!("gate-{}", hex::encode(&Sha256::digest(key)[..16]));
        let (key, cwd, runner) = (key.to_owned(), cwd.to_owned(), Some(EXTERNAL_RUNNER.to_owned()));
        self.find_or_create(id, move |gateway| {
            let request = CreateSessionRequest { cwd, runner, ..CreateSessionRequest::default() };
            Ok(NewSession { title: Some(key), ..gateway.describe(request)? })
        })
        .await
    }
}
