//! A home folder with a repository in it, and a session of commands there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use askfirst_policy::{Context, HostFileSystem, Mode, PathRules, RuleList, RuleSet};
use askfirst_sandbox::{
    Doorman, Ending, Environment, Invocation, Job, Leftovers, NoNetwork, Outputs, Reach, Remains,
    Sandbox, Session, Settings, Terms,
};
use tempfile::TempDir;

pub struct Project {
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub environment: Environment,
    pub settings: Settings,
    pub doorman: Arc<dyn Doorman>,
    pub session: Session,
    rules: RuleSet,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub output: String,
    /// All that the model is told besides the output.
    pub told: String,
    pub remains: Option<Remains>,
}

impl Project {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let home = root.join("home");
        let environment =
            Environment::from_iter([("PATH", Path::new("/usr/bin:/bin")), ("HOME", &home)]);
        let project = Self {
            workspace: home.join("project"),
            home,
            environment,
            settings: Settings {
                state: Some(root.join("state")),
                single_use: true,
                ..Settings::default()
            },
            doorman: Arc::new(NoNetwork),
            session: Session::at(root.join("session")),
            rules: RuleSet::default(),
            _folder: folder,
        };
        project.write(
            "../.gitconfig",
            "[include]\npath = .git-identity\n[init]\ndefaultBranch = main\n",
        );
        project.write("../.git-identity", "[user]\nname = Test\nemail = test@example.com\n");
        project.write("file", "one\n");
        project.on_host("git init -q && git add . && git commit -qm Start");
        project
    }

    pub fn rule(&mut self, list: RuleList, rule: &str) {
        self.rules.add(list, rule.parse().unwrap());
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.environment = self.environment.clone().with(name, value.as_ref());
    }

    /// Puts the folder of one of this machine's programs on `PATH`.
    pub fn add_program(&mut self, name: &str) {
        let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
        let found = folders.iter().find(|folder| folder.join(name).is_file());
        let found = found.unwrap_or_else(|| panic!("{name} is missing: run `cargo xtask setup`"));
        let path =
            format!("{}:{}", self.environment.get("PATH").unwrap().display(), found.display());
        self.set("PATH", path);
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn exists(&self, path: &str) -> bool {
        self.workspace.join(path).symlink_metadata().is_ok()
    }

    #[track_caller]
    pub fn on_host(&self, line: &str) -> String {
        let mut bash = Command::new("/bin/bash");
        bash.env_clear().envs(self.environment.variables()).current_dir(&self.workspace);
        let output = bash.args(["-c", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn run(&self, terms: impl Into<Terms>, line: &str) -> Ran {
        self.run_in(&self.workspace, terms, line)
    }

    pub fn run_in(&self, cwd: &Path, terms: impl Into<Terms>, line: &str) -> Ran {
        let context = Context {
            rules: &[&self.rules],
            home: Some(&self.home),
            authority: Mode::AcceptEdits.into(),
            ..Context::new(&self.workspace, &HostFileSystem)
        };
        let (terms, rules) = (&terms.into(), &PathRules::of(&context));
        let job = Job { terms, rules, session: &self.session, doorman: self.doorman.clone() };
        let (_held, mut invocation) = Invocation::of_line(line, cwd, &self.environment).unwrap();
        invocation.leftovers = Leftovers::All;
        let sandbox = Sandbox::new(self.environment.clone(), self.settings.clone());
        let mut output = Vec::new();
        let finished = sandbox.run(job, invocation, Outputs::merged(&mut output)).unwrap();
        let Ending::Exited(code) = finished.ending else { panic!("{finished:?}") };
        let told = [finished.blocked, finished.notes].concat().join("\n");
        Ran { code, output: String::from_utf8(output).unwrap(), told, remains: finished.remains }
    }

    /// The output of a line that must succeed, with nothing blocked.
    #[track_caller]
    pub fn works(&self, reach: Reach, line: &str) -> String {
        let ran = self.run(reach, line);
        assert!(ran.code == 0 && ran.told.is_empty(), "{line}: {ran:?}");
        ran.output
    }

    /// What the model is told about a line that must fail.
    #[track_caller]
    pub fn fails(&self, terms: impl Into<Terms>, line: &str) -> String {
        let ran = self.run(terms, line);
        assert_ne!(ran.code, 0, "{line}: {ran:?}");
        ran.told
    }
}
