//! Reads stored reports again, without the lock, and finds those that today's rules read differently.

use std::collections::HashMap;
use std::sync::Arc;

use super::redact::{redact_report, redact_tally};
use crate::app::ingest::new_report::NewCrash;
use crate::app::ingest::search::profile_of;
use crate::app::ingest::stated::state_again;
use crate::app::{App, Result};
use crate::crash::Crash;
use crate::formats::redact::{Patterns, redact_in_place_with};
use crate::formats::{read_redacted_with, redact_crash};
use crate::model::{Labels, Project, ReportId, Tally};
use crate::store::ingest::crashes::{self, StoredCrash};
use crate::store::ingest::reports::{self, Report};
use crate::store::{Db, projects, to_json};

const REPORTS_AT_A_TIME: i64 = 200;
const BYTES_AT_A_TIME: i64 = 8 * 1024 * 1024;
/// Few enough that others do not wait long for the lock.
const CRASHES_AT_A_TIME: usize = 200;

pub struct Batch {
    pub report_count: u64,
    pub last_report_id: ReportId,
    pub changed: Vec<Reread>,
}

/// A report that today's rules read differently.
pub struct Reread {
    pub report: Report,
    pub project: Project,
    pub old: Vec<StoredCrash>,
    pub crashes: Vec<NewCrash>,
    /// For each of `crashes`, which of `old` it was.
    pub predecessors: Vec<Option<usize>>,
    pub notes: String,
    pub text: Option<String>,
    /// Whether today's redaction removed anything from it.
    pub is_redacted: bool,
    patterns: Arc<Patterns>,
}

impl Reread {
    /// A sample stays one, so that the retry of a report that was folded into it finds it.
    pub fn sample_keys(&self) -> Vec<i64> {
        let keys = self
            .predecessors
            .iter()
            .map(|&old| self.old[old?].sample_key);
        keys.collect::<Option<_>>().unwrap_or_default()
    }

    /// For each crash, what it adds to the counts. It keeps the occurrences of its predecessor, since
    /// the text cannot tell which of them were new, or which were folded into it.
    pub fn tallies(&self) -> Vec<Tally> {
        let tally = |(position, crash): (usize, &NewCrash)| {
            let earlier = &self.predecessors[..position];
            let old = self.predecessors[position].filter(|&it| !earlier.contains(&Some(it)));
            let mut tally = old.map_or(Tally::empty(self.report.occurred_at), |it| {
                self.old[it].tally.clone()
            });
            // A crash that was stored before occurrences were counted has one, however many it shows.
            if old.is_none_or(|it| !self.old[it].has_own_tally) {
                let missing = i64::from(crash.seen.occurrences) - tally.occurrences();
                tally.add(tally.first, &Labels::default(), None, missing);
            }
            redact_tally(&mut tally, &self.patterns);
            tally
        };
        self.crashes.iter().enumerate().map(tally).collect()
    }
}

/// None once no report is left.
pub async fn reread_next(app: &App, db: &mut Db, after: ReportId) -> Result<Option<Batch>> {
    let mut some = reports::after(db, after, REPORTS_AT_A_TIME).await?;
    let (mut bytes, mut crash_count) = (0, 0);
    some.retain(|report| {
        let fits = bytes < BYTES_AT_A_TIME && crash_count < CRASHES_AT_A_TIME;
        bytes += i64::from(report.text_bytes.unwrap_or(0));
        crash_count += report.crash_count as usize;
        fits
    });
    let ids: Vec<_> = some.iter().map(|report| report.id).collect();
    let Some(&last_report_id) = ids.last() else {
        return Ok(None);
    };
    let owners: Vec<_> = some.iter().map(|report| report.project_id).collect();
    let owners = projects::by_ids(db, &owners).await?;
    let mut texts: HashMap<_, _> = reports::texts(db, &ids).await?.into_iter().collect();
    let mut stored = HashMap::<_, Vec<_>>::new();
    for crash in crashes::of_reports(db, &ids).await? {
        stored.entry(crash.report_id).or_default().push(crash);
    }
    let mut changed = Vec::new();
    for report in some {
        if let Some(project) = owners
            .iter()
            .find(|project| project.id == report.project_id)
        {
            let (text, old) = (
                texts.remove(&report.id),
                stored.remove(&report.id).unwrap_or_default(),
            );
            changed.extend(reread(
                report,
                project,
                &app.intake.patterns.of(project)?,
                text,
                old,
            )?);
        }
    }
    Ok(Some(Batch {
        report_count: ids.len() as u64,
        last_report_id,
        changed,
    }))
}

