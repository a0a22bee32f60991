//! Runs a form's handler once, and gives every repeat the same answer.

use std::time::Duration;

use axum::http::{HeaderName, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use super::outcome::Outcome;
use crate::app::receipts::{self, Claim, Receipt};
use crate::app::{App, Error, Result};
use crate::store::to_json;

/// Enough for a double click. A later sign-in must get a session of its own.
const COOKIE_ANSWER_LIFETIME: TimeDelta = TimeDelta::seconds(30);

/// What is kept of the response to a form that has acted.
#[derive(Serialize, Deserialize)]
enum Answer {
    Redirect {
        location: String,
        cookie: Option<String>,
    },
    Outcome(Outcome),
}

impl Answer {
    /// None for a refusal or a preview.
    fn of(response: &Response) -> Option<Self> {
        if let Some(outcome) = response.extensions().get::<Outcome>() {
            return Some(Self::Outcome(outcome.clone()));
        }
        let header =
            |name: HeaderName| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        Some(Self::Redirect {
            location: header(header::LOCATION)?,
            cookie: header(header::SET_COOKIE),
        })
    }

    fn lifetime(&self) -> TimeDelta {
        match self {
            Self::Redirect {
                cookie: Some(_), ..
            } => COOKIE_ANSWER_LIFETIME,
            _ => receipts::LIFETIME,
        }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        match self {
            Self::Redirect { location, cookie } => {
                let cookie = cookie.map(|cookie| (header::SET_COOKIE, cookie));
                (AppendHeaders(cookie), Redirect::to(&location)).into_response()
            }
            Self::Outcome(outcome) => outcome.into_response(),
        }
    }
}

/// Runs `handler` unless `receipt` is claimed already. It runs in a task of its own: at a second
/// click a browser hangs up on the first request, which would cancel it halfway.
pub async fn once(
    app: &App,
    receipt: Receipt,
    handler: impl Future<Output = Response> + Send + 'static,
) -> Result<Response> {
    tokio::spawn(act_or_repeat(app.clone(), receipt, handler).in_current_span()).await?
}

async fn act_or_repeat(
    app: App,
    receipt: Receipt,
    handler: impl Future<Output = Response>,
) -> Result<Response> {
    if let Claim::Repeat(answer) = receipt.claim(&app).await? {
        let answer: Answer = serde_json::from_str(&answer).map_err(anyhow::Error::from)?;
        return Ok(answer.into_response());
    }
    let limit = Duration::from_secs(app.limits.request_timeout);
    let response = tokio::time::timeout(limit, handler).await;
    app.forget_recent();
    // The claim stays, since nobody knows how far it got.
    let response = response.map_err(|_| Error::Unavailable("This took too long.".into()))?;
    let noted = match Answer::of(&response) {
        Some(answer) => {
            receipt
                .record(&app, &to_json(&answer), answer.lifetime())
                .await
        }
        None => receipt.release(&app).await,
    };
    if let Err(error) = noted {
        tracing::warn!("cannot record a form's answer: {error}");
    }
    Ok(response)
}
