//! Reads what `gh issue list --json` prints.

use anyhow::{Context, bail};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::github::{GITHUB_API, close_reason, hosted_github_api};
use super::issue::{Comment, Issue, RawIssue, RawText, dates};

/// It leaves out `stateReason`, which `gh` has only since 2.50.
pub const COMMAND: &str = "gh issue list --state all --limit 100000 --json \
    number,title,body,author,url,state,labels,milestone,comments,createdAt,updatedAt,closedAt";

/// One repository's issues, oldest first.
pub struct Export {
    pub api_url: String,
    /// None if the issues come without their addresses.
    pub repository: Option<String>,
    pub threads: Vec<(Issue, Vec<Comment>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct IssueJson {
    number: i64,
    body: String,
    #[serde(default)]
    author: Value,
    #[serde(default)]
    title: String,
    url: Option<Url>,
    #[serde(default)]
    state: String,
    state_reason: Option<String>,
    #[serde(default)]
    labels: Vec<Value>,
    #[serde(default)]
    milestone: Value,
    #[serde(default)]
    comments: Vec<CommentJson>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
    closed_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentJson {
    body: String,
    #[serde(default)]
    author: Value,
    #[serde(default)]
    url: String,
    created_at: Option<DateTime<Utc>>,
}

pub fn read(json: &[u8]) -> anyhow::Result<Export> {
    let mut issues: Vec<IssueJson> =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
            .with_context(|| format!("this is not the output of `{COMMAND}`"))?;
    issues.retain(|issue| {
        issue
            .url
            .as_ref()
            .is_none_or(|url| url.path().rsplit('/').nth(1) != Some("pull"))
    });
    issues.sort_by_key(|issue| issue.number);
    let mut homes = issues.iter().filter_map(|issue| home(issue.url.as_ref()?));
    let first = homes.next();
    if homes.any(|other| Some(other) != first) {
        bail!("the issues come from more than one repository; import each by itself");
    }
    let (api_url, repository) = first.unzip();
    Ok(Export {
        api_url: api_url.unwrap_or_else(|| GITHUB_API.to_owned()),
        repository,
        threads: issues.into_iter().map(thread).collect(),
    })
}

/// The API address and the repository that an issue's page stands for.
fn home(page: &Url) -> Option<(String, String)> {
    let (repository, _) = page
        .path()
        .trim_start_matches('/')
        .rsplit_once("/issues/")?;
    let own_server = || format!("{}/api/v3", page.origin().ascii_serialization());
    let api_url = hosted_github_api(page.host_str()?).unwrap_or_else(own_server);
    Some((api_url, repository.to_owned()))
}

fn thread(issue: IssueJson) -> (Issue, Vec<Comment>) {
    let comment = |(position, comment): (i64, CommentJson)| {
        // `id` is GraphQL's. The address holds the one that the REST API and webhooks use.
        let id = comment
            .url
            .rsplit_once("#issuecomment-")
            .and_then(|(_, id)| id.parse().ok());
        let id = id.unwrap_or(-position);
        let (created_at, updated_at) = dates(comment.created_at.or(issue.created_at), None);
        let anchor = format!("issuecomment-{id}");
        Comment {
            number: issue.number,
            id,
            text: text_of(comment.body, &comment.author).into(),
            anchor,
            created_at,
            updated_at,
        }
    };
    let comments = (1..).zip(issue.comments).map(comment).collect();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let issue = RawIssue {
        number: issue.number,
        title: issue.title,
        body: text_of(issue.body, &issue.author),
        url: issue.url.map(String::from),
        is_closed: issue.state.eq_ignore_ascii_case("closed"),
        reason: issue.state_reason.as_deref().and_then(close_reason),
        labels: issue
            .labels
            .iter()
            .filter_map(|label| text(&label["name"]))
            .collect(),
        milestone: text(&issue.milestone["title"]),
        created_at: issue.created_at,
        updated_at: issue.updated_at,
        closed_at: issue.closed_at,
        ..RawIssue::default()
    };
    (issue.into(), comments)
}

fn text_of(content: String, author: &Value) -> RawText {
    RawText {
        content: Some(content),
        author: author["login"].as_str().map(str::to_owned),
        assets: Vec::new(),
    }
}
