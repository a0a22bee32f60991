//! Changes a project's own grouping rules, or shows what a change would do.
//!
//! The first groups change with the rules themselves. A job does the rest, so that neither a large
//! project nor a restart leaves the change half done.

use serde::Serialize;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::edits::{ListEdit, lock_unless_changed};
use crate::app::ingest::moving::set_sample;
use crate::app::ingest::search::{Search, profile_of};
use crate::app::jobs::task::{RulesChange, Task};
use crate::app::jobs::waiting::wait_for_job;
use crate::app::regroup::review::{MoveKind, review};
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::crash::{Crash, ProjectRules};
use crate::formats::stated::release_pattern;
use crate::model::{Action, Group, GroupId, Project, ProjectSet};
use crate::store::ingest::groups;
use crate::store::jobs::{self, Job};
use crate::store::{Db, Locked, projects, to_json};

const MOST_RULES: usize = 100;
const MOST_RELEASE_PATTERNS: usize = 5;
/// A preview holds the lock throughout, so it goes no further than this.
const GROUPS_SHOWN: usize = 100;
const GROUPS_PER_STEP: usize = 25;
const GROUPS_READ_AT_A_TIME: i64 = 100;

pub struct RulesEdit {
    pub own_modules: ListEdit,
    pub helper_frames: ListEdit,
    pub ignored_frames: ListEdit,
    pub release_patterns: ListEdit,
}

impl From<ProjectRules> for RulesEdit {
    fn from(rules: ProjectRules) -> Self {
        Self {
            own_modules: rules.own_modules.into(),
            helper_frames: rules.helper_frames.into(),
            ignored_frames: rules.ignored_frames.into(),
            release_patterns: rules.release_patterns.into(),
        }
    }
}

