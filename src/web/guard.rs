//! What every request and response goes through: CSRF protection, the time limit, safe headers.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

use super::site::Client;
use super::{App, caller, upload};
use crate::triage::{Error, Result};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn guard_request(
    State(app): State<App>,
    client: Client,
    request: Request,
    next: Next,
) -> Result<Response> {
    let request = request.map(upload::drained_if_unread);
    // A browser never adds a bearer token by itself.
    if !request.method().is_safe()
        && caller::bearer_token(request.headers()).is_none()
        && is_from_another_site(request.headers(), &client)
    {
        return Err(Error::Forbidden(
            "This request came from another site, so it was refused.".into(),
        ));
    }
    let may_change_rights =
        !request.method().is_safe() && request.uri().path() != "/api/v1/reports";
    let seconds = app.triage.limits.request_timeout;
    let response = tokio::time::timeout(Duration::from_secs(seconds), next.run(request)).await;
    if may_change_rights {
        app.triage.forget_recent();
    }
    response.map_err(|_| {
        Error::Unavailable(format!(
            "The request took longer than the limit of {seconds} seconds (PANICLE_REQUEST_TIMEOUT)."
        ))
    })
}

/// Browsers send at least one of these headers with every POST, and no page can forge them.
fn is_from_another_site(headers: &HeaderMap, client: &Client) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = headers.get(header::ORIGIN) else {
        return false;
    };
    let host = origin
        .to_str()
        .ok()
        .and_then(|origin| origin.split_once("://"))
        .map(|(_, host)| host);
    let own_host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    *origin != *client.origin && (host.is_none() || host != own_host)
}

pub async fn guard_response(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
