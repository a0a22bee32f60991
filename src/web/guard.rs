//! What every request and response goes through: CSRF protection, the time limit, safe headers.

use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;
use tower::ServiceBuilder;
use tower::layer::util::{Identity, Stack};
use tower_http::set_header::SetResponseHeaderLayer;

use super::site::Client;
use super::state::WebApp;
use super::{caller, upload};
use crate::app::{Error, Result};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn guard_request(
    State(app): State<WebApp>,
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
    let may_change_rights = !request.method().is_safe() && !only_submits(request.uri().path());
    let seconds = app.limits.request_timeout;
    let response = tokio::time::timeout(Duration::from_secs(seconds), next.run(request)).await;
    if may_change_rights {
        app.forget_recent();
    }
    response.map_err(|_| {
        Error::Unavailable(format!(
            "The request took longer than the limit of {seconds} seconds (PANICLE_REQUEST_TIMEOUT)."
        ))
    })
}

fn only_submits(path: &str) -> bool {
    ["/api/v1/reports", "/api/v1/logs", "/v1/logs"].contains(&path)
        || path.ends_with("/envelope/")
        || path.ends_with("/store/")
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

type Header<Inner> = Stack<SetResponseHeaderLayer<HeaderValue>, Inner>;

/// A handler may set its own.
pub fn safe_headers() -> ServiceBuilder<Header<Header<Header<Header<Identity>>>>> {
    let set =
        |name, value| SetResponseHeaderLayer::if_not_present(name, HeaderValue::from_static(value));
    ServiceBuilder::new()
        .layer(set(
            header::CONTENT_SECURITY_POLICY,
            CONTENT_SECURITY_POLICY,
        ))
        .layer(set(header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .layer(set(header::REFERRER_POLICY, "same-origin"))
        .layer(set(header::CACHE_CONTROL, "no-store"))
}
