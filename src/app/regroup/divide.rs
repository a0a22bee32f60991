//! Parts the stored crashes of one fingerprint that the evidence shows to be different bugs.

use chrono::Utc;

use crate::app::ingest::moving::move_crashes;
use crate::app::ingest::search::profile_of;
use crate::app::ingest::twins::{open_to_rules, site_at};
use crate::crash::Crash;
use crate::grouping::{Profile, choose_twin};
use crate::model::{CrashId, CulpritLine, Group, Project, Share};
use crate::store::ingest::groups::{self, NewGroup, Sample};
use crate::store::ingest::lines;
use crate::store::triage::clusters;
use crate::store::{Locked, to_json};

/// Crashes that left a group.
pub struct Departure {
    pub to: Group,
    /// Why they left, where that group and its cluster were made for them.
    pub reason: Option<String>,
}

/// One bug among the crashes that leave: a twin that exists, or one that is still to be made.
struct Part {
    twin: Option<Group>,
    lines: Vec<CulpritLine>,
    arriving: Vec<CrashId>,
    reason: String,
}

/// The group keeps the bug of its first crash. The others go to the twins that they fit, or to new
/// ones, each with a cluster that starts with the group's status.
/// It leaves alone a group that a person has placed or split off, and is safe to repeat.
pub async fn divide(
    db: &mut Locked,
    project: &Project,
    group: &Group,
) -> sqlx::Result<Vec<Departure>> {
    if group.pinned || open_to_rules(std::slice::from_ref(group)).is_empty() {
        return Ok(Vec::new());
    }
    let sets = lines::of_group(db, group.id).await?;
    let Some(((first, _), later)) = sets.split_first().filter(|(_, later)| !later.is_empty())
    else {
        return Ok(Vec::new());
    };
    let sample = groups::sample(db, group.id).await?;
    let json = to_json(&sample);
    let seen = Crash {
        fingerprint: group.fingerprint.clone(),
        ..project.view(sample)
    };
    let profile = profile_of(project, &seen);
    let (mut kept, mut leaving) = (vec![first.clone()], Vec::new());
    for (line, ids) in later {
        match choose_twin(&profile.clone().at(line), &[&kept]) {
            Ok(_) if kept.contains(line) => {}
            Ok(_) => kept.push(line.clone()),
            Err(reason) => leaving.push((line, ids, reason)),
        }
    }
    if leaving.is_empty() {
        return Ok(Vec::new());
    }
    let mut parts = other_twins(db, group).await?;
    for (line, ids, reason) in leaving {
        let part = part_for(&mut parts, &profile.clone().at(line), reason);
        part.lines.push(line.clone());
        part.arriving.extend(ids);
    }

    let mut departures = Vec::new();
    for part in parts.into_iter().filter(|part| !part.arriving.is_empty()) {
        let reason = part.twin.is_none().then_some(part.reason);
        let to = match part.twin {
            Some(twin) => twin,
            None => {
                let new = NewGroup {
                    share: Share {
                        cluster_id: clusters::create(db).await?.id,
                        project_id: project.id,
                    },
                    site: Some(&site_at(&part.lines[0])),
                    pinned: false,
                    first_seen: Utc::now(),
                    origin: Some(group.id),
                    // Moving its crashes in gives it a sample of its own.
                    sample: Sample {
                        json: json.clone(),
                        seen: &seen,
                        keys: Vec::new(),
                    },
                };
                let new = groups::create(db, &new).await?;
                groups::copy_decisions(db, group.id, new.id).await?;
                new
            }
        };
        move_crashes(db, &part.arriving, group.id, to.id).await?;
        departures.push(Departure { to, reason });
    }
    Ok(departures)
}

async fn other_twins(db: &mut Locked, group: &Group) -> sqlx::Result<Vec<Part>> {
    let mut twins =
        groups::with_fingerprints(db, &[(group.project_id, &group.fingerprint)]).await?;
    twins.retain(|twin| twin.id != group.id);
    twins.sort_by_key(|twin| twin.id);
    let mut parts = Vec::new();
    for twin in open_to_rules(&twins) {
        let sets = lines::of_group(db, twin.id).await?;
        parts.push(Part {
            twin: Some(twin.clone()),
            lines: sets.into_iter().map(|(line, _)| line).collect(),
            arriving: Vec::new(),
            reason: String::new(),
        });
    }
    Ok(parts)
}

fn part_for<'a>(parts: &'a mut Vec<Part>, crash: &Profile, reason: String) -> &'a mut Part {
    let lines: Vec<_> = parts.iter().map(|part| &part.lines[..]).collect();
    let place = choose_twin(crash, &lines).unwrap_or(parts.len());
    if place == parts.len() {
        parts.push(Part {
            twin: None,
            lines: Vec::new(),
            arriving: Vec::new(),
            reason,
        });
    }
    &mut parts[place]
}
