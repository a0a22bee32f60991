//! Sends one call. Credentials go to the configured origin and nowhere else.

use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

use super::Client;
use crate::remote::failure::{Failure, Result};
use crate::remote::http::{self, Reply};
use crate::remote::trackers::files::authorization;

const MOST_REDIRECTS: usize = 3;

impl Client {
    pub(super) async fn get(&mut self, path: &str, query: &str) -> Result<Reply> {
        self.get_unless(path, query, None).await
    }

    /// The answer is a 304 if it still has this ETag.
    pub(super) async fn get_unless(
        &mut self,
        path: &str,
        query: &str,
        etag: Option<&str>,
    ) -> Result<Reply> {
        let mut url = self.url(&format!("{}{path}", self.adapter.root(&self.tracker)))?;
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        self.fetch(url, etag).await
    }

    pub(super) async fn fetch(&mut self, mut url: Url, etag: Option<&str>) -> Result<Reply> {
        for redirects in 0..=MOST_REDIRECTS {
            let reply = self.send(Method::GET, &url, None, etag).await?;
            if etag.is_some() && reply.status == StatusCode::NOT_MODIFIED {
                self.allowance = reply.allowance().or(self.allowance);
                return Ok(reply);
            }
            let Some(location) = reply
                .header("location")
                .filter(|_| reply.status.is_redirection())
            else {
                self.was_redirected = redirects > 0;
                return self.successful(reply);
            };
            let target = url
                .join(location)
                .ok()
                .filter(|target| target.origin() == url.origin());
            url = target.ok_or_else(|| {
                Failure::Refused(
                    "The server redirects to another host, where panicle sends no credentials."
                        .into(),
                )
            })?;
        }
        Err(Failure::Refused("The server redirects too often.".into()))
    }

    pub(super) fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.tracker.api_url))
            .map_err(|_| Failure::Refused("The API address is not valid.".into()))
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
        etag: Option<&str>,
    ) -> Result<Reply> {
        let mut request = self
            .http
            .request(method, url)?
            .header("accept", "application/json");
        if let Some(token) = &self.token {
            let (name, value) = authorization(self.tracker.kind, token)?;
            request = request.header(name, value);
        }
        if let Some(etag) = etag {
            request = request.header("if-none-match", etag);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        http::send(request).await
    }

    pub(super) fn successful(&mut self, reply: Reply) -> Result<Reply> {
        self.allowance = reply.allowance().or(self.allowance);
        self.is_app_token_stale |=
            self.has_kept_app_token && reply.status == StatusCode::UNAUTHORIZED;
        let outcome = reply.successful(self.token.as_deref().unwrap_or_default());
        if let Err(Failure::Limited { after, .. }) = &outcome {
            self.limited_for = Some(*after);
        }
        outcome
    }
}

pub(super) fn parse(reply: &Reply) -> Result<Value> {
    serde_json::from_slice(&reply.body)
        .map_err(|_| Failure::transient("The answer is not JSON. Check the API address."))
}
