//! Undoing a merge that was made before decisions were logged. Such a merge overwrote the moved
//! groups' triage, and kept a copy of it for this.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::model::{ClusterId, Decided, Share, Status, UserId};
use crate::store::Locked;
use crate::store::triage::decisions::{self, NewDecision};

/// Today's merges store only the cluster.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct StateBeforeMerge {
    pub cluster_id: ClusterId,
    status: Option<Status>,
    status_changed_at: Option<DateTime<Utc>>,
    resolved_at: Option<DateTime<Utc>>,
    fixed_in: Vec<String>,
    assignee_id: Option<UserId>,
    fixed_module: Option<String>,
    fixed_module_in: Vec<String>,
}

impl StateBeforeMerge {
    pub fn in_cluster(cluster_id: ClusterId) -> Self {
        Self {
            cluster_id,
            ..Self::default()
        }
    }

    /// Logs the stored triage again, but for what has been decided since the merge.
    pub async fn restore(
        self,
        db: &mut Locked,
        share: Share,
        merged_at: DateTime<Utc>,
    ) -> sqlx::Result<()> {
        let Some(status) = self.status else {
            return Ok(());
        };
        let status = Decided::Status {
            claimed_at: None,
            status: if self.resolved_at.is_some() {
                Status::Resolved
            } else {
                status
            },
            fixed_in: self.fixed_in,
            is_in_next_release: false,
        };
        let fix = self.fixed_module.map(|module| Decided::DependencyFix {
            module,
            versions: self.fixed_module_in,
        });
        let at = self
            .resolved_at
            .or(self.status_changed_at)
            .unwrap_or(merged_at);
        let logs = decisions::logs(db, share).await?;
        for decided in [status, Decided::Assignment(self.assignee_id)]
            .iter()
            .chain(&fix)
        {
            if !logs
                .iter()
                .flatten()
                .any(|later| later.at > merged_at && later.decided.replaces(decided))
            {
                decisions::append(
                    db,
                    share,
                    &NewDecision {
                        decided,
                        at,
                        issue: None,
                    },
                )
                .await?;
            }
        }
        Ok(())
    }
}
