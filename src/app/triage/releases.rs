//! Sets or corrects the release that a report is from.

use crate::app::ingest::new_report::NewCrash;
use crate::app::issues::quotations::recount;
use crate::app::{App, Caller, Error, Result, validate};
use crate::formats::redact::redact_in_place;
use crate::model::Action;
use crate::store::ingest::{crashes, reports};
use crate::store::issues::issue_texts;
use crate::store::projects;

/// With a blank `release`, each crash goes back to the one that its own text shows, if any.
pub async fn set_release(app: &App, caller: &Caller, report_id: &str, release: &str) -> Result<()> {
    caller.require_scope(Action::Triage)?;
    let mut release = validate::optional_line("release", Some(release), 100)?;
    if let Some(release) = &mut release {
        redact_in_place(release);
    }
    let mut db = app.lock.begin().await?;
    let report = reports::by_public_id(&mut db, report_id, &caller.visible())
        .await?
        .ok_or(Error::NotFound("report"))?;
    caller.require(Action::Triage, report.project_id)?;
    let project = projects::hold(&mut db, report.project_id)
        .await?
        .ok_or(Error::NotFound("report"))?;
    reports::set_release(&mut db, report.id, release.as_deref()).await?;
    for stored in crashes::of_reports(&mut db, &[report.id]).await? {
        let corrected = NewCrash::new(&project, stored.packed.unpack()?, release.as_deref());
        crashes::set_versions(&mut db, &[stored.id], &corrected.columns).await?;
    }
    if let Some(issue) = issue_texts::issue_of_report(&mut db, report.id).await? {
        recount(&mut db, issue).await?;
    }
    db.commit().await?;
    Ok(())
}
