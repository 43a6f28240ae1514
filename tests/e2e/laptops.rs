//! A laptop that has joined a team's server over HTTPS.

use std::path::PathBuf;
use std::process::Stdio;

use askfirst_tests::{Machine, Server, Value, bash, json, read, system_program, tests_dir, write};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::hook_session::{PROMPT, claude_code, prompt};
use crate::hook_verdicts::{reply, verdict};
use crate::team::Member;
use crate::terminal_commands::{logged, printed, refusal};

const TEAM: &str = "
permissions.deny = ['Bash(git push *)', 'Read(./.env)']
[[approvals]]
rules = ['Bash(git tag *)']
role = 'ops'
count = 2
";

/// The team's server as a laptop reaches it.
struct Front {
    url: String,
    certificate: PathBuf,
    _proxy: Child,
}

impl Front {
    async fn of(server: &Server) -> Self {
        let [key, certificate] =
            ["key.pem", "certificate.pem"].map(|name| server.outside().join(name));
        let mut openssl = server.program(system_program("openssl"));
        openssl.args(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=team"
                .split(' '),
        );
        openssl.args([
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-addext",
            "basicConstraints=CA:FALSE",
        ]);
        let made =
            openssl.arg("-keyout").arg(&key).arg("-out").arg(&certificate).output().await.unwrap();
        assert!(made.status.success(), "{made:?}");

        let mut node = server.program("node");
        node.arg(tests_dir().join("tls-proxy.mjs")).args([
            &key,
            &certificate,
            &Self::lead_to(server),
        ]);
        let mut proxy = node.stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(proxy.stdout.take().unwrap())
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap();
        Self { url: format!("https://127.0.0.1:{port}"), certificate, _proxy: proxy }
    }

    fn lead_to(server: &Server) -> PathBuf {
        server.write(server.outside().join("port"), &server.address.port().to_string())
    }

    async fn laptop(&self, agent_token: &str) -> Machine {
        let laptop = Machine::new().env("SSL_CERT_FILE", &self.certificate);
        printed(laptop.run_with_input(&["join", &self.url], &format!("{agent_token}\r\n")).await);
        laptop
    }
}

async fn team_log(server: &Server) -> Vec<String> {
    let line = |entry: &Value| {
        let call = entry["input"]["command"].as_str().or(entry["toolName"].as_str()).unwrap();
        assert_eq!(entry["person"], "ana");
        format!("{} {call} {}", entry["verdict"].as_str().unwrap(), entry["approvers"])
    };
    let mut log: Vec<_> = server.decisions().await.iter().map(line).collect();
    log.sort();
    log
}

