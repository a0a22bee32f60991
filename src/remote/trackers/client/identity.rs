//! Keeps a client on the repository that was connected, whatever it is called by now.

use reqwest::StatusCode;

use super::Client;
use super::transport::parse;
use crate::model::web_address;
use crate::remote::failure::{Failure, Result, unless_missing};
use crate::remote::http::Reply;
use crate::remote::trackers::adapter::Repository;

impl Client {
    /// Makes sure that paths lead to the repository with our id. After a rename, another one may
    /// have taken the name.
    pub async fn confirm(&mut self) -> Result<()> {
        let goes_by_name =
            (self.tracker.remote_id).is_some_and(|id| self.adapter.locate(id).is_some());
        if goes_by_name && !self.is_confirmed {
            self.try_to_identify().await?;
        }
        Ok(())
    }

    /// A token may reach the issues and not the repository, so it is no failure if that is hidden.
    pub async fn try_to_identify(&mut self) -> Result<()> {
        let etag = self.tracker.identity_etag.clone();
        match self.get_unless("", "", etag.as_deref()).await {
            Ok(reply) if reply.status == StatusCode::NOT_MODIFIED => {}
            Ok(reply) => drop(self.adopt(&reply).await?),
            Err(Failure::Missing(_)) => drop(unless_missing(self.find_by_id().await)?),
            Err(Failure::Refused(_)) if !self.is_app_token_stale => {}
            Err(other) => return Err(other),
        }
        self.is_confirmed = true;
        Ok(())
    }

    /// Learns the repository's id, present name and page.
    pub async fn identify(&mut self) -> Result<Repository> {
        match self.get("", "").await {
            Ok(reply) => self.adopt(&reply).await,
            Err(missing @ Failure::Missing(_)) => {
                unless_missing(self.find_by_id().await)?.ok_or(missing)
            }
            Err(other) => Err(other),
        }
    }

    async fn adopt(&mut self, reply: &Reply) -> Result<Repository> {
        let found = self.adapter.repository(&parse(reply)?)?;
        if self.is_another(found.id) {
            return unless_missing(self.find_by_id().await)?.ok_or_else(|| {
                Failure::Refused(
                    "Another repository has taken this name, and the one that was connected is deleted or hidden from the token.".into(),
                )
            });
        }
        self.learn(&found, reply.header("etag"));
        Ok(found)
    }

    async fn find_by_id(&mut self) -> Result<Repository> {
        let path = self
            .tracker
            .remote_id
            .and_then(|id| self.adapter.locate(id));
        let path = path.ok_or_else(|| Failure::Missing("There is no such repository.".into()))?;
        let reply = self.fetch(self.url(&path)?, None).await?;
        let found = self.adapter.repository(&parse(&reply)?)?;
        self.learn(&found, None);
        Ok(found)
    }

    fn learn(&mut self, found: &Repository, etag: Option<&str>) {
        let tracker = &mut self.tracker;
        tracker.remote_id = found.id.or(tracker.remote_id);
        tracker.remote_name =
            (found.name.clone()).filter(|name| tracker.kind.is_repository_name(name));
        tracker.web_url = found.web_url.as_deref().and_then(web_address);
        tracker.is_private = found.is_private;
        tracker.identity_etag = etag.map(str::to_owned);
        (self.is_identified, self.is_confirmed) = (true, true);
    }

    pub(super) fn is_another(&self, id: Option<i64>) -> bool {
        (id.zip(self.tracker.remote_id)).is_some_and(|(theirs, ours)| theirs != ours)
    }
}
