//! The rules that the decision log speaks for.

use std::collections::BTreeMap;
use std::path::Path;

use askfirst_policy::{Action, Answered, Authority, Context, HostFileSystem, suggest};
use askfirst_wire::{Behavior, DecisionQuery, ResolvedBy, SuggestedRule, SuggestionQuery};

use crate::SessionError;
use crate::core::blocking;
use crate::gateway::{Gateway, real_path};

/// How many of the latest allows are learned from. Every denial counts, however old.
const LATEST_ALLOWS: usize = 2_000;

impl Gateway {
    /// For each workspace, the few allow rules that would have saved the most prompts. None covers
    /// a call that a person denied there.
    ///
    /// # Errors
    /// The store failed.
    pub async fn suggestions(
        &self,
        query: SuggestionQuery,
    ) -> Result<Vec<SuggestedRule>, SessionError> {
        let cwd = query.cwd.map(|cwd| real_path(cwd.into()).to_string_lossy().into_owned());
        let mut histories: BTreeMap<String, Vec<Answered>> = BTreeMap::new();
        for (verdict, most) in [(Behavior::Allow, LATEST_ALLOWS), (Behavior::Deny, usize::MAX)] {
            let mut query = DecisionQuery {
                cwd: cwd.clone(),
                verdict: Some(verdict),
                resolved_by: Some(ResolvedBy::Client),
                limit: Some(most),
                ..DecisionQuery::default()
            };
            for _ in 0..most / query.page_size() {
                let page = self.decisions(query.clone()).await?;
                for entry in page.decisions {
                    histories.entry(entry.cwd).or_default().push(Answered {
                        action: Action::parse(&entry.tool_name, &entry.input),
                        preset: Authority::from(entry.mode).preset(),
                        allowed: verdict == Behavior::Allow,
                    });
                }
                let Some(next) = page.next else { break };
                query.before = Some(next);
            }
        }
        let core = self.core.clone();
        blocking(move || {
            let mut suggestions = Vec::new();
            for (cwd, history) in histories {
                let remembered = core.projects.get(cwd.as_ref()).load(&*core.store)?;
                let context = Context {
                    home: core.config.home.as_deref(),
                    protected: &core.config.protected,
                    rules: &[&core.config.rules, &remembered],
                    ..Context::new(Path::new(&cwd), &HostFileSystem)
                };
                suggestions.extend(suggest(&context, &history).into_iter().map(|it| {
                    SuggestedRule { rule: it.rule.into(), cwd: cwd.clone(), count: it.count }
                }));
            }
            suggestions.sort_by_key(|suggestion| std::cmp::Reverse(suggestion.count));
            Ok(suggestions)
        })
        .await
    }
}
