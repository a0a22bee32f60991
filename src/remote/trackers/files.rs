//! Fetches an issue's files, from the tracker's own hosts alone. Each redirect is checked, and a
//! token stays with the origin that it was first sent to.

use bytes::Bytes;
use reqwest::header::HeaderValue;
use reqwest::{Method, Response};
use serde_json::Value;
use url::Url;

use super::adapter_of;
use super::file_links::{MOST_FILES, Target, target};
use crate::model::{FileLink, Tracker, TrackerKind};
use crate::remote::failure::{Failure, Result};
use crate::remote::http::{self, Http, Reply};

const MOST_REDIRECTS: usize = 5;
/// Where github.com keeps files.
const GITHUB_STORAGE: [&str; 2] = [
    "objects.githubusercontent.com",
    "gist.githubusercontent.com",
];
const LARGEST_INDEX_BYTES: usize = 16 * 1024 * 1024;

pub struct Files<'a> {
    pub http: &'a Http,
    pub tracker: &'a Tracker,
    pub token: Option<&'a str>,
}

/// One file. A gist or a snippet may have several.
pub struct Part {
    pub name: String,
    url: Url,
    has_token: bool,
}

/// A file on its way in.
pub struct Download {
    response: Response,
    limit: usize,
    pub bytes: Vec<u8>,
}

impl Files<'_> {
    /// Anyone can link to a file that only our token may read. So the token goes along only where
    /// the file is known to be this repository's, or where strangers cannot write an issue.
    pub async fn parts(&self, link: &FileLink) -> Result<Vec<Part>> {
        use TrackerKind::{Gitea, Github, Gitlab};
        let tracker = self.tracker;
        let (api, site, is_private) = (&tracker.api_url, tracker.site_url(), tracker.is_private);
        let is_elsewhere = Url::parse(&link.url).is_ok_and(|url| {
            let page = tracker
                .web_url
                .as_deref()
                .and_then(|it| Url::parse(it).ok());
            !self.is_own(&url) && page.is_none_or(|page| page.origin() != url.origin())
        });
        let (url, has_token) = match (tracker.kind, target(&link.url).filter(|_| !is_elsewhere)) {
            (Github, Some(Target::GithubFile { path, .. })) => {
                (format!("{site}{path}"), is_private)
            }
            (Github, Some(Target::Gist { id })) => return self.gist(id).await,
            (Gitlab, Some(Target::GitlabUpload { secret, name })) if self.token.is_none() => (
                format!("{site}/{}/uploads/{secret}/{name}", tracker.name()),
                false,
            ),
            (Gitlab, Some(Target::GitlabUpload { secret, name })) => {
                let root = adapter_of(Gitlab).root(tracker);
                (format!("{api}{root}/uploads/{secret}/{name}"), true)
            }
            (Gitlab, Some(Target::GitlabSnippet { project, id })) => {
                return self.snippet(project, id).await;
            }
            (Gitea, Some(Target::GiteaAttachment { uuid })) => (
                format!("{site}/attachments/{uuid}"),
                link.is_listed || is_private,
            ),
            _ => {
                return Err(Failure::Refused(
                    "It is not on this tracker's own hosts.".into(),
                ));
            }
        };
        Ok(vec![Part::new(&link.name, &url, has_token)?])
    }

    /// Refuses a file of more than `limit` bytes as soon as that shows.
    pub async fn open(&self, part: &Part, limit: usize) -> Result<Download> {
        let (mut url, mut token) = (part.url.clone(), self.token.filter(|_| part.has_token));
        for _ in 0..=MOST_REDIRECTS {
            if !self.is_own(&url) {
                let host = url.host_str().unwrap_or_default();
                return Err(Failure::Refused(format!(
                    "It leads to {host}, which is not one of this tracker's own hosts."
                )));
            }
            let response = self.get(&url, token).await?;
            let location = response.headers().get("location");
            let location = location.filter(|_| response.status().is_redirection());
            let Some(next) = location.and_then(|it| url.join(it.to_str().ok()?).ok()) else {
                return Download::start(response, part, limit);
            };
            token = token.filter(|_| next.origin() == url.origin());
            url = next;
        }
        Err(Failure::Refused("It redirects too often.".into()))
    }

    fn is_own(&self, url: &Url) -> bool {
        let homes = [self.tracker.site_url(), self.tracker.api_url.clone()];
        let is_github = self.tracker.kind == TrackerKind::Github;
        let is_within = |home: Url| {
            let (Some(host), Some(own)) = (url.host_str(), home.host_str()) else {
                return false;
            };
            let is_storage = own == "github.com" && GITHUB_STORAGE.contains(&host);
            (url.scheme(), url.port()) == (home.scheme(), home.port())
                && (host == own || is_github && (is_storage || host.ends_with(&format!(".{own}"))))
        };
        url.username().is_empty()
            && url.password().is_none()
            && homes
                .iter()
                .flat_map(|home| Url::parse(home))
                .any(is_within)
    }

    async fn get(&self, url: &Url, token: Option<&str>) -> Result<Response> {
        let mut request = self.http.request(Method::GET, url)?;
        if let Some(token) = token {
            let (name, value) = authorization(self.tracker.kind, token)?;
            request = request.header(name, value);
        }
        request.send().await.map_err(http::unanswered)
    }

    /// Whoever has a gist's id may read it, and the token of an app may not.
    async fn gist(&self, id: &str) -> Result<Vec<Part>> {
        let url = format!("{}/gists/{id}", self.tracker.api_url);
        let is_of_app = self.token.is_some_and(|token| token.starts_with("ghs_"));
        let index = self.index(&Part::new("", &url, !is_of_app)?).await?;
        let part = |(name, file): (&String, &Value)| {
            Part::new(name, file["raw_url"].as_str().unwrap_or_default(), false)
        };
        index["files"]
            .as_object()
            .into_iter()
            .flatten()
            .take(MOST_FILES)
            .map(part)
            .collect()
    }

    async fn snippet(&self, project: &str, id: &str) -> Result<Vec<Part>> {
        let root = match project {
            "" => String::new(),
            _ if TrackerKind::Gitlab.is_repository_name(project) => {
                format!("/projects/{}", project.replace('/', "%2F"))
            }
            _ => return Err(Failure::Refused("Its address names no project.".into())),
        };
        let url = format!("{}{root}/snippets/{id}", self.tracker.api_url);
        let has_token = self.tracker.is_private;
        let index = self.index(&Part::new("", &url, has_token)?).await?;
        let part = |file: &Value| {
            let path = file["path"].as_str().unwrap_or_default();
            // The branch shows only in the address of the file's page.
            let page = file["raw_url"].as_str().unwrap_or_default();
            let branch = page.split_once(&format!("/snippets/{id}/raw/"));
            let branch = branch.and_then(|(_, rest)| rest.split('/').next());
            let encoded =
                percent_encoding::utf8_percent_encode(path, percent_encoding::NON_ALPHANUMERIC);
            let raw = format!("{url}/files/{}/{encoded}/raw", branch.unwrap_or("HEAD"));
            Part::new(path, &raw, has_token)
        };
        index["files"]
            .as_array()
            .into_iter()
            .flatten()
            .take(MOST_FILES)
            .map(part)
            .collect()
    }

    async fn index(&self, part: &Part) -> Result<Value> {
        let mut download = self.open(part, LARGEST_INDEX_BYTES).await?;
        while download.read_on().await? {}
        serde_json::from_slice(&download.bytes)
            .map_err(|_| Failure::Refused("The list of its files is not JSON.".into()))
    }
}

