//! Occurrences that have yet to be held against the alert rules, and the job that does so.

use chrono::{DateTime, Utc};

use crate::model::{GroupId, ProjectId, new_public_id};
use crate::store::{Locked, column};

pub const JOB_SUMMARY: &str = "Hold new crashes against the alert rules";

/// A group's new occurrences in one environment and release. Each is empty if unknown.
pub struct Activity {
    pub project_id: ProjectId,
    pub group_id: GroupId,
    pub environment: String,
    pub release: String,
    pub occurrence_count: i64,
    pub occurred_at: DateTime<Utc>,
    pub is_first_in_project: bool,
    pub is_regression: bool,
}

/// Keeps only that of projects where a rule or an "ignore until" may care. The job waits a moment,
/// so that a crash loop causes one run a second.
pub async fn add(db: &mut Locked, activity: &[Activity]) -> sqlx::Result<()> {
    sqlx::query!(
        r#"WITH added AS (
               INSERT INTO alert_backlog AS b
               SELECT project, "group", environment, release, sum(count), max(at), bool_or(is_first), bool_or(is_regression)
               FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::bigint[], $6::timestamptz[], $7::bool[], $8::bool[])
                   AS a (project, "group", environment, release, count, at, is_first, is_regression)
               GROUP BY 1, 2, 3, 4
               HAVING coalesce(
                   (SELECT true FROM alert_rules WHERE project_id IS NULL LIMIT 1),
                   (SELECT true FROM alert_rules WHERE project_id = project LIMIT 1),
                   (SELECT true FROM decisions WHERE project_id = project
                        AND (until_time IS NOT NULL OR until_count IS NOT NULL OR until_spike) ORDER BY until_time LIMIT 1))
               ON CONFLICT (group_id, environment, release) DO UPDATE SET
                   occurrence_count = b.occurrence_count + excluded.occurrence_count,
                   occurred_at = greatest(b.occurred_at, excluded.occurred_at),
                   is_first_in_project = b.is_first_in_project OR excluded.is_first_in_project,
                   is_regression = b.is_regression OR excluded.is_regression
               RETURNING project_id
           )
           INSERT INTO jobs (public_id, project_id, kind, key, summary, task, run_at)
           SELECT $9::text || project_id, project_id, 'check_alerts', 'check_alerts:' || project_id, $10, '"check_alerts"',
               now() + interval '1 second'
           FROM added GROUP BY project_id ON CONFLICT (key) DO NOTHING"#,
        column(activity, |it| it.project_id) as _,
        column(activity, |it| it.group_id) as _,
        column(activity, |it| &it.environment) as _,
        column(activity, |it| &it.release) as _,
        column(activity, |it| it.occurrence_count) as _,
        column(activity, |it| it.occurred_at) as _,
        column(activity, |it| it.is_first_in_project) as _,
        column(activity, |it| it.is_regression) as _,
        new_public_id(),
        JOB_SUMMARY
    )
    .execute(&mut **db).await?;
    Ok(())
}

/// Removes and gives all that waits for one of the project's clusters, oldest first.
pub async fn take_cluster(db: &mut Locked, project: ProjectId) -> sqlx::Result<Vec<Activity>> {
    let mut taken = sqlx::query_as!(
        Activity,
        "DELETE FROM alert_backlog b WHERE project_id = $1 AND (SELECT cluster_id FROM groups WHERE id = b.group_id) = (
             SELECT cluster_id FROM groups WHERE id = (SELECT min(group_id) FROM alert_backlog WHERE project_id = $1))
         RETURNING *",
        project.0
    )
    .fetch_all(&mut **db).await?;
    taken.sort_by_key(|it| it.occurred_at);
    Ok(taken)
}

/// Under the lock, so that the next crash queues a new job and none goes unseen.
pub async fn end_job(db: &mut Locked, project: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM jobs WHERE key = 'check_alerts:' || $1::bigint",
        project.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
