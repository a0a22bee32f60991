//! Finds the stored groups that are like a crash, through indexes and in bounded number.

use std::collections::HashMap;
use std::sync::Arc;

use crate::crash::{self, Crash, Frame, RULES_VERSION};
use crate::go::Class;
use crate::grouping::{
    self, Candidate, GROUPS_PER_KEY, KeyHit, MEMBERS_PER_CLUSTER, Neighbours, Profile, Rarity,
};
use crate::model::{CulpritLine, GROUPING_VERSION, GroupId, Project, ProjectId, ProjectSet};
use crate::store::ingest::candidates::{self, CandidateRow};
use crate::store::ingest::{crashes, groups, lines};
use crate::store::{Db, projects};

const MOST_SAMPLES_KEPT: usize = 1000;

/// `seen` already has the project's rules applied.
pub fn profile_of(project: &Project, seen: &Crash) -> Profile {
    Profile::new(seen, &project.name, &project.rules)
}

/// The profile of a group's sample, with the release and the statement of the crash that it is.
pub async fn profile_of_group(
    db: &mut Db,
    project: &Project,
    seen: &Crash,
    group: GroupId,
) -> sqlx::Result<Profile> {
    let profile = profile_of(project, seen);
    Ok(match lines::firsts(db, &[group]).await?.get(&group) {
        Some(line) => profile.at(line),
        None => profile,
    })
}

/// Whether older rules made this fingerprint.
pub fn is_outdated(fingerprint: &str) -> bool {
    fingerprint.split(['-', ':']).next() != Some(RULES_VERSION)
}

/// An outdated group's sample as today's rules read it.
pub async fn renew(db: &mut Db, group: GroupId, mut sample: Crash) -> sqlx::Result<Crash> {
    if matches!(sample.class, Class::GoroutineDump | Class::Unknown) {
        // The stuck goroutine may be any of them.
        sample.goroutines = crashes::first_goroutines(db, group).await?;
    }
    Ok(crash::reread(&sample))
}

/// A group's sample under its project's rules.
pub struct SeenSample {
    pub project: String,
    pub class: Class,
    pub message: Option<String>,
    pub culprit: Option<Frame>,
    profile: Arc<Profile>,
    /// Today's fingerprint, where the group has an older one.
    renewed_fingerprint: Option<String>,
}

/// Searches for the crashes of one report or batch. They tend to meet the same groups, so each
/// sample is read once.
pub struct Search<'a> {
    within: &'a ProjectSet,
    projects: HashMap<ProjectId, Project>,
    samples: HashMap<GroupId, SeenSample>,
}

impl<'a> Search<'a> {
    pub fn within(projects: &'a ProjectSet) -> Self {
        Self {
            within: projects,
            projects: HashMap::new(),
            samples: HashMap::new(),
        }
    }

    pub fn scope(&self) -> &ProjectSet {
        self.within
    }

    /// The sample of a candidate that the last search found.
    pub fn sample(&self, group: GroupId) -> &SeenSample {
        &self.samples[&group]
    }

    /// The groups like a stored one, whose sample is `seen`.
    pub async fn neighbours_of_group(
        &mut self,
        db: &mut Db,
        project: &Project,
        seen: &Crash,
        group: GroupId,
    ) -> sqlx::Result<Neighbours> {
        let profile = profile_of_group(db, project, seen, group).await?;
        self.neighbours(db, project, profile, Some(group)).await
    }

    /// The groups like a crash of `project`, leaving out `own_group`.
    pub async fn neighbours(
        &mut self,
        db: &mut Db,
        project: &Project,
        profile: Profile,
        own_group: Option<GroupId>,
    ) -> sqlx::Result<Neighbours> {
        self.neighbours_in_batch(db, project, profile, own_group, &HashMap::new())
            .await
    }

