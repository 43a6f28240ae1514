//! All that a session's verdicts rest on, as one value that a permit can keep.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use askfirst_policy::{
    Action, Authority, Context, FileSystem, HostFileSystem, PathRules, QuestionBehavior, Rule,
    RuleSet, Stage, TextOnly, Verdict,
};

use crate::core::Core;

#[derive(Clone)]
pub(crate) struct Basis {
    pub(crate) core: Arc<Core>,
    pub(crate) authority: Authority,
    pub(crate) questions: QuestionBehavior,
    pub(crate) workspace: PathBuf,
    /// The workspace is not on this machine, so paths are judged by their text.
    pub(crate) remote: bool,
    pub(crate) project_rules: Arc<RuleSet>,
    pub(crate) session_rules: Arc<RuleSet>,
    pub(crate) agent_files: Vec<PathBuf>,
}

impl Basis {
    pub(crate) fn judge(&self, stage: Stage, cwd: Option<&Path>, action: &Action) -> Verdict {
        self.with_context(stage, cwd, |context| askfirst_policy::judge(context, action))
    }

    pub(crate) fn offers(&self, stage: Stage, cwd: Option<&Path>, action: &Action) -> Vec<Rule> {
        self.with_context(stage, cwd, |context| askfirst_policy::offers(context, action))
    }

    pub(crate) fn path_rules(&self) -> PathRules {
        self.with_context(Stage::Whole { sandbox: true }, None, PathRules::of)
    }

    pub(crate) fn with_context<T>(
        &self,
        stage: Stage,
        cwd: Option<&Path>,
        use_context: impl FnOnce(&Context) -> T,
    ) -> T {
        let config = &self.core.config;
        let files: &dyn FileSystem = if self.remote { &TextOnly } else { &HostFileSystem };
        let cwd = cwd.map(|cwd| self.workspace.join(cwd));
        let cwd = cwd.map(|cwd| files.resolve(&cwd).unwrap_or(cwd));
        use_context(&Context {
            authority: self.authority,
            stage,
            questions: self.questions,
            cwd: cwd.as_deref().unwrap_or(&self.workspace),
            home: config.home.as_deref(),
            protected: &config.protected,
            agent_files: &self.agent_files,
            disabled_mcp_servers: &config.disabled_mcp_servers,
            rules: &[&config.rules, &self.project_rules, &self.session_rules],
            ..Context::new(&self.workspace, files)
        })
    }
}
