//! Posts comments, labels and issues.

use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::transport::parse;
use crate::remote::failure::{Failure, Result};
use crate::remote::trackers::adapter::Call;
use crate::remote::trackers::issue::Issue;

impl Client {
    /// Gives the comment's id.
    pub async fn post_comment(&mut self, number: i64, body: &str) -> Result<i64> {
        let (path, _) = self.adapter.thread(number);
        let answer = self
            .write(Call {
                method: Method::POST,
                path,
                body: json!({"body": body}),
            })
            .await?;
        answer["id"]
            .as_i64()
            .ok_or_else(|| Failure::transient("The tracker gave the comment no id."))
    }

    pub async fn edit_comment(&mut self, number: i64, comment: i64, body: &str) -> Result<()> {
        self.write(self.adapter.edit_comment(number, comment, body))
            .await
            .map(drop)
    }

    /// False if the tracker has no such label, and has not made it.
    pub async fn add_label(&mut self, number: i64, label: &str) -> Result<bool> {
        let answer = self.write(self.adapter.add_label(number, label)).await?;
        Ok(self.adapter.create_label(label, &answer).is_none())
    }

    /// Adds a label, and first makes it if it is still missing.
    pub async fn add_new_label(&mut self, number: i64, label: &str) -> Result<()> {
        let answer = self.write(self.adapter.add_label(number, label)).await?;
        if let Some(create) = self.adapter.create_label(label, &answer) {
            self.write(create).await?;
            self.write(self.adapter.add_label(number, label)).await?;
        }
        Ok(())
    }

    pub async fn remove_label(&mut self, number: i64, label: &str) -> Result<()> {
        self.confirm().await?;
        let issue = parse(&self.get(&format!("/issues/{number}"), "").await?)?;
        if let Some(call) = self.adapter.remove_label(number, label, &issue) {
            self.write(call).await?;
        }
        Ok(())
    }

    pub async fn create_issue(&mut self, title: &str, body: &str) -> Result<Issue> {
        let body = self.adapter.new_issue(title, body);
        let answer = self
            .write(Call {
                method: Method::POST,
                path: "/issues".into(),
                body,
            })
            .await?;
        (self.adapter.issue(&answer)?)
            .ok_or_else(|| Failure::Refused("The tracker made no issue.".into()))
    }

    /// A write follows no redirect, which could lead to an issue in another repository.
    async fn write(&mut self, call: Call) -> Result<Value> {
        self.confirm().await?;
        let url = self.url(&format!(
            "{}{}",
            self.adapter.root(&self.tracker),
            call.path
        ))?;
        let reply = self.send(call.method, &url, Some(&call.body), None).await?;
        if reply.status.is_redirection() {
            return Err(Failure::Missing(
                "The issue or its repository has moved.".into(),
            ));
        }
        Ok(parse(&self.successful(reply)?).unwrap_or_default())
    }
}
