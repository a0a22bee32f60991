//! The log of decisions. Whoever changes it leaves the share to be settled.
//!
//! `project_id + 0` keeps a search for a share's groups from walking all of the project's.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use crate::model::{Decided, DecisionId, DecisionKind, GroupId, IssueId, LoggedDecision, Share};
use crate::store::{Db, Locked};

pub struct NewDecision<'a> {
    pub decided: &'a Decided,
    pub at: DateTime<Utc>,
    /// The issue whose closing or reopening decided it.
    pub issue: Option<IssueId>,
}

/// Adds a decision to the log of each group of the share.
pub async fn append(
    db: &mut Locked,
    share: Share,
    new: &NewDecision<'_>,
) -> sqlx::Result<DecisionId> {
    let (status, versions, is_in_next_release, assignee, module) = match new.decided {
        Decided::Status {
            status,
            fixed_in,
            is_in_next_release,
            ..
        } => (
            Some(*status),
            &fixed_in[..],
            *is_in_next_release,
            None,
            None,
        ),
        Decided::Assignment(user) => (None, &[][..], false, *user, None),
        Decided::DependencyFix { module, versions } => {
            (None, &versions[..], false, None, Some(module))
        }
    };
    let claimed_at = match new.decided {
        Decided::Status { claimed_at, .. } => *claimed_at,
        _ => None,
    };
    let id = sqlx::query_scalar!(
        "WITH logged AS (
             INSERT INTO decisions (project_id, at, kind, status, versions, is_in_next_release, assignee_id, module, issue_id, claimed_at)
             VALUES ($2, $3, $4, $5, $6, $7, (SELECT id FROM users WHERE id = $8), $9, $10, $11) RETURNING id
         ), marked AS (
             UPDATE cluster_projects SET is_decided = true WHERE cluster_id = $1 AND project_id = $2
         ), listed AS (
             INSERT INTO group_decisions SELECT g.id, logged.id FROM groups g, logged WHERE cluster_id = $1 AND project_id + 0 = $2
         )
         SELECT id FROM logged",
        share.cluster_id.0,
        share.project_id.0,
        new.at,
        new.decided.kind() as _,
        status as _,
        versions,
        is_in_next_release,
        assignee as _,
        module,
        new.issue as _,
        claimed_at).fetch_one(&mut **db).await?;
    db.unsettled.insert(share);
    Ok(id)
}

/// Takes out of the share's logs what an issue decided, and what other issues decided by its `fix`.
pub async fn retract_issue(
    db: &mut Locked,
    share: Share,
    issue: IssueId,
    fix: Option<&str>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "DELETE FROM group_decisions l USING groups g, decisions d
         WHERE g.cluster_id = $1 AND g.project_id + 0 = $2 AND l.group_id = g.id AND d.id = l.decision_id
           AND (d.issue_id = $3 OR (d.issue_id IS NOT NULL AND $4 = ANY (d.versions)))",
        share.cluster_id.0,
        share.project_id.0,
        issue.0,
        fix
    )
    .execute(&mut **db)
    .await?;
    db.unsettled.insert(share);
    Ok(())
}

/// Adds the log of `from` to that of `to`, which is in `share`.
pub async fn copy_log(
    db: &mut Locked,
    from: GroupId,
    to: GroupId,
    share: Share,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH marked AS (UPDATE cluster_projects SET is_decided = true WHERE cluster_id = $3 AND project_id = $4)
         INSERT INTO group_decisions SELECT $2, decision_id FROM group_decisions WHERE group_id = $1
         ON CONFLICT DO NOTHING",
        from.0,
        to.0,
        share.cluster_id.0,
        share.project_id.0
    )
    .execute(&mut **db)
    .await?;
    db.unsettled.insert(share);
    Ok(())
}

/// The distinct logs of a share's groups, each oldest first.
pub async fn logs(db: &mut Db, share: Share) -> sqlx::Result<Vec<Vec<LoggedDecision>>> {
    let logs = sqlx::query_scalar!(
        r#"SELECT DISTINCT ARRAY(SELECT decision_id FROM group_decisions WHERE group_id = g.id ORDER BY 1)
               AS "log!: Vec<DecisionId>"
           FROM groups g WHERE cluster_id = $1 AND project_id + 0 = $2"#,
        share.cluster_id.0,
        share.project_id.0
    )
    .fetch_all(&mut *db)
    .await?;
    let ids = Vec::from_iter(logs.iter().flatten().copied().collect::<BTreeSet<_>>());
    let decisions = sqlx::query!(
        "SELECT id, at, kind, status, versions, is_in_next_release, claimed_at, assignee_id, module
         FROM decisions WHERE id = ANY ($1) ORDER BY id",
        ids as _
    )
    .map(|row| LoggedDecision {
        id: row.id,
        at: row.at,
        decided: match row.kind {
            DecisionKind::Status => Decided::Status {
                status: row.status.unwrap_or_default(),
                fixed_in: row.versions,
                is_in_next_release: row.is_in_next_release,
                claimed_at: row.claimed_at,
            },
            DecisionKind::Assignment => Decided::Assignment(row.assignee_id),
            DecisionKind::DependencyFix => Decided::DependencyFix {
                module: row.module.unwrap_or_default(),
                versions: row.versions,
            },
        },
    })
    .fetch_all(db)
    .await?;
    let entries = |log: &Vec<DecisionId>| {
        decisions
            .iter()
            .filter(|decision| log.binary_search(&decision.id).is_ok())
            .cloned()
            .collect()
    };
    Ok(logs.iter().map(entries).collect())
}
