//! Finds a crash's group among its twins: the groups of its project with its fingerprint.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::new_report::NewCrash;
use crate::grouping;
use crate::model::{
    CulpritLine, EventKind, Group, GroupId, Project, ProjectId, Site, new_public_id,
};
use crate::store::ingest::{groups, lines};
use crate::store::triage::events::{self, NewEvent};
use crate::store::{Db, Locked};

pub enum Twin {
    Own(Group),
    /// The crash is another bug than this group's, for this reason.
    Other(Group, String),
    None,
}

/// The twins of the crashes of one batch.
#[derive(Default)]
pub struct Twins {
    groups: HashMap<(ProjectId, String), Vec<Group>>,
    /// Those of their lines that bear on the batch, with those of its own crashes.
    lines: HashMap<GroupId, Vec<CulpritLine>>,
}

impl Twins {
    /// Reads the twins of these crashes, in two queries at most.
    pub async fn load(
        &mut self,
        db: &mut Db,
        crashes: &[(ProjectId, &NewCrash)],
    ) -> sqlx::Result<()> {
        let wanted = crashes
            .iter()
            .map(|(project, crash)| (*project, crash.seen.fingerprint.as_str()));
        let wanted = Vec::from_iter(BTreeSet::from_iter(wanted));
        if wanted.is_empty() {
            return Ok(());
        }
        for group in groups::with_fingerprints(db, &wanted).await? {
            self.add(&group);
        }
        let mut in_question = HashSet::new();
        for &(project, crash) in crashes {
            let open = open_to_rules(self.of(project, crash));
            if open.len() > 1 || grouping::needs_line(&crash.seen, &crash.line) {
                in_question.extend(open.iter().map(|group| (group.id, &crash.line)));
            }
        }
        for (group, found) in lines::beside(db, &Vec::from_iter(in_question)).await? {
            found.iter().for_each(|line| self.note(group, line));
        }
        Ok(())
    }

    /// Adds a group, or replaces what was known of it.
    pub fn add(&mut self, group: &Group) {
        let twins = self
            .groups
            .entry((group.project_id, group.fingerprint.clone()))
            .or_default();
        twins.retain(|twin| twin.id != group.id);
        twins.insert(
            twins.partition_point(|twin| twin.id < group.id),
            group.clone(),
        );
    }

    /// Notes the line of a crash that has joined a group.
    pub fn note(&mut self, group: GroupId, line: &CulpritLine) {
        let known = self.lines.entry(group).or_default();
        if !known.contains(line) {
            known.push(line.clone());
        }
    }

    pub fn lines(&self) -> &HashMap<GroupId, Vec<CulpritLine>> {
        &self.lines
    }

    fn of(&self, project: ProjectId, crash: &NewCrash) -> &[Group] {
        let key = (project, crash.seen.fingerprint.clone());
        self.groups.get(&key).map_or(&[], Vec::as_slice)
    }

    /// A site that a person split off comes first, and no rule splits a group that a person placed.
    pub fn find(&self, project: &Project, crash: &NewCrash) -> Twin {
        let twins = self.of(project.id, crash);
        let own = crash.own_group(twins);
        if let Some(site) = own.filter(|group| group.site.is_some()) {
            return Twin::Own(site.clone());
        }
        let open = open_to_rules(twins);
        let known = |group: &&Group| self.lines.get(&group.id).map_or(&[][..], Vec::as_slice);
        let lines: Vec<_> = open.iter().map(known).collect();
        let choice = match lines[..] {
            [] => return Twin::None,
            // The usual case, which needs no profile.
            [only]
                if only
                    .iter()
                    .all(|line| line.number == crash.line.number && line.statement.is_none()) =>
            {
                Ok(0)
            }
            [_] if !grouping::needs_line(&crash.seen, &crash.line) => Ok(0),
            _ => grouping::choose_twin(&crash.profile(project), &lines),
        };
        match (choice, own) {
            (Ok(place), _) => Twin::Own(open[place].clone()),
            (Err(_), Some(main)) if main.pinned => Twin::Own(main.clone()),
            (Err(reason), _) => Twin::Other(own.unwrap_or(open[0]).clone(), reason),
        }
    }
}

/// The twins whose crashes the rules choose: the main group, and those that they split off.
pub fn open_to_rules(twins: &[Group]) -> Vec<&Group> {
    let is_open = |twin: &&Group| twin.site.as_deref().is_none_or(Site::is_by_rule);
    twins.iter().filter(is_open).collect()
}

/// The site of a second bug that was first seen at this line.
pub fn site_at(line: &CulpritLine) -> Site {
    Site::SecondBug {
        release: line.release.clone(),
        line: line.number.unwrap_or_default(),
    }
}

/// Tells both clusters' histories that `group` was parted from its twin, in a way that can be undone.
pub async fn record_split(
    db: &mut Locked,
    group: &Group,
    twin: &Group,
    reason: &str,
) -> sqlx::Result<()> {
    let public_id = new_public_id();
    // These are the stored forms of the reversals in `triage::record`.
    let sides = [
        (
            group,
            twin,
            "Split off from another cluster with the same fingerprint.",
            serde_json::json!({"of": "site_split", "group": group.id}),
        ),
        (
            twin,
            group,
            "Split a second bug off into another cluster.",
            serde_json::json!({"of": "mirror"}),
        ),
    ];
    for (here, there, text, reversal) in sides {
        let event = NewEvent {
            public_id: &public_id,
            cluster_id: here.cluster_id,
            project_id: here.project_id,
            actor: "panicle",
            kind: EventKind::Split,
            text: &format!("{text} {reason}"),
            other_cluster_id: Some(there.cluster_id),
            reversal: Some(reversal),
            finding_about: None,
        };
        events::record(db, &event).await?;
    }
    Ok(())
}
