//! One tracker: its state, settings and comments, and its import with the duplicates found.

use askama::Template;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use crate::app::issues::review::{IssuesOfBug, LikelyFixed, Review};
use crate::app::issues::tracker_settings::{TrackerChange, TrackerSettings};
use crate::app::issues::tracker_view::TrackerView;
use crate::app::projects::settings::ProjectChange;
use crate::app::source::settings::SourceStatus;
use crate::app::{Caller, Error, InField, Result, issues, projects};
use crate::model::{Mode, SourceState, TrackerKind};
use crate::remote::trackers::github_app::GithubApp;
use crate::render::html;
use crate::store::issues::TrackerComment;
use crate::store::jobs::JobState;
use crate::web::forms::{Fields, Outcome};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
use crate::web::pages::words::{CountWords, TextWords, TimeWords};
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/trackers/{id}", get(show).post(act))
        .route("/trackers/{id}/import", get(show_import))
        .route("/projects/{id}/duplicates", get(show_duplicates))
}

#[derive(Template)]
#[template(path = "settings/tracker.html")]
struct TrackerPage<'a> {
    layout: Layout,
    origin: &'a str,
    tracker: TrackerView,
    source: SourceStatus,
    is_code_public: bool,
    comments: Vec<TrackerComment>,
}

fn mode_name(mode: &Mode) -> &'static str {
    match mode {
        Mode::Read => "read",
        Mode::DryRun => "dry_run",
        Mode::Comment => "comment",
    }
}

