//! One's own name, password and tokens.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::outcome::Outcome;
use super::sign_in::signed_in;
use crate::app::access::accounts::AccountChange;
use crate::app::access::tokens::{NewToken, TokenView};
use crate::app::projects::settings::ProjectView;
use crate::app::{Caller, Result, access, projects};
use crate::web::pages::layout::Layout;
use crate::web::site::Client;
use crate::web::state::WebApp;

const SAVED: &str = "/account?saved=true";

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/account", get(show).post(change))
        .route("/account/tokens", post(create_token))
        .route("/account/tokens/{id}/revoke", post(revoke_token))
}

#[derive(Template)]
#[template(path = "settings/account.html")]
struct AccountPage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    name: &'a str,
    origin: &'a str,
    tokens: Vec<TokenView>,
    projects: Vec<ProjectView>,
}

async fn page(
    app: &WebApp,
    caller: &Caller,
    client: &Client,
    outcome: Outcome,
) -> Result<Response> {
    outcome.render(&AccountPage {
        layout: Layout::new(caller),
        outcome: &outcome,
        name: &caller.require_account()?.name,
        origin: &client.origin,
        tokens: access::tokens(app, caller).await?,
        projects: projects::projects(app, caller).await?,
    })
}

#[derive(Deserialize)]
struct Shown {
    #[serde(default)]
    saved: bool,
}

async fn show(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Query(shown): Query<Shown>,
) -> Result<Response> {
    page(
        &app,
        &caller,
        &client,
        if shown.saved {
            Outcome::Done("Saved.")
        } else {
            Outcome::Nothing
        },
    )
    .await
}

async fn change(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Form(change): Form<AccountChange>,
) -> Result<Response> {
    match access::change_account(&app, &caller, change).await {
        Ok((_, Some(session))) => Ok(signed_in(&client, session, SAVED)),
        Ok((_, None)) => Ok(Redirect::to(SAVED).into_response()),
        Err(error) => page(&app, &caller, &client, Outcome::of(Err(error))?).await,
    }
}

async fn create_token(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    Form(fields): Form<Vec<(String, String)>>,
) -> Result<Response> {
    let values = |name: &'static str| {
        fields
            .iter()
            .filter(move |field| field.0 == name)
            .map(|field| field.1.clone())
    };
    let new = NewToken {
        name: values("name").next().unwrap_or_default(),
        scopes: values("scope").flat_map(|scope| scope.parse()).collect(),
        project: values("project").next(),
    };
    let created = access::create_token(&app, &caller, new).await;
    let shown = created.map(|token| Outcome::Secret {
        what: "Your new token",
        value: token.token.unwrap_or_default(),
    });
    page(&app, &caller, &client, Outcome::of(shown)?).await
}

async fn revoke_token(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Redirect> {
    access::revoke_token(&app, &caller, &id).await?;
    Ok(Redirect::to("/account"))
}
