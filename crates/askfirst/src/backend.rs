//! The log and the rules, through the running server or, with none, straight from the data folder.

use std::sync::Arc;

use anyhow::Result;
use askfirst_client::Client;
use askfirst_session::{Gateway, GatewayConfig};
use askfirst_store::SqliteStore;
use askfirst_wire::{
    DecisionPage, DecisionQuery, NewRule, RememberedRule, SuggestedRule, SuggestionQuery,
};

use crate::commands::rules::real_path;
use crate::config::Config;
use crate::discovery;
use crate::places::Places;

/// Where the log and the rules are reached.
pub enum Backend {
    /// A server, whose sessions feel a new rule at once.
    Server(Client),
    /// The data folder.
    Folder(Gateway),
}

impl Backend {
    /// The running server if there is one, else the data folder.
    pub fn open(places: &Places) -> Result<Self> {
        Ok(match discovery::client(places, &places.approver_token())? {
            Some(client) => Self::Server(client),
            None => {
                let store = Arc::new(SqliteStore::open(&places.data_dir)?);
                Self::Folder(Gateway::new(GatewayConfig::default(), store))
            }
        })
    }

    /// One page of the decision log.
    pub async fn decisions(&self, query: &DecisionQuery) -> Result<DecisionPage> {
        Ok(match self {
            Self::Server(client) => client.decisions(query).await?,
            Self::Folder(gateway) => gateway.decisions(query.clone()).await?,
        })
    }

    /// Removes the decisions made before `ts`, and counts them.
    pub async fn prune_decisions(&self, ts: u64) -> Result<usize> {
        Ok(match self {
            Self::Server(client) => client.prune_decisions(ts).await?,
            Self::Folder(gateway) => gateway.prune_decisions(ts).await?,
        })
    }

    /// The remembered rules.
    pub async fn rules(&self) -> Result<Vec<RememberedRule>> {
        Ok(match self {
            Self::Server(client) => client.rules().await?,
            Self::Folder(gateway) => gateway.rules().await?,
        })
    }

    /// The rules that would have saved the most prompts.
    pub async fn suggestions(
        &self,
        places: &Places,
        query: SuggestionQuery,
    ) -> Result<Vec<SuggestedRule>> {
        if let Self::Server(client) = self {
            return Ok(client.suggestions(&query).await?);
        }
        // Only this needs the configuration, so a fault in it stops no other command.
        let config = GatewayConfig {
            rules: Config::load(places)?.permissions.into_rules(),
            home: places.home.as_deref().map(real_path).transpose()?,
            ..GatewayConfig::default()
        };
        let store = Arc::new(SqliteStore::open(&places.data_dir)?);
        Ok(Gateway::new(config, store).suggestions(query).await?)
    }

    /// Remembers a rule.
    pub async fn add_rule(&self, rule: NewRule) -> Result<RememberedRule> {
        Ok(match self {
            Self::Server(client) => client.add_rule(&rule).await?,
            Self::Folder(gateway) => gateway.add_rule(rule).await?,
        })
    }

    /// Forgets a rule, and returns it.
    pub async fn remove_rule(&self, id: &str) -> Result<RememberedRule> {
        Ok(match self {
            Self::Server(client) => client.remove_rule(id).await?,
            Self::Folder(gateway) => gateway.remove_rule(id).await?,
        })
    }
}
