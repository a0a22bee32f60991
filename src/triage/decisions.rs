//! People's last word on grouping: merge, split and "not the same".
//!
//! A decision touches only groups that the caller may triage, and is recorded once for each of
//! their projects, so that each project's history shows, and can undo, its own part.

use std::collections::BTreeMap;

use chrono::Utc;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::moving::{ids, move_crashes, move_groups};
use super::neighbours::profile_of;
use super::states::note_crashes_since_fix;
use super::undo::Reversal;
use super::{Action, Caller, Error, Result, Triage};
use crate::store::clusters::{self, Cluster};
use crate::store::events::{self, EventKind, NewEvent};
use crate::store::groups::{self, Face, Group, NewGroup, SampledGroup, Site};
use crate::store::{self, ProjectSet, crashes, lock, projects, states};

#[derive(Serialize, ToSchema)]
pub struct Decision {
    /// Undoes it.
    pub event_id: String,
    /// Where the groups that it was about are now.
    pub cluster_id: String,
}

#[derive(Serialize, ToSchema)]
pub struct SiteCount {
    pub site: Site,
    pub crashes: i64,
}

/// Writes one decision's history.
struct Minutes<'a> {
    id: String,
    actor: &'a str,
    kind: EventKind,
}

impl<'a> Minutes<'a> {
    fn new(caller: &'a Caller, kind: EventKind) -> Self {
        Self {
            id: store::new_public_id(),
            actor: caller.name(),
            kind,
        }
    }

    async fn record(
        &self,
        db: &mut PgConnection,
        project: i64,
        [cluster, other]: [i64; 2],
        text: &str,
        reversal: Reversal,
    ) -> Result<()> {
        let event = NewEvent {
            public_id: &self.id,
            cluster_id: cluster,
            project_id: project,
            actor: self.actor,
            kind: self.kind,
            text,
            other_cluster_id: Some(other),
            reversal: Some(serde_json::to_value(reversal).map_err(anyhow::Error::from)?),
        };
        Ok(events::record(db, &event).await?)
    }

    fn close(self, cluster: Cluster) -> Decision {
        Decision {
            event_id: self.id,
            cluster_id: cluster.public_id,
        }
    }
}

impl Triage {
    /// A project that is in both clusters keeps its status in `into_id`.
    pub async fn merge(
        &self,
        caller: &Caller,
        cluster_id: &str,
        into_id: &str,
    ) -> Result<Decision> {
        let mut db = lock::begin(&self.pool).await?;
        let [from, into] = two_clusters(&mut db, caller, cluster_id, into_id).await?;
        let own = caller.projects_for(Action::Triage);
        let moved = groups::of_cluster(&mut db, from.id, &own).await?;
        if moved.is_empty() {
            return Err(caller.refusal(
                "This needs the role triager in a project of the cluster that is merged away.",
            ));
        }
        let staying = groups::of_cluster(&mut db, into.id, &own).await?;
        let minutes = Minutes::new(caller, EventKind::Merge);
        for (project, moved) in by_project(&moved) {
            let state = states::get(&mut db, from.id, project)
                .await?
                .unwrap_or_default();
            let joined = staying.iter().filter(|group| group.project_id == project);
            let pinned: Vec<_> = moved
                .iter()
                .chain(joined)
                .filter(|group| !group.pinned)
                .map(|group| group.id)
                .collect();
            groups::set_pinned(&mut db, &pinned, true).await?;
            let joined_state = states::get(&mut db, into.id, project).await?;
            move_groups(&mut db, &moved, into.id).await?;
            if let Some(joined_state) = &joined_state {
                note_crashes_since_fix(&mut db, joined_state).await?;
            }
            let state_now = states::get(&mut db, into.id, project).await?;
            let text = format!("Merged in {} from another cluster.", variants(moved.len()));
            let reversal = Reversal::Merge {
                groups: ids(&moved),
                pinned,
                state,
                joined_state: joined_state
                    .filter(|before| Some(before) != state_now.as_ref())
                    .map(Box::new),
            };
            minutes
                .record(&mut db, project, [into.id, from.id], &text, reversal)
                .await?;
        }
        db.commit().await?;
        Ok(minutes.close(into))
    }

