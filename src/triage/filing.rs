//! Stores reports with their crashes, groups, clusters and counts, in the caller's transaction.

use std::collections::HashMap;

use chrono::{DateTime, SubsecRound, Utc};
use sqlx::PgConnection;

use super::announce::{self, Arrived, Audience};
use super::authenticate::{SecretHash, hash_secret};
use super::intake::{Digest, Room, redact_in_place};
use super::placing::{self, Incoming, Placed};
use super::{Error, Result, validate};
use crate::crash::Note;
use crate::formats::redact::Removal;
use crate::store::crashes::{self, NewCrash};
use crate::store::groups::{self, Group};
use crate::store::projects::Project;
use crate::store::repeats::{self, Single};
use crate::store::reports::{self, NewReport};
use crate::store::{self, counts, lock};

/// What a submitter says about a report.
#[derive(Default)]
pub struct Details {
    pub release: Option<String>,
    pub title: Option<String>,
    pub source_url: Option<String>,
    /// Now, if not given.
    pub occurred_at: Option<DateTime<Utc>>,
    pub idempotency_key: Option<String>,
}

impl Details {
    pub fn validated(self) -> Result<Self> {
        let plausible = DateTime::UNIX_EPOCH..Utc::now() + chrono::Days::new(1);
        if self
            .occurred_at
            .is_some_and(|moment| !plausible.contains(&moment))
        {
            return Err(Error::invalid(
                "`occurred_at` is in the future or before 1970.",
            ));
        }
        let mut details = Self {
            release: validate::optional_line("release", self.release.as_deref(), 100)?,
            title: validate::optional_line("title", self.title.as_deref(), 500)?,
            source_url: validate::optional_web_address("source URL", self.source_url.as_deref())?,
            idempotency_key: validate::optional_line(
                "Idempotency-Key",
                self.idempotency_key.as_deref(),
                200,
            )?,
            occurred_at: self.occurred_at,
        };
        for text in [
            &mut details.release,
            &mut details.title,
            &mut details.source_url,
        ]
        .into_iter()
        .flatten()
        {
            redact_in_place(text);
        }
        Ok(details)
    }
}

/// A report that is ready to be stored.
pub struct Filing {
    pub public_id: String,
    pub project: Project,
    pub details: Details,
    pub occurred_at: DateTime<Utc>,
    pub text: String,
    /// Tells a retry from another text under the same idempotency key.
    pub text_hash: Option<SecretHash>,
    pub redactions: Vec<Removal>,
    pub notes: Vec<Note>,
    pub crashes: Vec<Incoming>,
    /// False leaves counting, regressions and announcements to the caller.
    pub is_counted: bool,
    pub room: Room,
}

impl Filing {
    /// `details` are validated already.
    pub fn new(project: Project, details: Details, digest: Digest) -> Self {
        let Digest {
            text,
            redactions,
            reading,
            room,
        } = digest;
        let incoming = |crash| Incoming::new(&project, crash, details.release.as_deref());
        Self {
            public_id: store::new_public_id(),
            // PostgreSQL keeps microseconds.
            occurred_at: details
                .occurred_at
                .unwrap_or_else(Utc::now)
                .trunc_subsecs(6),
            text_hash: details
                .idempotency_key
                .is_some()
                .then(|| hash_secret(&text)),
            crashes: reading.crashes.into_iter().map(incoming).collect(),
            is_counted: true,
            notes: reading.notes,
            project,
            details,
            text,
            redactions,
            room,
        }
    }

    fn row(&self) -> NewReport<'_> {
        NewReport {
            public_id: &self.public_id,
            project_id: self.project.id,
            text: &self.text,
            title: self.details.title.as_deref(),
            source_url: self.details.source_url.as_deref(),
            release: self.details.release.as_deref(),
            crash_count: self.crashes.len().try_into().unwrap_or(i32::MAX),
            redactions: store::to_json(&self.redactions),
            notes: store::to_json(&self.notes),
            idempotency_key: self.details.idempotency_key.as_deref(),
            text_hash: self.text_hash.as_ref().map(|hash| &hash[..]),
            occurred_at: self.occurred_at,
        }
    }
}

/// A stored report, with a place for each of its crashes.
pub struct Filed {
    pub report_id: i64,
    pub placed: Vec<Placed>,
}

/// Takes the lock. A report whose idempotency key is taken is left out and gets `None`.
pub async fn file(
    transaction: &mut PgConnection,
    filings: &[&Filing],
) -> sqlx::Result<Vec<Option<Filed>>> {
    let db = transaction;
    // Texts go in before the lock is taken, since a large one takes a while.
    let report_ids = insert_reports(db, filings).await?;
    lock::take(db).await?;
    file_crashes(db, filings, &report_ids).await
}