#[tokio::test]
async fn claude_code_there_meets_the_teams_rules_inbox_and_quorum_and_each_call_is_logged_once() {
    let server = Machine::new().config(TEAM).serve().await;
    let add = async |name| Member::add(&server, name, &["ops"]).await;
    let (ana, ben, cleo) = (add("ana").await, add("ben").await, add("cleo").await);
    let front = Front::of(&server).await;
    let laptop = front.laptop(&ana.agent_token).await.config("permissions.allow = ['Bash(git *)']");
    laptop.write("notes", "milk");
    let mut inbox = ana.request("GET", "/v1/inbox/events").events().await;
    let calls =
        vec![read("notes"), bash("git push"), write("a", ""), write("b", ""), bash("git tag v1")];
    let mut terminal = claude_code(&laptop, "default", calls).await;

    let id = prompt(&mut terminal, &mut inbox, &format!("{PROMPT} create a?")).await;
    let as_member = |member: &Member| Machine::clone(&server).env("ASKFIRST_TOKEN", &member.token);
    printed(as_member(&ana).run(&["allow", &id]).await);
    let dialog = format!("{PROMPT} create b?");
    prompt(&mut terminal, &mut inbox, &dialog).await;
    terminal.dismiss(&dialog, "\r").await;

    let asked = inbox.until(|frame| frame["request"]["quorum"].is_object()).await.data;
    let id = asked["request"]["id"].as_str().unwrap();
    assert!(printed(as_member(&ben).run(&["allow", id]).await).starts_with("Voted"));
    assert_eq!(laptop.git(&["tag"]), "");
    printed(as_member(&cleo).run(&["allow", id]).await);
    assert!(!terminal.shows("DONE").await.contains(PROMPT));
    assert_eq!(laptop.git(&["tag"]), "v1\n");

    let expected = [
        "allow Read []",
        r#"allow Write ["ana"]"#,
        "allow Write []",
        r#"allow git tag v1 ["ben","cleo"]"#,
        "deny git push []",
    ];
    assert_eq!(team_log(&server).await, expected);
    assert_eq!(logged(&laptop, &[]).await.len(), expected.len());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_connection_that_the_team_answers_is_in_both_logs() {
    let server = Machine::new().serve().await;
    let ana = Member::add(&server, "ana", &[]).await;
    let front = Front::of(&server).await;
    let laptop = front.laptop(&ana.agent_token).await;
    laptop.write("connect", &format!("cat </dev/tcp/127.0.0.1/{}", crate::wrapped::greeter()));
    let mut inbox = ana.request("GET", "/v1/inbox/events?approvals=1").events().await;
    let approve = async {
        let request = crate::hook_agents::next_request(&mut inbox).await;
        let as_ana = Machine::clone(&server).env("ASKFIRST_TOKEN", &ana.token);
        printed(as_ana.run(&["allow", request["id"].as_str().unwrap()]).await);
    };
    let work = crate::wrapped_hook::play(
        &laptop,
        &["--permission-mode", "acceptEdits"],
        [bash("bash connect")],
    );
    assert_eq!(tokio::join!(work, approve).0, ["greetings"]);

    printed(laptop.run(&["join"]).await);
    for log in [server.decisions().await, logged(&laptop, &[]).await] {
        let connections = log.iter().filter(|entry| entry["toolName"] == "Network");
        assert_eq!(Vec::from_iter(connections.map(|entry| &entry["verdict"])), ["allow"]);
    }
}

#[tokio::test]
async fn offline_the_last_rules_hold_a_quorum_is_refused_and_the_log_catches_up_once() {
    let mut server = Machine::new().config(TEAM).serve().await;
    let token = Member::add(&server, "ana", &[]).await.agent_token;
    let front = Front::of(&server).await;
    let own = "[permissions]\nallow = ['Bash', 'Read']\ndeny = ['Read(!.env)', 'Bash(make *)']";
    let laptop = front.laptop(&token).await.config(own);
    server.kill().await;

    for call in [bash("git push"), read(".env"), bash("make")] {
        assert_eq!(verdict(&laptop, "bypassPermissions", &call).await, "deny", "{call:?}");
    }
    let refused = reply(&laptop, "PreToolUse", "bypassPermissions", &bash("git tag v1")).await;
    assert_eq!(refused["permissionDecision"], "deny");
    assert!(
        refused["permissionDecisionReason"].as_str().unwrap().contains("2 of ops"),
        "{refused}"
    );

    server.write(server.data().join("askfirst.toml"), "permissions.deny = ['Bash(ninja *)']");
    server.restart().await;
    Front::lead_to(&server);
    assert_eq!(verdict(&laptop, "default", &bash("ninja")).await, "deny");
    let expected =
        ["deny Read []", "deny git push []", "deny git tag v1 []", "deny make []", "deny ninja []"];
    assert_eq!(team_log(&server).await, expected);
    // As if the server's reply had been lost.
    std::fs::remove_file(laptop.data().join("team-sent.v1.json")).unwrap();
    printed(laptop.run(&["join"]).await);
    assert_eq!(team_log(&server).await, expected);

    printed(laptop.run(&["join", "--leave"]).await);
    assert_eq!(verdict(&laptop, "default", &bash("ninja")).await, "allow");
}

#[tokio::test]
async fn joining_takes_https_a_trusted_certificate_and_a_members_agent_token() {
    let server = Machine::new().serve().await;
    let (ana, front) = (Member::add(&server, "ana", &[]).await, Front::of(&server).await);
    let trusting = Machine::new().env("SSL_CERT_FILE", &front.certificate);
    let a_server = Machine::new().config("database_url = 'postgres://127.0.0.1:1/askfirst'");
    let cases = [
        (&trusting, "http://team.invalid", &ana.agent_token, "not an https address"),
        (&Machine::new(), &front.url, &ana.agent_token, "certificate"),
        (&a_server, &front.url, &ana.agent_token, "database_url"),
        (&trusting, &front.url, &ana.token, "give your agent token"),
        (&trusting, &front.url, &server.agent_token(), "named person"),
        (&trusting, &front.url, &"wrong".to_owned(), "does not know this token"),
    ];
    for (laptop, url, token, cause) in cases {
        let said = refusal(laptop.run_with_input(&["join", url], token).await);
        assert!(said.contains(cause), "{said}");
        assert_eq!(json!(laptop.read(laptop.data().join("team.v1.json"))), json!(null));
    }
}
