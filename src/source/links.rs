//! Where a frame's source can be read. Pure: no SQL, HTTP or clock.

use url::Url;

use super::hosting::{Hosting, Website, has_major_version, hosting};
use crate::crash::{Crash, Frame, ReleaseOrigin, Role};
use crate::go::release::{commit_in, is_version};
use crate::model::code::Code;

/// It shows any public module's files, as the module proxy has them.
const MODULE_VIEWER: &str = "https://go-mod-viewer.appspot.com";

#[derive(Debug, PartialEq, Eq)]
pub struct SourceLink {
    pub url: String,
    /// False where the version is unknown, and the link is to the default branch.
    pub is_exact: bool,
}

/// What is known of one crash's sources beyond its frames.
#[derive(Default)]
pub struct Sources {
    own: Option<Website>,
    own_revision: Option<String>,
    /// Each file that was found in the repository: as the trace names it, and its path there.
    own_paths: Vec<(String, String)>,
    go_version: Option<String>,
}

/// A repository, a revision, and a path in it.
type Place = (Website, Option<String>, String);

impl Sources {
    pub fn new(
        crash: &Crash,
        own: Option<&Website>,
        (release, origin): (Option<&str>, Option<ReleaseOrigin>),
        code: Option<&Code>,
    ) -> Self {
        let stated = release.map(|release| {
            // Banners and people drop the `v` that Go's tags have.
            let may_lack_v =
                |it: ReleaseOrigin| it == ReleaseOrigin::PluginBanner || it.is_from_prose();
            if origin.is_some_and(may_lack_v) && release.starts_with(|it: char| it.is_ascii_digit())
            {
                format!("v{release}")
            } else {
                revision(release, "")
            }
        });
        let found = code
            .iter()
            .flat_map(|code| &code.excerpts)
            .filter_map(|excerpt| {
                let frame = crash
                    .frames
                    .get(excerpt.frame)
                    .or(crash.created_by.as_ref())?;
                Some((frame.file.clone()?, excerpt.file.clone()))
            });
        Self {
            own: own.cloned(),
            own_revision: code.map(|code| code.commit.clone()).or(stated),
            own_paths: found.collect(),
            go_version: crash.go_version.clone(),
        }
    }

    pub fn commit_url(&self, commit: &str) -> Option<String> {
        self.own.as_ref()?.commit_url(commit)
    }

    pub fn link(&self, frame: &Frame) -> Option<SourceLink> {
        let file = frame.file.as_ref()?.replace('\\', "/");
        let (website, revision, path) = match (self.as_found(frame), frame.role) {
            (Some(place), _) => place,
            (_, Role::Runtime | Role::StandardLibrary) => self.in_go(frame, &file)?,
            (_, Role::Own) => (self.in_own_repository(frame, &file))
                .or_else(|| in_module(frame, &file, self.own_revision.as_deref()))?,
            (_, Role::Dependency | Role::Handler) => match self.in_viewer(frame, &file) {
                Some(url) => {
                    return Some(SourceLink {
                        url,
                        is_exact: true,
                    });
                }
                None => in_module(frame, &file, None)?,
            },
        };
        Some(SourceLink {
            url: website.file_url(revision.as_deref(), &path, frame.line)?,
            is_exact: revision.is_some(),
        })
    }

    fn as_found(&self, frame: &Frame) -> Option<Place> {
        let mut found = self.own_paths.iter();
        let (_, path) = found.find(|(named, _)| Some(named) == frame.file.as_ref())?;
        Some((self.own.clone()?, self.own_revision.clone(), path.clone()))
    }

    fn in_go(&self, frame: &Frame, file: &str) -> Option<Place> {
        let path = match file.rsplit_once("/src/") {
            Some((_, path)) => path,
            None => Some(file).filter(|_| frame.package.is_some() && !file.starts_with('/'))?,
        };
        let tag = go_tag(self.go_version.as_ref()?);
        let website = Website::new("https://github.com/golang/go", None);
        Some((website, Some(tag), format!("src/{path}")))
    }

