//! Which issues belong to which clusters.

use chrono::{DateTime, Utc};

use crate::crash::Crash;
use crate::model::{ClusterId, GroupId, IssueId, LinkedIssue, ProjectSet, Share, TrackerId};
use crate::store::ingest::stacks;
use crate::store::{Db, Locked};

macro_rules! select_linked {
    ($condition:literal, $($argument:tt)*) => {
        sqlx::query_as!(
            LinkedIssue,
            r#"SELECT t.public_id AS tracker, coalesce(t.remote_name, t.repository) AS "repository!", i.number, i.title,
                   i.url, i.state, i.fix_version, i.created_at, i.closed_at, i.is_confidential, i.tracker_id,
                   i.id, t.is_private AS is_in_private_repository,
                   min(coalesce(l.occurred_at, i.created_at)) AS "reported_at!",
                   l.cluster_id AS "cluster_id!",
                   bool_or(l.occurred_at IS NULL) AS "is_linked_by_hand!",
                   bool_or(coalesce(l.occurred_at <= i.closed_at, true)) AS "was_there_at_closing!"
               FROM issue_clusters l JOIN issues i ON i.id = l.issue_id JOIN trackers t ON t.id = i.tracker_id
               JOIN projects p ON p.id = t.project_id
               WHERE NOT (i.is_confidential AND p.is_public) AND "#
                + $condition
                + " GROUP BY l.cluster_id, i.id, t.id, p.id ORDER BY l.cluster_id, i.created_at, i.number, t.id",
            $($argument)*
        )
    };
}

/// Oldest first.
pub async fn of_cluster(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<LinkedIssue>> {
    select_linked!(
        "l.cluster_id = $1 AND in_set(t.project_id, $2)",
        cluster.0,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}

/// Cluster by cluster, oldest first.
pub async fn of_tracker(db: &mut Db, tracker: TrackerId) -> sqlx::Result<Vec<LinkedIssue>> {
    select_linked!("t.id = $1", tracker.0).fetch_all(db).await
}

pub async fn clusters_of(db: &mut Db, issue: IssueId) -> sqlx::Result<Vec<ClusterId>> {
    sqlx::query_scalar!(
        r#"SELECT DISTINCT cluster_id AS "cluster_id!" FROM issue_clusters WHERE issue_id = $1"#,
        issue.0
    )
    .fetch_all(db)
    .await
}

/// The numbers of the issues whose answers may change with `issue`: its own, and those of the open
/// issues of its clusters.
pub async fn answers_touched(
    db: &mut Db,
    tracker: TrackerId,
    issue: IssueId,
    clusters: &[ClusterId],
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar!(
        "SELECT number FROM issues i WHERE tracker_id = $1 AND wants_answer AND NOT is_muted AND (id = $2 OR (
             state = 'open' AND EXISTS (SELECT FROM issue_clusters WHERE issue_id = i.id AND cluster_id = ANY ($3))))
         ORDER BY number",
        tracker.0,
        issue.0,
        clusters as _
    )
    .fetch_all(db)
    .await
}

/// The open issues that want an answer, of the group's project and cluster, each with its tracker.
pub async fn answers_near(db: &mut Db, group: GroupId) -> sqlx::Result<Vec<(TrackerId, i64)>> {
    sqlx::query!(
        "SELECT i.tracker_id, i.number FROM groups g JOIN trackers t USING (project_id) JOIN issues i ON i.tracker_id = t.id
         WHERE g.id = $1 AND i.wants_answer AND NOT i.is_muted AND i.state = 'open'
           AND EXISTS (SELECT FROM issue_clusters WHERE issue_id = i.id AND cluster_id = g.cluster_id OFFSET 0)",
        group.0
    )
    .map(|row| (row.tracker_id, row.number))
    .fetch_all(db)
    .await
}

/// Marks the one issue that is to hear of a regression: the one whose closing claimed the fix, else
/// one linked by hand, else the oldest. Gives its tracker and number.
pub async fn note_regression(
    db: &mut Locked,
    share: Share,
    release: &str,
) -> sqlx::Result<Option<(TrackerId, i64)>> {
    sqlx::query!(
        "UPDATE issues SET came_back_in = $3 WHERE id = (
             SELECT i.id FROM issue_clusters l JOIN issues i ON i.id = l.issue_id JOIN trackers t ON t.id = i.tracker_id
             WHERE l.cluster_id = $1 AND t.project_id = $2 AND t.is_connected AND t.mode <> 'read'
             ORDER BY CASE WHEN i.state = 'completed' THEN i.closed_at END DESC NULLS LAST,
                 l.occurred_at IS NULL DESC, i.created_at, i.number LIMIT 1
         ) RETURNING tracker_id, number",
        share.cluster_id.0,
        share.project_id.0,
        release
    )
    .map(|row| (row.tracker_id, row.number))
    .fetch_optional(&mut **db)
    .await
}

pub async fn add(db: &mut Locked, issue: IssueId, group: GroupId) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO issue_links (issue_id, group_id) SELECT $1, id FROM groups WHERE id = $2 ON CONFLICT DO NOTHING",
        issue.0,
        group.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// False if a person made no such link.
pub async fn remove(db: &mut Locked, issue: IssueId, cluster: ClusterId) -> sqlx::Result<bool> {
    let removed = sqlx::query!(
        "DELETE FROM issue_links l USING groups g WHERE l.issue_id = $1 AND g.id = l.group_id AND g.cluster_id = $2",
        issue.0,
        cluster.0
    )
    .execute(&mut **db)
    .await?;
    Ok(removed.rows_affected() > 0)
}

/// A crash that an issue may show.
pub struct ShowableCrash {
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
    /// By built-in rules alone.
    pub crash: Crash,
}

/// The first crash of a cluster in `projects` that no confidential issue holds.
pub async fn first_showable_crash(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Option<ShowableCrash>> {
    sqlx::query!(
        r#"SELECT c.*, (SELECT frames FROM stacks WHERE hash = stack_hash) AS "frames!"
         FROM groups g, LATERAL (
             SELECT release, occurred_at, detail, stack_hash FROM crashes own
             WHERE group_id = g.id AND NOT EXISTS (
                 SELECT FROM issue_texts t JOIN issues i ON i.id = t.issue_id
                 WHERE t.report_id = own.report_id AND i.is_confidential)
             ORDER BY occurred_at LIMIT 1
         ) c WHERE g.cluster_id = $1 AND passes(g.project_id, $2) ORDER BY c.occurred_at LIMIT 1"#,
        cluster.0,
        projects.listed() as _
    )
    .try_map(|row| {
        Ok(ShowableCrash {
            release: row.release,
            occurred_at: row.occurred_at,
            crash: stacks::unpack(&row.detail, &row.frames)?,
        })
    })
    .fetch_optional(db)
    .await
}