    /// The same, given the lines of crashes that have their groups but are not stored yet.
    pub async fn neighbours_in_batch(
        &mut self,
        db: &mut Db,
        project: &Project,
        profile: Profile,
        own_group: Option<GroupId>,
        unstored: &HashMap<GroupId, Vec<CulpritLine>>,
    ) -> sqlx::Result<Neighbours> {
        let hits = candidates::with_keys(
            db,
            &profile.keys(),
            project.id,
            self.within,
            GROUPS_PER_KEY as i64,
        )
        .await?;
        let others = hits
            .into_iter()
            .filter(|&(_, group)| Some(group) != own_group);
        let hits: Vec<_> = others.map(|(key, group)| KeyHit { key, group }).collect();
        let rarity = Rarity::count(&hits);
        let shortlist = grouping::shortlist(&profile, &hits, &rarity);

        let mut rows = Vec::new();
        if !shortlist.is_empty() {
            rows = candidates::with_oldest_members(
                db,
                &shortlist,
                self.within,
                MEMBERS_PER_CLUSTER as i64,
            )
            .await?;
            rows.retain(|row| Some(row.id) != own_group);
            self.read_samples(db, &rows).await?;
        }
        // Releases and statements mean something only within a project.
        let in_project = rows.iter().filter(|row| row.project_id == project.id);
        let wanted: Vec<_> = in_project.map(|row| (row.id, &profile.line)).collect();
        let mut lines = lines::beside(db, &wanted).await?;
        for (group, _) in wanted {
            let more = unstored.get(&group).into_iter().flatten();
            lines.entry(group).or_default().extend(more.cloned());
        }
        let candidates = rows.into_iter().filter_map(|row| {
            let lines = lines.get(&row.id).map_or(&[][..], Vec::as_slice);
            let mut candidate = self.candidate(row)?;
            candidate.profile = candidate.profile.beside(&profile.line, lines);
            Some(candidate)
        });
        let candidates = candidates.collect();
        Ok(Neighbours::new(profile, project.id, candidates, rarity))
    }

    async fn read_samples(&mut self, db: &mut Db, rows: &[CandidateRow]) -> sqlx::Result<()> {
        if self.samples.len() > MOST_SAMPLES_KEPT {
            self.samples.clear();
        }
        let unread: HashMap<_, _> = (rows.iter())
            .filter(|row| !self.samples.contains_key(&row.id))
            .map(|row| (row.id, row))
            .collect();
        if unread.is_empty() {
            return Ok(());
        }
        let owners = unread.values().map(|row| row.project_id);
        let unknown: Vec<_> = owners
            .filter(|owner| !self.projects.contains_key(owner))
            .collect();
        if !unknown.is_empty() {
            let found = projects::by_ids(db, &unknown).await?;
            self.projects
                .extend(found.into_iter().map(|project| (project.id, project)));
        }
        for (group, mut sample) in
            groups::samples(db, &Vec::from_iter(unread.keys().copied())).await?
        {
            let row = unread[&group];
            let Some(project) = self.projects.get(&row.project_id) else {
                continue;
            };
            let mut renewed_fingerprint = None;
            if is_outdated(&row.fingerprint) {
                sample = renew(db, group, sample).await?;
                renewed_fingerprint = Some(sample.fingerprint.clone());
            }
            let seen = project.view(sample);
            let sample = SeenSample {
                project: project.name.clone(),
                profile: Arc::new(profile_of(project, &seen)),
                class: seen.class,
                message: seen.message,
                culprit: seen.culprit,
                renewed_fingerprint,
            };
            self.samples.insert(group, sample);
        }
        Ok(())
    }

    /// None for a group that was deleted meanwhile.
    fn candidate(&self, row: CandidateRow) -> Option<Candidate> {
        let sample = self.samples.get(&row.id)?;
        let renewed = sample
            .renewed_fingerprint
            .clone()
            .filter(|_| is_outdated(&row.fingerprint));
        Some(Candidate {
            group: row.id,
            project: row.project_id,
            cluster: row.cluster_id,
            is_outdated: renewed.is_some(),
            awaits_review: row.placed_by < GROUPING_VERSION,
            fingerprint: renewed.unwrap_or(row.fingerprint),
            site: row.site.map(|site| site.0),
            profile: sample.profile.clone(),
        })
    }
}
