//! The `askfirst` command: arguments, configuration and wiring.

mod backend;
mod cli;
mod commands;
mod config;
mod config_file;
mod discovery;
mod inbox;
mod places;
mod snapshot;
mod storage;
mod team;
mod terminal;
mod wiring;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Some(code) = commands::exec::intercept() {
        return code;
    }
    match cli::Cli::parse().run() {
        Ok(code) => code,
        // As in `askfirst log | head`.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            let _ = writeln!(
                io::stderr(),
                "askfirst: {}",
                terminal::visible(format!("{error:#}").trim_end())
            );
            ExitCode::FAILURE
        }
    }
}
