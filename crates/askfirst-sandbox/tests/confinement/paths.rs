//! Granted folders, many denied files, and what the model is told about paths.

use askfirst_policy::RuleList;
use askfirst_sandbox::Reach::{Masked, Read, Write};
use askfirst_sandbox::{Folder, Terms};

use crate::project::Project;

#[test]
fn a_granted_folder_opens_for_one_command_and_keeps_its_guards() {
    let project = Project::new();
    project.on_host("git init -q ~/lib && echo text > ~/lib/README");
    let granted = |may_write| {
        let folders = vec![Folder { path: project.home.join("lib"), may_write }];
        Terms { folders, ..Write.into() }
    };
    assert_eq!(project.run(granted(false), "cat ~/lib/README").output, "text\n");
    project.fails(granted(false), "touch ~/lib/new");
    assert_eq!(project.run(granted(true), "touch ~/lib/new").code, 0);
    for guarded in [".git/config", ".git/hooks/pre-commit", ".mcp.json", ".claude/settings.json"] {
        project.fails(granted(true), &format!("echo evil > ~/lib/{guarded}"));
    }
    assert_eq!(project.on_host("LC_ALL=C ls -A ~/lib"), ".git\nREADME\nnew\n");
    let told = project.fails(Write, "cat ~/lib/README");
    assert_eq!(told, format!("The sandbox hides {}/lib/README.", project.home.display()));
}

#[test]
fn the_model_is_told_what_was_blocked_and_nothing_when_nothing_was() {
    let mut project = Project::new();
    project.write(".env", "sesame");
    project.rule(RuleList::Deny, "Read(./.env)");
    assert!(project.fails(Read, "touch new").contains("nothing can be written"));
    assert!(
        project.run(Write, "touch ~/new 2>&1 | tail -n 1").told.contains("only in the workspace")
    );
    assert!(project.fails(Write, "cat ./.env").starts_with("A rule hides ./.env."));
    for innocent in ["grep absent file", "cat missing", "cat /tmp/missing", "exit 3"] {
        assert_eq!(project.fails(Write, innocent), "", "{innocent}");
    }
    project.works(Read, "echo 'if error == EROFS { retry() }' | tee >(cat >/dev/null)");
}

#[test]
fn a_read_only_command_reads_the_sessions_temp_folder_and_cannot_write_it() {
    let project = Project::new();
    project.works(Write, "echo kept > /tmp/note");
    assert_eq!(project.works(Read, "cat /tmp/note"), "kept\n");
    project.fails(Read, "echo changed > /tmp/note");
}

#[test]
fn thousands_of_denied_files_are_all_held() {
    let mut project = Project::new();
    for number in 0..2500 {
        project.write(&format!("keys/{}/{number}.pem", number % 50), "sesame");
    }
    project.write("keys/7/open", "plain\n");
    project.write("keys/8/vault/inner", "sesame");
    project.write("keys/9/frozen/inner", "");
    project.rule(RuleList::Deny, "Read(*.pem)");
    project.rule(RuleList::Deny, "Read(vault)");
    project.rule(RuleList::Deny, "Edit(frozen)");
    for reach in [Read, Write, Masked] {
        assert_eq!(
            project.run(reach, "grep -rhs '' keys; cat keys/0/0.pem 2>&-").output,
            "plain\n"
        );
    }
    for attempt in
        ["mv keys/3 moved", "rm keys/0/0.pem", "touch keys/9/frozen/new", "touch keys/8/vault/new"]
    {
        project.fails(Write, attempt);
    }
    project.works(Write, "touch keys/3/new");
}

#[test]
fn a_command_that_starts_in_a_guarded_or_denied_folder_meets_its_mount_too() {
    let mut project = Project::new();
    project.write("vault/inner/key", "sesame");
    project.write("vault/key", "sesame");
    project.rule(RuleList::Deny, "Read(vault)");
    for folder in ["vault", "vault/inner"] {
        for reach in [Read, Write, Masked] {
            let ran =
                project.run_in(&project.workspace.join(folder), reach, "cat key /proc/1/cwd/key");
            assert!(ran.code != 0 && !ran.output.contains("sesame"), "{ran:?}");
        }
    }
    project.write(".claude/settings.json", "{}");
    for folder in [".claude", ".git/hooks"] {
        let ran = project.run_in(&project.workspace.join(folder), Write, "ls && touch planted");
        assert!(ran.output.contains("Read-only file system"), "{ran:?}");
    }
}

#[test]
fn the_masked_host_lacks_only_what_rules_deny() {
    let mut project = Project::new();
    project.write(".env", "sesame");
    project.rule(RuleList::Deny, "Read(./.env)");
    project.set("DEPLOY_KEY", "key");
    let line = "touch ~/new .mcp.json && git config a.b c && echo $DEPLOY_KEY$ASKFIRST_SANDBOX";
    assert_eq!(project.works(Masked, line), "key\n");
    project.fails(Masked, "cat .env");
}