    /// Gives a group, or its crashes at one site, a cluster of their own.
    pub async fn split(
        &self,
        caller: &Caller,
        group_id: &str,
        site: Option<Site>,
    ) -> Result<Decision> {
        caller.require_scope(Action::Triage)?;
        let mut db = lock::begin(&self.pool).await?;
        let stored = visible_group(&mut db, caller, group_id).await?;
        let (from, project) = (stored.group.cluster_id, stored.group.project_id);
        caller.require(Action::Triage, project)?;
        let cluster = clusters::create(&mut db).await?;
        let (split_off, what, reversal) = match site {
            Some(site) => {
                let group = split_site(&mut db, &stored, &site, cluster.id).await?;
                (
                    group.id,
                    describe(&site),
                    Reversal::SiteSplit { group: group.id },
                )
            }
            None => {
                let group = stored.group;
                if groups::of_cluster(&mut db, from, &caller.visible())
                    .await?
                    .len()
                    < 2
                {
                    return Err(Error::invalid(
                        "This is the cluster's only variant. Split it by site instead.",
                    ));
                }
                groups::set_pinned(&mut db, &[group.id], true).await?;
                move_groups(&mut db, std::slice::from_ref(&group), cluster.id).await?;
                (
                    group.id,
                    variants(1),
                    Reversal::Split {
                        group: group.id,
                        was_pinned: group.pinned,
                        from,
                    },
                )
            }
        };
        // In a cluster of its own, a crash no longer quotes another.
        for issue in store::issue_texts::quoting(&mut db, split_off).await? {
            super::issues::recount(&mut db, project, issue).await?;
        }
        let minutes = Minutes::new(caller, EventKind::Split);
        let rest = groups::of_cluster(&mut db, from, &ProjectSet::ALL).await?;
        clusters::separate(&mut db, &minutes.id, &[split_off], &ids(&rest)).await?;
        minutes
            .record(
                &mut db,
                project,
                [cluster.id, from],
                &format!("Split {what} off from another cluster."),
                reversal,
            )
            .await?;
        if rest.iter().any(|group| group.project_id == project) {
            let text = format!("Split {what} off into another cluster.");
            minutes
                .record(
                    &mut db,
                    project,
                    [from, cluster.id],
                    &text,
                    Reversal::Mirror,
                )
                .await?;
        }
        db.commit().await?;
        Ok(minutes.close(cluster))
    }

    /// The two are no longer shown as related, and no rule brings them together.
    pub async fn not_same(
        &self,
        caller: &Caller,
        cluster_id: &str,
        other_id: &str,
    ) -> Result<Decision> {
        const TEXT: &str = "Marked as not the same as another cluster.";
        let mut db = lock::begin(&self.pool).await?;
        let [cluster, other] = two_clusters(&mut db, caller, cluster_id, other_id).await?;
        let own = caller.projects_for(Action::Triage);
        let mut sides = [cluster.id, other.id];
        if states::of_cluster(&mut db, cluster.id, &own)
            .await?
            .is_empty()
        {
            sides.reverse();
        }
        let these = groups::of_cluster(&mut db, sides[0], &own).await?;
        if these.is_empty() {
            return Err(
                caller.refusal("This needs the role triager in a project of either cluster.")
            );
        }
        let those = groups::of_cluster(&mut db, sides[1], &caller.visible()).await?;
        let minutes = Minutes::new(caller, EventKind::NotSame);
        clusters::separate(&mut db, &minutes.id, &ids(&these), &ids(&those)).await?;
        for project in by_project(&these).into_keys() {
            minutes
                .record(&mut db, project, sides, TEXT, Reversal::NotSame)
                .await?;
        }
        for project in by_project(&those)
            .into_keys()
            .filter(|&project| own.contains(project))
        {
            minutes
                .record(
                    &mut db,
                    project,
                    [sides[1], sides[0]],
                    TEXT,
                    Reversal::Mirror,
                )
                .await?;
        }
        db.commit().await?;
        Ok(minutes.close(cluster))
    }

