//! Which repository holds a module, and how each kind of forge addresses its files and commits.

use url::Url;

use crate::go::release::commit_in;
use crate::model::TrackerKind;

/// Hosts whose import paths start with a repository's address.
const FORGES: [&str; 5] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "codeberg.org",
    "gitea.com",
];

/// Import paths that stand for a repository, or for an owner whose repository is named next.
const ALIASES: [(&str, &str); 11] = [
    ("golang.org/x", "github.com/golang"),
    ("k8s.io", "github.com/kubernetes"),
    ("sigs.k8s.io", "github.com/kubernetes-sigs"),
    ("go.uber.org", "github.com/uber-go"),
    ("go.etcd.io", "github.com/etcd-io"),
    ("helm.sh", "github.com/helm"),
    ("gorm.io/gorm", "github.com/go-gorm/gorm"),
    ("gopkg.in/yaml.v2", "github.com/go-yaml/yaml"),
    ("gopkg.in/yaml.v3", "github.com/go-yaml/yaml"),
    ("google.golang.org/grpc", "github.com/grpc/grpc-go"),
    (
        "google.golang.org/protobuf",
        "github.com/protocolbuffers/protobuf-go",
    ),
];

/// A repository's pages.
#[derive(Clone)]
pub struct Website {
    /// With no final slash and no `.git`.
    url: String,
    forge: Forge,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Forge {
    /// Also any unknown one: GitLab and Gitea follow its addresses at a commit.
    Github,
    Gitlab,
    Gitea,
    Bitbucket,
}

impl Website {
    /// `kind` is that of a tracker on the same host. Without one, the host's name decides.
    pub fn new(url: &str, kind: Option<TrackerKind>) -> Self {
        let url = url.trim_end_matches('/').trim_end_matches(".git");
        let host = url.split('/').nth(2).unwrap_or_default();
        let is_named = |names: &[&str]| names.iter().any(|name| host.contains(name));
        let forge = match kind {
            Some(TrackerKind::Gitlab) => Forge::Gitlab,
            Some(TrackerKind::Gitea) => Forge::Gitea,
            None if is_named(&["gitlab"]) => Forge::Gitlab,
            None if is_named(&["gitea", "forgejo", "codeberg.org"]) => Forge::Gitea,
            None if host == "bitbucket.org" => Forge::Bitbucket,
            Some(TrackerKind::Github) | None => Forge::Github,
        };
        Self {
            url: url.to_owned(),
            forge,
        }
    }

    /// Its host and path, as an import path would start.
    fn import_path(&self) -> &str {
        self.url.split_once("://").map_or("", |(_, rest)| rest)
    }

    pub(super) fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn has_owner_of(&self, other: &Self) -> bool {
        let owner =
            |website: &Self| Vec::from_iter(website.import_path().split('/').take(2)).join("/");
        owner(self).eq_ignore_ascii_case(&owner(other))
    }

    /// The usual folder of a module that is named after this repository.
    pub(super) fn folder_of(&self, module: &str) -> Option<String> {
        let rest = module
            .strip_prefix(self.import_path())?
            .trim_start_matches(".git");
        (rest.is_empty() || rest.starts_with('/')).then(|| folder(rest.split('/').skip(1)))
    }

    /// With no revision, on the default branch.
    pub(super) fn file_url(
        &self,
        revision: Option<&str>,
        path: &str,
        line: Option<u32>,
    ) -> Option<String> {
        let is_tag = revision.is_some_and(|it| commit_in(it) != Some(it));
        let (view, line_mark) = match self.forge {
            Forge::Github => ("blob", "L"),
            Forge::Gitlab => ("-/blob", "L"),
            Forge::Gitea if is_tag => ("src/tag", "L"),
            Forge::Gitea if revision.is_some() => ("src/commit", "L"),
            Forge::Gitea => ("src/branch", "L"),
            Forge::Bitbucket => ("src", "lines-"),
        };
        let mut url = self.page(&[view, revision.unwrap_or("HEAD"), path])?;
        url.set_fragment(line.map(|line| format!("{line_mark}{line}")).as_deref());
        Some(url.into())
    }

    pub fn commit_url(&self, commit: &str) -> Option<String> {
        let view = match self.forge {
            Forge::Github | Forge::Gitea => "commit",
            Forge::Gitlab => "-/commit",
            Forge::Bitbucket => "commits",
        };
        self.page(&[view, commit]).map(String::from)
    }

    fn page(&self, parts: &[&str]) -> Option<Url> {
        let mut url = Url::parse(&self.url).ok()?;
        (url.path_segments_mut().ok()?).extend(parts.iter().flat_map(|part| part.split('/')));
        Some(url)
    }
}

pub(super) struct Hosting {
    pub website: Website,
    /// The module's usual folder in the repository: empty, or ending in a slash.
    pub folder: String,
}

pub(super) fn hosting(module: &str) -> Option<Hosting> {
    let aliased = ALIASES.iter().find_map(|(alias, real)| {
        let rest = module.strip_prefix(alias)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| format!("{real}{rest}"))
    });
    let parts: Vec<_> = aliased.as_deref().unwrap_or(module).split('/').collect();
    if parts.len() < 3 || !FORGES.contains(&parts[0]) {
        return None;
    }
    // GitLab nests groups, so its whole path is taken for the repository, unless `.git` ends that.
    let length = match parts.iter().position(|part| part.ends_with(".git")) {
        Some(last) => last + 1,
        None if parts[0] == "gitlab.com" => parts.len() - usize::from(has_major_version(module)),
        None => 3,
    };
    let (repository, rest) = parts.split_at(length.max(3));
    Some(Hosting {
        website: Website::new(&format!("https://{}", repository.join("/")), None),
        folder: folder(rest.iter().copied()),
    })
}

/// Most major versions are on a branch, and have no folder of their own.
fn folder<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    let named = parts.filter(|part| !has_major_version(part));
    named.flat_map(|part| [part, "/"]).collect()
}

pub(super) fn has_major_version(module: &str) -> bool {
    let number = module
        .rsplit('/')
        .next()
        .and_then(|last| last.strip_prefix('v'));
    number.is_some_and(|number| number.parse::<u16>().is_ok_and(|it| it >= 2))
}
