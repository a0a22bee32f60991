//! A project's trackers, outgoing webhook and unfinished jobs.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Form, Router};
use serde::Deserialize;

use super::outcome::Outcome;
use super::tracker::{self, SettingsForm};
use crate::app::alerts::webhooks::{NewWebhook, WebhookView};
use crate::app::issues::tracker_settings::NewTracker;
use crate::app::issues::tracker_view::TrackerView;
use crate::app::{Caller, Result, alerts, issues, jobs};
use crate::model::{Mode, TrackerKind, WebhookFormat};
use crate::store::jobs::{JobState, JobView};
use crate::web::pages::layout::Layout;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new().route("/projects/{id}/trackers", get(show).post(act))
}

#[derive(Template)]
#[template(path = "settings/trackers.html")]
struct TrackersPage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    project_id: &'a str,
    project: String,
    trackers: Vec<TrackerView>,
    webhook: Option<WebhookView>,
    jobs: Vec<JobView>,
    typed: Typed,
}

/// What a refused form keeps. Its secrets are never sent back.
#[derive(Default)]
struct Typed {
    kind: Option<TrackerKind>,
    api_url: String,
    repository: String,
    mode: Mode,
}

async fn page(
    app: &WebApp,
    caller: &Caller,
    id: &str,
    outcome: Outcome,
    typed: Typed,
) -> Result<Response> {
    let project = issues::name_of_managed_project(app, caller, id).await?;
    outcome.render(&TrackersPage {
        layout: Layout::new(caller),
        outcome: &outcome,
        project_id: id,
        trackers: issues::tracker_views(app, caller, Some(&project)).await?,
        webhook: alerts::webhook(app, caller, id).await?,
        jobs: jobs::jobs(app, caller, id).await?,
        project,
        typed,
    })
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Response> {
    page(&app, &caller, &id, Outcome::Nothing, Typed::default()).await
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
    SetWebhook {
        url: String,
        format: WebhookFormat,
    },
    RemoveWebhook,
    Retry {
        job: String,
    },
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Path(id): Path<String>,
    Form(act): Form<Act>,
) -> Result<Response> {
    let project = issues::name_of_managed_project(&app, &caller, &id).await?;
    let mut typed = Typed::default();
    let done = match act {
        Act::Connect {
            kind,
            api_url,
            repository,
            settings,
        } => {
            let settings = settings.read()?;
            typed = Typed {
                kind: Some(kind),
                api_url: api_url.clone(),
                repository: repository.clone(),
                mode: settings.mode.unwrap_or_default(),
            };
            let new = NewTracker {
                project,
                kind,
                api_url: Some(api_url),
                repository,
                settings,
            };
            match issues::connect_tracker(&app, &caller, new).await {
                Ok(connected) => {
                    let what =
                        "Connected, and the import has begun. This is the secret for the webhook";
                    let outcome = (connected.webhook_secret).map_or(
                        Outcome::Done("Connected, and the import has begun."),
                        |value| Outcome::Secret { what, value },
                    );
                    return tracker::page(&app, &caller, &client, &connected.tracker.id, outcome)
                        .await;
                }
                Err(error) => Err(error),
            }
        }
        Act::SetWebhook { url, format } => {
            let set = alerts::set_webhook(
                &app,
                &caller,
                &id,
                NewWebhook {
                    url,
                    format,
                    secret: None,
                },
            )
            .await;
            set.map(|webhook| Outcome::Secret {
                what: "Saved. This is the secret that signs each request",
                value: webhook.secret.unwrap_or_default(),
            })
        }
        Act::RemoveWebhook => {
            (alerts::remove_webhook(&app, &caller, &id).await).map(|()| Outcome::Done("Removed."))
        }
        Act::Retry { job } => {
            (jobs::retry_job(&app, &caller, &job).await).map(|()| Outcome::Done("Queued again."))
        }
    };
    page(&app, &caller, &id, Outcome::of(done)?, typed).await
}
