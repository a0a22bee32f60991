//! Where a frame's source can be read. Pure: no SQL, HTTP or clock.

use url::Url;

use crate::crash::{Crash, Frame, ReleaseOrigin, Role};

/// Hosts whose import paths start with `host/owner/repository`.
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

#[derive(Debug, PartialEq, Eq)]
pub struct SourceLink {
    pub url: String,
    /// False where the version is unknown, and the link is to the default branch.
    pub is_exact: bool,
}

/// What is known of one crash's sources beyond its frames.
#[derive(Default)]
pub struct Sources {
    repository_url: Option<String>,
    own_revision: Option<String>,
    go_version: Option<String>,
}

impl Sources {
    pub fn new(
        crash: &Crash,
        repository_url: Option<&str>,
        release: Option<&str>,
        origin: Option<ReleaseOrigin>,
    ) -> Self {
        let own_revision = release.map(|release| {
            // A banner drops the `v` that Go's tags have.
            if origin == Some(ReleaseOrigin::PluginBanner) && !release.starts_with('v') {
                format!("v{release}")
            } else {
                revision(release, "")
            }
        });
        let repository_url = repository_url.map(|url| url.trim_end_matches('/'));
        Self {
            repository_url: repository_url.map(|url| url.trim_end_matches(".git").to_owned()),
            own_revision,
            go_version: crash.go_version.clone(),
        }
    }

    pub fn link(&self, frame: &Frame) -> Option<SourceLink> {
        let file = frame.file.as_ref()?.replace('\\', "/");
        let (repository, revision, path) = match frame.role {
            Role::Runtime | Role::StandardLibrary => self.in_go(frame, &file)?,
            Role::Own => (self.in_own_repository(frame, &file))
                .or_else(|| in_module(frame, &file, self.own_revision.as_deref()))?,
            Role::Dependency | Role::Handler => in_module(frame, &file, None)?,
        };
        let mut url = Url::parse(&repository).ok()?;
        // Gitea and its kin redirect `blob` to their own form.
        let (view, line_mark) = match url.host_str()? {
            "bitbucket.org" => ("src", "lines-"),
            "codeberg.org" | "gitea.com" => ("src", "L"),
            host if host.contains("gitlab") => ("-/blob", "L"),
            _ => ("blob", "L"),
        };
        let parts = [view, revision.as_deref().unwrap_or("HEAD"), &path];
        (url.path_segments_mut().ok()?).extend(parts.iter().flat_map(|part| part.split('/')));
        let fragment = frame.line.map(|line| format!("{line_mark}{line}"));
        url.set_fragment(fragment.as_deref());
        Some(SourceLink {
            url: url.into(),
            is_exact: revision.is_some(),
        })
    }

    fn in_go(&self, frame: &Frame, file: &str) -> Option<Place> {
        let version = self.go_version.as_ref()?;
        let path = match file.rsplit_once("/src/") {
            Some((_, path)) => path,
            None => Some(file).filter(|_| frame.package.is_some() && !file.starts_with('/'))?,
        };
        let repository = "https://github.com/golang/go".to_owned();
        Some((
            repository,
            Some(format!("go{version}")),
            format!("src/{path}"),
        ))
    }

    fn in_own_repository(&self, frame: &Frame, file: &str) -> Option<Place> {
        let repository = self.repository_url.clone()?;
        let checkout = format!("/{}/", repository.rsplit('/').next()?);
        let folder = frame.module.as_deref().and_then(hosted);
        let path = match path_in_module(frame, file) {
            Some(path) => folder.map(|(_, folder)| folder).unwrap_or_default() + &path,
            None => file.rsplit_once(&checkout)?.1.to_owned(),
        };
        Some((repository, self.own_revision.clone(), path))
    }
}

/// A repository's address, a revision, and a path in it.
type Place = (String, Option<String>, String);

fn in_module(frame: &Frame, file: &str, fallback_revision: Option<&str>) -> Option<Place> {
    let (repository, folder) = hosted(frame.module.as_ref()?)?;
    let revision = (frame.module_version.as_ref())
        .map(|version| revision(version, &folder))
        .or(fallback_revision.map(str::to_owned));
    Some((repository, revision, folder + &path_in_module(frame, file)?))
}

