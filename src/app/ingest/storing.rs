//! The one way in which crashes are stored: from submissions, from issues and by regrouping.

use std::collections::{BTreeMap, HashMap};

use super::moving::move_groups;
use super::new_report::{NewCrash, NewReport};
use super::repeats::{self, Addition, Fate};
use super::search::Search;
use super::twins::{Twin, Twins, record_split, site_at};
use crate::grouping::{self, Placement, Subject};
use crate::model::{
    Arrival, ClusterId, Group, GroupId, Project, ProjectSet, ReportId, Share, Tally,
};
use crate::store::Locked;
use crate::store::ingest::crashes::{self, CrashRow};
use crate::store::ingest::groups::{self, NewGroup};
use crate::store::ingest::{facets, marks, reports, samples};
use crate::store::triage::clusters;

/// The crashes of one report, whose own row is stored already.
pub struct ReportCrashes<'a> {
    pub report_id: ReportId,
    pub project: &'a Project,
    pub crashes: &'a [NewCrash],
    /// For each crash, what it adds to the counts.
    pub tallies: Vec<Tally>,
    /// For each crash, if the report is a sample of a crash loop.
    pub sample_keys: Vec<i64>,
}

/// A stored report, with a place for each of its crashes.
pub struct StoredReport {
    pub report_id: ReportId,
    pub placed: Vec<Placed>,
    /// The public id of the sample that it was counted on, if it is not stored itself.
    pub folded_into: Option<String>,
}

/// Where a crash went.
#[derive(Clone, Default)]
pub struct Placed {
    /// None where there is too little evidence.
    pub group: Option<Group>,
    pub arrival: Arrival,
    /// Whether it is its project's first crash in its cluster.
    pub is_first_in_project: bool,
    /// Its occurrences that were not counted before.
    pub added: Tally,
}

impl Placed {
    fn again(group: &Group, arrival: Arrival) -> Self {
        Self {
            group: Some(group.clone()),
            arrival,
            is_first_in_project: false,
            added: Tally::default(),
        }
    }
}

/// Stores reports with their crashes, or counts them on a sample. One that arrived before, as a
/// taken idempotency key shows, is left out and gets `None`.
pub async fn store_reports(
    db: &mut Locked,
    reports: &[&NewReport],
) -> sqlx::Result<Vec<Option<StoredReport>>> {
    let additions = repeats::additions(db, reports).await?;
    let kept = (reports.iter().zip(&additions)).filter(|(_, it)| it.fate == Fate::Stored);
    let rows = Vec::from_iter(kept.map(|(report, _)| report.row()));
    let mut ids = HashMap::new();
    if !rows.is_empty() {
        ids.extend(reports::insert(db, &rows).await?);
    }
    count_reports(db, reports, additions, &ids).await
}

/// The same for a report whose row was written before the lock was taken.
pub(super) async fn store_written_report(
    db: &mut Locked,
    report: &NewReport,
    id: ReportId,
) -> sqlx::Result<Option<StoredReport>> {
    let additions = repeats::additions(db, &[report]).await?;
    let mut ids = HashMap::new();
    let is_kept = match (additions[0].fate, &report.details.idempotency_key) {
        (Fate::Stored, Some(key)) => reports::claim_key(db, id, key).await?,
        (fate, _) => fate == Fate::Stored,
    };
    if is_kept {
        ids.insert(report.public_id.clone(), id);
    } else {
        reports::delete(db, &[id]).await?;
    }
    Ok(count_reports(db, &[report], additions, &ids)
        .await?
        .pop()
        .flatten())
}

/// `ids` are those of the reports that have a row, by their public ids.
async fn count_reports(
    db: &mut Locked,
    reports: &[&NewReport],
    mut additions: Vec<Addition>,
    ids: &HashMap<String, ReportId>,
) -> sqlx::Result<Vec<Option<StoredReport>>> {
    let (mut inserted, mut to_fold) = (Vec::new(), Vec::new());
    for (report, addition) in reports.iter().zip(&mut additions) {
        let tallies = std::mem::take(&mut addition.tallies);
        let sample_keys = std::mem::take(&mut addition.sample_keys);
        match (addition.fate, ids.get(&report.public_id)) {
            (Fate::Stored, Some(&report_id)) => inserted.push(ReportCrashes {
                report_id,
                project: &report.project,
                crashes: &report.crashes,
                tallies,
                sample_keys,
            }),
            (Fate::Folded, _) => to_fold.extend(sample_keys.into_iter().zip(tallies)),
            _ => {}
        }
    }
    let mut stored = store_crashes(db, &inserted).await?.into_iter();
    let mut folded = fold(db, to_fold).await?.into_iter();
    let (mut all, mut new_marks) = (Vec::new(), Vec::new());
    for (report, addition) in reports.iter().zip(additions) {
        let outcome = match addition.fate {
            Fate::Folded => folded
                .by_ref()
                .take(report.crashes.len())
                .reduce(|mut all, next| {
                    all.placed.extend(next.placed);
                    all
                }),
            _ => ids.get(&report.public_id).and_then(|_| stored.next()),
        };
        if let Some(outcome) = &outcome {
            new_marks.extend(addition.marks.iter().map(|&mark| (outcome.report_id, mark)));
        }
        all.push(outcome);
    }
    marks::add(db, &new_marks).await?;
    Ok(all)
}

