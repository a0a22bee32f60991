//! Finds what is new in arriving reports: the occurrences that were not counted before, and whether
//! a text is still wanted as a sample of its crash.

use std::collections::HashMap;

use foldhash::HashSet;

use super::new_report::{Keeping, NewCrash, NewReport};
use super::occurrences::{self, stable_hash};
use crate::model::Tally;
use crate::model::labels::ENVIRONMENT;
use crate::store::Locked;
use crate::store::ingest::marks::{self, Mark};
use crate::store::ingest::samples;

/// Texts that are kept of one stack in one hour, for each release and environment.
const SAMPLES_PER_HOUR: i64 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stored,
    /// Each of its crashes is counted on the newest sample with its key.
    Folded,
    /// All of it arrived before.
    Dropped,
}

/// What a report adds.
pub struct Addition {
    pub fate: Fate,
    /// For each crash, its new occurrences.
    pub tallies: Vec<Tally>,
    /// For each crash, the key that its samples share. Empty for a report that is always stored.
    pub sample_keys: Vec<i64>,
    pub marks: Vec<Mark>,
}

/// One for each report. Of two equal occurrences, the first is the new one.
pub async fn additions(db: &mut Locked, reports: &[&NewReport]) -> sqlx::Result<Vec<Addition>> {
    let crashes = reports.iter().flat_map(|report| &report.crashes);
    let given = crashes
        .flat_map(|crash| &crash.occurrences)
        .filter_map(|it| it.mark);
    let mut known = HashSet::from_iter(marks::near(db, &Vec::from_iter(given)).await?);
    let mut additions = Vec::from_iter(reports.iter().map(|report| addition(report, &mut known)));
    choose_samples(db, reports, &mut additions).await?;
    Ok(additions)
}

fn addition(report: &NewReport, known: &mut HashSet<i64>) -> Addition {
    let mut marks = Vec::new();
    let tally_of = |crash: &NewCrash| {
        let all = crash.occurrences.iter();
        let new =
            Vec::from_iter(all.filter(|it| it.mark.is_none_or(|mark| known.insert(mark.hash))));
        marks.extend(new.iter().filter_map(|it| it.mark));
        match new.len() == crash.occurrences.len() {
            true => crash.tally.clone(),
            false => occurrences::tally(new, crash.tally.last),
        }
    };
    let mut tallies = Vec::from_iter(report.crashes.iter().map(tally_of));
    let mut fate = Fate::Stored;
    if report.keeping == Keeping::AsSampleOfStream {
        tallies
            .iter_mut()
            .for_each(|it| it.crashes = it.occurrences());
        if tallies.iter().all(|it| it.crashes == 0) {
            fate = Fate::Dropped;
        }
    }
    let sampled = (report.crashes.iter().zip(&tallies))
        .filter(|_| report.keeping != Keeping::Always && fate == Fate::Stored);
    Addition {
        sample_keys: sampled
            .map(|(crash, new)| sample_key(report, crash, new))
            .collect(),
        fate,
        tallies,
        marks,
    }
}

fn sample_key(report: &NewReport, crash: &NewCrash, new: &Tally) -> i64 {
    stable_hash(&[
        report.project.public_id.as_bytes(),
        crash.seen.fingerprint.as_bytes(),
        crash.columns.packed.stack_hash(),
        crash.release().unwrap_or_default().as_bytes(),
        crash
            .tally
            .commonest(ENVIRONMENT)
            .unwrap_or_default()
            .as_bytes(),
        &Tally::hour_of(new.first).timestamp().to_be_bytes(),
    ])
}

/// Folds each report whose crashes all have enough samples.
async fn choose_samples(
    db: &mut Locked,
    reports: &[&NewReport],
    additions: &mut [Addition],
) -> sqlx::Result<()> {
    let candidates = Vec::from_iter(
        reports
            .iter()
            .zip(additions)
            .filter(|(_, it)| !it.sample_keys.is_empty()),
    );
    let keys = candidates.iter().flat_map(|(_, it)| &it.sample_keys);
    let stored = samples::newest(db, &Vec::from_iter(keys.copied())).await?;
    let mut counts: HashMap<_, _> = stored.iter().map(|(&key, it)| (key, it.peers)).collect();
    let keys = (candidates.iter()).filter_map(|(report, _)| {
        Some((
            report.project.id,
            report.details.idempotency_key.as_deref()?,
        ))
    });
    let mut taken = HashSet::from_iter(samples::taken_keys(db, &Vec::from_iter(keys)).await?);
    for (report, addition) in candidates {
        let is_wanted = |key| {
            counts
                .get(key)
                .is_none_or(|&count| count < SAMPLES_PER_HOUR)
        };
        let idempotency_key = report
            .details
            .idempotency_key
            .clone()
            .map(|it| (report.project.id, it));
        if idempotency_key
            .as_ref()
            .is_some_and(|it| taken.contains(it))
        {
            addition.fate = Fate::Dropped;
        } else if addition.sample_keys.iter().any(is_wanted) {
            (addition.sample_keys.iter()).for_each(|&key| *counts.entry(key).or_default() += 1);
            taken.extend(idempotency_key);
        } else {
            addition.fate = Fate::Folded;
            // It may be the retry of a report that was folded.
            (addition.tallies.iter_mut().filter(|it| it.hours.is_empty()))
                .for_each(|it| it.crashes = 0);
        }
    }
    Ok(())
}
