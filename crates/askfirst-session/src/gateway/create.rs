//! Turns each interface's request into a session.

use askfirst_policy::{Authority, Preset, Rule};
use askfirst_wire::CreateSessionRequest;

use super::Gateway;
use super::registry::NewSession;
use crate::core::blocking;
use crate::{EXTERNAL_RUNNER, MAX_TIMEOUT_MS, Session, SessionConfig, SessionError};

/// A session as `/api` makes it: a draft until its first prompt, with the bypass capability.
#[derive(Clone, Debug, Default)]
pub struct WebSession {
    /// The workspace.
    pub cwd: String,
    /// Which agent runs it; `None` is the gateway's default.
    pub runner: Option<String>,
    /// The agent's model.
    pub model: Option<String>,
    /// The member of the team whose session it is. `None` is the owner.
    pub person: Option<String>,
    /// The preset to start in.
    pub preset: Preset,
    /// Requests wait for anyone, for ever. Otherwise the session is attended.
    pub keep_waiting: bool,
}

impl WebSession {
    /// An attended, read-only session in this workspace.
    pub fn new(cwd: impl Into<String>) -> Self {
        Self { cwd: cwd.into(), ..Self::default() }
    }
}

impl Gateway {
    /// Creates an unattended session and starts its agent.
    ///
    /// # Errors
    /// The request is invalid or forbidden, the agent is missing, or the store failed. No session is left.
    pub async fn create(&self, request: CreateSessionRequest) -> Result<Session, SessionError> {
        self.create_with(move |gateway| gateway.describe(request)).await
    }

    /// Refuses what [`create`](Self::create) would refuse, and creates nothing.
    ///
    /// # Errors
    /// As for `create`.
    pub async fn check(&self, request: CreateSessionRequest) -> Result<(), SessionError> {
        let gateway = self.clone();
        blocking(move || gateway.describe(request).map(drop)).await
    }

    /// Creates a session that is attended, unless it is to keep waiting.
    ///
    /// # Errors
    /// As for [`create`](Self::create).
    pub async fn create_web(&self, web: WebSession) -> Result<Session, SessionError> {
        self.create_with(move |gateway| {
            let WebSession { cwd, runner, model, person, preset, keep_waiting } = web;
            let request = CreateSessionRequest {
                cwd,
                runner,
                model,
                person,
                ..CreateSessionRequest::default()
            };
            let mut config = SessionConfig {
                authority: preset.into(),
                bypass_capable: true,
                attended: !keep_waiting,
                approval_timeout_ms: None,
                ..gateway.read_request(request)?
            };
            gateway.core.admit(&mut config)?;
            Ok(NewSession { config, title: None, prompt: None, start_agent: false })
        })
        .await
    }

    async fn create_with(
        &self,
        describe: impl FnOnce(&Self) -> Result<NewSession, SessionError> + Send + 'static,
    ) -> Result<Session, SessionError> {
        self.find_or_create(None, describe).await
    }

    /// Blocks.
    pub(super) fn describe(
        &self,
        mut request: CreateSessionRequest,
    ) -> Result<NewSession, SessionError> {
        let prompt = request.prompt.take().filter(|prompt| !prompt.trim().is_empty());
        let mut config = self.read_request(request)?;
        self.core.admit(&mut config)?;
        let start_agent = config.runner != EXTERNAL_RUNNER;
        if prompt.is_some() && !start_agent {
            return Err(SessionError::Invalid(
                "prompt: this session has no agent to take it".to_owned(),
            ));
        }
        let title = config.meta.as_ref().and_then(|meta| meta.get("title")?.as_str());
        let title = title.filter(|title| !title.is_empty()).map(str::to_owned);
        Ok(NewSession { config, title, prompt, start_agent })
    }

    fn read_request(&self, request: CreateSessionRequest) -> Result<SessionConfig, SessionError> {
        check_fields(&request).map_err(SessionError::Invalid)?;
        let defaults = &self.core.config;
        let authority =
            request.permission_mode.map_or(defaults.default_preset.into(), Authority::from);
        Ok(SessionConfig {
            workspace: request.cwd.clone().into(),
            person: request.person,
            cwd: request.cwd,
            runner: request.runner.unwrap_or_else(|| defaults.default_runner.clone()),
            authority,
            bypass_capable: authority.is_full_access()
                || request.allow_dangerously_skip_permissions.unwrap_or(false),
            attended: false,
            approval_timeout_ms: request.approval_timeout_ms.or(Some(defaults.approval_timeout_ms)),
            questions: request.question_behavior.unwrap_or_default(),
            allowed_tools: rules("allowedTools", request.allowed_tools)?,
            disallowed_tools: rules("disallowedTools", request.disallowed_tools)?,
            model: request.model,
            max_turns: request.max_turns,
            max_budget_usd: request.max_budget_usd,
            resume: request.resume,
            fork_session: request.fork_session.unwrap_or(false),
            include_partial_messages: request.include_partial_messages.unwrap_or(true),
            setting_sources: request.setting_sources,
            mcp_servers: request.mcp_servers.unwrap_or_default(),
            meta: request.meta,
        })
    }
}

fn check_fields(request: &CreateSessionRequest) -> Result<(), String> {
    let problems = [
        (request.cwd.is_empty(), "cwd is required"),
        (request.cwd.contains('\0'), "cwd holds a NUL character"),
        (request.profile.is_some(), "profile: this server has no profiles"),
        (
            request.approval_timeout_ms.is_some_and(|ms| ms > MAX_TIMEOUT_MS),
            "approvalTimeoutMs must be from 0 to 2147483647",
        ),
        (request.max_turns == Some(0), "maxTurns must be at least 1"),
        (request.max_budget_usd.is_some_and(|usd| usd <= 0.0), "maxBudgetUsd must be above 0"),
        (
            request.fork_session == Some(true) && request.resume.is_none(),
            "forkSession needs resume",
        ),
    ];
    if let Some((_, problem)) = problems.iter().find(|(is_wrong, _)| *is_wrong) {
        return Err((*problem).to_owned());
    }
    for (name, server) in request.mcp_servers.iter().flatten() {
        if !matches!(server.transport.as_str(), "http" | "sse") {
            return Err(format!(
                "mcpServers.{name}: a client may not start a program; use type `http` or `sse`, \
                 or set a stdio server in the server's configuration"
            ));
        }
        if !["http://", "https://"].iter().any(|scheme| server.url.starts_with(scheme)) {
            return Err(format!("mcpServers.{name}.url must be an http or https URL"));
        }
    }
    Ok(())
}

fn rules(field: &str, entries: Option<Vec<String>>) -> Result<Vec<Rule>, SessionError> {
    let mut rules = Vec::new();
    for entry in entries.iter().flatten() {
        let invalid = |error| SessionError::Invalid(format!("{field}: {error}"));
        rules.extend(Rule::parse_list(entry).map_err(invalid)?);
    }
    Ok(rules)
}
