//! Which issues belong to which clusters.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;

use super::ProjectSet;
use super::issues::IssueState;

/// An issue that holds one of a cluster's crashes, or that a person linked to it.
#[derive(Clone, Serialize, ToSchema, FromRow)]
pub struct LinkedIssue {
    /// The tracker's id.
    pub tracker: String,
    pub repository: String,
    pub number: i64,
    pub title: String,
    pub url: Option<String>,
    pub state: IssueState,
    /// Its milestone, where that is a version.
    pub fix_version: Option<String>,
    pub created_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
    /// Whether a person made the link, who can also undo it.
    pub is_linked_by_hand: bool,
    #[serde(skip)]
    pub cluster_id: i64,
    #[serde(skip)]
    pub tracker_id: i64,
    #[serde(skip)]
    pub is_in_public_project: bool,
    #[serde(skip)]
    pub is_confidential: bool,
    /// Whether the issue held the crash when it was closed, so that its closing speaks of it.
    #[serde(skip)]
    pub was_there_at_closing: bool,
}

macro_rules! select_linked {
    ($condition:literal) => {
        concat!(
            "SELECT t.public_id AS tracker, coalesce(t.remote_name, t.repository) AS repository, i.number, i.title,
                 i.url, i.state, i.fix_version, i.created_at, i.closed_at, i.is_confidential, i.tracker_id,
                 l.cluster_id, p.is_public AS is_in_public_project,
                 bool_or(l.occurred_at IS NULL) AS is_linked_by_hand,
                 bool_or(coalesce(l.occurred_at <= i.closed_at, true)) AS was_there_at_closing
             FROM issue_clusters l JOIN issues i ON i.id = l.issue_id JOIN trackers t ON t.id = i.tracker_id
             JOIN projects p ON p.id = t.project_id
             WHERE NOT (i.is_confidential AND p.is_public) AND ",
            $condition,
            " GROUP BY l.cluster_id, i.id, t.id, p.id ORDER BY l.cluster_id, i.created_at, i.number, t.id"
        )
    };
}

/// Oldest first.
pub async fn of_cluster(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<LinkedIssue>> {
    sqlx::query_as(select_linked!(
        "l.cluster_id = $1 AND in_set(t.project_id, $2)"
    ))
    .bind(cluster)
    .bind(projects)
    .fetch_all(db)
    .await
}

/// Cluster by cluster, oldest first.
pub async fn of_tracker(db: &mut PgConnection, tracker: i64) -> sqlx::Result<Vec<LinkedIssue>> {
    sqlx::query_as(select_linked!("t.id = $1"))
        .bind(tracker)
        .fetch_all(db)
        .await
}

pub async fn clusters_of(db: &mut PgConnection, issue: i64) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar("SELECT DISTINCT cluster_id FROM issue_clusters WHERE issue_id = $1")
        .bind(issue)
        .fetch_all(db)
        .await
}

/// The numbers of the issues whose answers may change with `issue`: its own, and those of the open
/// issues of its clusters.
pub async fn answers_touched(
    db: &mut PgConnection,
    tracker: i64,
    issue: i64,
    clusters: &[i64],
) -> sqlx::Result<Vec<i64>> {
    sqlx::query_scalar(
        "SELECT number FROM issues i WHERE tracker_id = $1 AND wants_answer AND NOT is_muted AND (id = $2 OR (
             state = 'open' AND EXISTS (SELECT FROM issue_clusters WHERE issue_id = i.id AND cluster_id = ANY ($3))))
         ORDER BY number",
    )
    .bind(tracker)
    .bind(issue)
    .bind(clusters)
    .fetch_all(db)
    .await
}

/// Marks the one issue that is to hear of a regression: the one whose closing claimed the fix, else
/// one linked by hand, else the oldest. Gives its tracker and number.
pub async fn note_regression(
    db: &mut PgConnection,
    cluster: i64,
    project: i64,
    release: &str,
) -> sqlx::Result<Option<(i64, i64)>> {
    sqlx::query_as(
        "UPDATE issues SET wants_answer = true, came_back_in = $3 WHERE id = (
             SELECT i.id FROM issue_clusters l JOIN issues i ON i.id = l.issue_id JOIN trackers t ON t.id = i.tracker_id
             WHERE l.cluster_id = $1 AND t.project_id = $2 AND t.is_connected AND t.mode <> 'read'
             ORDER BY CASE WHEN i.state = 'completed' THEN i.closed_at END DESC NULLS LAST,
                      l.occurred_at IS NULL DESC, i.created_at, i.number LIMIT 1
         ) RETURNING tracker_id, number",
    )
    .bind(cluster)
    .bind(project)
    .bind(release)
    .fetch_optional(db)
    .await
}

pub async fn add(db: &mut PgConnection, issue: i64, group: i64) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO issue_links (issue_id, group_id) SELECT $1, id FROM groups WHERE id = $2 ON CONFLICT DO NOTHING",
    )
    .bind(issue)
    .bind(group)
    .execute(db)
    .await?;
    Ok(())
}

/// False if a person made no such link.
pub async fn remove(db: &mut PgConnection, issue: i64, cluster: i64) -> sqlx::Result<bool> {
    let removed = sqlx::query(
        "DELETE FROM issue_links l USING groups g WHERE l.issue_id = $1 AND g.id = l.group_id AND g.cluster_id = $2",
    )
    .bind(issue)
    .bind(cluster)
    .execute(db)
    .await?;
    Ok(removed.rows_affected() > 0)
}

#[derive(FromRow)]
pub struct Sighting {
    pub group_id: i64,
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
}

/// A project's first crash from each release after `moment`, oldest first.
pub async fn sightings_after(
    db: &mut PgConnection,
    cluster: i64,
    project: i64,
    moment: DateTime<Utc>,
) -> sqlx::Result<Vec<Sighting>> {
    sqlx::query_as(
        "SELECT min(g.id) AS group_id, c.release, min(c.occurred_at) AS occurred_at
         FROM groups g JOIN crashes c ON c.group_id = g.id
         WHERE g.cluster_id = $1 AND g.project_id = $2 AND c.counted AND c.occurred_at > $3
         GROUP BY c.release ORDER BY 3",
    )
    .bind(cluster)
    .bind(project)
    .bind(moment)
    .fetch_all(db)
    .await
}

/// A crash that an issue may show.
#[derive(FromRow)]
pub struct Specimen {
    pub release: Option<String>,
    pub occurred_at: DateTime<Utc>,
    #[sqlx(flatten)]
    pub packed: super::stacks::Packed,
}

/// The first crash of a cluster in `projects` that no confidential issue holds.
pub async fn specimen(
    db: &mut PgConnection,
    cluster: i64,
    projects: &ProjectSet,
) -> sqlx::Result<Option<Specimen>> {
    sqlx::query_as(
        "SELECT c.*, (SELECT frames FROM stacks WHERE hash = stack_hash) FROM groups g, LATERAL (
             SELECT release, occurred_at, detail, stack_hash FROM crashes own
             WHERE group_id = g.id AND NOT EXISTS (
                 SELECT FROM issue_texts t JOIN issues i ON i.id = t.issue_id
                 WHERE t.report_id = own.report_id AND i.is_confidential)
             ORDER BY occurred_at LIMIT 1
         ) c WHERE g.cluster_id = $1 AND in_set(g.project_id + 0, $2) ORDER BY c.occurred_at LIMIT 1",
    )
    .bind(cluster)
    .bind(projects)
    .fetch_optional(db)
    .await
}