    fn in_own_repository(&self, frame: &Frame, file: &str) -> Option<Place> {
        let own = self.own.clone()?;
        let checkout = format!("/{}/", own.name());
        let in_checkout = file.rsplit_once(&checkout).map(|(_, path)| path);
        let path = match path_in_module(frame, file) {
            Some(path) => {
                let module = frame.module.as_deref()?;
                let folder = own
                    .folder_of(module)
                    .or(hosting(module).map(|it| it.folder));
                let usual = folder.unwrap_or_default() + &path;
                // A checkout's path shows whether a major version has a folder of its own. A path
                // that `-trimpath` wrote has the whole module's name either way.
                let shows_folder = |shown: &&str| {
                    has_major_version(module) && shown.ends_with(&path) && !file.contains(module)
                };
                in_checkout
                    .filter(shows_folder)
                    .map_or(usual, str::to_owned)
            }
            None => in_checkout?.to_owned(),
        };
        Some((own, self.own_revision.clone(), path))
    }

    /// A module whose name ends in `/v2` may or may not lie in a folder `v2`, and its name does not
    /// tell. The viewer needs no folder. A module of the project's own owner may be private, though.
    fn in_viewer(&self, frame: &Frame, file: &str) -> Option<String> {
        let (module, version) = (frame.module.as_ref()?, frame.module_version.as_ref()?);
        let Hosting { website, .. } = hosting(module).filter(|_| has_major_version(module))?;
        if self
            .own
            .as_ref()
            .is_some_and(|own| own.has_owner_of(&website))
        {
            return None;
        }
        let path = format!("{module}@{version}/{}", path_in_module(frame, file)?);
        let mut url = Url::parse(MODULE_VIEWER).ok()?;
        url.path_segments_mut().ok()?.extend(path.split('/'));
        url.set_fragment(frame.line.map(|line| format!("L{line}")).as_deref());
        Some(url.into())
    }
}

/// A release's first tag is `go1.20` up to that version, and `go1.21.0` from then on.
fn go_tag(version: &str) -> String {
    match Vec::from_iter(version.split('.').map(str::parse::<u32>))[..] {
        [Ok(1), Ok(minor @ 21..)] => format!("go1.{minor}.0"),
        [Ok(1), Ok(minor @ ..21), Ok(0)] => format!("go1.{minor}"),
        _ => format!("go{version}"),
    }
}

