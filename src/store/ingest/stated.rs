//! Crashes whose release was read from prose.

use super::stacks::{Packed, StackKey};
use crate::model::{CrashId, ReportId};
use crate::store::{Db, Locked};

pub async fn crashes_of(db: &mut Db, stack: &StackKey) -> sqlx::Result<Vec<(CrashId, ReportId)>> {
    sqlx::query!(
        "SELECT id, report_id FROM crashes
         WHERE group_id = $1 AND stack_hash = $2 AND release = $3 AND release_origin IN ('stated', 'issue')",
        stack.group_id.0,
        stack.stack_hash,
        stack.release
    )
    .map(|row| (row.id, row.report_id))
    .fetch_all(db)
    .await
}

/// Replaces all of a crash but its frames.
pub async fn set_detail(db: &mut Locked, crash: CrashId, packed: &Packed) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE crashes SET detail = $2 WHERE id = $1",
        crash.0,
        packed.detail
    )
    .execute(&mut **db)
    .await?;
    Ok(())
}
