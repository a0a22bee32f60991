//! The links that let someone in: the first start's, invitations and password resets.

use askama::Template;
use axum::extract::{Path, State};
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::sign_in::signed_in;
use crate::app::access::entry_links::{LinkView, Welcome};
use crate::app::{Caller, Result, access};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub(super) const INVITATION_MADE: &str = "The invitation, for one person.";

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/welcome/{secret}", get(open_link).post(accept_link))
        .route("/welcome/{secret}/join", post(join))
}

pub(super) fn address_of(client: &Client, link: LinkView) -> String {
    format!("{}{}", client.origin, link.path.unwrap_or_default())
}

#[derive(Template)]
#[template(path = "settings/welcome.html")]
struct WelcomePage<'a> {
    layout: Layout,
    secret: &'a str,
    welcome: Welcome,
}

async fn open_link(
    State(app): State<WebApp>,
    client: Client,
    caller: Result<Caller>,
    Path(secret): Path<String>,
) -> Result<Response> {
    let layout = caller.map_or_else(|_| Layout::for_stranger(), |caller| Layout::new(&caller));
    match access::open_link(&app, &secret).await? {
        Welcome::SignedIn(session) => Ok(signed_in(&client, session, "/")),
        welcome => render(&WelcomePage {
            layout,
            secret: &secret,
            welcome,
        }),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    password: String,
}

async fn accept_link(
    State(app): State<WebApp>,
    client: Client,
    Path(secret): Path<String>,
    Form(Entry { name, password }): Form<Entry>,
) -> Result<Response> {
    let session = access::accept_link(&app, &secret, &name, &password, client.address).await?;
    Ok(signed_in(&client, session, "/"))
}

async fn join(
    State(app): State<WebApp>,
    caller: Caller,
    Path(secret): Path<String>,
) -> Result<Redirect> {
    access::join(&app, &caller, &secret).await?;
    Ok(Redirect::to("/projects"))
}
