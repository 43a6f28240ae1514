//! Every interleaving of two sessions, three requests and two clients, run on the real machine.
//!
//! Beside the machines the state keeps its own account of what was asked and answered, and each
//! settlement is held against that account.

use askfirst_approval::{Answer, Approvals, Ending, Millis, Recheck, RequestId, Settled, Waiting};
use stateright::{Checker, Model, Property};

const ATTENDED: usize = 0;
const SESSIONS: usize = 2;
const SESSION_TIMEOUT: Millis = 1;
/// The second request has a timeout of its own.
const OWN_TIMEOUTS: [Option<Millis>; 3] = [None, Some(2), None];
const END_OF_TIME: Millis = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    now: Millis,
    sessions: [Session; SESSIONS],
    /// The session that each client is an approver of.
    clients: [Option<usize>; 2],
    requests: Vec<Account>,
    has_allowed: bool,
    broken: Option<Promise>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Session {
    /// It holds each request's index in `World::requests`.
    machine: Approvals<usize>,
    /// The authority has changed to one that refuses the calls.
    refuses: bool,
    closed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Account {
    session: usize,
    id: RequestId,
    deadline: Option<Millis>,
    waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Promise {
    SettlesOnce,
    AllowsOnGrounds,
    SilentAfterClose,
    NeedsApprover,
    WakesAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Tick,
    Connect { client: usize, to: Option<usize> },
    In(usize, Input),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Request,
    Decide { id: RequestId, answer: Answer, bad_edit: bool },
    RememberRuleFor(RequestId),
    Withdraw(RequestId),
    Expire,
    Abort,
    ChangeAuthority,
    Close,
}

impl World {
    fn has_approver(&self, session: usize) -> bool {
        self.clients.contains(&Some(session))
    }

    fn require(&mut self, promise: Promise, holds: bool) {
        self.broken = self.broken.or((!holds).then_some(promise));
    }

    fn waiting_in(&self, session: usize) -> impl Iterator<Item = &Account> {
        self.requests.iter().filter(move |it| it.session == session && it.waits)
    }

    fn request(&mut self, session: usize) {
        let (index, now) = (self.requests.len(), self.now);
        let opened = self.sessions[session].machine.request(now, OWN_TIMEOUTS[index], |_| index);
        let timeout = OWN_TIMEOUTS[index].or((session != ATTENDED).then_some(SESSION_TIMEOUT));
        let id = opened.as_ref().map_or_else(|settled| settled.id, |opened| opened.id);
        let is_fresh = !self.requests.iter().any(|it| (it.session, it.id) == (session, id));
        self.require(Promise::SettlesOnce, is_fresh);
        let waits = opened.is_ok();
        let deadline = timeout.filter(|_| waits).map(|timeout| now + timeout);
        self.requests.push(Account { session, id, deadline, waits });

        self.require(Promise::AllowsOnGrounds, !opened.is_err_and(|it| it.ending.allows()));
        self.require(Promise::SilentAfterClose, !(waits && self.sessions[session].closed));
        self.require(
            Promise::NeedsApprover,
            !waits || session != ATTENDED || self.has_approver(session),
        );
    }

    fn feed(&mut self, index: usize, input: Input) {
        let (now, was_closed) = (self.now, self.sessions[index].closed);
        let Session { machine, refuses, closed } = &mut self.sessions[index];
        let settled = match input {
            Input::Request => return self.request(index),
            Input::ChangeAuthority => return *refuses = !*refuses,
            Input::Decide { id, answer, bad_edit } => {
                let recheck = |_: &usize| match (bad_edit, *refuses) {
                    (true, _) => Recheck::AnswerRefused(()),
                    (_, true) => Recheck::CallRefused,
                    _ => Recheck::Passed,
                };
                machine.decide(now, id, answer, recheck).into_iter().collect()
            }
            Input::RememberRuleFor(id) => {
                let covered = machine.get(id).filter(|_| !*refuses).map(|it| it.request);
                machine.cover(now, |request| Some(*request) == covered)
            }
            Input::Withdraw(id) => machine.withdraw(now, id).into_iter().collect(),
            Input::Expire => machine.expire(now),
            Input::Abort => machine.abort(now),
            Input::Close => {
                *closed = true;
                machine.close(now)
            }
        };
        self.require(Promise::SilentAfterClose, !was_closed || settled.is_empty());
        settled.into_iter().for_each(|settled| self.take(index, input, &settled));

        let was_left_waiting = self.waiting_in(index).any(|it| match input {
            Input::Abort | Input::Close => true,
            Input::Expire => it.deadline.is_some_and(|deadline| deadline <= now),
            Input::Withdraw(id) => it.id == id,
            _ => false,
        });
        self.require(Promise::WakesAll, !was_left_waiting);
    }

    fn take(&mut self, session: usize, input: Input, settled: &Settled<usize>) {
        let account = self.requests[settled.request];
        self.requests[settled.request] = Account { waits: false, deadline: None, ..account };
        self.require(Promise::SettlesOnce, account.waits);

        let allow = Input::Decide { id: account.id, answer: Answer::Allow, bad_edit: false };
        let has_grounds = [allow, Input::RememberRuleFor(account.id)].contains(&input)
            && account.deadline.is_none_or(|deadline| self.now < deadline)
            && !self.sessions[session].refuses;
        let allows = matches!(settled.ending, Ending::Allowed | Ending::Covered);
        self.require(
            Promise::AllowsOnGrounds,
            allows == settled.ending.allows() && (!allows || has_grounds),
        );
        self.has_allowed |= allows;

        let is_decision = matches!(input, Input::Decide { .. });
        self.require(
            Promise::NeedsApprover,
            !is_decision || session != ATTENDED || self.has_approver(session),
        );
    }

    /// No waiter is lost: the machine holds just those that wait, and names the first deadline.
    fn holds_every_waiter(&self) -> bool {
        self.sessions.iter().enumerate().all(|(index, Session { machine, .. })| {
            machine.iter().map(|(id, _)| id).eq(self.waiting_in(index).map(|it| it.id))
                && machine.next_deadline()
                    == self.waiting_in(index).filter_map(|it| it.deadline).min()
        })
    }
}

struct Interleavings;

impl Model for Interleavings {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let kinds = [Waiting::Attended, Waiting::Unattended { timeout_ms: Some(SESSION_TIMEOUT) }];
        let sessions = kinds.map(|kind| Session {
            machine: Approvals::new(kind),
            refuses: false,
            closed: false,
        });
        let (clients, requests) = Default::default();
        vec![World { now: 0, sessions, clients, requests, has_allowed: false, broken: None }]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        steps.extend((world.now < END_OF_TIME).then_some(Step::Tick));
        for client in 0..world.clients.len() {
            steps.extend([None, Some(0), Some(1)].map(|to| Step::Connect { client, to }));
        }
        for session in 0..SESSIONS {
            let mut inputs =
                vec![Input::Expire, Input::Abort, Input::ChangeAuthority, Input::Close];
            inputs.extend((world.requests.len() < OWN_TIMEOUTS.len()).then_some(Input::Request));
            for id in world.requests.iter().map(|account| account.id) {
                inputs.extend([Input::RememberRuleFor(id), Input::Withdraw(id)]);
                let answers =
                    [(Answer::Allow, false), (Answer::Allow, true), (Answer::Deny, false)];
                inputs.extend(answers.map(|(answer, bad_edit)| Input::Decide {
                    id,
                    answer,
                    bad_edit,
                }));
            }
            steps.extend(inputs.into_iter().map(|input| Step::In(session, input)));
        }
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let mut world = before.clone();
        match step {
            Step::Tick => world.now += 1,
            Step::In(session, input) => world.feed(session, input),
            Step::Connect { client, to } => {
                world.clients[client] = to;
                for session in 0..SESSIONS {
                    let is_present = world.has_approver(session);
                    world.sessions[session].machine.set_approver_present(is_present);
                }
            }
        }
        Some(world).filter(|world| world != before && before.broken.is_none())
    }

    fn properties(&self) -> Vec<Property<Self>> {
        fn keeps(world: &World, promise: Promise) -> bool {
            world.broken != Some(promise)
        }
        vec![
            Property::always("each request settles once", |_, it| keeps(it, Promise::SettlesOnce)),
            Property::always("no allow without a valid decision or rule", |_, it| {
                keeps(it, Promise::AllowsOnGrounds)
            }),
            Property::always("nothing settles after close", |_, it| {
                keeps(it, Promise::SilentAfterClose)
            }),
            Property::always("an attended session needs an approver", |_, it| {
                keeps(it, Promise::NeedsApprover)
            }),
            Property::always("every waiter is woken", |_, it| {
                keeps(it, Promise::WakesAll) && it.holds_every_waiter()
            }),
            Property::sometimes("a call is allowed", |_, it: &World| it.has_allowed),
        ]
    }
}

#[test]
fn no_interleaving_breaks_a_promise() {
    let checker = Interleavings.checker().threads(2).spawn_bfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}
