//! `askfirst doctor`.

use std::io::{self, Write};

use anyhow::Result;

use crate::config::Config;
use crate::places::Places;
use crate::wiring;

pub async fn run(places: &Places) -> Result<()> {
    let gateway = wiring::gateway_config(places, &mut Config::load(places)?, Vec::new())?;
    for (name, runner) in &gateway.runners {
        writeln!(io::stdout(), "{name}: {:?}", runner.check_installed())?;
    }
    Ok(())
}
