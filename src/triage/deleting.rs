//! Deletes reports and projects for good, and drops texts that are past their retention.

use sqlx::PgConnection;

use super::moving::delete_crashes;
use super::{Action, Caller, Error, Result, Triage};
use crate::crash::LineSpan;
use crate::store::{crashes, issue_texts, lock, projects, reports};

/// Few enough that arriving reports do not wait long for the lock.
const REPORTS_AT_A_TIME: i64 = 1000;

impl Triage {
    pub async fn delete_report(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require_scope(Action::Manage)?;
        let mut db = lock::begin(&self.pool).await?;
        let report = reports::by_public_id(&mut db, id, &caller.visible())
            .await?
            .ok_or(Error::NotFound("report"))?;
        caller.require(Action::Manage, report.project_id)?;
        let issue = issue_texts::issue_of_report(&mut db, report.id).await?;
        delete_reports(&mut db, &[report.id]).await?;
        if let Some(issue) = issue {
            // A quotation of the deleted crash now counts in its place.
            super::issues::recount(&mut db, report.project_id, issue).await?;
        }
        Ok(db.commit().await?)
    }

    /// Goes on to the end even if the caller stops waiting.
    pub async fn delete_project(&self, caller: &Caller, id: &str) -> Result<()> {
        let project = caller
            .project(&mut *self.db().await?, id, Action::Manage)
            .await?
            .id;
        let pool = self.pool.clone();
        let deleting = tokio::spawn(async move {
            loop {
                let mut db = lock::begin(&pool).await?;
                let some = reports::ids_in_project(&mut db, project, REPORTS_AT_A_TIME).await?;
                delete_reports(&mut db, &some).await?;
                let is_last = some.len() < REPORTS_AT_A_TIME as usize;
                if is_last {
                    projects::delete(&mut db, project).await?;
                }
                db.commit().await?;
                if is_last {
                    return Ok(());
                }
            }
        });
        deleting.await?
    }

    /// Each crash keeps its own lines, so that it can still be regrouped.
    pub(super) async fn drop_old_texts(&self) -> Result<()> {
        loop {
            let due = reports::past_retention(
                &mut *self.db().await?,
                self.limits.retention_days,
                REPORTS_AT_A_TIME,
            )
            .await?;
            if due.is_empty() {
                return Ok(());
            }
            for report in due {
                let mut db = lock::begin(&self.pool).await?;
                let Some(text) = reports::text(&mut db, report).await? else {
                    continue;
                };
                for stored in crashes::of_reports(&mut db, &[report]).await? {
                    crashes::keep_source(
                        &mut db,
                        stored.id,
                        &excerpt(&text, &stored.crash()?.source_lines),
                    )
                    .await?;
                }
                reports::drop_text(&mut db, report).await?;
                db.commit().await?;
            }
        }
    }
}

/// Needs the lock.
pub(super) async fn delete_reports(db: &mut PgConnection, ids: &[i64]) -> sqlx::Result<()> {
    let their_crashes = crashes::ids_of_reports(db, ids).await?;
    delete_crashes(db, &their_crashes).await?;
    reports::delete(db, ids).await
}

fn excerpt(text: &str, spans: &[LineSpan]) -> String {
    let last = spans.iter().map(|span| span.last).max().unwrap_or(0);
    let is_wanted = |number: u32| {
        spans
            .iter()
            .any(|span| (span.first..=span.last).contains(&number))
    };
    let lines = (1..=last)
        .zip(text.split('\n'))
        .filter(|&(number, _)| is_wanted(number));
    lines.map(|(_, line)| line).collect::<Vec<_>>().join("\n")
}
