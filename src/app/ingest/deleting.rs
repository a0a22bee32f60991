//! Deletes a report for good, and drops texts that are past their retention.

use super::moving::delete_reports;
use crate::app::issues::quotations::recount;
use crate::app::{App, Caller, Error, Result};
use crate::crash::LineSpan;
use crate::model::Action;
use crate::store::ingest::{crashes, reports};
use crate::store::issues::issue_texts;
use crate::store::projects;

const REPORTS_AT_A_TIME: i64 = 1000;

pub async fn delete_report(app: &App, caller: &Caller, id: &str) -> Result<()> {
    caller.require_scope(Action::Manage)?;
    let mut db = app.lock.begin().await?;
    let report = reports::by_public_id(&mut db, id, &caller.visible())
        .await?
        .ok_or(Error::NotFound("report"))?;
    caller.require(Action::Manage, report.project_id)?;
    projects::hold(&mut db, report.project_id).await?;
    let issue = issue_texts::issue_of_report(&mut db, report.id).await?;
    delete_reports(&mut db, &[report.id]).await?;
    if let Some(issue) = issue {
        // A quotation of the deleted crash now counts in its place.
        recount(&mut db, issue).await?;
    }
    db.commit().await?;
    Ok(())
}

/// Each crash keeps its own lines, so that it can still be regrouped.
pub(in crate::app) async fn drop_old_texts(app: &App) -> Result<()> {
    loop {
        let due = reports::past_retention(
            &mut app.db().await?,
            app.limits.retention_days,
            REPORTS_AT_A_TIME,
        )
        .await?;
        if due.is_empty() {
            return Ok(());
        }
        for report in due {
            let mut db = app.lock.begin().await?;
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
