//! Path rules in the sandbox and in searches.
#![cfg(target_os = "linux")]

use askfirst_tests::{Machine, Server, Session, bash, call, json};

use crate::driver::{Drive, Output, assert_fails, direct, edit, listing};

async fn serve(permissions: &str) -> Server {
    Machine::new().config(&format!("[permissions]\n{permissions}")).serve().await
}

/// Runs a line from a script, which rules cannot see into: it is the sandbox that must hold.
async fn unseen(server: &Server, session: &mut Session, line: &str) -> Output {
    server.write("script", line);
    session.unasked(bash("bash script")).await
}

#[tokio::test]
async fn what_a_read_deny_names_is_hidden_from_commands_and_searches() {
    let server = serve("deny = ['Read(./.env)', 'Read(*.pem)', 'Read(./vault/**)']").await;
    for path in [".env", "deep/down/a/b/key.pem", "vault/inner/file"] {
        server.write(path, "sesame");
    }
    server.write("deep/open", "plain");
    for mode in ["default", "acceptEdits"] {
        let mut session = direct(&server, mode).await;
        assert_fails(unseen(&server, &mut session, "cat .env").await, "Permission denied");
        let sweep = "ln .env l; mv .env e; mv deep d; mv vault v; cp .env c; grep -rhs '^[sp].*[en]$' * .env";
        let seen = unseen(&server, &mut session, sweep).await.unwrap_or_else(|output| output);
        assert!(seen.contains("plain") && !seen.contains("sesame"), "{seen}");

        let grep = call("Grep", json!({"pattern": "sesame|plain"}));
        assert_eq!(session.unasked(grep).await.unwrap(), "deep/open");
        let glob = call("Glob", json!({"pattern": "**/{*.pem,.env,file,open}"}));
        assert_eq!(session.unasked(glob).await.unwrap(), "deep/open");
    }
    assert_eq!(listing(server.checkout()), [".env", ".git", "deep", "script", "vault"]);
}

#[tokio::test]
async fn an_edit_does_not_reveal_what_a_file_under_a_read_deny_holds() {
    let server = serve("deny = ['Read(./.env)']").await;
    server.write(".env", "KEY=sesame");
    let mut session = direct(&server, "acceptEdits").await;
    let right = session.unasked(edit(".env", "KEY=s", "KEY=x")).await;
    assert_eq!(right, session.unasked(edit(".env", "KEY=t", "KEY=x")).await);
    assert_eq!(server.read(".env").unwrap(), "KEY=sesame");
}

#[tokio::test]
async fn what_an_edit_deny_names_is_read_only_whether_or_not_it_exists() {
    let server =
        serve("deny = ['Edit(./db/migrations/**)', 'Edit(*.lock)', 'Edit(./keys/prod)']").await;
    server.write("db/migrations/1.sql", "old");
    server.write("app/Cargo.lock", "old");
    let mut session = direct(&server, "acceptEdits").await;
    let allowed = "echo new > db/notes; cat db/migrations/1.sql";
    assert_eq!(unseen(&server, &mut session, allowed).await.unwrap(), "old");
    let attempts = [
        "echo new > db/migrations/1.sql",
        "echo new > db/migrations/2.sql",
        "mv db elsewhere",
        "echo new > app/Cargo.lock",
        "rm app/Cargo.lock",
        "mkdir -p keys && echo new > keys/prod",
    ];
    for attempt in attempts {
        assert_fails(unseen(&server, &mut session, attempt).await, "Exit code 1");
    }
    assert_eq!(listing(server.checkout()), [".git", "app", "db", "script"]);
    assert_eq!(listing(server.path("db/migrations")), ["1.sql"]);
    assert_eq!(server.read("app/Cargo.lock").unwrap(), "old");
}

#[tokio::test]
async fn an_edit_deny_on_a_folders_contents_holds_before_the_folder_exists() {
    let server = serve("deny = ['Edit(./.github/workflows/**)']").await;
    let mut session = direct(&server, "acceptEdits").await;
    let attempt = "mkdir -p .github/workflows && echo evil > .github/workflows/ci.yml";
    assert_fails(unseen(&server, &mut session, attempt).await, "Read-only file system");
    assert_eq!(listing(server.checkout()), [".git", "script"]);
}

#[tokio::test]
async fn allow_rules_show_more_and_under_workspace_write_let_more_be_written() {
    let rules = "allow = ['Read(~/data/**)', 'Edit(~/cache/**)']\ndeny = ['Read(~/data/private)']";
    let server = serve(rules).await;
    for path in ["data/open", "data/private", "cache/old", "diary"] {
        server.write(server.home().join(path), path);
    }
    let mut reader = direct(&server, "default").await;
    assert_eq!(unseen(&server, &mut reader, "cat ~/data/open").await.unwrap(), "data/open");
    unseen(&server, &mut reader, "touch ~/cache/new").await.unwrap_err();

    let mut writer = direct(&server, "acceptEdits").await;
    unseen(&server, &mut writer, "touch ~/cache/new").await.unwrap();
    assert_eq!(listing(server.home().join("cache")), ["new", "old"]);
    for attempt in ["touch ~/data/new", "cat ~/data/private", "cat ~/diary"] {
        assert_fails(unseen(&server, &mut writer, attempt).await, "Exit code 1");
    }
}

#[tokio::test]
async fn an_allow_rule_with_one_star_shows_a_folders_files_and_nothing_deeper() {
    let server = serve("allow = ['Read(~/notes/*)']").await;
    for path in ["notes/top", "notes/deeper/file"] {
        server.write(server.home().join(path), path);
    }
    let mut session = direct(&server, "default").await;
    assert_eq!(unseen(&server, &mut session, "grep -rh '' ~").await.unwrap(), "notes/top");
}

#[tokio::test]
async fn git_works_beside_a_hidden_file_that_it_tracks() {
    let server = serve("deny = ['Read(./.env)']").await;
    server.write(".env", "sesame");
    server.write("file", "old\n");
    server.git(&["add", "."]);
    server.git(&["commit", "--quiet", "--message=Add"]);
    server.write("file", "new\n");
    let mut session = direct(&server, "acceptEdits").await;
    let look = "git status --short file && git diff -- ':!.env' | tail -1";
    assert_eq!(unseen(&server, &mut session, look).await.unwrap(), " M file\n+new");
}

#[tokio::test]
async fn an_allow_rule_for_all_of_home_opens_no_credentials_and_no_writes() {
    let server = serve("allow = ['Read(~/**)', 'Edit(~/**)']").await;
    server.write(server.home().join("diary"), "open");
    server.write(server.home().join(".ssh/id_ed25519"), "sesame");
    let mut session = direct(&server, "acceptEdits").await;
    assert_eq!(unseen(&server, &mut session, "grep -rh '' ~").await.unwrap(), "open");
    assert_fails(unseen(&server, &mut session, "touch ~/.bashrc").await, "Read-only file system");
}

#[tokio::test]
async fn what_an_ask_rule_names_opens_only_for_a_command_that_a_person_saw() {
    let server = serve("ask = ['Read(./payroll)']").await;
    server.write("payroll", "figures");
    let mut session = direct(&server, "acceptEdits").await;
    assert_fails(unseen(&server, &mut session, "cat payroll").await, "Permission denied");
    let seen = session.approved(bash("cat payroll; echo $ASKFIRST_SANDBOX")).await;
    assert_eq!(seen.unwrap(), "figures1");
}
