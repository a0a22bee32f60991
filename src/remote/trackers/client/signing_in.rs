//! Turns a stored credential into the token that calls carry.

use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Client;
use super::transport::parse;
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::trackers::github_app::{GithubApp, Tokens};

/// Stored as sealed JSON.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrackerCredential {
    Token(String),
    GithubApp(GithubApp),
}

impl Client {
    pub async fn sign_in(
        &mut self,
        credential: TrackerCredential,
        app_tokens: &Tokens,
    ) -> Result<()> {
        self.token = Some(match credential {
            TrackerCredential::Token(token) => token,
            TrackerCredential::GithubApp(app) => self.installation_token(&app, app_tokens).await?,
        });
        Ok(())
    }

    async fn installation_token(&mut self, app: &GithubApp, tokens: &Tokens) -> Result<String> {
        let sealed = &self.tracker.credential.clone().unwrap_or_default();
        if let Some(token) = tokens.get(sealed) {
            self.has_kept_app_token = true;
            return Ok(token);
        }
        self.token = Some(app.jwt()?);
        let mut installation = unless_missing(self.get("/installation", "").await)?;
        let by_id = self
            .tracker
            .remote_id
            .and_then(|id| self.adapter.locate(id));
        if let (None, Some(root)) = (&installation, by_id) {
            let url = self.url(&format!("{root}/installation"))?;
            installation = unless_missing(self.fetch(url, None).await)?;
        }
        let id = installation.and_then(|reply| parse(&reply).ok()?["id"].as_i64());
        let id = id.ok_or_else(|| {
            Failure::Refused("The app is not installed in this repository.".into())
        })?;
        let url = self.url(&format!("/app/installations/{id}/access_tokens"))?;
        let reply = self
            .send(Method::POST, &url, Some(&json!({})), None)
            .await?;
        let answer = parse(&self.successful(reply)?)?;
        let token = answer["token"]
            .as_str()
            .ok_or_else(|| Failure::transient("GitHub gave the app no token."))?;
        tokens.keep(sealed, token);
        Ok(token.to_owned())
    }
}
