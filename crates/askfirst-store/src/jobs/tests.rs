//! Both stores keep the same contract.

use askfirst_jobs::{Adoption, Agenda, Change, Delivery, Job, JobStore, Tally};
use askfirst_session::wire::{JobInfo, JobStatus};

use super::MemoryJobStore;

type Store = Box<dyn JobStore>;

/// Gives `check` two servers' views of one memory, and then of one data folder.
fn on_both(check: impl Fn(Store, Store)) {
    let memory = MemoryJobStore::default();
    check(Box::new(memory.peer()), Box::new(memory));
    #[cfg(feature = "sqlite")]
    {
        let folder = tempfile::tempdir().unwrap();
        let open = || Box::new(crate::SqliteStore::open(folder.path()).unwrap());
        check(open(), open());
    }
}

fn change(id: &str, status: JobStatus, revision: u64) -> Change {
    let info = JobInfo { id: id.to_owned(), status, ..JobInfo::default() };
    Change { job: Job { info, revision, ..Job::default() }, ..Change::default() }
}

fn delivery(lane: &str, body: &str) -> Delivery {
    Delivery { lane: lane.to_owned(), body: body.to_owned(), ..Delivery::default() }
}

fn drain(store: &Store, lane: &str) -> Vec<(String, bool)> {
    let next = || {
        let head = store.head(lane).unwrap()?;
        store.remove(head.number).unwrap();
        Some((head.delivery.body, head.holds_up_others))
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn a_change_to_an_outdated_job_leaves_no_trace() {
    on_both(|one, other| {
        assert!(one.save(&change("a", JobStatus::Queued, 0)).unwrap());
        assert!(!other.save(&change("a", JobStatus::Queued, 0)).unwrap());
        let ending = |status, body| Change {
            delivery: Some(delivery("a", body)),
            day: 7,
            tokens: 5,
            ..change("a", status, 1)
        };
        assert!(other.save(&ending(JobStatus::Canceled, "won")).unwrap());
        assert!(!one.save(&ending(JobStatus::Succeeded, "lost")).unwrap());

        assert_eq!(one.job("a").unwrap(), Some(change("a", JobStatus::Canceled, 2).job));
        assert_eq!(one.tally(7).unwrap(), Tally { queued: 0, running: 0, tokens: 5 });
        assert_eq!((one.tally(8).unwrap().tokens, one.job("b").unwrap()), (0, None));
        assert_eq!(drain(&other, "a"), [], "the post is for the job's owner to send");
        assert_eq!(drain(&one, "a"), [("won".to_owned(), false)]);
    });
}

#[test]
fn the_agenda_is_oldest_first_and_leaves_out_what_is_not_due() {
    on_both(|store, other| {
        let jobs = [
            ("z", JobStatus::Queued, Some(100)),
            ("y", JobStatus::Queued, Some(300)),
            ("x", JobStatus::Running, None),
            ("w", JobStatus::Failed, None),
            ("v", JobStatus::Queued, None),
            ("u", JobStatus::Queued, Some(101)),
            ("t", JobStatus::Queued, None),
        ];
        for (id, status, next_run_at) in jobs {
            let mut new = change(id, status, 0);
            new.job.info.next_run_at = next_run_at;
            store.save(&new).unwrap();
        }
        let (running, due) = (vec!["x".to_owned()], vec!["z".to_owned(), "v".to_owned()]);
        assert_eq!(store.agenda(100, 2).unwrap(), Agenda { running, due, next_due: Some(101) });
        assert_eq!(other.agenda(100, 2).unwrap(), Agenda::default());
        assert_eq!(other.tally(0).unwrap(), Tally { queued: 5, running: 1, tokens: 0 });
        let listed: String = other.jobs().unwrap().into_iter().map(|job| job.id).collect();
        assert_eq!(listed, "zyxwvut");
    });
}

#[test]
fn work_changes_hands_only_when_its_owner_has_died() {
    on_both(|owner, heir| {
        owner.save(&change("a", JobStatus::Running, 0)).unwrap();
        owner.post(&[delivery("l", "1"), delivery("l", "2")]).unwrap();
        assert_eq!(owner.adopt().unwrap(), Adoption::default());
        assert_eq!(heir.adopt().unwrap(), Adoption { adopted: false, peers_busy: true });
        assert_eq!(heir.lanes(0).unwrap(), []);

        drop(owner);
        assert_eq!(heir.adopt().unwrap(), Adoption { adopted: true, peers_busy: false });
        assert_eq!(heir.agenda(0, 1).unwrap().running, ["a"]);
        assert_eq!(drain(&heir, "l"), [("1".to_owned(), true), ("2".to_owned(), false)]);
    });
}

#[test]
fn a_delivery_number_is_never_used_again() {
    on_both(|store, _| {
        store.post(&[delivery("l", "1"), delivery("l", "2")]).unwrap();
        let [(_, seen)] = store.lanes(0).unwrap()[..] else { panic!("not one lane") };
        assert_eq!(store.lanes(seen).unwrap(), []);
        drain(&store, "l");
        store.post(&[delivery("m", "3")]).unwrap();
        assert_eq!(store.lanes(seen).unwrap()[0].0, "m");
    });
}