/// A module's repository, and its folder there: empty, or ending in a slash.
fn hosted(module: &str) -> Option<(String, String)> {
    let aliased = ALIASES.iter().find_map(|(alias, real)| {
        let rest = module.strip_prefix(alias)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| format!("{real}{rest}"))
    });
    let mut parts: Vec<_> = aliased.as_deref().unwrap_or(module).split('/').collect();
    if parts.len() < 3 || !FORGES.contains(&parts[0]) {
        return None;
    }
    let mut folder = parts.split_off(3);
    folder.retain(|part| !is_major_version(part));
    let folder = folder.iter().flat_map(|part| [part, "/"]).collect();
    Some((format!("https://{}", parts.join("/")), folder))
}

fn is_major_version(part: &str) -> bool {
    (part.strip_prefix('v')).is_some_and(|number| number.parse::<u16>().is_ok_and(|n| n >= 2))
}

fn path_in_module(frame: &Frame, file: &str) -> Option<String> {
    let module = frame.module.as_ref()?;
    if let Some(version) = &frame.module_version
        && let Some((_, path)) = file.split_once(&format!("@{version}/"))
    {
        return Some(path.to_owned());
    }
    if let Some((_, path)) = file.rsplit_once(&format!("{module}/")) {
        return Some(path.to_owned());
    }
    let folder = frame.package.as_ref()?.strip_prefix(module)?;
    let name = file.rsplit('/').next().filter(|name| name.contains('.'))?;
    Some(
        format!("{folder}/{name}")
            .trim_start_matches('/')
            .to_owned(),
    )
}

/// A pseudo-version's commit, or else the tag, which starts with the module's folder.
fn revision(version: &str, folder: &str) -> String {
    let version = version.split('+').next().unwrap_or(version);
    match version.rsplit_once('-') {
        Some((_, commit))
            if commit.len() == 12 && commit.bytes().all(|b| b.is_ascii_hexdigit()) =>
        {
            commit.to_owned()
        }
        _ => format!("{folder}{version}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dependency(module: &str, version: &str, path: &str) -> Option<String> {
        let frame = Frame {
            file: Some(format!("/go/pkg/mod/{module}@{version}/{path}")),
            line: Some(7),
            module: Some(module.into()),
            module_version: Some(version.into()),
            role: Role::Dependency,
            ..Frame::default()
        };
        Sources::default().link(&frame).map(|link| link.url)
    }

    #[test]
    fn a_dependency_is_linked_at_its_tag_or_commit() {
        for (module, version, url) in [
            ("github.com/o/r/v3", "v3.1.0", "github.com/o/r/blob/v3.1.0"),
            (
                "github.com/o/r",
                "v4.0.0+incompatible",
                "github.com/o/r/blob/v4.0.0",
            ),
            (
                "github.com/o/r/sdk",
                "v1.2.0",
                "github.com/o/r/blob/sdk/v1.2.0/sdk",
            ),
            ("gitlab.com/o/r", "v1.0.0", "gitlab.com/o/r/-/blob/v1.0.0"),
            (
                "golang.org/x/net",
                "v0.0.0-20200101000000-0123456789ab",
                "github.com/golang/net/blob/0123456789ab",
            ),
        ] {
            let expected = format!("https://{url}/a/b.go#L7");
            assert_eq!(dependency(module, version, "a/b.go"), Some(expected));
        }
        assert_eq!(dependency("example.com/o/r", "v1.0.0", "a.go"), None);
    }

    #[test]
    fn own_code_is_linked_in_the_projects_repository_at_the_release() {
        let frame = Frame {
            file: Some("/build/shop/cmd/main.go".into()),
            line: Some(7),
            package: Some("main".into()),
            ..Frame::default()
        };
        let link = |release| {
            let repository = Some("https://git.example.com/acme/shop.git");
            let sources = Sources::new(&Crash::default(), repository, release, None);
            sources.link(&frame).unwrap()
        };
        assert_eq!(
            link(Some("v1.2.0")).url,
            "https://git.example.com/acme/shop/blob/v1.2.0/cmd/main.go#L7"
        );
        assert!(!link(None).is_exact);
    }
}
