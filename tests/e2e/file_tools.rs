//! The built-in runner's Read, Write, Edit, Glob and Grep.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use askfirst_tests::{Machine, Server, call, json, read, write};

use crate::driver::{Drive, assert_fails, direct, edit, listing};

#[tokio::test]
async fn an_approval_is_for_the_one_replacement_that_its_diff_shows() {
    let server = Machine::new().serve().await;
    let path = server.write("a.txt", "hello\n");
    let mut session = direct(&server, "default").await;

    let request = session.held(edit("a.txt", "hello", "world")).await;
    let name = path.display();
    let operation = json!({
        "kind": "file-write",
        "targetPath": path,
        "beforeSha256": "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03",
        "afterSha256": "e258d248fda94c63753607f7c4494ee0fcbe92f1a76bfdac795c9d84101eb317",
        "diff": format!("--- {name}\n+++ {name}\n@@ -1 +1 @@\n-hello\n+world\n"),
    });
    assert_eq!(request["operation"], operation);
    assert_eq!(server.read("a.txt").unwrap(), "hello\n");
    session.allow(&request).await;
    session.output().await.unwrap();
    assert_eq!(server.read("a.txt").unwrap(), "world\n");

    let again = session.held(edit("a.txt", "world", "hello")).await;
    session.deny(&again, "Leave it").await;
    assert_fails(session.output().await, "Leave it");
    assert_eq!(server.read("a.txt").unwrap(), "world\n");
    assert_eq!(listing(server.checkout()), [".git", "a.txt"]);
}

#[tokio::test]
async fn nothing_is_written_if_the_file_or_its_folder_changes_while_the_request_waits() {
    type Meddle = fn(&Server);
    fn move_folder(server: &Server) {
        fs::rename(server.path("src"), server.path("moved")).unwrap();
    }
    let cases: [(&str, Meddle, &str); 9] = [
        ("src/a", |s| drop(s.write("src/a", "theirs")), "the file changed"),
        ("src/a", |s| fs::remove_file(s.path("src/a")).unwrap(), "the file was removed"),
        (
            "src/a",
            |s| fs::rename(s.write("twin", "old"), s.path("src/a")).unwrap(),
            "the file was replaced",
        ),
        (
            "src/a",
            |s| {
                fs::remove_file(s.path("src/a")).unwrap();
                symlink(s.outside().join("a"), s.path("src/a")).unwrap();
            },
            "no longer leads",
        ),
        (
            "src/a",
            |s| {
                move_folder(s);
                fs::create_dir(s.path("src")).unwrap();
                fs::hard_link(s.path("moved/a"), s.path("src/a")).unwrap();
            },
            "its folder was moved or replaced",
        ),
        (
            "src/a",
            |s| {
                move_folder(s);
                symlink(s.outside(), s.path("src")).unwrap();
            },
            "no longer leads",
        ),
        ("src/new", |s| drop(s.write("src/new", "theirs")), "the file was created"),
        (
            "src/new",
            |s| symlink(s.outside().join("b"), s.path("src/new")).unwrap(),
            "no longer leads",
        ),
        ("src/deep/a", |s| symlink(s.outside(), s.path("src/deep")).unwrap(), "no longer leads"),
    ];
    let server = Machine::new().serve().await;
    let mut session = direct(&server, "default").await;
    server.write(server.outside().join("a"), "old");
    for (path, meddle, why) in cases {
        for folder in ["src", "moved"] {
            fs::remove_dir_all(server.path(folder)).ok();
        }
        server.write("src/a", "old");
        let request = session.held(write(path, "mine")).await;
        meddle(&server);
        let url =
            format!("/api/sessions/{}/approvals/{}", session.id, request["id"].as_str().unwrap());
        // The session itself sees a new link, and then does not accept the approval.
        let status = if why == "no longer leads" { 409 } else { 200 };
        server.post(&url, json!({"decision": "allowed-once"})).await.expect(status);
        assert_fails(session.output().await, why);

        let mut search = server.program("grep");
        search
            .args(["-r", "mine"])
            .args([server.checkout(), server.outside()])
            .arg("--exclude-dir=.git");
        assert_eq!(search.output().await.unwrap().stdout, b"", "{path}: {why}");
    }
}

#[tokio::test]
async fn a_write_replaces_the_file_in_one_step_and_keeps_its_mode_attributes_and_line_endings() {
    let server = Machine::new().serve().await;
    let mut session = direct(&server, "acceptEdits").await;
    let cases = [
        (edit("run", "b\nc", "x\ny\nz"), "\u{feff}a\r\nx\r\ny\r\nz\r\n"),
        (write("run", "x\ny\n"), "\u{feff}x\r\ny\r\n"),
    ];
    for (change, expected) in cases {
        let before = "\u{feff}a\r\nb\r\nc\r\n";
        let path = server.write("run", before);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o751)).unwrap();
        rustix::fs::setxattr(&path, "user.note", b"kept", rustix::fs::XattrFlags::empty()).unwrap();
        let reader = fs::File::open(&path).unwrap();

        session.unasked(change).await.unwrap();
        assert_eq!(server.read("run").unwrap(), expected);
        assert_eq!(path.metadata().unwrap().mode() & 0o7777, 0o751);
        let mut note = [0; 4];
        rustix::fs::getxattr(&path, "user.note", &mut note).unwrap();
        assert_eq!(&note, b"kept");
        assert_eq!(std::io::read_to_string(reader).unwrap(), before, "it was written in place");
    }
    session.unasked(write("new/deep/file", "x")).await.unwrap();
    assert_eq!(server.read("new/deep/file").unwrap(), "x");
    assert_eq!(listing(server.checkout()), [".git", "new", "run"]);
}