/// Counts each tally on the newest sample with its key, and gives that sample's report.
async fn fold(db: &mut Locked, mut tallies: Vec<(i64, Tally)>) -> sqlx::Result<Vec<StoredReport>> {
    if tallies.is_empty() {
        return Ok(Vec::new());
    }
    let samples = samples::newest(db, &Vec::from_iter(tallies.iter().map(|it| it.0))).await?;
    let sample = |key: &i64| samples.get(key).ok_or(sqlx::Error::RowNotFound);
    let grouped =
        (tallies.iter_mut()).filter_map(|(key, tally)| Some((samples.get(key)?.group_id?, tally)));
    facets::limit(db, &mut Vec::from_iter(grouped)).await?;
    let mut sums = BTreeMap::new();
    for (key, tally) in tallies.iter().filter(|(_, tally)| tally.crashes > 0) {
        let (sample, nothing) = (
            sample(key)?,
            Tally {
                crashes: 0,
                ..Tally::empty(tally.first)
            },
        );
        sums.entry(key).or_insert((sample, nothing)).1.absorb(tally);
    }
    samples::fold(db, &Vec::from_iter(sums.into_values())).await?;
    let groups = Vec::from_iter(samples.values().filter_map(|sample| sample.group_id));
    let groups = groups::by_ids(db, &groups).await?;
    let outcome = |(key, added)| {
        let sample = sample(&key)?;
        let group = groups
            .iter()
            .find(|group| Some(group.id) == sample.group_id);
        let placed = group.map(|group| Placed::again(group, known_in(group)));
        Ok(StoredReport {
            report_id: sample.report_id,
            placed: vec![Placed {
                added,
                ..placed.unwrap_or_default()
            }],
            folded_into: Some(sample.report_public_id.clone()),
        })
    };
    tallies.into_iter().map(outcome).collect()
}

/// Gives each crash its group and each new group its cluster, then stores and counts the crashes.
pub async fn store_crashes(
    db: &mut Locked,
    reports: &[ReportCrashes<'_>],
) -> sqlx::Result<Vec<StoredReport>> {
    let everywhere = ProjectSet::ALL;
    let mut batch = Batch {
        twins: Twins::default(),
        search: Search::within(&everywhere),
        has_merged: false,
    };
    let unplaced = reports.iter().flat_map(|report| {
        let unplaced = report.crashes.iter().filter(|it| it.inherited.is_none());
        unplaced.map(|crash| (report.project.id, crash))
    });
    batch.twins.load(db, &Vec::from_iter(unplaced)).await?;
    let mut stored = Vec::with_capacity(reports.len());
    for report in reports {
        stored.push(StoredReport {
            report_id: report.report_id,
            placed: batch.place_all(db, report).await?,
            folded_into: None,
        });
    }
    if batch.has_merged {
        reload_groups(db, &mut stored).await?;
    }
    let placed = stored.iter_mut().flat_map(|report| &mut report.placed);
    let grouped = placed.filter_map(|placed| Some((placed.group.as_ref()?.id, &mut placed.added)));
    facets::limit(db, &mut Vec::from_iter(grouped)).await?;
    let mut rows = Vec::new();
    for (report, stored) in reports.iter().zip(&stored) {
        rows.extend((0..).zip(report.crashes).zip(&stored.placed).map(
            |((position, crash), placed)| CrashRow {
                report_id: report.report_id,
                position,
                group_id: placed.group.as_ref().map(|group| group.id),
                counted: crash.is_counted,
                tally: &placed.added,
                sample_key: report.sample_keys.get(position as usize).copied(),
                arrival: &placed.arrival,
                columns: &crash.columns,
            },
        ));
    }
    crashes::insert(db, &rows).await?;
    Ok(stored)
}

/// A later crash may have merged an earlier one's cluster into another.
async fn reload_groups(db: &mut Locked, stored: &mut [StoredReport]) -> sqlx::Result<()> {
    let placed = stored.iter_mut().flat_map(|report| &mut report.placed);
    let stale: Vec<_> = placed.filter_map(|placed| placed.group.as_mut()).collect();
    let ids: Vec<_> = stale.iter().map(|group| group.id).collect();
    let current: HashMap<_, _> = groups::by_ids(db, &ids)
        .await?
        .into_iter()
        .map(|group| (group.id, group))
        .collect();
    for group in stale {
        group.clone_from(&current[&group.id]);
    }
    Ok(())
}

struct Batch<'a> {
    twins: Twins,
    search: Search<'a>,
    has_merged: bool,
}

