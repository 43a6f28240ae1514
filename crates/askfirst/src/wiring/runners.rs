//! The agents that a session may name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use askfirst_model::ModelClient;
use askfirst_session::Runner;

use crate::config::Config;
use crate::places::Places;

pub fn all(
    _: &Places,
    _config: &Config,
    _: Option<ModelClient>,
) -> Result<BTreeMap<String, Arc<dyn Runner>>> {
    let _ = &_config.agents;
    Ok(BTreeMap::new())
}