/// Commits the reports that only repeat one known crash. The others get `None`.
pub(super) async fn commit_repeats(
    db: &mut PgConnection,
    filings: &[&Filing],
) -> sqlx::Result<Vec<Option<Filed>>> {
    let (mut places, mut singles) = (Vec::new(), Vec::new());
    for (place, filing) in filings.iter().enumerate() {
        if let [crash] = &filing.crashes[..]
            && filing.is_counted
        {
            places.push(place);
            singles.push(Single {
                report: filing.row(),
                fingerprint: &crash.seen.fingerprint,
                crash: &crash.columns,
            });
        }
    }
    let mut outcomes: Vec<_> = filings.iter().map(|_| None).collect();
    if !singles.is_empty() {
        for stored in repeats::insert(db, &singles).await? {
            outcomes[places[stored.index]] = Some(Filed {
                report_id: stored.report_id,
                placed: vec![Placed::known(&stored.group)],
            });
        }
    }
    Ok(outcomes)
}

/// Like [`file`], for a transaction that holds the lock already.
pub(super) async fn file_under_lock(
    db: &mut PgConnection,
    filings: &[&Filing],
) -> sqlx::Result<Vec<Option<Filed>>> {
    let report_ids = insert_reports(db, filings).await?;
    file_crashes(db, filings, &report_ids).await
}

async fn insert_reports(
    db: &mut PgConnection,
    filings: &[&Filing],
) -> sqlx::Result<HashMap<String, i64>> {
    let rows: Vec<_> = filings.iter().map(|filing| filing.row()).collect();
    Ok(reports::insert(db, &rows).await?.into_iter().collect())
}

async fn file_crashes(
    db: &mut PgConnection,
    filings: &[&Filing],
    report_ids: &HashMap<String, i64>,
) -> sqlx::Result<Vec<Option<Filed>>> {
    let mut wanted: Vec<_> = (filings.iter())
        .flat_map(|filing| {
            filing
                .crashes
                .iter()
                .map(|crash| (filing.project.id, crash.seen.fingerprint.as_str()))
        })
        .collect();
    wanted.sort_unstable();
    wanted.dedup();
    let mut groups = Groups {
        known: groups::with_fingerprints(db, &wanted).await?,
        wanted,
        changed: false,
    };
    let mut outcomes = Vec::with_capacity(filings.len());
    for filing in filings {
        outcomes.push(match report_ids.get(&filing.public_id) {
            Some(&report_id) => Some(Filed {
                report_id,
                placed: groups.place(db, filing).await?,
            }),
            None => None,
        });
    }
    groups.bring_up_to_date(
        outcomes
            .iter_mut()
            .flatten()
            .flat_map(|filed| &mut filed.placed),
    );

    let mut new_crashes = Vec::new();
    for (filing, filed) in filings.iter().zip(&outcomes) {
        let Some(filed) = filed else { continue };
        for (position, (crash, placed)) in (0..).zip(filing.crashes.iter().zip(&filed.placed)) {
            if let Some(group) = placed.group.as_ref().filter(|_| filing.is_counted) {
                let arrived = Arrived {
                    group,
                    is_first_in_project: placed.is_first_in_project,
                    release: crash.columns.release.as_deref(),
                    occurred_at: filing.occurred_at,
                };
                announce::arrival(db, &arrived, Audience::Everyone).await?;
            }
            new_crashes.push(NewCrash {
                report_id: filed.report_id,
                position,
                group_id: placed.group.as_ref().map(|group| group.id),
                counted: filing.is_counted,
                occurred_at: filing.occurred_at,
                arrival: placed.arrival.clone(),
                columns: &crash.columns,
            });
        }
    }
    if !new_crashes.is_empty() {
        let crash_ids = crashes::insert(db, &new_crashes).await?;
        counts::add(db, &crash_ids).await?;
    }
    Ok(outcomes)
}

/// The groups of one batch's fingerprints.
struct Groups<'a> {
    wanted: Vec<(i64, &'a str)>,
    known: Vec<Group>,
    changed: bool,
}

impl Groups<'_> {
    async fn place(&mut self, db: &mut PgConnection, filing: &Filing) -> sqlx::Result<Vec<Placed>> {
        let mut placed: Vec<Placed> = Vec::with_capacity(filing.crashes.len());
        let mut made_here = Vec::new();
        for crash in &filing.crashes {
            let next = match crash.own_group(filing.project.id, &self.known) {
                Some(group) => {
                    let is_in_group = |earlier: &&Placed| {
                        earlier.group.as_ref().is_some_and(|own| own.id == group.id)
                    };
                    match placed.iter().find(is_in_group) {
                        Some(earlier) => Placed {
                            is_first_in_project: false,
                            ..earlier.clone()
                        },
                        None => Placed::known(group),
                    }
                }
                None => {
                    let new =
                        placing::place(db, &filing.project, crash, filing.occurred_at, &made_here)
                            .await?;
                    if let Some(group) = &new.group {
                        made_here.push(group.id);
                        self.known = groups::with_fingerprints(db, &self.wanted).await?;
                        self.changed = true;
                    }
                    new
                }
            };
            placed.push(next);
        }
        Ok(placed)
    }

    /// A later crash may have merged an earlier one's cluster into another.
    fn bring_up_to_date<'p>(&self, placed: impl Iterator<Item = &'p mut Placed>) {
        for group in placed
            .filter(|_| self.changed)
            .filter_map(|placed| placed.group.as_mut())
        {
            if let Some(current) = self.known.iter().find(|current| current.id == group.id) {
                group.clone_from(current);
            }
        }
    }
}
