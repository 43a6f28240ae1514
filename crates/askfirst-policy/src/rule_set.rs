//! Rules in their lists.

use crate::{Rule, RuleList};

/// Allow, ask and deny rules. Their order never changes an outcome.
#[derive(Clone, Debug, Default)]
pub struct RuleSet {
    rules: Vec<(RuleList, Rule)>,
}

impl RuleSet {
    /// Adds a rule, unless the list has it already.
    pub fn add(&mut self, list: RuleList, rule: Rule) {
        if !self.iter().any(|entry| entry == (list, &rule)) {
            self.rules.push((list, rule));
        }
    }

    /// Whether all three lists are empty.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The rules, in the order they were added.
    pub fn iter(&self) -> impl Iterator<Item = (RuleList, &Rule)> {
        self.rules.iter().map(|(list, rule)| (*list, rule))
    }
}

impl Extend<(RuleList, Rule)> for RuleSet {
    fn extend<T: IntoIterator<Item = (RuleList, Rule)>>(&mut self, rules: T) {
        rules.into_iter().for_each(|(list, rule)| self.add(list, rule));
    }
}

impl FromIterator<(RuleList, Rule)> for RuleSet {
    fn from_iter<T: IntoIterator<Item = (RuleList, Rule)>>(rules: T) -> Self {
        let mut set = Self::default();
        set.extend(rules);
        set
    }
}
