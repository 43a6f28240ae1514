//! Calls that need several people.

use askfirst_gate::{Need, Request};
use serde::{Deserialize, Serialize};

use crate::json::is_false;

/// How many people of one role must allow a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Needed {
    /// The role.
    pub role: String,
    /// How many different people.
    pub count: usize,
}

impl Needed {
    /// These needs in words, as in `2 of ops and 1 of security`.
    pub fn all(needs: &[Self]) -> String {
        let each = needs.iter().map(|need| format!("{} of {}", need.count, need.role));
        each.collect::<Vec<_>>().join(" and ")
    }
}

impl From<&Need> for Needed {
    fn from(Need { role, count }: &Need) -> Self {
        Self { role: role.clone(), count: *count }
    }
}

impl From<Needed> for Need {
    fn from(Needed { role, count }: Needed) -> Self {
        Self { role, count }
    }
}

/// The vote on a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Quorum {
    /// Who must allow it. A vote counts for each of these roles that the voter holds.
    pub needs: Vec<Needed>,
    /// Who has allowed the call as it stands, in order.
    pub votes: Vec<String>,
    /// Send it as `inputHash` with a vote, so that the vote is for the call that you saw.
    pub input_hash: String,
    /// A voter has edited the call, which voided the votes before theirs.
    #[serde(default, skip_serializing_if = "is_false")]
    pub edited: bool,
}

impl Quorum {
    pub(crate) fn of(request: &Request) -> Option<Box<Self>> {
        let ballot = request.ballot.as_ref()?;
        Some(Box::new(Self {
            needs: ballot.needs().iter().map(Needed::from).collect(),
            votes: ballot.votes().iter().map(|voter| voter.name.clone()).collect(),
            input_hash: request.input_hash(),
            edited: request.asked.is_some(),
        }))
    }
}

/// What an answer did to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tally {
    /// The request has ended.
    Settled,
    /// The answer is one vote, and more are needed.
    Counted,
}
