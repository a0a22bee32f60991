//! A crash's source as one caller may see it.

use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout_at};
use utoipa::ToSchema;

use super::fetching::{blocking, shelf};
use super::reader::Subject;
use crate::app::{App, Caller, Result};
use crate::crash::{Crash, ReleaseOrigin};
use crate::model::code::{Lineage, SourceReading};
use crate::model::{Project, ProjectId, Revisions};
use crate::remote::git::is_mirror;
use crate::store::Db;
use crate::store::ingest::stacks::StackKey;
use crate::store::source::{readings, repositories};

/// How long a person at the paste form waits for source.
pub const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// git's own words may name a path or an address, which only owners see.
const UNREADABLE: &str = "The repository cannot be read. The project's settings say why.";

#[derive(Default, Serialize, ToSchema)]
pub struct SourceView {
    /// Empty for a caller who may not read the project's source.
    #[serde(flatten)]
    pub reading: SourceReading,
    /// Whether the stack has yet to be read against source.
    pub is_code_pending: bool,
    /// Why it could not be.
    pub code_error: Option<String>,
    /// Whether it was read against a repository, whatever came of that.
    #[serde(skip)]
    pub is_read: bool,
    /// Set for every caller, since a status follows from it.
    #[serde(skip)]
    pub revisions: Option<Revisions>,
    /// The same, since a cluster follows from it.
    #[serde(skip)]
    pub lineage: Option<Lineage>,
}

impl SourceView {
    /// The release that came with a crash, or else the one that its lines suggest.
    pub fn release_or_inferred(
        &self,
        release: Option<String>,
        origin: Option<ReleaseOrigin>,
    ) -> (Option<String>, Option<ReleaseOrigin>) {
        match self
            .reading
            .code
            .as_ref()
            .and_then(|code| code.inferred_release())
        {
            Some(inferred) if release.is_none() => {
                (Some(inferred.to_owned()), Some(ReleaseOrigin::Inferred))
            }
            _ => (release, origin),
        }
    }
}

/// What the job has found so far. `None` for a stack that it does not read.
pub async fn stored(
    db: &mut Db,
    caller: &Caller,
    project: ProjectId,
    key: &StackKey,
) -> Result<Option<SourceView>> {
    let Some(row) = readings::get(db, key).await? else {
        return Ok(None);
    };
    let mut view = SourceView {
        revisions: row.revisions,
        lineage: row.lineage,
        ..SourceView::default()
    };
    if caller.may_read_source(project) {
        (view.is_code_pending, view.code_error) = (row.reading.is_none(), row.error);
        view.reading = row.reading.unwrap_or_default();
        if view.reading == SourceReading::default() {
            let repository = repositories::of_project(db, project).await?;
            view.is_read = repository.is_some() && !view.is_code_pending;
            if view.is_code_pending && repository.is_some_and(|it| it.error.is_some()) {
                view.code_error = Some(UNREADABLE.into());
            }
        }
    }
    Ok(Some(view))
}

/// Reads a crash that is not stored. It is pending if that is not done by `deadline`.
pub async fn read_now(
    app: &App,
    caller: &Caller,
    project: &Project,
    (crash, release): (&Crash, Option<&str>),
    fixed_in: Vec<String>,
    deadline: Instant,
) -> Result<SourceView> {
    let pending = SourceView {
        is_code_pending: true,
        ..SourceView::default()
    };
    if !caller.may_read_source(project.id) || crash.frames.is_empty() {
        return Ok(SourceView::default());
    }
    let repository = repositories::of_project(&mut app.db().await?, project.id).await?;
    let shelf = shelf(app, project, repository.as_ref()).await?;
    match repository.as_ref().zip(shelf.repository.as_ref()) {
        None if shelf.proxy.is_none() => return Ok(SourceView::default()),
        Some((repository, folder)) if !repository.is_local() && !is_mirror(folder) => {
            return Ok(pending);
        }
        _ if Instant::now() >= deadline => return Ok(pending),
        _ => {}
    }
    let (crash, release) = (crash.clone(), release.map(str::to_owned));
    let reading = async {
        let permit = app.source.checks.clone().acquire_owned().await;
        blocking(move |is_wanted| {
            let _permit = permit;
            let subject = Subject {
                crash: &crash,
                release: release.as_deref(),
                seen_at: Some(Utc::now()),
                fixed_in: &fixed_in,
            };
            shelf.open(is_wanted, |reader| reader.read(subject))
        })
        .await
    };
    Ok(
        match timeout_at(deadline, reading).await.ok().transpose()? {
            Some(Ok(found)) => SourceView {
                reading: found.reading,
                revisions: found.revisions,
                lineage: found.lineage,
                code_error: found.error,
                is_read: repository.is_some(),
                is_code_pending: false,
            },
            Some(Err(_)) => SourceView {
                code_error: Some(UNREADABLE.into()),
                ..SourceView::default()
            },
            None => pending,
        },
    )
}

/// Waits a moment for the job to read a report that was just stored.
pub async fn wait_for_report(app: &App, report_id: &str) {
    let waiting = async {
        while readings::is_report_unread(&mut app.db().await?, report_id).await? {
            app.has_work.notify_one();
            sleep(LOOK_INTERVAL).await;
        }
        Result::<()>::Ok(())
    };
    // The report is safe, and its page says what is still to come.
    let _ = tokio::time::timeout(PATIENCE, waiting).await;
}