fn reread(
    mut report: Report,
    project: &Project,
    patterns: &Arc<Patterns>,
    mut text: Option<String>,
    old: Vec<StoredCrash>,
) -> sqlx::Result<Option<Reread>> {
    let mut is_redacted = redact_report(&mut report, text.as_mut(), patterns)?;
    is_redacted |= (old.iter()).any(|it| redact_tally(&mut it.tally.clone(), patterns));
    let prepare = |crash| NewCrash::new(project, crash, report.release.as_deref());
    let mut notes = report.notes.clone();
    let mut crashes = Vec::new();
    if let Some(text) = &text {
        let mut reading = read_redacted_with(text, patterns);
        state_again(project, text, &mut reading.crashes, &old)?;
        notes = to_json(&reading.notes);
        crashes.extend(reading.crashes.into_iter().map(prepare));
    } else {
        for stored in &old {
            let mut lines = stored.source_text.clone();
            if let Some(lines) = &mut lines {
                is_redacted |= !redact_in_place_with(lines, patterns).is_empty();
            }
            let mut crash = prepare(from_own_lines(
                stored.crash()?,
                lines.as_deref().unwrap_or_default(),
                patterns,
            ));
            crash.columns.source_text = lines;
            crashes.push(crash);
        }
    }
    let is_unchanged = |(crash, stored): (&NewCrash, &StoredCrash)| {
        (
            &crash.columns.packed,
            &crash.columns.goroutines,
            crash.release(),
        ) == (
            &stored.packed,
            &stored.goroutines,
            stored.release.as_deref(),
        ) && (stored.group_id.is_some() || !profile_of(project, &crash.seen).is_placeable())
    };
    if !is_redacted
        && notes == report.notes
        && crashes.len() == old.len()
        && crashes.iter().zip(&old).all(is_unchanged)
    {
        return Ok(None);
    }
    let earlier = old
        .iter()
        .map(StoredCrash::crash)
        .collect::<sqlx::Result<Vec<_>>>()?;
    let predecessor = |(position, crash): (usize, &NewCrash)| match text {
        Some(_) => predecessor_of(&crash.seen, position, &earlier),
        None => Some(position),
    };
    let predecessors = crashes.iter().enumerate().map(predecessor).collect();
    Ok(Some(Reread {
        report,
        project: project.clone(),
        old,
        crashes,
        predecessors,
        notes,
        text,
        is_redacted,
        patterns: patterns.clone(),
    }))
}

/// What only the whole text could show is kept from the earlier reading.
fn from_own_lines(old: Crash, lines: &str, patterns: &Patterns) -> Crash {
    let found = read_redacted_with(lines, patterns).crashes;
    let is_as_full = |new: &Crash| {
        new.frames.len() >= old.frames.len() && new.message.is_some() >= old.message.is_some()
    };
    let mut crash = match found
        .into_iter()
        .max_by_key(|crash| crash.frames.len())
        .filter(is_as_full)
    {
        Some(new) => Crash {
            copies: old.copies,
            occurrences: old.occurrences,
            source_lines: old.source_lines,
            file: old.file,
            goroutines: old.goroutines,
            release_hint: old.release_hint,
            go_version: old.go_version,
            platform: old.platform,
            ..new
        },
        None => Crash {
            file: old.file.clone(),
            ..crate::crash::reread(&old)
        },
    };
    redact_crash(&mut crash, patterns);
    crash.fingerprint = crate::crash::fingerprint(&crash);
    crash
}

/// The earlier crash from the same lines; where one line holds several, that at the same position.
fn predecessor_of(crash: &Crash, position: usize, earlier: &[Crash]) -> Option<usize> {
    let overlaps = |old: &Crash| {
        (old.source_lines.iter()).any(|a| {
            crash
                .source_lines
                .iter()
                .any(|b| a.first <= b.last && b.first <= a.last)
        })
    };
    if earlier.get(position).is_some_and(overlaps) {
        Some(position)
    } else {
        earlier.iter().position(overlaps)
    }
}