impl RulesEdit {
    fn apply(&self, stored: &ProjectRules) -> ProjectRules {
        ProjectRules {
            own_modules: self.own_modules.apply(&stored.own_modules),
            helper_frames: self.helper_frames.apply(&stored.helper_frames),
            ignored_frames: self.ignored_frames.apply(&stored.ignored_frames),
            release_patterns: self.release_patterns.apply(&stored.release_patterns),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct RulesEffect {
    /// How many of the project's variants the new rules read differently.
    pub affected: usize,
    /// The first 100 of them.
    pub groups: Vec<GroupEffect>,
}

#[derive(Serialize, ToSchema)]
pub struct GroupEffect {
    pub group_id: String,
    /// Its cluster before the change.
    pub cluster_id: String,
    pub culprit_before: Option<String>,
    pub culprit_after: Option<String>,
    /// How its company changes, among the groups that the caller may see.
    pub moves: Option<MoveKind>,
}

/// With `is_preview`, does the same to the first groups and takes it back.
pub async fn set_rules(
    app: &App,
    caller: &Caller,
    project_id: &str,
    edit: RulesEdit,
    is_preview: bool,
) -> Result<RulesEffect> {
    let (mut db, before, after, affected) = loop {
        let mut db = app.db().await?;
        let before = caller.project(&mut db, project_id, Action::Manage).await?;
        let after = Project {
            rules: Json(validated(edit.apply(&before.rules))?),
            ..before.clone()
        };
        let affected =
            affected_groups(&mut db, &before, &after, GroupId::default(), usize::MAX).await?;
        drop(db);
        if let Some(db) = lock_unless_changed(app, &before).await? {
            break (db, before, after, affected);
        }
    };
    let (first, rest) = affected.split_at(affected.len().min(GROUPS_SHOWN));
    projects::save_rules(&mut db, &after).await?;
    let groups = apply_and_describe(&mut db, &before, &after, first, &caller.visible()).await?;
    if !is_preview {
        let mut job = None;
        if let Some(&done) = first.last().filter(|_| !rest.is_empty()) {
            job = Some(queue_change(&mut db, &before, done, true).await?);
        }
        db.commit().await?;
        if let Some(job) = job {
            wait_for_job(app, &job).await?;
        }
    }
    Ok(RulesEffect {
        affected: affected.len(),
        groups,
    })
}

/// Queues the groups after `done` to be read again, the project having been `before`. Gives the
/// job's key.
pub(super) async fn queue_change(
    db: &mut Locked,
    before: &Project,
    done: GroupId,
    may_move: bool,
) -> sqlx::Result<String> {
    let change = RulesChange {
        name_before: before.name.clone(),
        rules_before: before.rules.0.clone(),
        may_move,
        last_group: done,
    };
    let job = Task::ApplyRules(change).job(before.id, None);
    jobs::queue(db, &job).await?;
    Ok(job.key)
}

/// One step of that job. False once no group is left.
pub(in crate::app) async fn continue_change(
    app: &App,
    job: &Job,
    change: RulesChange,
) -> Result<bool> {
    let mut db = app.db().await?;
    let now = projects::by_id(&mut db, job.project_id)
        .await?
        .ok_or(Error::NotFound("project"))?;
    let before = Project {
        name: change.name_before.clone(),
        rules: Json(change.rules_before.clone()),
        ..now.clone()
    };
    let some = affected_groups(&mut db, &before, &now, change.last_group, GROUPS_PER_STEP).await?;
    drop(db);
    let Some(&last_group) = some.last() else {
        return Ok(false);
    };

    let mut db = app.lock.begin().await?;
    let project = projects::hold(&mut db, job.project_id)
        .await?
        .ok_or(Error::NotFound("project"))?;
    set_samples(&mut db, &project, &some).await?;
    let mut search = Search::within(&ProjectSet::ALL);
    for &group in some.iter().filter(|_| change.may_move) {
        review(&mut db, &mut search, group).await?;
    }
    if jobs::save_progress(
        &mut db,
        job,
        &to_json(&Task::ApplyRules(RulesChange {
            last_group,
            ..change
        })),
    )
    .await?
    {
        db.commit().await?;
    }
    Ok(true)
}

/// Up to `limit` groups after `last` that read differently once the project is `after`.
async fn affected_groups(
    db: &mut Db,
    before: &Project,
    after: &Project,
    mut last: GroupId,
    limit: usize,
) -> sqlx::Result<Vec<GroupId>> {
    let mut affected = Vec::new();
    loop {
        let some = groups::ids_in_project_after(db, before.id, last, GROUPS_READ_AT_A_TIME).await?;
        let Some(&newest) = some.last() else {
            return Ok(affected);
        };
        last = newest;
        for (group, sample) in groups::samples(db, &some).await? {
            let (old, new) = (before.view(sample.clone()), after.view(sample));
            if old != new || profile_of(before, &old).keys() != profile_of(after, &new).keys() {
                affected.push(group);
            }
            if affected.len() == limit {
                return Ok(affected);
            }
        }
    }
}

/// All samples change before any group is reviewed, so that each finds the others by their new keys.
async fn set_samples(db: &mut Locked, project: &Project, ids: &[GroupId]) -> sqlx::Result<()> {
    for (group, sample) in groups::samples(db, ids).await? {
        set_sample(db, project, group, sample).await?;
    }
    Ok(())
}

async fn apply_and_describe(
    db: &mut Locked,
    before: &Project,
    after: &Project,
    ids: &[GroupId],
    visible: &ProjectSet,
) -> sqlx::Result<Vec<GroupEffect>> {
    set_samples(db, after, ids).await?;
    let (mut effects, mut search) = (Vec::new(), Search::within(&ProjectSet::ALL));
    for group in groups::by_ids(db, ids).await? {
        let moves = match review(db, &mut search, group.id).await? {
            Some(_) => visible_move(db, &group, visible).await?,
            None => None,
        };
        let sample = groups::sample(db, group.id).await?;
        let culprit = |crash: Crash| crash.culprit?.function;
        effects.push(GroupEffect {
            culprit_before: culprit(before.view(sample.clone())),
            culprit_after: culprit(after.view(sample)),
            group_id: group.public_id,
            cluster_id: group.cluster_public_id,
            moves,
        });
    }
    Ok(effects)
}

/// How the move of a group, which stood as `before`, looks to someone who sees only `visible`.
async fn visible_move(
    db: &mut Db,
    before: &Group,
    visible: &ProjectSet,
) -> sqlx::Result<Option<MoveKind>> {
    let now = groups::by_id(db, before.id)
        .await?
        .ok_or(sqlx::Error::RowNotFound)?;
    if groups::oldest_of_cluster(db, now.cluster_id, visible, 2)
        .await?
        .len()
        > 1
    {
        return Ok(Some(MoveKind::Merge));
    }
    let left_behind = groups::oldest_of_cluster(db, before.cluster_id, visible, 1).await?;
    Ok((!left_behind.is_empty()).then_some(MoveKind::Split))
}

fn validated(mut rules: ProjectRules) -> Result<ProjectRules> {
    for (field, list) in [
        ("own_modules", &mut rules.own_modules),
        ("helper_frames", &mut rules.helper_frames),
        ("ignored_frames", &mut rules.ignored_frames),
        ("release_patterns", &mut rules.release_patterns),
    ] {
        list.retain(|rule| !rule.trim().is_empty());
        if list.len() > MOST_RULES {
            return Err(Error::invalid(format!(
                "A list holds at most {MOST_RULES} rules."
            )))
            .in_field(field);
        }
        for rule in list {
            *rule = validate::line("rule", rule, 300).in_field(field)?;
        }
    }
    if rules.release_patterns.len() > MOST_RELEASE_PATTERNS {
        let why = format!("There may be at most {MOST_RELEASE_PATTERNS} version patterns.");
        return Err(Error::invalid(why)).in_field("release_patterns");
    }
    for (number, pattern) in (1..).zip(&rules.release_patterns) {
        release_pattern(pattern)
            .map_err(|why| {
                Error::invalid(format!("Version pattern {number} cannot be used: {why}."))
            })
            .in_field("release_patterns")?;
    }
    Ok(rules)
}
