//! `askfirst watch`, in a real terminal.

use askfirst_tests::{Machine, Server, bash, binary, call, json, question, script, write};

use crate::pty::Terminal;
use crate::terminal_commands::{Waiting, printed};

async fn watching(server: &Server) -> Terminal {
    let mut terminal = Terminal::run(server, &format!("'{}' watch", binary().display()));
    terminal.shows("Nothing is waiting").await;
    terminal
}

/// Waits until the newest card is that of request `id`, and takes keys at `prompt`.
async fn ready(terminal: &mut Terminal, id: &str, prompt: &str) -> String {
    let is_newest = |screen: &str| {
        let mut headings = screen.lines().filter(|line| line.ends_with(" left"));
        headings.next_back().is_some_and(|heading| heading.starts_with(&format!("{id} ")))
    };
    terminal.until(|screen| is_newest(screen) && screen.ends_with(prompt)).await
}

async fn answer(terminal: &mut Terminal, waiting: Waiting, keys: &str) -> askfirst_tests::Value {
    ready(terminal, &waiting.id, ":").await;
    terminal.press(keys).await;
    waiting.reply().await
}

#[tokio::test]
async fn single_keys_allow_deny_stop_skip_and_quit() {
    let server = Machine::new().serve().await;
    let mut terminal = watching(&server).await;
    let mut waiting = Vec::new();
    for line in ["make a", "make b", "make c", "make d"] {
        waiting.push(Waiting::start(&server, bash(line)).await);
    }
    ready(&mut terminal, &waiting[0].id, "(3 more) Your answer:").await;
    terminal.press("\t").await;

    assert_eq!(answer(&mut terminal, waiting.remove(1), "y").await["behavior"], "allow");
    assert_eq!(answer(&mut terminal, waiting.remove(1), "n").await["message"], "Denied");
    let typed = "mtry yarx\x7fn \x1b[200~test\x1b[201~\r";
    assert_eq!(answer(&mut terminal, waiting.remove(1), typed).await["message"], "try yarn test");
    assert_eq!(answer(&mut terminal, waiting.remove(0), "x").await["interrupt"], true);

    terminal.until(|screen| screen.ends_with("Nothing is waiting. (q quits)")).await;
    terminal.press("q").await;
    assert!(terminal.ended().await.success());
}

#[tokio::test]
async fn a_write_shows_a_coloured_diff_and_hostile_text_stays_text() {
    let server = Machine::new().serve().await;
    server.write("list", "milk\neggs\n");
    let mut terminal = watching(&server).await;
    let prompt =
        script([[askfirst_tests::read("list")], [write("list", "milk\n\x1b[2Jbread\u{202e}\n")]]);
    let mut session = server.session(json!({"runner": "claude", "prompt": prompt})).await;
    let request = session.request().await;

    let screen = ready(&mut terminal, request["id"].as_str().unwrap(), "Your answer:").await;
    assert!(screen.contains("│  milk\n  │ -eggs\n  │ +⟨U+001B⟩[2Jbread⟨U+202E⟩\n"), "{screen}");
    let colour_of = |text: &str| {
        let row = terminal.screen().rows(0, 80).position(|row| row.contains(text)).unwrap();
        terminal.screen().cell(row as u16, 4).unwrap().fgcolor()
    };
    assert_eq!(["-eggs", "bread"].map(colour_of), [1, 2].map(vt100::Color::Idx));

    session.deny(&request, "no").await;
    terminal.shows("Denied elsewhere: no").await;
    let _tall = Waiting::start(&server, bash(&"make\n".repeat(100))).await;
    terminal.shows("This is taller than the window").await;
}

#[tokio::test]
async fn questions_take_one_choice_several_or_free_text() {
    let server = Machine::new().serve().await;
    let mut terminal = watching(&server).await;
    let one = |text| question(text, &["Red", "Green", "Blue"]).input["questions"][0].take();
    let mut questions = json!([one("One?"), one("Some?"), one("Other?")]);
    questions[1]["multiSelect"] = json!(true);
    let asked =
        Waiting::start(&server, call("AskUserQuestion", json!({"questions": questions}))).await;

    // Neither `y` nor a number with no option is an answer, and a second press unticks.
    let reply = answer(&mut terminal, asked, &["y92", "3212\r", "tMauve\r"].concat()).await;
    let answers = json!({"One?": "Green", "Some?": "Red, Blue", "Other?": "Mauve"});
    assert_eq!(reply["updatedInput"]["answers"], answers);
}

