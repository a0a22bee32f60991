//! Applies today's rules to what is stored: reads every report again, then reviews every group.
//!
//! It works in short transactions beside live servers, and notes how far it got in each.

mod reread;
pub(super) mod review;

use serde::Serialize;
use sqlx::{Connection, PgConnection, Postgres, Transaction};

use super::{Result, Triage};
use crate::crash::RULES_VERSION;
use crate::store::regroup::Position;
use crate::store::{ProjectSet, database, groups, lock, regroup as progress};

const GROUPS_AT_A_TIME: i64 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MoveKind {
    /// Into a cluster that existed.
    Merge,
    /// Into a cluster of its own.
    Split,
}

/// A group's change of cluster.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Move {
    pub kind: MoveKind,
    pub project: String,
    pub culprit: Option<String>,
    pub from_cluster_id: String,
    pub to_cluster_id: String,
}

/// Told as the work goes on.
pub enum Progress {
    Started {
        reports: u64,
        groups: u64,
        is_resumed: bool,
    },
    ReadReports {
        read: u64,
        changed: u64,
    },
    ReviewedGroups(u64),
    Moved(Move),
}

struct Run {
    db: PgConnection,
    is_dry: bool,
    position: Position,
}

impl Run {
    /// A dry run has its tables to itself.
    async fn begin(db: &mut PgConnection, is_dry: bool) -> sqlx::Result<Transaction<'_, Postgres>> {
        let mut transaction = db.begin().await?;
        if !is_dry {
            lock::take(&mut transaction).await?;
        }
        Ok(transaction)
    }

    /// False once no group is left.
    async fn review_some_groups(&mut self, tell: &mut impl FnMut(Progress)) -> Result<bool> {
        let mut db = Self::begin(&mut self.db, self.is_dry).await?;
        let some = groups::after(
            &mut db,
            self.position.last_group_id,
            &ProjectSet::ALL,
            GROUPS_AT_A_TIME,
        )
        .await?;
        let mut moves = Vec::new();
        for stored in &some {
            moves.extend(review::review(&mut db, stored).await?);
            self.position.last_group_id = stored.group.id;
        }
        progress::save(&mut db, RULES_VERSION, self.position).await?;
        db.commit().await?;
        moves
            .into_iter()
            .for_each(|moved| tell(Progress::Moved(moved)));
        tell(Progress::ReviewedGroups(some.len() as u64));
        Ok(!some.is_empty())
    }
}

impl Triage {
    /// A dry run does the very same work on temporary copies of the tables.
    pub async fn regroup(&self, is_dry: bool, mut tell: impl FnMut(Progress)) -> Result<()> {
        let mut db = database::writer_pool(&self.pool).acquire().await?.detach();
        if is_dry {
            progress::work_on_copies(&mut db).await?;
        }
        let saved = progress::position(&mut db, RULES_VERSION).await?;
        let position = saved.unwrap_or_default();
        let left = progress::left(&mut db, position).await?;
        tell(Progress::Started {
            reports: left.reports.unsigned_abs(),
            groups: left.groups.unsigned_abs(),
            is_resumed: saved.is_some(),
        });
        let mut run = Run {
            db,
            is_dry,
            position,
        };
        while run.position.last_report_id < left.newest_report_id
            && run.reread_some_reports(&mut tell).await?
        {}
        while run.review_some_groups(&mut tell).await? {}
        progress::finish(&mut run.db).await?;
        Ok(run.db.close().await?)
    }
}