fn in_module(frame: &Frame, file: &str, fallback_revision: Option<&str>) -> Option<Place> {
    let Hosting { website, folder } = hosting(frame.module.as_ref()?)?;
    let revision = (frame.module_version.as_ref())
        .map(|version| revision(version, &folder))
        .or(fallback_revision.map(str::to_owned));
    Some((website, revision, folder + &path_in_module(frame, file)?))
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

/// The commit that a version ends in, or else its tag, which starts with the module's folder.
fn revision(version: &str, folder: &str) -> String {
    // A date such as `2024.01.20240105` is hexadecimal too.
    let is_meant = |hash: &&str| {
        !is_version(version)
            || version.contains(['-', '+'])
                && (hash.len() == 12 || !hash.bytes().all(|it| it.is_ascii_digit()))
    };
    match commit_in(version).filter(is_meant) {
        Some(commit) => commit.to_owned(),
        None => format!("{folder}{}", version.split('+').next().unwrap_or(version)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::TrackerKind;
    use crate::model::code::Excerpt;

    fn dependency(module: &str, version: &str) -> Option<String> {
        let frame = Frame {
            file: Some(format!("/go/pkg/mod/{module}@{version}/a/b.go")),
            line: Some(7),
            module: Some(module.into()),
            module_version: Some(version.into()),
            role: Role::Dependency,
            ..Frame::default()
        };
        let own = Website::new("https://github.com/acme/shop", None);
        let sources = Sources::new(&Crash::default(), Some(&own), (None, None), None);
        sources.link(&frame).map(|link| link.url)
    }

    #[test]
    fn a_dependency_is_linked_at_its_tag_or_commit() {
        let untagged = "v0.0.0-20200101000000-0123456789ab";
        #[rustfmt::skip]
        let cases = [
            ("github.com/acme/r/v3", "v3.1.0", "github.com/acme/r/blob/v3.1.0"),
            ("github.com/o/r/v3", "v3.1.0", "go-mod-viewer.appspot.com/github.com/o/r/v3@v3.1.0"),
            ("github.com/o/r", "v4.0.0+incompatible", "github.com/o/r/blob/v4.0.0"),
            ("github.com/o/r/sdk", "v1.2.0", "github.com/o/r/blob/sdk/v1.2.0/sdk"),
            ("gitlab.com/o/r", "v1.0.0", "gitlab.com/o/r/-/blob/v1.0.0"),
            ("gitlab.com/o/team/r", "v1.0.0", "gitlab.com/o/team/r/-/blob/v1.0.0"),
            ("gitlab.com/o/team/r.git/sdk", "v1.0.0", "gitlab.com/o/team/r/-/blob/sdk/v1.0.0/sdk"),
            ("gitea.com/o/r", "v1.0.0", "gitea.com/o/r/src/tag/v1.0.0"),
            ("gitea.com/o/r", untagged, "gitea.com/o/r/src/commit/0123456789ab"),
            ("golang.org/x/net", untagged, "github.com/golang/net/blob/0123456789ab"),
        ];
        for (module, version, url) in cases {
            assert_eq!(
                dependency(module, version),
                Some(format!("https://{url}/a/b.go#L7"))
            );
        }
        assert_eq!(dependency("example.com/o/r", "v1.0.0"), None);
    }

    #[test]
    fn go_itself_is_linked_at_a_tag_that_exists() {
        for (version, tag) in [
            ("1.24", "go1.24.0"),
            ("1.24.3", "go1.24.3"),
            ("1.20", "go1.20"),
            ("1.20.0", "go1.20"),
            ("1.25rc1", "go1.25rc1"),
        ] {
            assert_eq!(go_tag(version), tag);
        }
    }

    fn own_link(
        file: &str,
        module: Option<&str>,
        release: Option<&str>,
        code: Option<&Code>,
    ) -> SourceLink {
        let frame = Frame {
            file: Some(file.into()),
            line: Some(7),
            package: Some(module.map_or("main".into(), |module| format!("{module}/cmd"))),
            module: module.map(str::to_owned),
            ..Frame::default()
        };
        let crash = Crash {
            frames: vec![frame],
            ..Crash::default()
        };
        let own = Website::new(
            "https://git.example.com/acme/shop.git",
            Some(TrackerKind::Gitea),
        );
        let sources = Sources::new(&crash, Some(&own), (release, None), code);
        let mut link = sources.link(&crash.frames[0]).unwrap();
        link.url = link
            .url
            .replace("https://git.example.com/acme/shop/src/", "");
        link
    }

    #[test]
    fn own_code_is_linked_in_the_projects_repository_at_the_release() {
        let link = |release| own_link("/build/shop/cmd/main.go", None, release, None);
        assert_eq!(link(Some("v1.2.0")).url, "tag/v1.2.0/cmd/main.go#L7");
        assert_eq!(
            link(Some("v1.2.0-3-gabc1234")).url,
            "commit/abc1234/cmd/main.go#L7"
        );
        assert!(!link(None).is_exact);
    }

    #[test]
    fn a_checkouts_path_shows_a_major_versions_folder() {
        let module = Some("git.example.com/acme/shop/v2");
        let link = |file| own_link(file, module, Some("v2.0.0"), None).url;
        assert_eq!(link("/build/shop/v2/cmd/a.go"), "tag/v2.0.0/v2/cmd/a.go#L7");
        assert_eq!(link("/build/shop/cmd/a.go"), "tag/v2.0.0/cmd/a.go#L7");
    }

    #[test]
    fn the_fitting_revision_and_the_true_path_outrank_all_guesses() {
        let code = Code {
            commit: "c".repeat(40),
            excerpts: vec![Excerpt {
                file: "tools/main.go".into(),
                ..Excerpt::default()
            }],
            ..Code::default()
        };
        let link = own_link("/app/main.go", None, Some("nightly"), Some(&code));
        assert_eq!(link.url, format!("commit/{}/tools/main.go#L7", code.commit));
    }
}
