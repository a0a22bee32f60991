//! Attaches a repository to a project, and says how its reading stands.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::{Action, Project, ProjectId, ProjectSet, SourceState};
use crate::remote::git::{Credential, parse_address};
use crate::store::issues::trackers;
use crate::store::source::{queue, repositories};
use crate::store::{self, Db, Locked};

#[derive(Default, Serialize, ToSchema)]
pub struct SourceStatus {
    pub state: SourceState,
    /// How many distinct stacks are still to be read. It is 0 once all are read and grouped again.
    pub pending: i64,
    /// This and `error` are null unless the caller may change the project.
    pub git_url: Option<String>,
    pub error: Option<String>,
    /// When it was last fetched, or the fetch failed.
    pub tried_at: Option<DateTime<Utc>>,
}

impl SourceStatus {
    /// Whether more is coming by itself.
    pub fn is_at_work(&self) -> bool {
        match self.state {
            SourceState::Fetching => true,
            SourceState::Failed => false,
            SourceState::None | SourceState::Ready => self.pending > 0,
        }
    }
}

/// `None` unless the caller may read the project's source.
pub async fn status(
    db: &mut Db,
    caller: &Caller,
    project: ProjectId,
) -> Result<Option<SourceStatus>> {
    if !caller.may_read_source(project) {
        return Ok(None);
    }
    // Read first: a fetch ends by making stacks due, so `ready` never comes with too low a count.
    let repository = repositories::of_project(db, project).await?;
    let mut status = SourceStatus {
        pending: queue::count(db, project).await?,
        ..SourceStatus::default()
    };
    if let Some(repository) = repository {
        (status.state, status.tried_at) = (repository.state, repository.tried_at);
        if caller.may(Action::Manage, project) {
            (status.git_url, status.error) = (Some(repository.git_url), repository.error);
        }
    }
    Ok(Some(status))
}

/// Attaches the repository at `address`, or detaches it if that is empty. With no address, changes
/// the token. An owner may choose one that a tracker of the project offers, and an administrator any.
pub(in crate::app) async fn change(
    app: &App,
    db: &mut Locked,
    caller: &Caller,
    project: &mut Project,
    address: Option<&str>,
    token: Option<&str>,
) -> Result<()> {
    let stored = repositories::of_project(db, project.id).await?;
    let token = validate::optional_line("token", token, 4000).in_field("git_token")?;
    let address = address.or(stored.as_ref().map(|it| it.git_url.as_str()));
    let Some(address) =
        validate::optional_line("repository's address", address, 1000).in_field("git_url")?
    else {
        if token.is_some() {
            return Err(Error::invalid("A token needs a repository's address."))
                .in_field("git_url");
        }
        repositories::detach(db, project.id).await?;
        return Ok(queue::start_backlog(db, project.id).await?);
    };
    let (mut git_url, in_address) = parse_address(&address)
        .map_err(Error::Invalid)
        .in_field("git_url")?;
    let credential = token.map(Credential::of_token).or(in_address);
    let plain = |url: &str| {
        url.trim_end_matches('/')
            .trim_end_matches(".git")
            .to_lowercase()
    };
    let offering = (trackers::list(db, &ProjectSet::of([project.id]))
        .await?
        .into_iter())
    .find(|tracker| tracker.is_connected && plain(&tracker.git_url()) == plain(&git_url))
    .filter(|_| credential.is_none());
    match &offering {
        Some(tracker) => git_url = tracker.git_url(),
        None if caller.is_admin() => {}
        None => {
            return Err(caller.refusal(
                "Only an administrator may choose a repository's address or token. An owner may use the repository of a connected tracker.",
            ));
        }
    }
    if credential.is_some() && !git_url.starts_with("http") {
        return Err(Error::invalid("A token goes only with an HTTP address."))
            .in_field("git_token");
    }
    let sealed = match credential {
        Some(credential) => Some(app.secret_key()?.seal(&store::to_json(&credential))),
        None => None,
    };
    // A stored token never goes to another address.
    if stored.is_none_or(|stored| stored.git_url != git_url) {
        repositories::detach(db, project.id).await?;
        queue::start_backlog(db, project.id).await?;
    }
    let tracker = offering.map(|tracker| tracker.id);
    repositories::attach(db, project.id, &git_url, sealed.as_deref(), tracker).await?;
    if project.repository_url.is_none() && git_url.starts_with("http") {
        project.repository_url = Some(git_url.trim_end_matches(".git").to_owned());
    }
    Ok(queue::wake(db, [project.id]).await?)
}
