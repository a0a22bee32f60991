//! Signing in and out, and the links that let someone in.

use askama::Template;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use cookie::{Cookie, SameSite};
use serde::Deserialize;

use super::outcome::Outcome;
use crate::app::access::entry_links::Welcome;
use crate::app::access::sessions::{SESSION_LENGTH, Session};
use crate::app::{Caller, Error, Result, access};
use crate::web::caller::{SESSION_COOKIE, session_secret};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::render;
use crate::web::problem::Problem;
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/sign-in", get(show_sign_in).post(sign_in))
        .route("/sign-out", post(sign_out))
        .route("/welcome/{secret}", get(open_link).post(accept_link))
        .route("/welcome/{secret}/join", post(join))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    password: String,
    next: String,
}

#[derive(Template)]
#[template(path = "settings/sign_in.html")]
struct SignInPage<'a> {
    layout: Layout,
    problem: Option<&'a str>,
    name: &'a str,
    next: &'a str,
}

/// `next` is where to go on to.
pub fn sign_in_page(problem: Option<&str>, name: &str, next: &str) -> Result<Response> {
    render(&SignInPage {
        layout: Layout::for_stranger(),
        problem,
        name,
        next,
    })
}

async fn show_sign_in(Query(entry): Query<Entry>) -> Result<Response> {
    sign_in_page(None, "", &entry.next)
}

async fn sign_in(
    State(app): State<WebApp>,
    client: Client,
    Form(entry): Form<Entry>,
) -> Result<Response> {
    match access::sign_in(&app, &entry.name, &entry.password, client.address).await {
        Ok(session) => Ok(signed_in(&client, session, local_path(&entry.next))),
        Err(error @ Error::Unauthenticated(_)) => {
            let page = sign_in_page(Some(&error.to_string()), &entry.name, &entry.next)?;
            Ok((Problem::of(&error).status(), page).into_response())
        }
        Err(error) => Err(error),
    }
}

async fn sign_out(
    State(app): State<WebApp>,
    client: Client,
    headers: HeaderMap,
) -> Result<Response> {
    if let Some(secret) = session_secret(&headers) {
        access::sign_out(&app, &secret).await?;
    }
    Ok(with_cookie(&client, String::new(), 0, "/sign-in"))
}

#[derive(Template)]
#[template(path = "settings/welcome.html")]
struct WelcomePage<'a> {
    layout: Layout,
    outcome: &'a Outcome,
    secret: &'a str,
    welcome: Welcome,
    name: &'a str,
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
            outcome: &Outcome::Nothing,
            secret: &secret,
            welcome,
            name: "",
        }),
    }
}

async fn accept_link(
    State(app): State<WebApp>,
    client: Client,
    Path(secret): Path<String>,
    Form(entry): Form<Entry>,
) -> Result<Response> {
    let outcome = match access::accept_link(&app, &secret, &entry.name, &entry.password).await {
        Ok(session) => return Ok(signed_in(&client, session, "/")),
        Err(error) => Outcome::of(Err(error))?,
    };
    let welcome = access::open_link(&app, &secret).await?;
    outcome.render(&WelcomePage {
        layout: Layout::for_stranger(),
        outcome: &outcome,
        secret: &secret,
        welcome,
        name: &entry.name,
    })
}

async fn join(
    State(app): State<WebApp>,
    caller: Caller,
    Path(secret): Path<String>,
) -> Result<Redirect> {
    access::join(&app, &caller, &secret).await?;
    Ok(Redirect::to("/projects"))
}

pub(super) fn signed_in(client: &Client, session: Session, next: &str) -> Response {
    with_cookie(client, session.0, SESSION_LENGTH.num_seconds(), next)
}

fn with_cookie(client: &Client, secret: String, seconds: i64, next: &str) -> Response {
    let cookie = Cookie::build((SESSION_COOKIE, secret))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(client.is_secure())
        .max_age(cookie::time::Duration::seconds(seconds));
    (
        [(header::SET_COOKIE, cookie.to_string())],
        Redirect::to(next),
    )
        .into_response()
}

/// Browsers read `//host` and `/\host` as other sites.
fn local_path(next: &str) -> &str {
    let is_plain = next
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_local =
        next.starts_with('/') && !next.starts_with("//") && !next.starts_with("/welcome/");
    if is_plain && is_local { next } else { "/" }
}
