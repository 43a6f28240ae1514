//! `/metrics`.

use askfirst_tests::{Machine, bash, json, read, write};

use crate::receiver::{Receiver, submit};

#[tokio::test]
async fn metrics_count_what_waits_each_verdict_by_source_the_time_waited_and_the_backlog() {
    let server = Machine::new().config("permissions.deny = ['Bash']").serve().await;
    let calls = [read("notes"), bash("ls"), write("a", ""), write("b", "")];
    let mut session = server.direct(calls, json!({})).await;
    let request = session.request().await;
    session.allow(&request).await;
    session.request().await;

    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut job = Receiver::start().await.job(&server, "[]");
    job["webhook"] = json!({"url": format!("http://{}", silent.local_addr().unwrap()), "progress": "completion"});
    let mut queue = server.socket("/v1/queue/ws").await;
    submit(&server, job).await;
    queue.until(|frame| frame["event"]["type"] == "job_completed").await;

    let report = server.get("/metrics").await.text;
    let expected = [
        "askfirst_pending_requests 1",
        r#"askfirst_verdicts_total{verdict="allow",source="policy"} 1"#,
        r#"askfirst_verdicts_total{verdict="deny",source="rule"} 1"#,
        r#"askfirst_verdicts_total{verdict="allow",source="client"} 1"#,
        "askfirst_waited_seconds_count 1",
        "askfirst_jobs_running 0",
        "askfirst_webhook_backlog 2",
    ];
    for line in expected {
        assert!(report.lines().any(|it| it == line), "{line} is not in:\n{report}");
    }
}