async fn source_of(app: &WebApp, caller: &Caller, tracker: &TrackerView) -> Result<SourceStatus> {
    let project = projects::project(app, caller, &tracker.project_id).await?;
    Ok(project.source.unwrap_or_default())
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
) -> Result<Response> {
    let tracker = issues::tracker_view(&app, &caller, &id).await?;
    let project = projects::project(&app, &caller, &tracker.project_id).await?;
    render(&TrackerPage {
        layout: Layout::new(&caller),
        origin: &client.origin,
        is_code_public: project.is_code_public,
        source: project.source.unwrap_or_default(),
        tracker,
        comments: issues::tracker_comments(&app, &caller, &id).await?,
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SettingsForm {
    token: Option<String>,
    app_id: String,
    private_key: String,
    webhook_secret: Option<String>,
    mode: Option<Mode>,
    duplicate_label: Option<String>,
    regression_label: Option<String>,
    posts_per_hour: Option<String>,
    says_likely_fixed: Option<String>,
    asks_for_trace: Option<String>,
}

impl SettingsForm {
    fn only_edited(self, fields: &Fields) -> Self {
        Self {
            mode: self.mode.filter(|_| fields.is_edited("mode")),
            duplicate_label: self
                .duplicate_label
                .filter(|_| fields.is_edited("duplicate_label")),
            regression_label: self
                .regression_label
                .filter(|_| fields.is_edited("regression_label")),
            posts_per_hour: self
                .posts_per_hour
                .filter(|_| fields.is_edited("posts_per_hour")),
            says_likely_fixed: self
                .says_likely_fixed
                .filter(|_| fields.is_edited("says_likely_fixed")),
            asks_for_trace: self
                .asks_for_trace
                .filter(|_| fields.is_edited("asks_for_trace")),
            ..self
        }
    }

    pub(super) fn read(self) -> Result<TrackerSettings> {
        let posts_per_hour = self
            .posts_per_hour
            .map(|typed| typed.trim().parse())
            .transpose();
        let (app_id, private_key) = (self.app_id, self.private_key);
        let has_app = !(app_id.trim().is_empty() && private_key.trim().is_empty());
        Ok(TrackerSettings {
            token: self.token,
            github_app: has_app.then_some(GithubApp {
                app_id,
                private_key,
            }),
            webhook_secret: self.webhook_secret,
            mode: self.mode,
            says_likely_fixed: self.says_likely_fixed.map(|it| it == "true"),
            asks_for_trace: self.asks_for_trace.map(|it| it == "true"),
            duplicate_label: self.duplicate_label,
            regression_label: self.regression_label,
            posts_per_hour: posts_per_hour
                .map_err(|_| Error::invalid("The cap is a number of posts."))
                .in_field("posts_per_hour")?,
        })
    }
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Settings {
        api_url: Option<String>,
        #[serde(flatten)]
        form: Box<SettingsForm>,
    },
    DeleteVanished,
    Test,
    Poll,
    Import,
    UseRepository,
    Disconnect,
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    fields: Fields,
    Form(act): Form<Act>,
) -> Result<Response> {
    let page = format!("/trackers/{id}");
    let text = match act {
        Act::Settings { api_url, form } => {
            let change = TrackerChange {
                api_url: api_url.filter(|_| fields.is_edited("api_url")),
                settings: form.only_edited(&fields).read()?,
            };
            issues::change_tracker(&app, &caller, &id, change).await?;
            "Saved."
        }
        Act::DeleteVanished => {
            issues::delete_vanished(&app, &caller, &id).await?;
            "Queued. Each issue is asked for once more, and its reports are deleted if it is gone."
        }
        Act::Test => match issues::test_connection(&app, &caller, &id).await? {
            test if test.ok => return Ok(Outcome::done(&page, &test.detail).into_response()),
            test => return Err(Error::Conflict(test.detail)),
        },
        Act::Poll => {
            issues::read_tracker_now(&app, &caller, &id, false).await?;
            "Queued."
        }
        Act::Import => {
            issues::read_tracker_now(&app, &caller, &id, true).await?;
            return Ok(Redirect::to(&format!("{page}/import")).into_response());
        }
        Act::UseRepository => {
            let tracker = issues::tracker_view(&app, &caller, &id).await?;
            let change = ProjectChange {
                git_url: tracker.git_url,
                ..ProjectChange::default()
            };
            projects::change_project(&app, &caller, &tracker.project_id, change).await?;
            return Ok(Redirect::to(&format!("{page}/import")).into_response());
        }
        Act::Disconnect => {
            issues::disconnect_tracker(&app, &caller, &id).await?;
            "Disconnected. The credentials are deleted, and the reports stay."
        }
    };
    Ok(Outcome::done(&page, text).into_response())
}

#[derive(Template)]
#[template(path = "settings/import.html")]
struct ImportPage {
    layout: Layout,
    tracker: TrackerView,
    source: SourceStatus,
    duplicates: Vec<IssuesOfBug>,
    likely_fixed: Vec<LikelyFixed>,
}

/// Reloads itself while the import runs, and while its crashes are read against source.
async fn show_import(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let tracker = issues::tracker_view(&app, &caller, &id).await?;
    let source = source_of(&app, &caller, &tracker).await?;
    let is_at_work = tracker.import.is_some() && !tracker.has_stopped() || source.is_at_work();
    let reload = is_at_work.then_some([(header::REFRESH, "3")]);
    let (duplicates, likely_fixed) = match tracker.import {
        Some(_) => Default::default(),
        None => (
            issues::duplicate_issues(&app, &caller, &id).await?,
            issues::likely_fixed_issues(&app, &caller, &id).await?,
        ),
    };
    let page = ImportPage {
        layout: Layout::new(&caller),
        tracker,
        source,
        duplicates,
        likely_fixed,
    };
    Ok((reload, render(&page)?).into_response())
}

#[derive(Template)]
#[template(path = "issues/duplicates.html")]
struct DuplicatesPage {
    layout: Layout,
    project: String,
    reviews: Vec<Review>,
}

/// The import's lists, for triagers, who may not see a tracker's settings.
async fn show_duplicates(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let (project, reviews) = issues::review_of_project(&app, &caller, &id).await?;
    render(&DuplicatesPage {
        layout: Layout::new(&caller),
        project,
        reviews,
    })
}
