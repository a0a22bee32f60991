//! Filing and linking issues from a cluster's page.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::layout::Layout;
use crate::app::issues::requests::IssueDraft;
use crate::app::{Caller, Error, InField, Result, issues};
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/clusters/{id}/issues", post(act))
        .route("/clusters/{id}/issues/new", get(preview))
}

#[derive(Deserialize)]
struct Chosen {
    tracker: String,
}

#[derive(Template)]
#[template(path = "issues/new.html")]
struct NewIssuePage {
    layout: Layout,
    cluster_id: String,
    tracker: String,
    draft: IssueDraft,
}

async fn preview(
    State(app): State<WebApp>,
    caller: Caller,
    Path(cluster_id): Path<String>,
    Query(Chosen { tracker }): Query<Chosen>,
) -> Result<Response> {
    let draft = issues::issue_draft(&app, &caller, &cluster_id, &tracker).await?;
    super::respond::render(&NewIssuePage {
        layout: Layout::new(&caller),
        cluster_id,
        tracker,
        draft,
    })
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Act {
    File { tracker: String },
    Link { tracker: String, number: String },
    Unlink { tracker: String, number: String },
}

async fn act(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
    Form(act): Form<Act>,
) -> Result<Redirect> {
    match act {
        Act::File { tracker } => {
            issues::file_issue(
                &app,
                &issues::issue_target(&app, &caller, &id, &tracker).await?,
            )
            .await?;
        }
        Act::Link { tracker, number } => {
            issues::link_by_reference(&app, &caller, &id, &tracker, &number)
                .await
                .in_field("number")?;
        }
        Act::Unlink { tracker, number } => {
            let target = issues::issue_target(&app, &caller, &id, &tracker).await?;
            issues::unlink_issue(&app, &target, issue_number(&number)?).await?;
        }
    }
    Ok(Redirect::to(&format!("/clusters/{id}#issues")))
}

fn issue_number(typed: &str) -> Result<i64> {
    (typed.trim().trim_start_matches('#').parse())
        .map_err(|_| Error::invalid("Give the issue's number, such as 123."))
}
