//! What people choose about a tracker.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::tracker_access::{connected_tracker, find_tracker};
use super::tracker_view::{TrackerView, tracker_view};
use crate::app::access::secrets::new_secret;
use crate::app::jobs::task::Task;
use crate::app::{App, Caller, Error, InField, Result, validate};
use crate::model::{Action, Mode, Project, Tracker, TrackerKind};
use crate::postgres::secret_key::SecretKey;
use crate::remote::trackers::client::TrackerCredential;
use crate::remote::trackers::github_app::GithubApp;
use crate::remote::trackers::{GITHUB_API, hosted_github_api};
use crate::store::issues::{self, trackers};
use crate::store::{self, Db, jobs, projects};

const GITLAB_API: &str = "https://gitlab.com/api/v4";
const MOST_POSTS_PER_HOUR: i32 = 10_000;

#[derive(Deserialize, ToSchema)]
pub struct NewTracker {
    /// A project's name. An administrator may name a new one.
    pub project: String,
    pub kind: TrackerKind,
    /// Such as `https://git.example.com/api/v1`; only an administrator may choose it. The default
    /// is that of github.com or gitlab.com.
    pub api_url: Option<String>,
    /// `owner/name`; for GitLab, the project's path or id.
    pub repository: String,
    #[serde(flatten)]
    pub settings: TrackerSettings,
}

/// A part that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
pub struct TrackerSettings {
    pub token: Option<String>,
    /// Instead of a token.
    pub github_app: Option<GithubApp>,
    /// Made for a new tracker if left out.
    pub webhook_secret: Option<String>,
    pub mode: Option<Mode>,
    /// Added to an issue whose crash was reported before. Empty for none.
    pub duplicate_label: Option<String>,
    /// Added to an issue whose bug came back. Empty for none.
    pub regression_label: Option<String>,
    /// The most new comments in an hour.
    pub posts_per_hour: Option<i32>,
    /// Whether a comment may say that the source shows a likely fix. It takes `is_code_public` on
    /// the project too. On by default.
    pub says_likely_fixed: Option<bool>,
    /// Whether to ask for the whole trace when an issue has only a panic's message. Off by default.
    pub asks_for_trace: Option<bool>,
}

#[derive(Default, Deserialize, ToSchema)]
pub struct TrackerChange {
    /// Another path on the same server, as to add a missing `/api/v1`. It takes an administrator.
    pub api_url: Option<String>,
    #[serde(flatten)]
    pub settings: TrackerSettings,
}

#[derive(Serialize, ToSchema)]
pub struct ConnectedTracker {
    #[serde(flatten)]
    pub tracker: TrackerView,
    /// Shown once, if it had to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_secret: Option<String>,
}

/// Queues the import.
pub async fn connect_tracker(
    app: &App,
    caller: &Caller,
    mut new: NewTracker,
) -> Result<ConnectedTracker> {
    caller.require_scope(Action::Manage)?;
    let api_url = api_url(caller, new.kind, new.api_url.as_deref()).in_field("api_url")?;
    let repository = repository_name(new.kind, &new.repository).in_field("repository")?;
    let made_secret = blank_is_none(&new.settings.webhook_secret)
        .is_none()
        .then(new_secret);
    new.settings.webhook_secret = made_secret.clone().or(new.settings.webhook_secret);
    new.settings.mode.get_or_insert_default();

    let mut db = app.pool.begin().await?;
    let project = managed_project(&mut db, caller, &new.project).await?;
    projects::lock_settings(&mut db, project.id).await?;
    let mut tracker =
        trackers::find_or_create(&mut db, project.id, new.kind, &api_url, &repository).await?;
    if tracker.is_connected {
        return Err(Error::conflict(format!(
            "{repository} is connected to this project already."
        )))
        .in_field("repository");
    }
    tracker.is_connected = true;
    tracker.answers_from = Utc::now();
    new.settings.apply(&mut tracker, app.secret_key()?)?;
    trackers::save_settings(&mut db, &tracker).await?;
    trackers::want_import(&mut db, tracker.id).await?;
    Task::Sync.queue(&mut db, &tracker).await?;
    db.commit().await?;
    drop(db);
    app.has_work.notify_one();
    let tracker = tracker_view(app, caller, &tracker.public_id).await?;
    Ok(ConnectedTracker {
        tracker,
        webhook_secret: made_secret,
    })
}

