//! Stores a submitted report.

use super::filing::{Details, Filing};
use super::intake::Upload;
use super::report_view::{Depth, ReportView};
use super::{Action, Caller, Error, Result, Triage, validate};
use crate::store::projects::{self, Project};
use crate::store::reports;

pub struct Submission {
    pub project: String,
    pub details: Details,
    pub upload: Upload,
}

impl Triage {
    /// Returns once the report is committed and clustered.
    pub async fn submit(
        &self,
        caller: &Caller,
        submission: Submission,
        depth: Depth,
    ) -> Result<ReportView> {
        let name = validate::project_name(&submission.project)?;
        let details = submission.details.validated()?;
        let existing = self.project_to_submit_to(caller, &name, depth).await?;
        self.count_report(caller).await?;
        let digest = self.intake.digest(submission.upload).await?;
        // Only now, so that a refused report leaves no project behind.
        let project = match existing {
            Some(project) => project,
            None => self.create_project_unless_there(&name).await?,
        };
        let filing = self
            .intake
            .work(digest.text.len(), || Filing::new(project, details, digest))
            .await?;
        match self.batcher.commit(filing).await? {
            (filing, Some(filed)) => self.view_of_filed(caller, filing, filed, depth).await,
            (filing, None) => self.view_of_repeat(caller, filing, depth).await,
        }
    }

    /// `None` for a project that does not exist and that the caller may create.
    async fn project_to_submit_to(
        &self,
        caller: &Caller,
        name: &str,
        depth: Depth,
    ) -> Result<Option<Project>> {
        caller.require_scope(Action::Submit)?;
        let find = async {
            projects::by_name(&mut *self.db().await?, name)
                .await?
                .ok_or(Error::NotFound("project"))
        };
        let found = match depth {
            Depth::Minimal => self.recent_projects.get_or(name.to_owned(), find).await,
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

    pub(super) async fn create_project_unless_there(&self, name: &str) -> Result<Project> {
        let db = &mut *self.db().await?;
        match projects::create(db, name).await? {
            Some(project) => Ok(project),
            None => projects::by_name(db, name)
                .await?
                .ok_or(Error::NotFound("project")),
        }
    }

    async fn view_of_repeat(
        &self,
        caller: &Caller,
        filing: Filing,
        depth: Depth,
    ) -> Result<ReportView> {
        let key = filing
            .details
            .idempotency_key
            .as_deref()
            .unwrap_or_default();
        let stored =
            reports::by_idempotency_key(&mut *self.db().await?, filing.project.id, key).await?;
        if stored.text_hash.as_deref() != filing.text_hash.as_ref().map(|hash| &hash[..])
            || stored.release != filing.details.release
        {
            return Err(Error::invalid(
                "This Idempotency-Key was used for a different report.",
            ));
        }
        drop(filing);
        self.view_of_stored(caller, stored, depth).await
    }
}