#[tokio::test]
async fn a_card_never_takes_a_key_that_was_meant_for_another() {
    let server = Machine::new().serve().await;
    let mut terminal = watching(&server).await;
    let first = Waiting::start(&server, bash("make a")).await;
    ready(&mut terminal, &first.id, "Your answer:").await;

    // One that arrives waits behind the shown one, and a key that bounces does not reach it.
    let second = Waiting::start(&server, bash("make b")).await;
    ready(&mut terminal, &first.id, "(1 more) Your answer:").await;
    assert_eq!(answer(&mut terminal, first, "yyy").await["behavior"], "allow");

    // Pasted text and Alt with a letter are not keys.
    ready(&mut terminal, &second.id, "Your answer:").await;
    assert!(terminal.screen().bracketed_paste());
    terminal.press("\x1b[200~yes\x1b[201~\x1bymwh").await;
    ready(&mut terminal, &second.id, "back): wh").await;

    // The rest of a message does not go to the next card when its own is settled elsewhere.
    let third = Waiting::start(&server, bash("make c")).await;
    printed(server.run(&["allow", &second.id]).await);
    let screen = terminal.shows("Press enter to go on.").await;
    assert!(screen.contains("Allowed elsewhere.") && !screen.contains("make c"), "{screen}");
    terminal.press("y not, query?\r").await;
    assert_eq!(answer(&mut terminal, third, "n").await["behavior"], "deny");
}

#[tokio::test]
async fn it_says_when_the_server_is_gone_and_finds_the_next_one() {
    let mut server = Machine::new().serve().await;
    let mut terminal = watching(&server).await;
    server.kill().await;
    terminal.shows("Disconnected").await;
    server.restart().await;
    let waiting = Waiting::start(&server, bash("make")).await;
    assert_eq!(answer(&mut terminal, waiting, "y").await["behavior"], "allow");
    terminal.press("\x03").await;
    assert!(terminal.ended().await.success());
}

#[tokio::test]
async fn a_key_remembers_the_shown_rules_which_settle_the_cards_behind_it() {
    let server = Machine::new().config("permissions.allow = ['Bash(ls *)']").serve().await;
    let mut terminal = watching(&server).await;
    let first = Waiting::start(&server, bash("ls && cargo test")).await;
    let second = Waiting::start(&server, bash("cargo test")).await;
    let screen = ready(&mut terminal, &first.id, "Your answer:").await;
    assert!(screen.contains("Can remember: Bash(cargo test"), "{screen}");
    let colours = [4, 10].map(|column| terminal.screen().cell(1, column).unwrap().fgcolor());
    assert_eq!(colours, [vt100::Color::Default, vt100::Color::Idx(3)], "no rule covers cargo");

    assert_eq!(answer(&mut terminal, first, "s").await["behavior"], "allow");
    assert_eq!(second.reply().await["behavior"], "allow");
    answer(&mut terminal, Waiting::start(&server, bash("make")).await, "p").await;
    let rules = server.get("/v1/rules").await.expect(200);
    let scopes: Vec<_> = rules["rules"].as_array().unwrap().iter().map(|it| &it["scope"]).collect();
    assert_eq!(scopes, ["project", "session"]);
}

#[tokio::test]
async fn a_plan_is_shown_and_one_key_approves_it_and_accepts_edits() {
    let server = Machine::new().serve().await;
    let mut terminal = watching(&server).await;
    let prompt = json!([call("ExitPlanMode", json!({"plan": "1. Add a"})), write("a", "")]);
    let body = json!({"runner": "builtin", "permissionMode": "plan", "prompt": prompt.to_string()});
    let mut session = server.session(body).await;
    let request = session.request().await;
    assert!(
        ready(&mut terminal, request["id"].as_str().unwrap(), ":").await.contains("│ 1. Add a")
    );
    terminal.press("a").await;
    session.event("turn_result").await;
    assert!(server.path("a").exists());
}
