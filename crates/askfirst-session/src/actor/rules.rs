//! The rules that a session gains and loses while it runs.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use askfirst_policy::{Action, Outcome as Judged, Reason, Rule, RuleList, RuleSet};
use askfirst_wire::{DecidedBy, RememberedRule, Scope};

use super::Actor;
use super::calls::Allowance;
use crate::core::blocking;
use crate::project_rules::remembered;
use crate::{SessionError, now_ms};

/// Most sessions have none of their own, and even an empty set takes room.
static NO_RULES: LazyLock<Arc<RuleSet>> = LazyLock::new(Arc::default);

impl Actor {
    pub(super) async fn refresh_basis(&mut self) -> Result<(), SessionError> {
        let rules = match self.project.fresh() {
            Some(rules) => rules,
            None => Box::pin(self.project.reload(&self.shared.core)).await?,
        };
        if !Arc::ptr_eq(&rules, &self.basis.project_rules) {
            Arc::make_mut(&mut self.basis).project_rules = rules;
        }
        Ok(())
    }

    pub(super) fn rebuild_session_rules(&mut self) {
        let config = &self.record.config;
        let allowed = config.allowed_tools.iter().map(|rule| (RuleList::Allow, rule));
        let denied = config.disallowed_tools.iter().map(|rule| (RuleList::Deny, rule));
        let remembered = self.remembered.iter().map(|(kept, rule)| (kept.list, rule));
        let of_agent = self.agent_rules.iter().map(|(list, rule)| (*list, rule));
        let all = allowed.chain(denied).chain(remembered).chain(of_agent);
        let rules: RuleSet = all.map(|(list, rule)| (list, rule.clone())).collect();

        Arc::make_mut(&mut self.basis).session_rules =
            if rules.is_empty() { NO_RULES.clone() } else { Arc::new(rules) };
        self.shared.has_session_rules.store(!self.remembered.is_empty(), Ordering::Relaxed);
    }

    pub(super) fn add_session_rules(
        &mut self,
        rules: Vec<(RuleList, Rule)>,
    ) -> Result<Vec<RememberedRule>, SessionError> {
        self.check_open()?;
        let mut added = Vec::new();
        for (list, rule) in rules {
            let known = self.remembered.iter().find(|(kept, it)| kept.list == list && *it == rule);
            added.push(known.map(|(kept, _)| kept.clone()).unwrap_or_else(|| {
                let mut kept = remembered(&self.project.key, list, &rule);
                (kept.scope, kept.session_id) = (Scope::Session, Some(self.record.id.clone()));
                kept
            }));
            if known.is_none() {
                self.remembered.extend(added.last().map(|kept| (kept.clone(), rule)));
            }
        }
        self.rebuild_session_rules();
        Ok(added)
    }

    pub(super) fn remove_session_rule(&mut self, id: &str) -> Result<RememberedRule, SessionError> {
        let at = self.remembered.iter().position(|(kept, _)| kept.id == id);
        let (removed, _) = self.remembered.remove(at.ok_or(SessionError::RuleNotFound)?);
        self.rebuild_session_rules();
        Ok(removed)
    }

    pub(super) async fn add_project_rules(
        &mut self,
        rules: Vec<(RuleList, Rule)>,
    ) -> Result<(), SessionError> {
        let (core, project) = (self.core().clone(), self.project.clone());
        blocking(move || Ok(project.add(&*core.store, &rules).map(drop)?)).await
    }

    /// Allows each pending request that a rule has come to cover.
    pub(super) async fn settle_covered(&mut self) {
        if self.approvals.is_empty() || self.refresh_basis().await.is_err() {
            return;
        }
        let mut verdicts = Vec::new();
        let covered = self.approvals.cover(now_ms(), |held| {
            let ask = &held.ask;
            let verdict = self.basis.judge(ask.stage, ask.call.cwd.as_deref(), &ask.action);
            // A change of mode leaves requests pending, so what the preset covers does not count.
            let is_covered = verdict.outcome() == Judged::Allow
                && ask.action != Action::Question
                && !ask.call.person_only
                && !matches!(verdict.reason(), Reason::Preset(_));
            verdicts.extend(is_covered.then_some(verdict));
            is_covered
        });
        for (settled, verdict) in covered.into_iter().zip(verdicts) {
            let (ask, subject) = self.release(settled);
            let decided_by = DecidedBy::from(&verdict);
            self.allow(ask, Some(subject), Allowance::by_policy(verdict), decided_by);
        }
    }
}
