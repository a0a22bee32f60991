//! A project's trackers and unfinished jobs.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::tracker::SettingsForm;
use crate::app::issues::tracker_settings::NewTracker;
use crate::app::issues::tracker_view::TrackerView;
use crate::app::{Caller, Result, issues, jobs};
use crate::model::TrackerKind;
use crate::store::jobs::{JobState, JobView};
use crate::web::forms::Outcome;
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new().route("/projects/{id}/trackers", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/trackers.html")]
struct TrackersPage<'a> {
    layout: Layout,
    project_id: &'a str,
    project: String,
    trackers: Vec<TrackerView>,
    jobs: Vec<JobView>,
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    let project = issues::name_of_managed_project(&app, &caller, &id).await?;
    render(&TrackersPage {
        layout: Layout::new(&caller),
        project_id: &id,
        trackers: issues::tracker_views(&app, &caller, Some(&project)).await?,
        jobs: jobs::jobs(&app, &caller, &id).await?,
        project,
    })
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    Connect {
        kind: TrackerKind,
        #[serde(default)]
        api_url: String,
        repository: String,
        #[serde(flatten)]
        settings: Box<SettingsForm>,
    },
    Retry {
        job: String,
    },
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(act): Form<Act>,
) -> Result<Outcome> {
    let project = issues::name_of_managed_project(&app, &caller, &id).await?;
    let done = |text| Outcome::done(&format!("/projects/{id}/trackers"), text);
    Ok(match act {
        Act::Connect {
            kind,
            api_url,
            repository,
            settings,
        } => {
            let new = NewTracker {
                project,
                kind,
                api_url: Some(api_url),
                repository,
                settings: settings.read()?,
            };
            let connected = issues::connect_tracker(&app, &caller, new).await?;
            let page = format!("/trackers/{}", connected.tracker.id);
            match connected.webhook_secret {
                Some(secret) => {
                    let text =
                        "Connected, and the import has begun. This is the secret for the webhook.";
                    Outcome::done(&page, text).with_secret(secret)
                }
                None => Outcome::done(&page, "Connected, and the import has begun."),
            }
        }
        Act::Retry { job } => {
            jobs::retry_job(&app, &caller, &job).await?;
            done("Queued again.")
        }
    })
}
