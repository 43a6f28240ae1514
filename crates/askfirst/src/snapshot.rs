//! The rules that hold in a folder, for a command that needs no server.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use askfirst_gate::{Settings, Snapshot, real_path};
use askfirst_session::Configured;
use askfirst_store::HookRules;

use crate::config_file::{self, Reading};
use crate::places::Places;
use crate::team::Team;

/// What a server would go by in `workspace`, and what the user should know about the configuration.
pub fn of_folder(places: &Places, workspace: &Path) -> Result<(Arc<Snapshot>, Vec<String>)> {
    let file = config_file::read(places)?;
    Ok((build(places, &file, Team::of(places)?.as_ref(), workspace)?, file.configured.notices))
}

/// Like [`of_folder`], for a caller that has read the configuration and the team's tie already.
pub fn build(
    places: &Places,
    file: &Reading,
    team: Option<&Team>,
    workspace: &Path,
) -> Result<Arc<Snapshot>> {
    let mut settings = settings(places, &file.configured);
    let roots = file.settings.iter().flat_map(|config| &config.trusted_roots);
    settings.trusted_roots = roots.map(|root| real_path(root)).collect();
    let of_team = team.map(|team| team.add_rules(&mut settings)).transpose()?.unwrap_or_default();
    let rules = HookRules::of(&places.data_dir);
    Ok(Arc::new(rules.snapshot_with(settings, &real_path(workspace), &of_team)?))
}

/// The places that are guarded on this machine, with these rules.
pub fn settings(places: &Places, configured: &Configured) -> Settings {
    Settings {
        rules: vec![configured.rules.clone()],
        approvals: configured.approvals.clone(),
        disabled_mcp_servers: configured.disabled_mcp_servers.clone(),
        protected: places.protected().iter().map(|path| real_path(path)).collect(),
        trusted_roots: Vec::new(),
        home: places.home.as_deref().map(real_path),
    }
}
