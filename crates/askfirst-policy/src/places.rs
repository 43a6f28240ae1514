//! Which rules a path falls under, by whichever name it is reached.

use std::path::{Path, PathBuf};

use crate::names::{Name, below, names};
use crate::rule::{Access, PathPattern};
use crate::{Context, Rule, RuleList, RuleSet};

/// A path that a deny or ask rule names, and the other place that it leads to through a link.
#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pub(crate) written: PathBuf,
    pub(crate) real: PathBuf,
}

/// The links of allow rules are not followed: an agent could point one anywhere.
pub(crate) fn aliases(context: &Context) -> Vec<Alias> {
    let sets = context.rules.iter().filter(|_| context.files.has_links());
    let patterns = sets.flat_map(|set| set.for_paths(true)).flat_map(|(_, rule)| {
        [Access::Read, Access::Edit].into_iter().flat_map(|access| rule.target().paths(access))
    });
    let alias = |pattern: &PathPattern| {
        let (start, (fixed, _)) =
            (pattern.start(context.workspace, context.home)?, pattern.fixed());
        let (written, real) = (start.join(&fixed), context.files.resolve_from(start, &fixed)?);
        (written != real).then_some(Alias { written, real })
    };
    patterns.filter_map(alias).collect()
}

/// The path rules of one session.
#[derive(Clone, Copy)]
pub(crate) struct Places<'a> {
    pub(crate) rules: &'a [&'a RuleSet],
    pub(crate) workspace: &'a Path,
    pub(crate) home: Option<&'a Path>,
}

impl<'a> Places<'a> {
    pub(crate) fn of(context: &Context<'a>) -> Self {
        Self { rules: context.rules, workspace: context.workspace, home: context.home }
    }

    pub(crate) fn allowing(self, access: Access, path: &[Name]) -> Option<&'a Rule> {
        let mut found = Vec::new();
        self.add_matches(path, false, &mut found);
        found.into_iter().map(|(_, rule)| rule).find(|rule| rule.access() == Some(access))
    }

    /// The deny and ask rules, of both kinds of access, that this path falls under.
    pub(crate) fn restricting(self, path: &[Name], aliases: &[Alias]) -> Vec<(RuleList, &'a Rule)> {
        let mut found = Vec::new();
        self.add_matches(path, true, &mut found);
        for Alias { written, real } in aliases {
            if let Some(rest) = below(path, real) {
                let path: Vec<Name> = names(written).chain(rest.iter().copied()).collect();
                self.add_matches(&path, true, &mut found);
            }
        }
        found
    }

    fn add_matches(self, path: &[Name], restricts: bool, found: &mut Vec<(RuleList, &'a Rule)>) {
        for set in self.rules {
            found.extend(set.near_path(path, restricts).filter(|&(list, rule)| {
                let patterns = rule.access().map_or(&[][..], |access| rule.target().paths(access));
                patterns.iter().filter(|pattern| pattern.counts_on(list)).any(|pattern| {
                    let start = pattern.start(self.workspace, self.home);
                    start.is_some_and(|start| pattern.matches(list, start, path))
                })
            }));
        }
    }
}
