//! Counts a trace once, however often an issue quotes it.

use crate::model::{GroupId, IssueId};
use crate::store::Locked;
use crate::store::ingest::crashes;
use crate::store::issues::issue_texts::{self, IssueCrash};

/// Counts those of an issue's crashes that quote no earlier text, and gives them all.
pub async fn recount(db: &mut Locked, issue: IssueId) -> sqlx::Result<Vec<IssueCrash>> {
    let mut all = issue_texts::crashes(db, issue).await?;
    let mut changed = Vec::new();
    for index in 0..all.len() {
        let counts = !(all[..index].iter()).any(|earlier| quotes(&all[index], earlier));
        if std::mem::replace(&mut all[index].counted, counts) != counts {
            changed.push(all[index].id);
        }
    }
    if !changed.is_empty() {
        crashes::toggle_counted(db, &changed).await?;
    }
    Ok(all)
}

/// The same bug from another release is news, not a quotation.
fn quotes(crash: &IssueCrash, earlier: &IssueCrash) -> bool {
    crash.report_id != earlier.report_id
        && crash.cluster_id.is_some()
        && crash.cluster_id == earlier.cluster_id
        && (crash.release.is_none() || crash.release == earlier.release)
}

/// After groups changed cluster: a crash quotes another only within one cluster.
pub async fn recount_in(db: &mut Locked, groups: &[GroupId]) -> sqlx::Result<()> {
    for issue in issue_texts::with_crashes_in(db, groups).await? {
        recount(db, issue).await?;
    }
    Ok(())
}
