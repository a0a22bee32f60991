//! One tracker: its state, settings and comments, and its import with the duplicates found.

use askama::Template;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::outcome::Outcome;
use crate::app::issues::links::Duplicates;
use crate::app::issues::tracker_settings::TrackerSettings;
use crate::app::issues::tracker_view::TrackerView;
use crate::app::{Caller, Error, Result, issues};
use crate::model::{Mode, TrackerKind};
use crate::remote::trackers::github_app::GithubApp;
use crate::store::issues::TrackerComment;
use crate::store::jobs::JobState;
use crate::web::pages::layout::Layout;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/trackers/{id}", get(show).post(act))
        .route("/trackers/{id}/import", get(show_import))
}

#[derive(Template)]
#[template(path = "settings/tracker.html")]
struct TrackerPage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    origin: &'a str,
    tracker: TrackerView,
    comments: Vec<TrackerComment>,
}

pub(super) async fn page(
    app: &WebApp,
    caller: &Caller,
    client: &Client,
    id: &str,
    outcome: Outcome,
) -> Result<Response> {
    outcome.render(&TrackerPage {
        layout: Layout::new(caller),
        outcome: &outcome,
        origin: &client.origin,
        tracker: issues::tracker_view(app, caller, id).await?,
        comments: issues::tracker_comments(app, caller, id).await?,
    })
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
) -> Result<Response> {
    page(&app, &caller, &client, &id, Outcome::Nothing).await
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
}

impl SettingsForm {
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
            duplicate_label: self.duplicate_label,
            regression_label: self.regression_label,
            posts_per_hour: posts_per_hour
                .map_err(|_| Error::invalid("The cap is a number of posts."))?,
        })
    }
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Settings(Box<SettingsForm>),
    Test,
    Poll,
    Import,
    Disconnect,
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
    Form(act): Form<Act>,
) -> Result<Response> {
    let is_import = matches!(act, Act::Import);
    let done = async {
        Ok(Outcome::Done(match act {
            Act::Settings(form) => {
                issues::change_tracker(&app, &caller, &id, form.read()?).await?;
                "Saved."
            }
            Act::Test => match issues::test_connection(&app, &caller, &id).await? {
                test if test.ok => "The connection works: panicle can read the issues.",
                test => return Err(Error::Conflict(test.detail)),
            },
            Act::Poll | Act::Import => {
                issues::read_tracker_now(&app, &caller, &id, is_import).await?;
                "Queued."
            }
            Act::Disconnect => {
                issues::disconnect_tracker(&app, &caller, &id).await?;
                "Disconnected. The credentials are deleted, and the reports stay."
            }
        }))
    };
    match Outcome::of(done.await)? {
        Outcome::Done(_) if is_import => {
            Ok(Redirect::to(&format!("/trackers/{id}/import")).into_response())
        }
        outcome => page(&app, &caller, &client, &id, outcome).await,
    }
}

#[derive(Template)]
#[template(path = "settings/import.html")]
struct ImportPage {
    layout: Layout,
    tracker: TrackerView,
    duplicates: Vec<Duplicates>,
}

/// Reloads itself while the import runs.
async fn show_import(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let tracker = issues::tracker_view(&app, &caller, &id).await?;
    let has_failed = tracker
        .sync
        .as_ref()
        .is_some_and(|job| job.state == JobState::Failed);
    let reload = (tracker.import.is_some() && !has_failed).then_some([(header::REFRESH, "3")]);
    let duplicates = match tracker.import {
        Some(_) => Vec::new(),
        None => issues::duplicate_issues(&app, &caller, &id).await?,
    };
    let page = ImportPage {
        layout: Layout::new(&caller),
        tracker,
        duplicates,
    };
    Ok((reload, crate::web::pages::respond::render(&page)?).into_response())
}