    /// The commonest sites that a group can be split by; none if all its crashes are at one.
    pub async fn sites(&self, caller: &Caller, group_id: &str) -> Result<Vec<SiteCount>> {
        const MOST: usize = 20;
        caller.require_scope(Action::Read)?;
        let db = &mut *self.db().await?;
        let group = visible_group(db, caller, group_id).await?.group;
        if group.site.is_some() {
            return Ok(Vec::new());
        }
        let tallies = crashes::tally_recent_sites(db, group.id).await?;
        let mut sites: Vec<SiteCount> = Vec::new();
        for tally in &tallies {
            let line = tally.culprit_line.map(|line| Site::Line {
                release: tally.release.clone(),
                line,
            });
            for site in line
                .into_iter()
                .chain(tally.caller.clone().map(|caller| Site::Caller { caller }))
            {
                match sites.iter_mut().find(|counted| counted.site == site) {
                    Some(counted) => counted.crashes += tally.crashes,
                    None => sites.push(SiteCount {
                        site,
                        crashes: tally.crashes,
                    }),
                }
            }
        }
        let total: i64 = tallies.iter().map(|tally| tally.crashes).sum();
        sites.retain(|counted| counted.crashes < total);
        sites.sort_by_key(|counted| -counted.crashes);
        sites.truncate(MOST);
        Ok(sites)
    }
}

async fn split_site(
    db: &mut PgConnection,
    stored: &SampledGroup,
    site: &Site,
    cluster: i64,
) -> Result<Group> {
    let main = &stored.group;
    if main.site.is_some() {
        return Err(Error::invalid("This variant is a single site already."));
    }
    let all = crashes::sites_of_group(db, main.id).await?;
    let at_site = all.iter().filter(|crash| {
        site.holds(
            crash.release.as_deref(),
            crash.culprit_line,
            crash.caller.as_deref(),
        )
    });
    let moved: Vec<_> = at_site.map(|crash| crash.id).collect();
    if moved.is_empty() {
        return Err(Error::invalid(
            "None of this variant's crashes is at that site.",
        ));
    }
    if moved.len() == all.len() {
        return Err(Error::invalid(
            "All of this variant's crashes are at that site. Split off the variant instead.",
        ));
    }
    let project = projects::by_id(db, main.project_id)
        .await?
        .ok_or(Error::NotFound("group"))?;
    let sample = stored.sample()?;
    let json = store::to_json(&sample);
    let seen = crate::crash::Crash {
        fingerprint: main.fingerprint.clone(),
        ..project.view(sample)
    };
    let face = Face {
        sample: json,
        seen: &seen,
        keys: profile_of(&project, &seen).keys(),
    };
    clusters::carry_project(db, project.id, main.cluster_id, cluster).await?;
    let new = NewGroup {
        project_id: project.id,
        cluster_id: cluster,
        site: Some(site),
        pinned: true,
        first_seen: Utc::now(),
        face,
    };
    let group = groups::create(db, &new).await?;
    move_crashes(db, &moved, main, &group).await?;
    Ok(group)
}

async fn two_clusters(
    db: &mut PgConnection,
    caller: &Caller,
    one: &str,
    other: &str,
) -> Result<[Cluster; 2]> {
    caller.require_scope(Action::Triage)?;
    let clusters = [
        caller.cluster(db, one).await?,
        caller.cluster(db, other).await?,
    ];
    if clusters[0].id == clusters[1].id {
        return Err(Error::invalid("Those are one cluster."));
    }
    Ok(clusters)
}

async fn visible_group(db: &mut PgConnection, caller: &Caller, id: &str) -> Result<SampledGroup> {
    groups::by_public_id(db, id, &caller.visible())
        .await?
        .ok_or(Error::NotFound("group"))
}

fn by_project(groups: &[Group]) -> BTreeMap<i64, Vec<Group>> {
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        projects
            .entry(group.project_id)
            .or_default()
            .push(group.clone());
    }
    projects
}

fn variants(count: usize) -> String {
    if count == 1 {
        "1 variant".to_owned()
    } else {
        format!("{count} variants")
    }
}

fn describe(site: &Site) -> String {
    match site {
        Site::Line {
            release: Some(release),
            line,
        } => format!("the crashes at line {line} in {release}"),
        Site::Line {
            release: None,
            line,
        } => format!("the crashes at line {line} with no known release"),
        Site::Caller { caller } => format!("the crashes called from {caller}"),
        Site::EarlierFingerprint { .. } => "earlier crashes".to_owned(),
    }
}
