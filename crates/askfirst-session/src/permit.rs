//! The only thing that lets a tool run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use askfirst_policy::{Action, Authority, PathRules};
use askfirst_wire::{Input, ResolvedBy};

use crate::basis::Basis;

/// The right to run one exact call, once.
///
/// Only a session makes one, and only after the decision is in the log. It cannot be cloned or
/// serialised, and it is void once its run is aborted or the authority changes.
///
/// ```
/// fn run(permit: askfirst_session::Permit) {
///     let _grant = permit.redeem();
/// }
/// ```
///
/// It cannot be used twice,
///
/// ```compile_fail,E0382
/// fn run(permit: askfirst_session::Permit) {
///     let _grants = (permit.redeem(), permit.redeem());
/// }
/// ```
///
/// cloned,
///
/// ```compile_fail,E0599
/// fn run(permit: askfirst_session::Permit) {
///     let _grant = permit.clone().redeem();
/// }
/// ```
///
/// forged,
///
/// ```compile_fail,E0451
/// fn run(permit: askfirst_session::Permit) {
///     let _grant = askfirst_session::Permit { issued_in: 0, ..permit }.redeem();
/// }
/// ```
///
/// ```compile_fail,E0624
/// let _forge = askfirst_session::Permit::new;
/// ```
///
/// or read from text.
///
/// ```compile_fail,E0277
/// let _permit = serde_json::from_str::<askfirst_session::Permit>("{}");
/// ```
#[must_use = "a call runs only through `redeem`"]
pub struct Permit {
    grant: Box<Grant>,
    issued_in: u64,
    epoch: Arc<AtomicU64>,
}

impl Permit {
    pub(crate) fn new(grant: Box<Grant>, issued_in: u64, epoch: Arc<AtomicU64>) -> Self {
        Self { grant, issued_in, epoch }
    }

    /// Uses the permit. Do so at the last moment, and run what the grant holds.
    ///
    /// # Errors
    /// The run was aborted or the authority changed since the verdict.
    pub fn redeem(self) -> Result<Grant, PermitVoid> {
        match self.epoch.load(Ordering::SeqCst) == self.issued_in {
            true => Ok(*self.grant),
            false => Err(PermitVoid),
        }
    }
}

impl std::fmt::Debug for Permit {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Permit").field(&self.grant.action).finish()
    }
}

/// A permit that no longer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "The call was not run: the turn was aborted or the permissions changed after it was allowed"
)]
pub struct PermitVoid;

/// The call that a redeemed [`Permit`] was for.
pub struct Grant {
    pub(crate) tool_name: String,
    pub(crate) input: Arc<Input>,
    pub(crate) edited: bool,
    pub(crate) action: Action,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) sandboxed: bool,
    pub(crate) resolved_by: ResolvedBy,
    pub(crate) basis: Arc<Basis>,
}

impl Grant {
    /// The tool's name.
    pub fn tool_name(&self) -> &str {
        &self.tool_name
    }

    /// The input to run, which a person may have edited. A question's holds the `answers`.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Takes the [`input`](Self::input).
    pub fn into_input(self) -> Input {
        Arc::unwrap_or_clone(self.input)
    }

    /// Whether the input differs from what the agent sent.
    pub fn was_edited(&self) -> bool {
        self.edited
    }

    /// What the input would do.
    pub fn action(&self) -> &Action {
        &self.action
    }

    /// The resolved paths that a file tool's call was judged on, in input order.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Whether this is a shell call that may run only inside the sandbox.
    pub fn sandboxed(&self) -> bool {
        self.sandboxed
    }

    /// Who allowed the call.
    pub fn resolved_by(&self) -> ResolvedBy {
        self.resolved_by
    }

    /// The session's authority. After an approved plan it is already the new one.
    pub fn authority(&self) -> Authority {
        self.basis.authority
    }

    /// The session's folder.
    pub fn workspace(&self) -> &Path {
        &self.basis.workspace
    }

    /// The path rules and guards in effect, for a sandbox or a search.
    pub fn path_rules(&self) -> PathRules {
        self.basis.path_rules()
    }
}
