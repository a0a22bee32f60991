//! The one way in which crashes are stored: from submissions, from issues and by regrouping.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::moving::move_groups;
use super::new_report::{NewCrash, NewReport};
use super::search::Search;
use super::twins::{Twin, Twins, record_split, site_at};
use crate::grouping::{self, Placement, Subject};
use crate::model::{Arrival, ClusterId, Group, GroupId, Project, ProjectSet, ReportId, Share};
use crate::store::Locked;
use crate::store::ingest::crashes::{self, CrashRow};
use crate::store::ingest::groups::{self, NewGroup};
use crate::store::ingest::reports;
use crate::store::triage::clusters;

/// The crashes of one report, whose own row is stored already.
pub struct ReportCrashes<'a> {
    pub report_id: ReportId,
    pub project: &'a Project,
    pub occurred_at: DateTime<Utc>,
    pub crashes: &'a [NewCrash],
}

impl<'a> ReportCrashes<'a> {
    pub(super) fn of(report: &'a NewReport, report_id: ReportId) -> Self {
        Self {
            report_id,
            project: &report.project,
            occurred_at: report.occurred_at,
            crashes: &report.crashes,
        }
    }
}

/// A stored report, with a place for each of its crashes.
pub struct StoredReport {
    pub report_id: ReportId,
    pub placed: Vec<Placed>,
}

/// Where a crash went.
#[derive(Clone, Default)]
pub struct Placed {
    /// None where there is too little evidence.
    pub group: Option<Group>,
    pub arrival: Arrival,
    /// Whether it is its project's first crash in its cluster.
    pub is_first_in_project: bool,
}

impl Placed {
    fn again(group: &Group, arrival: Arrival) -> Self {
        Self {
            group: Some(group.clone()),
            arrival,
            is_first_in_project: false,
        }
    }
}

/// Stores reports with their crashes. One whose idempotency key is taken is left out, and gets `None`.
pub async fn store_reports(
    db: &mut Locked,
    reports: &[&NewReport],
) -> sqlx::Result<Vec<Option<StoredReport>>> {
    let rows: Vec<_> = reports.iter().map(|report| report.row()).collect();
    let ids: HashMap<_, _> = reports::insert(db, &rows).await?.into_iter().collect();
    let inserted: Vec<_> = (reports.iter())
        .filter_map(|report| Some(ReportCrashes::of(report, *ids.get(&report.public_id)?)))
        .collect();
    let mut stored = store_crashes(db, &inserted).await?.into_iter();
    Ok(reports
        .iter()
        .map(|report| ids.get(&report.public_id).and_then(|_| stored.next()))
        .collect())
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
        });
    }
    if batch.has_merged {
        reload_groups(db, &mut stored).await?;
    }
    let mut rows = Vec::new();
    for (report, stored) in reports.iter().zip(&stored) {
        rows.extend((0..).zip(report.crashes).zip(&stored.placed).map(
            |((position, crash), placed)| CrashRow {
                report_id: report.report_id,
                position,
                group_id: placed.group.as_ref().map(|group| group.id),
                counted: crash.is_counted,
                occurred_at: report.occurred_at,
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
        for crash in report.crashes {
            let placed = match &crash.inherited {
                Some((group, arrival)) => Placed::again(group, arrival.clone()),
                None => match self.twins.find(report.project, crash) {
                    Twin::Own(group) => {
                        let arrival = started.get(&group.id).cloned();
                        Placed::again(&group, arrival.unwrap_or_else(|| known_in(&group)))
                    }
                    _ => self.place_unknown(db, report, crash, &mut started).await?,
                },
            };
            if let Some(group) = &placed.group {
                self.twins.note(group.id, &crash.line);
            }
            all.push(placed);
        }
        Ok(all)
    }

    /// Places a crash whose fingerprint has no group for it yet.
    async fn place_unknown(
        &mut self,
        db: &mut Locked,
        report: &ReportCrashes<'_>,
        crash: &NewCrash,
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
            first_seen: report.occurred_at,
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