/// The row that issues read from a file belong to. Its address is never called.
pub async fn tracker_for_file(
    app: &App,
    caller: &Caller,
    project: &str,
    api_url: &str,
    repository: &str,
) -> Result<Tracker> {
    let repository = validate::line("repository", repository, 300)?;
    let db = &mut app.db().await?;
    let project = managed_project(db, caller, project).await?;
    Ok(trackers::find_or_create(db, project.id, TrackerKind::Github, api_url, &repository).await?)
}

/// The address cannot move to another server, so a stored credential never goes anywhere else.
pub async fn change_tracker(
    app: &App,
    caller: &Caller,
    id: &str,
    TrackerChange {
        api_url: chosen,
        settings,
    }: TrackerChange,
) -> Result<()> {
    let Tracker { id, project_id, .. } = connected_tracker(app, caller, id).await?;
    let mut db = app.pool.begin().await?;
    projects::lock_settings(&mut db, project_id).await?;
    let tracker = trackers::by_id(&mut db, id)
        .await?
        .filter(|tracker| tracker.is_connected);
    let mut tracker = tracker.ok_or(Error::NotFound("tracker"))?;
    if let Some(chosen) = blank_is_none(&chosen).filter(|&it| it != tracker.api_url) {
        let mended = api_url(caller, tracker.kind, Some(chosen)).in_field("api_url")?;
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        if origin(&mended) != origin(&tracker.api_url) {
            let why = "Only the address's path can be changed. For another server, disconnect and connect again.";
            return Err(Error::invalid(why)).in_field("api_url");
        }
        tracker.api_url = mended;
    }
    // Turning comments on must not answer all the issues of a long dry run at once.
    if settings.mode.is_some_and(|mode| mode != tracker.mode) {
        tracker.answers_from = Utc::now();
        issues::drop_drafts(&mut db, id).await?;
    }
    settings.apply(&mut tracker, app.secret_key()?)?;
    trackers::save_settings(&mut db, &tracker).await?;
    jobs::retry(&mut db, None, Some(id)).await?;
    Ok(db.commit().await?)
}

/// Forgets the credentials and the queued work. Reports and links stay.
pub async fn disconnect_tracker(app: &App, caller: &Caller, id: &str) -> Result<()> {
    let tracker = Tracker {
        is_connected: false,
        credential: None,
        webhook_secret: None,
        mode: Mode::Read,
        ..find_tracker(app, caller, id, Action::Manage).await?
    };
    let mut db = app.pool.begin().await?;
    projects::lock_settings(&mut db, tracker.project_id).await?;
    trackers::save_settings(&mut db, &tracker).await?;
    issues::drop_drafts(&mut db, tracker.id).await?;
    jobs::cancel(&mut db, tracker.id).await?;
    Ok(db.commit().await?)
}

async fn managed_project(db: &mut Db, caller: &Caller, name: &str) -> Result<Project> {
    let name = validate::project_name(name)?;
    if caller.is_admin() {
        projects::find_or_create(db, &name).await?;
    }
    caller.project_named(db, &name, Action::Manage).await
}

