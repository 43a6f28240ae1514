//! `auto` mode: the classifier decides, and a person when it cannot.

use std::panic::AssertUnwindSafe;

use askfirst_policy::{Outcome as Judged, Verdict};
use askfirst_wire::DecidedBy;
use futures::FutureExt;
use tokio::task::AbortHandle;

use super::calls::Allowance;
use super::{Actor, Ask, Message};
use crate::{Case, Classification, Denial};

/// How many of the user's latest prompts the classifier sees.
const PROMPTS_KEPT: usize = 16;

pub(super) struct InFlight {
    ask: Box<Ask>,
    /// The verdict that sent the call to the classifier.
    verdict: Verdict,
    task: AbortHandle,
}

impl InFlight {
    pub(super) fn cancel(self) -> Box<Ask> {
        self.task.abort();
        self.ask
    }
}

impl Actor {
    pub(super) fn keep_prompt(&mut self, text: &str) {
        if self.core().config.classifier.is_some() && !self.traits.own_classifier {
            if self.prompts.len() == PROMPTS_KEPT {
                self.prompts.pop_front();
            }
            self.prompts.push_back(text.to_owned());
        }
    }

    pub(super) fn classify(&mut self, ask: Box<Ask>, verdict: Verdict) {
        let config = &self.core().config;
        let (Some(classifier), Some(session)) = (config.classifier.clone(), self.handle_to_self())
        else {
            return self.act_on(ask, verdict, None);
        };
        let (ticket, patience) = (ask.ticket, config.limits.classifier_timeout);
        let case = Case {
            prompts: self.prompts.iter().cloned().collect(),
            workspace: self.basis.workspace.clone(),
            tool_name: ask.call.tool_name.clone(),
            input: ask.call.input.clone(),
        };
        let task = tokio::spawn(async move {
            let attempt =
                AssertUnwindSafe(async { classifier.classify(case).await }).catch_unwind();
            let classification = match tokio::time::timeout(patience, attempt).await {
                Ok(Ok(classification)) => classification,
                Ok(Err(_panic)) => Classification::Unsure("it crashed".to_owned()),
                Err(_elapsed) => Classification::Unsure("it took too long".to_owned()),
            };
            session.send(Message::Classified(ticket, classification));
        });
        self.classifying.insert(ticket, InFlight { ask, verdict, task: task.abort_handle() });
    }

    pub(super) async fn classified(&mut self, ticket: u64, classification: Classification) {
        let Some(InFlight { mut ask, verdict: before, .. }) = self.classifying.remove(&ticket)
        else {
            return;
        };
        // The rules, the mode or the disk may have changed while the classifier thought.
        let verdict = match self.verdict_now(&mut ask).await {
            Ok(verdict) => verdict,
            Err(denial) => return self.deny(ask, None, denial, DecidedBy::default()),
        };
        if verdict.outcome() != Judged::Classify || verdict.paths() != before.paths() {
            return self.act_on(ask, verdict, None);
        }
        match classification {
            Classification::Allow(why) => {
                let reason = Some(format!("The classifier allowed it: {why}"));
                self.allow(
                    ask,
                    None,
                    Allowance::by_policy(verdict),
                    DecidedBy { reason, ..DecidedBy::default() },
                );
            }
            Classification::Deny(why) => {
                let denial = Denial::rejected(format!("The classifier denied it: {why}"));
                self.deny(ask, None, denial, DecidedBy::default());
            }
            Classification::Unsure(why) => self.act_on(ask, verdict, Some(why)),
        }
    }

    pub(super) fn cancel_classifications(&mut self, denial: &Denial) {
        for in_flight in std::mem::take(&mut self.classifying).into_values() {
            self.deny(in_flight.cancel(), None, denial.clone(), DecidedBy::default());
        }
    }
}
