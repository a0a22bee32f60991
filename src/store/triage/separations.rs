//! "Not the same": the two sides of a decision, which no rule brings together.

use crate::model::{ClusterId, GroupId, ProjectId, ProjectSet};
use crate::store::{Db, Locked};

/// `these` are on the side of the person who decided.
pub async fn add(
    db: &mut Locked,
    decision: &str,
    these: &[GroupId],
    those: &[GroupId],
) -> sqlx::Result<()> {
    sqlx::query!(
        "INSERT INTO separations (decision, side, group_id, cluster_id, project_id)
         SELECT $1, side, id, cluster_id, project_id
         FROM (SELECT true, unnest($2::bigint[]) UNION ALL SELECT false, unnest($3::bigint[])) AS sides (side, id)
         JOIN groups USING (id)",
        decision,
        these as _,
        those as _
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// Takes one project off the side of the person who decided.
pub async fn remove(db: &mut Locked, decision: &str, project: ProjectId) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM separations WHERE decision = $1 AND side AND project_id = $2",
        decision,
        project.0
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}

/// The clusters that people have said are not the same as this one, going by groups in `projects`.
pub async fn kept_apart_from(
    db: &mut Db,
    cluster: ClusterId,
    projects: &ProjectSet,
) -> sqlx::Result<Vec<ClusterId>> {
    // `+ 0` selects the index `separations_by_cluster`.
    sqlx::query_scalar!(
        "SELECT DISTINCT there.cluster_id
         FROM (SELECT DISTINCT decision, side FROM separations WHERE cluster_id + 0 = $1 AND in_set(project_id, $2)) AS here
         JOIN separations there ON there.decision = here.decision AND there.side <> here.side
         WHERE in_set(there.project_id, $2)",
        cluster.0,
        projects.listed() as _
    )
    .fetch_all(db)
    .await
}
