use std::fs;
use std::path::Path;

use tokio::io::AsyncReadExt;

use super::*;

fn shell(script: &str, isolate: bool) -> AgentProgram {
    let args = vec!["-c".to_owned(), script.to_owned()];
    let settings =
        AgentSettings { command: Some("sh".into()), args, isolate, ..Default::default() };
    let install_hint = "Install it with `get fake`.".to_owned();
    AgentProgram { name: "fake".into(), install_hint, settings, secrets: Default::default() }
}

async fn start(program: &AgentProgram) -> (AgentProcess, Pipes) {
    program.spawn(Path::new("/"), |_| {}).await.unwrap()
}

async fn output_of(program: &AgentProgram) -> String {
    let (_process, mut pipes) = start(program).await;
    let mut output = String::new();
    pipes.stdout.read_to_string(&mut output).await.unwrap();
    output
}

#[test]
fn a_missing_program_is_reported_with_the_way_to_get_it() {
    let mut program = shell("", false);
    program.settings.command = Some("/nowhere/fake".into());
    let message = program.locate().unwrap_err().to_string();
    assert!(message.contains("`/nowhere/fake`") && message.contains("`get fake`"), "{message}");
}

#[tokio::test]
async fn a_failure_gives_the_exit_status_and_only_the_end_of_standard_error() {
    let (process, _pipes) = start(&shell("seq 100000 >&2; echo no key >&2; exit 3", true)).await;
    let message = process.fail("stopped").await.to_string();
    assert!(message.starts_with("fake stopped (exit status: 3): "), "{message}");
    assert!(message.ends_with("100000\nno key") && message.len() < 2100, "{message}");
}

#[tokio::test]
async fn secret_variables_are_withheld_and_configured_ones_are_set() {
    let mut program = shell("echo $CARGO_PKG_NAME,$CARGO_PKG_VERSION,$EXTRA", false);
    program.secrets.variables.push("CARGO_PKG_VERSION".into());
    program.settings.env.insert("EXTRA".into(), "set".into());
    assert_eq!(output_of(&program).await, "askfirst-runner,,set\n");
}

#[tokio::test]
async fn an_isolated_agent_sees_neither_the_servers_files_nor_its_process() {
    let scratch = tempfile::tempdir().unwrap();
    let [data, config, other] = ["data", "config", "other"].map(|name| scratch.path().join(name));
    fs::create_dir(&data).unwrap();
    for (path, text) in [(&data.join("token"), "token "), (&config, "config "), (&other, "other ")]
    {
        fs::write(path, text).unwrap();
    }
    let script = format!(
        "cd {:?}; cat data/token config other; cat /proc/{}/comm",
        scratch.path(),
        std::process::id()
    );
    let mut program = shell(&script, true);
    program.secrets.paths = vec![data.join("token"), data, config, "/nowhere".into()];
    assert_eq!(output_of(&program).await, "other ");

    program.settings.isolate = false;
    assert!(output_of(&program).await.starts_with("token config other askfirst"));
}

#[tokio::test]
async fn descendants_end_with_the_agent_even_if_they_left_its_group_and_ignore_signals() {
    for isolate in [true, false] {
        let script = "trap '' TERM; setsid sh -c 'echo; exec sleep 600' & exec sleep 600";
        let (process, mut pipes) = start(&shell(script, isolate)).await;
        pipes.stdout.read_u8().await.unwrap();
        drop(process);
        // The pipe ends only when the last process that holds it does.
        let ended = timeout(Duration::from_secs(60), pipes.stdout.read(&mut [0])).await;
        assert_eq!(ended.unwrap().unwrap(), 0, "isolate = {isolate}");
    }
}