impl TrackerSettings {
    fn apply(self, tracker: &mut Tracker, key: &SecretKey) -> Result<()> {
        if let Some(Err(unusable)) = self.github_app.as_ref().map(GithubApp::jwt) {
            return Err(Error::invalid(unusable.to_string())).in_field("private_key");
        }
        let credential = match (blank_is_none(&self.token), self.github_app) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid("Give a token or a GitHub App, not both."))
                    .in_field("token");
            }
            (Some(token), None) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(Error::invalid(
                    "The token holds a space or a character that no token has.",
                ))
                .in_field("token");
            }
            (Some(token), None) => Some(TrackerCredential::Token(validate::line(
                "token", token, 4000,
            )?)),
            (None, Some(_)) if tracker.kind != TrackerKind::Github => {
                return Err(Error::invalid(
                    "A GitHub App goes only with the kind `github`.",
                ));
            }
            (None, Some(given)) => {
                let app_id = validate::line("App ID", &given.app_id, 100).in_field("app_id")?;
                Some(TrackerCredential::GithubApp(GithubApp { app_id, ..given }))
            }
            (None, None) => None,
        };
        if let Some(credential) = credential {
            tracker.credential = Some(key.seal(&store::to_json(&credential)));
        }
        if let Some(secret) = blank_is_none(&self.webhook_secret) {
            tracker.webhook_secret =
                Some(key.seal(
                    &validate::line("webhook secret", secret, 1000).in_field("webhook_secret")?,
                ));
        }
        tracker.mode = self.mode.unwrap_or(tracker.mode);
        if tracker.mode == Mode::Comment && tracker.credential.is_none() {
            return Err(Error::invalid("The mode `comment` needs a token.")).in_field("token");
        }
        for (field, chosen, label) in [
            (
                "duplicate_label",
                self.duplicate_label,
                &mut tracker.duplicate_label,
            ),
            (
                "regression_label",
                self.regression_label,
                &mut tracker.regression_label,
            ),
        ] {
            if chosen.is_some() {
                *label = validate::optional_line("label", chosen.as_deref(), 50).in_field(field)?;
            }
        }
        tracker.says_likely_fixed = self.says_likely_fixed.unwrap_or(tracker.says_likely_fixed);
        tracker.asks_for_trace = self.asks_for_trace.unwrap_or(tracker.asks_for_trace);
        tracker.posts_per_hour = self.posts_per_hour.unwrap_or(tracker.posts_per_hour);
        if !(1..=MOST_POSTS_PER_HOUR).contains(&tracker.posts_per_hour) {
            return Err(Error::invalid(format!(
                "The cap is 1 to {MOST_POSTS_PER_HOUR} posts an hour."
            )))
            .in_field("posts_per_hour");
        }
        Ok(())
    }
}

fn blank_is_none(value: &Option<String>) -> Option<&str> {
    value
        .as_deref()
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

/// The server calls this address, so only an administrator may choose it.
fn api_url(caller: &Caller, kind: TrackerKind, chosen: Option<&str>) -> Result<String> {
    let usual = match kind {
        TrackerKind::Github => Some(GITHUB_API),
        TrackerKind::Gitlab => Some(GITLAB_API),
        TrackerKind::Gitea => None,
    };
    let chosen = validate::optional_web_address("API address", chosen)?;
    let hosted = (chosen.as_deref().filter(|_| kind == TrackerKind::Github))
        .and_then(|url| hosted_github_api(Url::parse(url).ok()?.host_str()?));
    let chosen = hosted.or(chosen);
    let url = chosen
        .as_deref()
        .map(|url| url.trim_end_matches('/'))
        .or(usual);
    let url = url.ok_or_else(|| {
        Error::invalid("Gitea needs an API address, such as https://git.example.com/api/v1.")
    })?;
    if Some(url) != usual && !caller.is_admin() {
        return Err(caller.refusal("Only an administrator may choose an API address."));
    }
    if url.contains(['?', '#']) {
        return Err(Error::invalid("The API address may hold no `?` or `#`."));
    }
    Ok(url.to_owned())
}

fn repository_name(kind: TrackerKind, name: &str) -> Result<String> {
    let name = validate::line("repository", name, 300)?;
    if kind.is_repository_name(&name) {
        Ok(name)
    } else {
        Err(Error::invalid("Give the repository as `owner/name`."))
    }
}
