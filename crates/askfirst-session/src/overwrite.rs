//! What another agent's `Write` would replace. Its input holds only the new text.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use askfirst_policy::PathRules;
use askfirst_wire::Operation;
use sha2::{Digest, Sha256};

use crate::{AgentLink, Call, diff_of_file};

const LARGEST_FILE: u64 = 8 << 20;
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

impl AgentLink {
    /// Gives a `Write` over an existing text file the diff that a person will be shown. Any other
    /// call comes back as it is, as does one whose file the rules keep from being read.
    pub async fn with_diff(&self, mut call: Call) -> Call {
        let text = |field: &str| Some(call.input.get(field)?.as_str()?.to_owned());
        if call.tool_name == "Write"
            && let (Some(path), Some(content)) = (text("file_path"), text("content"))
            && let Ok(rules) = self.path_rules().await
        {
            let path = call.cwd.as_deref().unwrap_or(rules.workspace()).join(path);
            let compared = tokio::task::spawn_blocking(move || compare(&rules, &path, &content));
            call.operation = compared.await.ok().flatten();
        }
        call
    }
}

fn compare(rules: &PathRules, path: &Path, after: &str) -> Option<Operation> {
    let path = path.canonicalize().ok().filter(|real| rules.may_show(rules.workspace(), real))?;
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_FILE)?;
    let mut before = String::new();
    std::fs::File::open(&path).ok()?.take(LARGEST_FILE).read_to_string(&mut before).ok()?;
    let target_path = path.display().to_string();
    Some(Operation::FileWrite {
        before_sha256: Some(hex::encode(Sha256::digest(&before))),
        after_sha256: hex::encode(Sha256::digest(after)),
        diff: diff_of_file(&target_path, Some(&before), after, DIFF_PATIENCE),
        target_path,
    })
}
