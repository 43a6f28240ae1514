//! What is generated from the command line and the configuration's types.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;

use crate::cli::Cli;
use crate::config::Config;

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "askfirst", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn man_pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)?;
    Ok(clap_mangen::generate_to(Cli::command(), folder)?)
}

pub fn schema() -> Result<()> {
    Ok(writeln!(io::stdout(), "{:#}", schemars::schema_for!(Config).to_value())?)
}