impl Batch<'_> {
    async fn place_all(
        &mut self,
        db: &mut Locked,
        report: &ReportCrashes<'_>,
    ) -> sqlx::Result<Vec<Placed>> {
        // The groups that this report starts do not count as seen before, even for its own crashes.
        let mut started: HashMap<GroupId, Arrival> = HashMap::new();
        let mut all = Vec::with_capacity(report.crashes.len());
        for (crash, tally) in report.crashes.iter().zip(&report.tallies) {
            let placed = match &crash.inherited {
                Some((group, arrival)) => Placed::again(group, arrival.clone()),
                None => match self.twins.find(report.project, crash) {
                    Twin::Own(group) => {
                        let arrival = started.get(&group.id).cloned();
                        Placed::again(&group, arrival.unwrap_or_else(|| known_in(&group)))
                    }
                    _ => {
                        self.place_unknown(db, report, crash, tally, &mut started)
                            .await?
                    }
                },
            };
            if let Some(group) = &placed.group {
                self.twins.note(group.id, &crash.line);
            }
            all.push(Placed {
                added: tally.clone(),
                ..placed
            });
        }
        Ok(all)
    }

    /// Places a crash whose fingerprint has no group for it yet.
    async fn place_unknown(
        &mut self,
        db: &mut Locked,
        report: &ReportCrashes<'_>,
        crash: &NewCrash,
        tally: &Tally,
        started: &mut HashMap<GroupId, Arrival>,
    ) -> sqlx::Result<Placed> {
        let (project, profile) = (report.project, crash.profile(report.project));
        if !profile.is_placeable() {
            return Ok(Placed::default());
        }
        let neighbours = (self.search)
            .neighbours_in_batch(db, project, profile, None, self.twins.lines())
            .await?;
        let outdated = neighbours.outdated_twins();
        for &twin in &outdated {
            groups::set_fingerprint(db, twin, &crash.seen.fingerprint).await?;
        }
        if !outdated.is_empty() {
            let same = report
                .crashes
                .iter()
                .filter(|it| it.seen.fingerprint == crash.seen.fingerprint);
            self.twins
                .load(db, &Vec::from_iter(same.map(|it| (project.id, it))))
                .await?;
        }
        let parted_from = match self.twins.find(project, crash) {
            Twin::Own(group) => return Ok(Placed::again(&group, known_in(&group))),
            Twin::Other(twin, reason) => Some((twin.id, reason)),
            Twin::None => None,
        };
        let subject = Subject::Crash;
        let decisions = clusters::decisions(
            db,
            &grouping::clusters_in_question(subject, &neighbours),
            None,
        )
        .await?;
        let (cluster_id, shares) = match grouping::place(subject, &neighbours, &decisions) {
            Placement::Nowhere => return Ok(Placed::default()),
            Placement::Cluster { home, absorbed } => {
                self.absorb(db, home, &absorbed).await?;
                (home, clusters::projects(db, home).await?)
            }
            Placement::NewCluster => (clusters::create(db).await?.id, Vec::new()),
        };
        let earlier_shares = shares
            .iter()
            .filter(|(_, oldest_group)| !started.contains_key(oldest_group));
        let arrival = Arrival {
            known_in: earlier_shares.map(|&(project, _)| project).collect(),
            similar_in: neighbours.projects_alike(&Vec::from_iter(started.keys().copied())),
        };
        let site = parted_from.is_some().then(|| site_at(&crash.line));
        let new = NewGroup {
            share: Share {
                cluster_id,
                project_id: project.id,
            },
            site: site.as_ref(),
            pinned: false,
            first_seen: tally.first,
            origin: None,
            sample: crash.sample(&neighbours.profile)?,
        };
        let group = groups::create(db, &new).await?;
        started.insert(group.id, arrival.clone());
        self.twins.add(&group);
        if let Some((twin, reason)) = parted_from {
            // An earlier crash of the batch may have merged its cluster into another.
            let twin = groups::by_id(db, twin)
                .await?
                .ok_or(sqlx::Error::RowNotFound)?;
            record_split(db, &group, &twin, &reason).await?;
        }
        Ok(Placed {
            group: Some(group),
            arrival,
            is_first_in_project: shares.iter().all(|&(other, _)| other != project.id),
            added: Tally::default(),
        })
    }

    async fn absorb(
        &mut self,
        db: &mut Locked,
        home: ClusterId,
        others: &[ClusterId],
    ) -> sqlx::Result<()> {
        for &other in others {
            let moved = groups::of_cluster(db, other, &ProjectSet::ALL).await?;
            move_groups(db, &moved, home).await?;
            self.has_merged = true;
        }
        Ok(())
    }
}

fn known_in(group: &Group) -> Arrival {
    Arrival {
        known_in: vec![group.project_id],
        similar_in: Vec::new(),
    }
}
