//! Jobs and deliveries that last as long as the process.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use askfirst_jobs::{Adoption, Agenda, Change, Delivery, Head, Job, JobStore, Tally};
use askfirst_session::StoreError;
use askfirst_session::wire::{JobInfo, JobStatus};
use parking_lot::Mutex;

/// Keeps jobs in memory, without bound. It behaves as the SQLite store does.
#[derive(Default)]
pub struct MemoryJobStore {
    contents: Arc<Mutex<Contents>>,
    me: Owner,
}

type Owner = u64;

#[derive(Default)]
struct Contents {
    jobs: Vec<Job>,
    places: HashMap<String, usize>,
    /// The owner of each unfinished job, by its place.
    unfinished: BTreeMap<usize, Owner>,
    tokens: HashMap<u64, u64>,
    deliveries: BTreeMap<u64, (Owner, Delivery)>,
    dead: HashSet<Owner>,
    last_number: u64,
}

impl MemoryJobStore {
    /// The same contents as another server would see them. A store dies when it is dropped.
    #[must_use]
    pub fn peer(&self) -> Self {
        Self { contents: self.contents.clone(), me: self.contents.lock().next_number() }
    }
}

impl Drop for MemoryJobStore {
    fn drop(&mut self) {
        self.contents.lock().dead.insert(self.me);
    }
}

impl Contents {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn post(&mut self, owner: Owner, delivery: &Delivery) {
        let number = self.next_number();
        self.deliveries.insert(number, (owner, delivery.clone()));
    }

    fn unfinished(&self, status: JobStatus) -> impl Iterator<Item = (Owner, &JobInfo)> {
        let all = self.unfinished.iter().map(|(place, owner)| (*owner, &self.jobs[*place].info));
        all.filter(move |(_, job)| job.status == status)
    }
}

impl JobStore for MemoryJobStore {
    fn job(&self, id: &str) -> Result<Option<Job>, StoreError> {
        let contents = self.contents.lock();
        Ok(contents.places.get(id).map(|place| contents.jobs[*place].clone()))
    }

    fn jobs(&self) -> Result<Vec<JobInfo>, StoreError> {
        Ok(self.contents.lock().jobs.iter().map(|job| job.info.clone()).collect())
    }

    fn save(&self, change: &Change) -> Result<bool, StoreError> {
        let (contents, job) = (&mut *self.contents.lock(), &change.job);
        let place = contents.places.get(&job.info.id).copied().unwrap_or(contents.jobs.len());
        if contents.jobs.get(place).map_or(0, |stored| stored.revision) != job.revision {
            return Ok(false);
        }
        let saved = Job { revision: job.revision + 1, ..job.clone() };
        match contents.places.insert(job.info.id.clone(), place) {
            Some(_) => contents.jobs[place] = saved,
            None => contents.jobs.push(saved),
        }
        let owner = contents.unfinished.remove(&place).unwrap_or(self.me);
        if !job.info.status.is_final() {
            contents.unfinished.insert(place, owner);
        }
        change.delivery.iter().for_each(|delivery| contents.post(owner, delivery));
        let used = contents.tokens.entry(change.day).or_default();
        *used = used.saturating_add(change.tokens);
        Ok(true)
    }

    fn tally(&self, day: u64) -> Result<Tally, StoreError> {
        let contents = self.contents.lock();
        Ok(Tally {
            queued: contents.unfinished(JobStatus::Queued).count(),
            running: contents.unfinished(JobStatus::Running).count(),
            tokens: contents.tokens.get(&day).copied().unwrap_or(0),
        })
    }

    fn backlog(&self) -> Result<usize, StoreError> {
        Ok(self.contents.lock().deliveries.len())
    }

    fn adopt(&self) -> Result<Adoption, StoreError> {
        let Contents { unfinished, deliveries, dead, .. } = &mut *self.contents.lock();
        let mut adoption = Adoption::default();
        for owner in unfinished.values_mut().chain(deliveries.values_mut().map(|(owner, _)| owner))
        {
            if dead.contains(owner) {
                (*owner, adoption.adopted) = (self.me, true);
            }
            adoption.peers_busy |= *owner != self.me;
        }
        Ok(adoption)
    }

    fn agenda(&self, now: u64, limit: usize) -> Result<Agenda, StoreError> {
        let contents = self.contents.lock();
        let mine = |status| {
            contents.unfinished(status).filter(|(owner, _)| *owner == self.me).map(|(_, job)| job)
        };
        let due = mine(JobStatus::Queued).filter(|job| job.next_run_at <= Some(now));
        let times = mine(JobStatus::Queued).filter_map(|job| job.next_run_at);
        Ok(Agenda {
            running: mine(JobStatus::Running).map(|job| job.id.clone()).collect(),
            due: due.take(limit).map(|job| job.id.clone()).collect(),
            next_due: times.filter(|time| *time > now).min(),
        })
    }

    fn post(&self, deliveries: &[Delivery]) -> Result<(), StoreError> {
        let mut contents = self.contents.lock();
        deliveries.iter().for_each(|delivery| contents.post(self.me, delivery));
        Ok(())
    }

    fn lanes(&self, after: u64) -> Result<Vec<(String, u64)>, StoreError> {
        let contents = self.contents.lock();
        let mine =
            contents.deliveries.range(after + 1..).filter(|(_, (owner, _))| *owner == self.me);
        let highest: BTreeMap<_, _> =
            mine.map(|(number, (_, it))| (it.lane.clone(), *number)).collect();
        Ok(highest.into_iter().collect())
    }

    fn head(&self, lane: &str) -> Result<Option<Head>, StoreError> {
        let contents = self.contents.lock();
        let all = contents.deliveries.iter();
        let mut in_lane = all.filter(|(_, (owner, it))| *owner == self.me && it.lane == lane);
        Ok(in_lane.next().map(|(number, (_, delivery))| Head {
            number: *number,
            delivery: delivery.clone(),
            holds_up_others: in_lane.next().is_some(),
        }))
    }

    fn remove(&self, number: u64) -> Result<(), StoreError> {
        self.contents.lock().deliveries.remove(&number);
        Ok(())
    }
}
