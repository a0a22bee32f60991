//! Signing in and out.

use askama::Template;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use cookie::{Cookie, SameSite};
use serde::Deserialize;

use crate::app::access::sessions::{SESSION_LENGTH, Session};
use crate::app::browse::overview::has_work;
use crate::app::{Credential, Result, access};
use crate::web::caller::{SESSION_COOKIE, session_secret};
use crate::web::forms::{is_local, resume};
use crate::web::pages::layout::Layout;
use crate::web::pages::respond::{refusal, render};
use crate::web::site::Client;
use crate::web::state::WebApp;

pub fn router() -> Router<WebApp> {
    Router::new()
        .route("/sign-in", get(show).post(sign_in))
        .route("/sign-out", post(sign_out))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    password: String,
    next: String,
    carried: String,
}

#[derive(Template)]
#[template(path = "settings/sign_in.html")]
pub struct SignInPage {
    layout: Layout,
    pub problem: Option<String>,
    name: String,
    next: String,
    /// What was typed into a form on the next page. See [`resume`].
    pub carried: String,
}

impl SignInPage {
    /// `next` is where to go on to.
    pub fn new(next: &str) -> Self {
        let mut layout = Layout::for_stranger();
        next.clone_into(&mut layout.page.address);
        Self {
            layout,
            problem: None,
            name: String::new(),
            next: next.to_owned(),
            carried: String::new(),
        }
    }
}

async fn show(Query(entry): Query<Entry>) -> Result<Response> {
    render(&SignInPage::new(&entry.next))
}

async fn sign_in(
    State(app): State<WebApp>,
    client: Client,
    Form(entry): Form<Entry>,
) -> Result<Response> {
    match enter(&app, &client, &entry).await {
        Ok(response) => Ok(response),
        Err(error) => {
            let (problem, head) = refusal(error);
            let page = SignInPage {
                problem: Some(problem.detail),
                name: entry.name,
                carried: entry.carried,
                ..SignInPage::new(&entry.next)
            };
            Ok((head, render(&page)?).into_response())
        }
    }
}

async fn enter(app: &WebApp, client: &Client, entry: &Entry) -> Result<Response> {
    let session = access::sign_in(app, &entry.name, &entry.password, client.address).await?;
    let mut next = if is_local(&entry.next) {
        &entry.next
    } else {
        "/"
    }
    .to_owned();
    let owner = Credential::Session(session.0.clone());
    if !entry.carried.is_empty() {
        next = resume::keep(app, &owner, &next, &entry.carried).await?;
    } else if next == "/"
        && has_work(
            app,
            &access::authenticate(app, &owner, client.address).await?,
        )
        .await?
    {
        next = "/overview".to_owned();
    }
    Ok(signed_in(client, session, &next))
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