#[tokio::test]
async fn a_link_is_judged_and_shown_as_the_file_that_it_leads_to() {
    let server = Machine::new().serve().await;
    let real = server.write(server.outside().join("real"), "old");
    symlink(&real, server.path("link")).unwrap();
    let mut session = direct(&server, "acceptEdits").await;

    assert_eq!(session.approved(read("link")).await.unwrap(), "     1\told\n");
    let request = session.held(write("link", "new")).await;
    assert_eq!(request["operation"]["targetPath"], json!(real));
    session.allow(&request).await;
    session.output().await.unwrap();
    assert_eq!(server.read(&real).unwrap(), "new");
    assert!(server.path("link").is_symlink());
}

#[tokio::test]
async fn a_persons_edit_is_what_is_written_and_the_model_is_told() {
    let server = Machine::new().serve().await;
    let mut session = direct(&server, "default").await;
    let request = session.held(write("a", "agent's")).await;
    let edited = json!({"file_path": "a", "content": "person's"});
    session.decide(&request, json!({"behavior": "allow", "updatedInput": edited})).await;
    assert!(session.output().await.unwrap().contains("The user changed the input"));
    assert_eq!(server.read("a").unwrap(), "person's");
}

#[tokio::test]
async fn a_call_that_cannot_succeed_says_why_and_asks_nobody() {
    let server = Machine::new().serve().await;
    server.write("twice", "a a");
    server.write("binary", "a\0b");
    server.write("large", &"a".repeat((8 << 20) + 1));
    let fixed = server.write("fixed", "a");
    fs::set_permissions(fixed, fs::Permissions::from_mode(0o444)).unwrap();
    server.program("mkfifo").arg("pipe").status().await.unwrap();
    let cases = [
        (edit("twice", "a", "b"), "occurs 2 times"),
        (edit("twice", "x", "b"), "not found"),
        (edit("missing", "a", "b"), "does not exist"),
        (edit("large", "a", "b"), "larger than 8 MiB"),
        (edit("fixed", "a", "b"), "read-only"),
        (write("pipe", "a"), "not a regular file"),
        (write("twice/below", "a"), "Not a directory"),
        (call("Write", json!({"file_path": "a"})), "content"),
        (read("binary"), "binary"),
        (read("pipe"), "not a regular file"),
        (read("."), "a folder"),
        (read("missing"), "No such file"),
        (call("Grep", json!({"pattern": "("})), "unclosed group"),
        (call("Teleport", json!({})), "no tool named Teleport"),
    ];
    let mut session = direct(&server, "default").await;
    for (call, why) in cases {
        assert_fails(session.unasked(call).await, why);
    }
}

#[tokio::test]
async fn read_glob_and_grep_show_what_was_asked_for_and_follow_no_link() {
    let server = Machine::new().serve().await;
    server.write("src/a.rs", "\u{feff}one\r\nNeedle\r\nthree\r\n");
    server.write("src/deep/b.py", "needle\n");
    server.write("built/c.txt", "needle\n");
    server.write(".gitignore", "built\n");
    server.write(server.outside().join("d.rs"), "needle\n");
    symlink(server.outside(), server.path("src/link")).unwrap();
    let grep = |input| call("Grep", input);
    let cases = [
        (read("src/a.rs"), "     1\tone\n     2\tNeedle\n     3\tthree\n"),
        (
            call("Read", json!({"file_path": "src/a.rs", "offset": 2, "limit": 1})),
            "     2\tNeedle\n[The file goes on. Continue with offset 3.]\n",
        ),
        (call("Glob", json!({"pattern": "**/*.rs"})), "src/a.rs"),
        (call("Glob", json!({"pattern": "*/*.{py,go}", "path": "src"})), "src/deep/b.py"),
        (call("Glob", json!({"pattern": "*.rs"})), "No files found."),
        (grep(json!({"pattern": "needle"})), "src/deep/b.py"),
        (
            grep(json!({"pattern": "needle$", "-i": true, "output_mode": "count"})),
            "src/a.rs:1\nsrc/deep/b.py:1",
        ),
        (
            grep(json!({"pattern": "^one", "type": "rust", "output_mode": "content", "-A": 1})),
            "src/a.rs:1:one\nsrc/a.rs-2-Needle",
        ),
        (
            grep(json!({"pattern": "needle", "-i": true, "head_limit": 1})),
            "src/a.rs\n[There are more. Continue with offset 1.]",
        ),
    ];
    let mut session = direct(&server, "default").await;
    for (call, expected) in cases {
        assert_eq!(session.unasked(call.clone()).await.as_deref(), Ok(expected), "{call:?}");
    }
    let outside = call("Glob", json!({"pattern": "../outside/*.rs"}));
    assert_eq!(
        session.approved(outside).await.unwrap(),
        server.outside().join("d.rs").to_str().unwrap()
    );
}

#[tokio::test]
async fn the_data_folder_is_closed_to_the_file_tools_even_with_full_access() {
    let server = Machine::new().serve().await;
    let mut session = direct(&server, "bypassPermissions").await;
    let token = server.data().join("token");
    session.unasked(read(&token)).await.unwrap_err();
    session.unasked(write(&token, "mine")).await.unwrap_err();
    let above = server.data().parent().unwrap().to_owned();
    let search = call("Grep", json!({"pattern": server.token, "path": above}));
    assert_eq!(session.unasked(search).await.unwrap(), "No matches found.");
    assert_eq!(server.read(token).unwrap().trim(), server.token);
}
