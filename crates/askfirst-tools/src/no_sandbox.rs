//! Stands in for the sandbox on systems that have none.

use std::io;
use std::path::Path;

use askfirst_session::Grant;

use crate::process::{Finished, Invocation};
use crate::{Environment, NoSandbox};

#[derive(Debug)]
pub(crate) enum Bubblewrap {}

#[derive(Default)]
pub(crate) struct Scratch;

pub(crate) fn probe(_: &Environment) -> Result<Bubblewrap, NoSandbox> {
    Err(NoSandbox::UnsupportedSystem)
}

impl Bubblewrap {
    pub(crate) fn program(&self) -> &Path {
        match *self {}
    }

    pub(crate) fn run(
        &self,
        _: &Grant,
        _: &Environment,
        _: &Scratch,
        _: &Invocation,
    ) -> io::Result<Finished> {
        match *self {}
    }
}
