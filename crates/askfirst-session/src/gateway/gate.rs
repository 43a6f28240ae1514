//! The gate: verdicts for an agent that runs elsewhere and enforces them itself.

use std::path::Path;

use askfirst_gate::{Dialog, Opens, Way};
use askfirst_policy::{Action, Mode};
use askfirst_wire::{CreateSessionRequest, GateReply, GateRequest, GateWithdrawal, RanCall};
use sha2::{Digest, Sha256};

use super::Gateway;
use super::registry::NewSession;
use super::team::session_of;
use crate::{Call, Denial, EXTERNAL_RUNNER, Session, SessionError};

const MAX_KEY_BYTES: usize = 256;
const MOST_NEEDS: usize = 32;
const LONGEST_PROMPT_DELAY_MS: u64 = 30_000;

impl Gateway {
    /// Judges a call and waits for its verdict. Dropping the future withdraws the request.
    ///
    /// # Errors
    /// The request is invalid or its session cannot be had. The caller must treat that as a deny.
    pub async fn gate(&self, request: GateRequest) -> Result<GateReply, SessionError> {
        let session = self.gate_session(&request).await?;
        let GateRequest { agent_asked, delays_prompt, person_only, .. } = request;
        // A connection holds up no prompt, since the agent has none for it.
        let is_connection =
            matches!(Action::parse(&request.tool_name, &request.input), Action::Connect { .. });
        let longest_delay = if is_connection { u64::MAX } else { LONGEST_PROMPT_DELAY_MS };
        let longest_delay = longest_delay.min(self.core.config.approval_timeout_ms);
        let mut call = Call {
            tool_name: request.tool_name,
            input: request.input.into(),
            tool_use_id: request.tool_use_id.unwrap_or_default(),
            cwd: Some(request.cwd.into()),
            agent_id: request.agent_id,
            sandbox: request.sandboxed && agent_asked,
            person_only,
            needs: request.needs.into_iter().map(Into::into).collect(),
            timeout_ms: delays_prompt.then_some(longest_delay),
            ..Call::default()
        };
        let (link, mut way) = (session.link(), Way::Direct);
        if request.fixed_input {
            link.refuse_edits();
        }
        if agent_asked || delays_prompt {
            let noted = self.noted_id(session.id(), &call).await;
            let opens = if delays_prompt { Opens::AfterReply } else { Opens::Now };
            way = Way::Dialog(Dialog { opens, is_noted: noted.is_some() || request.noted });
            call.tool_use_id = noted.unwrap_or(call.tool_use_id);
        }
        let permit = link.permit(call, way).await;
        let grant =
            permit.and_then(|it| it.redeem().map_err(|void| Denial::rejected(void.to_string())));
        Ok(match grant {
            Ok(grant) => GateReply::Allow { updated_input: grant.into_input() },
            Err(denial) => refusal(denial),
        })
    }

    /// Withdraws waiting calls whose agent has had its answer from its own prompt.
    pub async fn withdraw_from_gate(&self, withdrawal: GateWithdrawal) {
        let GateWithdrawal { session, agent_id, ran, person } = withdrawal;
        let id = session_of(person.as_deref(), Self::gate_session_id(&session));
        let Some(session) = self.registry.get(&id) else { return };
        let link = session.link();
        match ran {
            Some(RanCall { tool_name, input }) => link.withdraw_where(move |call| {
                let is_repeated = |(field, value)| input.get(field) == Some(value);
                (&call.tool_name, &call.agent_id) == (&tool_name, &agent_id)
                    && call.input.iter().all(is_repeated)
            }),
            None => link.withdraw_all_of(agent_id),
        }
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
        if request.needs.len() > MOST_NEEDS || request.needs.iter().any(|need| need.count == 0) {
            return invalid(&format!(
                "needs holds up to {MOST_NEEDS} roles, each with a count from 1"
            ));
        }
        if request.tool_name.is_empty() {
            return invalid("toolName is required");
        }
        let first = CreateSessionRequest {
            cwd: workspace,
            person: request.person.clone(),
            runner: Some(EXTERNAL_RUNNER.to_owned()),
            // A wider default must not switch off the prompts of an agent that has its own.
            permission_mode: request.agent_asked.then_some(Mode::Default),
            ..CreateSessionRequest::default()
        };
        self.find_or_create(
            Some(session_of(request.person.as_deref(), Self::gate_session_id(&key))),
            move |gateway| Ok(NewSession { title: Some(key), ..gateway.describe(first)? }),
        )
        .await
    }
}

fn refusal(Denial { message, resolved_by, outcome, interrupt }: Denial) -> GateReply {
    GateReply::Deny { message, resolved_by, outcome, interrupt }
}
