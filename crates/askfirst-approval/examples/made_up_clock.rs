//! The state machine alone. It is told the time, so an hour's wait takes no time to test.

use askfirst_approval::{Answer, Approvals, DecideError, Ending, Recheck, Waiting};

const MINUTE: u64 = 60_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut approvals = Approvals::new(Waiting::Unattended { timeout_ms: Some(60 * MINUTE) });
    let build = approvals.request(0, None, |_| "cargo build")?;
    let push = approvals.request(5 * MINUTE, None, |_| "git push")?;
    let policy_agrees = |_: &&str| Recheck::<String>::Passed;

    let settled = approvals.decide(10 * MINUTE, build.id, Answer::Allow, policy_agrees)?;
    assert_eq!((settled.request, settled.ending), ("cargo build", Ending::Allowed));

    // A late answer loses, even before the timer has fired.
    assert_eq!(approvals.next_deadline(), Some(65 * MINUTE));
    let late = approvals.decide(65 * MINUTE, push.id, Answer::Allow, policy_agrees);
    assert_eq!(late, Err(DecideError::NotPending));
    assert_eq!(approvals.expire(65 * MINUTE)[0].ending, Ending::Expired);
    Ok(())
}
