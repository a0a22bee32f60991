//! One's own name, password and tokens.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::sign_in::signed_in;
use crate::app::access::accounts::AccountChange;
use crate::app::access::tokens::{NewToken, TokenView};
use crate::app::projects::settings::ProjectView;
use crate::app::{Caller, Result, access, projects};
use crate::web::forms::{Fields, Outcome};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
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
    is_saved: bool,
    name: &'a str,
    origin: &'a str,
    tokens: Vec<TokenView>,
    projects: Vec<ProjectView>,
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
    render(&AccountPage {
        layout: Layout::new(&caller),
        is_saved: shown.saved,
        name: &caller.require_account()?.name,
        origin: &client.origin,
        tokens: access::tokens(&app, &caller).await?,
        projects: projects::projects(&app, &caller).await?,
    })
}

async fn change(
    State(app): State<WebApp>,
    caller: Caller,
    client: Client,
    fields: Fields,
    Form(mut change): Form<AccountChange>,
) -> Result<Response> {
    change.name.take_if(|_| !fields.is_edited("name"));
    Ok(match access::change_account(&app, &caller, change).await? {
        (_, Some(session)) => signed_in(&client, session, SAVED),
        (_, None) => Redirect::to(SAVED).into_response(),
    })
}

async fn create_token(
    State(app): State<WebApp>,
    caller: Caller,
    fields: Fields,
) -> Result<Outcome> {
    let new = NewToken {
        name: fields.get("name").unwrap_or_default().to_owned(),
        scopes: fields
            .all("scope")
            .into_iter()
            .flat_map(str::parse)
            .collect(),
        project: fields.get("project").map(str::to_owned),
    };
    let token = access::create_token(&app, &caller, new).await?.token;
    Ok(Outcome::done("/account", "Your new token.").with_secret(token.unwrap_or_default()))
}

async fn revoke_token(
    State(app): State<WebApp>,
    caller: Caller,
    Path(id): Path<String>,
) -> Result<Redirect> {
    access::revoke_token(&app, &caller, &id).await?;
    Ok(Redirect::to("/account"))
}
