use askfirst_approval::{
    Answer, Approvals, DecideError, Ending, Recheck, RequestId, Settled, Waiting,
};

type Machine = Approvals<&'static str>;

fn unattended() -> Machine {
    Approvals::new(Waiting::Unattended { timeout_ms: Some(100) })
}

fn attended() -> Machine {
    let mut machine = Approvals::new(Waiting::Attended);
    machine.set_approver_present(true);
    machine
}

fn ask(machine: &mut Machine, now: u64, name: &'static str) -> RequestId {
    machine.request(now, None, |_| name).unwrap().id
}

fn allow(machine: &mut Machine, now: u64, id: RequestId) -> Result<Ending, DecideError<()>> {
    machine.decide(now, id, Answer::Allow, |_| Recheck::Passed).map(|settled| settled.ending)
}

fn endings(settled: Vec<Settled<&'static str>>) -> Vec<(&'static str, Ending)> {
    settled.into_iter().map(|settled| (settled.request, settled.ending)).collect()
}

#[test]
fn the_first_answer_wins() {
    let mut machine = unattended();
    let id = ask(&mut machine, 10, "a");
    let denied = machine
        .decide(35, id, Answer::Deny, |_| -> Recheck<()> { panic!("a deny needs no recheck") });
    assert_eq!(denied, Ok(Settled { id, request: "a", ending: Ending::Denied, waited_ms: 25 }));
    assert_eq!(allow(&mut machine, 36, id), Err(DecideError::NotPending));
    assert_eq!((machine.next_deadline(), machine.is_empty()), (None, true));
}

#[test]
fn requests_wait_together_and_settle_in_any_order() {
    let mut machine = unattended();
    let [a, b, c] = ["a", "b", "c"].map(|name| ask(&mut machine, 0, name));
    assert_eq!((machine.len(), machine.is_empty()), (3, false));
    assert_eq!(allow(&mut machine, 1, b), Ok(Ending::Allowed));
    assert_eq!(machine.iter().map(|(id, _)| id).collect::<Vec<_>>(), [a, c]);
    assert!(machine.next_id() > c);
}

#[test]
fn a_late_answer_loses_even_before_the_timer_fires() {
    let mut machine = unattended();
    let [a, b] = ["a", "b"].map(|name| ask(&mut machine, 0, name));
    assert_eq!(allow(&mut machine, 99, a), Ok(Ending::Allowed));
    assert_eq!(allow(&mut machine, 100, b), Err(DecideError::NotPending));
    assert_eq!(endings(machine.cover(100, |_| true)), []);
    assert_eq!(endings(machine.expire(100)), [("b", Ending::Expired)]);
}

#[test]
fn each_request_expires_at_its_own_deadline() {
    let mut machine = unattended();
    ask(&mut machine, 0, "slow");
    assert_eq!(machine.request(10, Some(5), |_| "quick").unwrap().deadline, Some(15));
    assert_eq!(machine.next_deadline(), Some(15));
    assert_eq!(endings(machine.expire(14)), []);
    assert_eq!(endings(machine.expire(15)), [("quick", Ending::Expired)]);
    assert_eq!(machine.next_deadline(), Some(100));
}

#[test]
fn an_unattended_session_without_a_timeout_waits_for_ever() {
    let mut machine = Approvals::new(Waiting::Unattended { timeout_ms: None });
    let id = ask(&mut machine, 0, "a");
    assert_eq!(endings(machine.expire(u64::MAX)), []);
    assert_eq!(allow(&mut machine, u64::MAX, id), Ok(Ending::Allowed));
}

#[test]
fn an_attended_request_outlasts_its_approver_but_takes_no_answer_without_one() {
    let mut machine = attended();
    let id = ask(&mut machine, 0, "kept");
    machine.set_approver_present(false);
    assert_eq!(machine.request(1, None, |_| "new").unwrap_err().ending, Ending::Unavailable);
    assert_eq!(allow(&mut machine, 2, id), Err(DecideError::NoApprover));
    assert_eq!(machine.next_deadline(), None);
    machine.set_approver_present(true);
    assert_eq!(allow(&mut machine, u64::MAX, id), Ok(Ending::Allowed));
}

#[test]
fn an_attended_request_may_bring_its_own_timeout() {
    let mut machine = attended();
    machine.request(5, Some(10), |_| "custom").unwrap();
    assert_eq!(endings(machine.expire(15)), [("custom", Ending::Expired)]);
}

#[test]
fn a_refused_answer_leaves_the_request_and_a_refused_call_ends_it() {
    let mut machine = unattended();
    let id = ask(&mut machine, 0, "a");
    let edit = machine.decide(1, id, Answer::Allow, |_| Recheck::AnswerRefused("bad edit"));
    assert_eq!(edit, Err(DecideError::Refused("bad edit")));
    let settled = machine.decide(2, id, Answer::Allow, |_| Recheck::<()>::CallRefused).unwrap();
    assert_eq!(settled.ending, Ending::Overruled);
}

#[test]
fn a_new_rule_settles_only_what_it_covers() {
    let mut machine = unattended();
    for name in ["test a", "push", "test b"] {
        ask(&mut machine, 0, name);
    }
    let covered = machine.cover(1, |name| name.starts_with("test"));
    assert_eq!(endings(covered), [("test a", Ending::Covered), ("test b", Ending::Covered)]);
    assert_eq!(machine.len(), 1);
}

#[test]
fn a_request_is_withdrawn_once() {
    let mut machine = unattended();
    let id = ask(&mut machine, 0, "a");
    assert_eq!(machine.withdraw(1, id).unwrap().ending, Ending::Withdrawn);
    assert_eq!(machine.withdraw(2, id), None);
}

#[test]
fn abort_leaves_the_session_usable_and_close_does_not() {
    let mut machine = unattended();
    ask(&mut machine, 0, "a");
    assert_eq!(endings(machine.abort(1)), [("a", Ending::Aborted)]);
    ask(&mut machine, 2, "b");
    assert_eq!(endings(machine.close(3)), [("b", Ending::Closed)]);
    assert_eq!(machine.request(4, None, |_| "c").unwrap_err().ending, Ending::Closed);
    assert_eq!(endings(machine.close(5)), []);
}

#[test]
fn only_an_allow_or_a_rule_lets_a_call_run() {
    use Ending::*;
    let all =
        [Allowed, Covered, Denied, Overruled, Expired, Unavailable, Withdrawn, Aborted, Closed];
    assert_eq!(
        all.into_iter().filter(|ending| ending.allows()).collect::<Vec<_>>(),
        [Allowed, Covered]
    );
}
