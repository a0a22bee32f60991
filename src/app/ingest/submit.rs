//! Stores a submitted report.

use super::intake::Upload;
use super::new_report::{Details, NewReport};
use crate::app::access::rates::count_report;
use crate::app::browse::report_view::{Depth, ReportView, view_of_new, view_of_stored};
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::{Action, Project};
use crate::store::ingest::reports;
use crate::store::projects;

pub struct Submission {
    pub project: String,
    pub details: Details,
    pub upload: Upload,
}

/// Returns once the report is committed and clustered.
pub async fn submit(
    app: &App,
    caller: &Caller,
    submission: Submission,
    depth: Depth,
) -> Result<ReportView> {
    let name = validate::project_name(&submission.project).in_field("project")?;
    let mut details = submission.details.validated()?;
    let existing = project_to_submit_to(app, caller, &name, depth).await?;
    count_report(app, caller).await?;
    let unsaved = Project::unsaved(&name);
    let rules_from = existing.as_ref().unwrap_or(&unsaved);
    details.redact(&*app.intake.patterns.of(rules_from)?);
    let read = app.intake.read(submission.upload, rules_from).await?;
    // Only now, so that a refused report leaves no project behind.
    let project = match existing {
        Some(project) => project,
        None => create_project_unless_there(app, &name).await?,
    };
    let report = app
        .intake
        .work(read.text.len(), || NewReport::new(project, details, read))
        .await?;
    match app.writer.commit(report).await? {
        (report, Some(stored)) => view_of_new(app, caller, report, stored, depth).await,
        (report, None) => view_of_repeat(app, caller, report, depth).await,
    }
}

/// `None` for a project that does not exist and that the caller may create.
pub(in crate::app) async fn project_to_submit_to(
    app: &App,
    caller: &Caller,
    name: &str,
    depth: Depth,
) -> Result<Option<Project>> {
    caller.require_scope(Action::Submit)?;
    let find = async {
        projects::by_name(&mut app.db().await?, name)
            .await?
            .ok_or(Error::NotFound("project"))
    };
    let found = match depth {
        Depth::Minimal => app.recent_projects.get_or(name.to_owned(), find).await,
        Depth::Full => find.await,
    };
    match found {
        Ok(project) => caller
            .require(Action::Submit, project.id)
            .map(|()| Some(project)),
        Err(Error::NotFound(_)) if caller.may_create_project_by_submitting() => Ok(None),
        Err(error) => Err(error),
    }
}

pub(in crate::app) async fn create_project_unless_there(app: &App, name: &str) -> Result<Project> {
    let db = &mut app.db().await?;
    let project = projects::find_or_create(db, name).await?;
    project.ok_or(Error::NotFound("project"))
}

async fn view_of_repeat(
    app: &App,
    caller: &Caller,
    report: NewReport,
    depth: Depth,
) -> Result<ReportView> {
    let key = report
        .details
        .idempotency_key
        .as_deref()
        .unwrap_or_default();
    let stored = reports::by_idempotency_key(&mut app.db().await?, report.project.id, key).await?;
    if stored.text_hash.as_deref() != report.text_hash.as_ref().map(|hash| &hash[..])
        || stored.release != report.details.release
    {
        return Err(Error::invalid(
            "This Idempotency-Key was used for a different report.",
        ));
    }
    drop(report);
    Ok(ReportView {
        is_retry: true,
        ..view_of_stored(app, caller, stored, depth).await?
    })
}
