//! Reads who is asking from a request.

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use cookie::Cookie;

use super::site::Client;
use super::state::WebApp;
use crate::app::{Caller, Credential, Error, Result, access};

pub const SESSION_COOKIE: &str = "panicle_session";

impl FromRequestParts<WebApp> for Client {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &WebApp) -> Result<Self, Infallible> {
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>();
        Ok(app.site.client(
            peer.map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip()),
            &parts.headers,
        ))
    }
}

impl FromRequestParts<WebApp> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &WebApp) -> Result<Self> {
        let Ok(client) = Client::from_request_parts(parts, app).await;
        access::authenticate(app, &credential(&parts.headers), client.address).await
    }
}

pub fn credential(headers: &HeaderMap) -> Credential {
    match bearer_token(headers) {
        Some(token) => Credential::Token(token.to_owned()),
        None => session_secret(headers).map_or(Credential::None, Credential::Session),
    }
}

/// Other schemes are left to a proxy in front.
pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn session_secret(headers: &HeaderMap) -> Option<String> {
    let lines = headers
        .get_all(header::COOKIE)
        .iter()
        .map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies
        .find(|cookie| cookie.name() == SESSION_COOKIE)
        .map(|cookie| cookie.value().to_owned())
}
