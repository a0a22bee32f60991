//! Gives a group, or its crashes at one site, a cluster of their own.

use chrono::Utc;
use serde::Serialize;
use utoipa::ToSchema;

use super::record::{Decision, Recorder, Reversal, variants};
use crate::app::ingest::moving::{ids, move_crashes, move_groups};
use crate::app::ingest::search::profile_of;
use crate::app::{App, Caller, Error, Result};
use crate::crash::Crash;
use crate::model::{Action, ClusterId, EventKind, Group, ProjectSet, Share, Site};
use crate::store::ingest::crashes;
use crate::store::ingest::groups::{self, NewGroup, Sample};
use crate::store::triage::{clusters, separations};
use crate::store::{Db, Locked, projects, to_json};

#[derive(Serialize, ToSchema)]
pub struct SiteCount {
    pub site: Site,
    pub crashes: i64,
}

pub async fn split(
    app: &App,
    caller: &Caller,
    group_id: &str,
    site: Option<Site>,
) -> Result<Decision> {
    caller.require_scope(Action::Triage)?;
    let mut db = app.lock.begin().await?;
    let stored = visible_group(&mut db, caller, group_id).await?;
    let (from, project) = (stored.cluster_id, stored.project_id);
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
            let group = stored;
            if groups::oldest_of_cluster(&mut db, from, &caller.visible(), 2)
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
    let recorder = Recorder::new(caller, EventKind::Split);
    let rest = groups::of_cluster(&mut db, from, &ProjectSet::ALL).await?;
    separations::add(&mut db, &recorder.id, &[split_off], &ids(&rest)).await?;
    recorder
        .record(
            &mut db,
            project,
            [cluster.id, from],
            &format!("Split {what} off from another cluster."),
            reversal,
        )
        .await?;
    if !rest.is_empty() {
        let text = format!("Split {what} off into another cluster.");
        recorder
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
    Ok(recorder.finish(cluster))
}

/// The commonest sites that a group can be split by; none if all its crashes are at one.
pub async fn sites(app: &App, caller: &Caller, group_id: &str) -> Result<Vec<SiteCount>> {
    const MOST: usize = 20;
    caller.require_scope(Action::Read)?;
    let db = &mut app.db().await?;
    let group = visible_group(db, caller, group_id).await?;
    if group.site.is_some() {
        return Ok(Vec::new());
    }
    let tallies = crashes::tally_recent_locations(db, group.id).await?;
    let mut sites: Vec<SiteCount> = Vec::new();
    for (location, crashes) in &tallies {
        let line = location.line.map(|line| Site::Line {
            release: location.release.clone(),
            line,
        });
        for site in line.into_iter().chain(
            location
                .caller
                .clone()
                .map(|caller| Site::Caller { caller }),
        ) {
            match sites.iter_mut().find(|counted| counted.site == site) {
                Some(counted) => counted.crashes += crashes,
                None => sites.push(SiteCount {
                    site,
                    crashes: *crashes,
                }),
            }
        }
    }
    let total: i64 = tallies.iter().map(|(_, crashes)| crashes).sum();
    sites.retain(|counted| counted.crashes < total);
    sites.sort_by_key(|counted| -counted.crashes);
    sites.truncate(MOST);
    Ok(sites)
}

async fn split_site(
    db: &mut Locked,
    main: &Group,
    site: &Site,
    cluster: ClusterId,
) -> Result<Group> {
    if main.site.is_some() {
        return Err(Error::invalid("This variant is a single site already."));
    }
    let all = crashes::locations_in_group(db, main.id).await?;
    let moved: Vec<_> = (all.iter())
        .filter(|(_, location)| site.holds(location))
        .map(|&(id, _)| id)
        .collect();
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
    let sample = groups::sample(db, main.id).await?;
    let json = to_json(&sample);
    let seen = Crash {
        fingerprint: main.fingerprint.clone(),
        ..project.view(sample)
    };
    let new = NewGroup {
        share: Share {
            cluster_id: cluster,
            project_id: project.id,
        },
        site: Some(site),
        pinned: true,
        first_seen: Utc::now(),
        origin: Some(main.id),
        sample: Sample {
            json,
            keys: profile_of(&project, &seen).keys(),
            seen: &seen,
        },
    };
    let group = groups::create(db, &new).await?;
    move_crashes(db, &moved, main.id, group.id).await?;
    Ok(group)
}

async fn visible_group(db: &mut Db, caller: &Caller, id: &str) -> Result<Group> {
    groups::by_public_id(db, id, &caller.visible())
        .await?
        .ok_or(Error::NotFound("group"))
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
        Site::SecondBug { line, .. } => format!("the bug first seen at line {line}"),
        Site::Caller { caller } => format!("the crashes called from {caller}"),
        Site::EarlierFingerprint { .. } => "earlier crashes".to_owned(),
    }
}
