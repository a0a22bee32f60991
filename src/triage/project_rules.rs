//! Changes a project's own grouping rules, or shows what a change would do.

use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;
use utoipa::ToSchema;

use super::moving::show_sample;
use super::neighbours::profile_of;
use super::regroup::{MoveKind, review};
use super::{Action, Caller, Error, Result, Triage, validate};
use crate::crash::{Crash, ProjectRules};
use crate::store::projects::{self, Project};
use crate::store::{ProjectSet, groups, lock};

const MOST_RULES: usize = 100;
/// A preview holds the lock throughout, so it goes no further than this.
const GROUPS_AT_A_TIME: usize = 100;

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

impl Triage {
    /// With `is_preview`, does the same and takes it back.
    pub async fn set_rules(
        &self,
        caller: &Caller,
        project_id: &str,
        rules: ProjectRules,
        is_preview: bool,
    ) -> Result<RulesEffect> {
        let before = caller
            .project(&mut *self.db().await?, project_id, Action::Manage)
            .await?;
        let after = Project {
            rules: Json(validated(rules)?),
            ..before.clone()
        };
        let affected = self.affected_groups(&before, &after).await?;
        let (first, rest) = affected.split_at(affected.len().min(GROUPS_AT_A_TIME));

        let mut db = lock::begin(&self.pool).await?;
        projects::save_rules(&mut db, &after).await?;
        let groups = apply(&mut db, &before, &after, first, &caller.visible()).await?;
        if is_preview {
            db.rollback().await?;
        } else {
            db.commit().await?;
            let (pool, rest) = (self.pool.clone(), rest.to_vec());
            // Goes on to the end even if the caller stops waiting.
            let applying = tokio::spawn(async move {
                for some in rest.chunks(GROUPS_AT_A_TIME) {
                    let mut db = lock::begin(&pool).await?;
                    apply(&mut db, &before, &after, some, &ProjectSet::ALL).await?;
                    db.commit().await?;
                }
                Ok::<_, Error>(())
            });
            applying.await??;
        }
        Ok(RulesEffect {
            affected: affected.len(),
            groups,
        })
    }

    /// A project's name hints at which code is its own. Renaming moves nothing.
    pub(super) async fn show_renamed(&self, before: &Project, after: &Project) -> Result<()> {
        for some in self
            .affected_groups(before, after)
            .await?
            .chunks(GROUPS_AT_A_TIME)
        {
            let mut db = lock::begin(&self.pool).await?;
            show_samples(&mut db, after, some).await?;
            db.commit().await?;
        }
        Ok(())
    }

    async fn affected_groups(&self, before: &Project, after: &Project) -> Result<Vec<String>> {
        let db = &mut *self.db().await?;
        let (own, mut last, mut affected) = (ProjectSet::of([before.id]), 0, Vec::new());
        loop {
            let some = groups::after(db, last, &own, 500).await?;
            let Some(newest) = some.last() else {
                return Ok(affected);
            };
            last = newest.group.id;
            for stored in some {
                let sample = stored.sample()?;
                let (old, new) = (before.view(sample.clone()), after.view(sample));
                if old != new || profile_of(before, &old).keys() != profile_of(after, &new).keys() {
                    affected.push(stored.group.public_id);
                }
            }
        }
    }
}

async fn show_samples(
    db: &mut PgConnection,
    project: &Project,
    group_ids: &[String],
) -> Result<()> {
    for id in group_ids {
        if let Some(stored) = groups::by_public_id(db, id, &ProjectSet::ALL).await? {
            show_sample(db, project, stored.group.id, stored.sample()?).await?;
        }
    }
    Ok(())
}

async fn apply(
    db: &mut PgConnection,
    before: &Project,
    after: &Project,
    group_ids: &[String],
    visible: &ProjectSet,
) -> Result<Vec<GroupEffect>> {
    show_samples(db, after, group_ids).await?;
    let mut effects = Vec::new();
    for id in group_ids {
        let Some(stored) = groups::by_public_id(db, id, &ProjectSet::ALL).await? else {
            continue;
        };
        let mut moves = None;
        if review::review(db, &stored).await?.is_some() {
            let now_in = groups::by_id(db, stored.group.id)
                .await?
                .map_or(0, |group| group.cluster_id);
            if groups::of_cluster(db, now_in, visible).await?.len() > 1 {
                moves = Some(MoveKind::Merge);
            } else if !groups::of_cluster(db, stored.group.cluster_id, visible)
                .await?
                .is_empty()
            {
                moves = Some(MoveKind::Split);
            }
        }
        let sample = stored.sample()?;
        let culprit = |crash: Crash| crash.culprit?.function;
        effects.push(GroupEffect {
            culprit_before: culprit(before.view(sample.clone())),
            culprit_after: culprit(after.view(sample)),
            group_id: stored.group.public_id,
            cluster_id: stored.group.cluster_public_id,
            moves,
        });
    }
    Ok(effects)
}

fn validated(mut rules: ProjectRules) -> Result<ProjectRules> {
    for list in [
        &mut rules.own_modules,
        &mut rules.helper_frames,
        &mut rules.ignored_frames,
    ] {
        list.retain(|rule| !rule.trim().is_empty());
        if list.len() > MOST_RULES {
            return Err(Error::invalid(format!(
                "A list holds at most {MOST_RULES} rules."
            )));
        }
        for rule in list {
            *rule = validate::line("rule", rule, 300)?;
        }
    }
    Ok(rules)
}