/// The header that carries a token.
pub(super) fn authorization(kind: TrackerKind, token: &str) -> Result<(&'static str, HeaderValue)> {
    let (name, value) = adapter_of(kind).authorization(token);
    let mut value = HeaderValue::try_from(value)
        .map_err(|_| Failure::Refused("The token cannot be sent in a header.".into()))?;
    value.set_sensitive(true);
    Ok((name, value))
}

impl Part {
    fn new(name: &str, url: &str, has_token: bool) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            url: Url::parse(url)
                .map_err(|_| Failure::Refused("Its address is not valid.".into()))?,
            has_token,
        })
    }
}

impl Download {
    fn start(response: Response, part: &Part, limit: usize) -> Result<Self> {
        let head = Reply {
            status: response.status(),
            headers: response.headers().clone(),
            body: Vec::new(),
        };
        let head = head.successful("").map_err(|failure| match failure {
            Failure::Missing(why) => Failure::Missing(format!(
                "{why} It is deleted, or panicle's token may not read it."
            )),
            other => other,
        })?;
        let is_page = head
            .header("content-type")
            .is_some_and(|it| it.starts_with("text/html"));
        if is_page && !part.name.contains(".htm") {
            return Err(Failure::Refused(
                "The server gave a web page, perhaps to sign in, in the place of the file.".into(),
            ));
        }
        if response
            .content_length()
            .is_some_and(|length| length > limit as u64)
        {
            return Err(too_large());
        }
        Ok(Self {
            response,
            limit,
            bytes: Vec::new(),
        })
    }

    /// Adds the next piece to `bytes`. False at the file's end.
    pub async fn read_on(&mut self) -> Result<bool> {
        let piece: Option<Bytes> = self.response.chunk().await.map_err(http::unanswered)?;
        let Some(piece) = piece else { return Ok(false) };
        if self.bytes.len() + piece.len() > self.limit {
            return Err(too_large());
        }
        self.bytes.extend_from_slice(&piece);
        Ok(true)
    }
}

fn too_large() -> Failure {
    Failure::Refused("It is larger than the limit on a report (PANICLE_MAX_REPORT_MIB).".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_trackers_own_hosts_are_known() {
        let tracker = Tracker {
            api_url: "https://api.github.com".into(),
            ..Tracker::default()
        };
        let files = Files {
            http: &Http::default(),
            tracker: &tracker,
            token: None,
        };
        let is_own = |url: &str| files.is_own(&Url::parse(url).unwrap());
        for host in [
            "github.com",
            "gist.github.com",
            "objects.githubusercontent.com",
        ] {
            assert!(is_own(&format!("https://{host}/a")), "{host}");
            assert!(!is_own(&format!("http://{host}/a")), "{host}");
            assert!(!is_own(&format!("https://{host}:8443/a")), "{host}");
            assert!(!is_own(&format!("https://{host}.example.test/a")), "{host}");
            assert!(!is_own(&format!("https://ada@{host}/a")), "{host}");
        }
        assert!(!is_own("https://notgithub.com/a"));
    }
}
