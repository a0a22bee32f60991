//! Orders releases as Go orders module versions, and places a release against a fix.
//! Pure: no SQL, HTTP or clock.

use std::cmp::Ordering;

use semver::Prerelease;

/// What a crash from some release means for a bug that was fixed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// The release predates the fix.
    Fixed { upgrade_to: String },
    /// The release should have had the fix.
    Regression,
    /// The release or the fix has no version to compare.
    Unknown,
}

/// Whether `text` is a version that can be ordered.
pub fn is_version(text: &str) -> bool {
    Version::parse(text).is_some()
}

/// Orders two versions; `None` if either is not one.
pub fn compare(left: &str, right: &str) -> Option<Ordering> {
    Some(Version::parse(left)?.cmp(&Version::parse(right)?))
}

/// The commit's hash, whole or abbreviated, that a release is or ends in: `1a2b3c4`,
/// `v1.2.3-4-g1a2b3c4`, `1.2.3+1a2b3c4` or a pseudo-version.
pub fn commit_in(release: &str) -> Option<&str> {
    let suffixes = ["+incompatible", "+dirty", "-dirty"];
    let release = (suffixes.iter()).fold(release, |rest, suffix| rest.trim_end_matches(suffix));
    let last = release.rsplit(['-', '+', '.', '_', ':']).next()?;
    let hash = last.strip_prefix('g').unwrap_or(last);
    let is_hash = (7..=64).contains(&hash.len()) && hash.bytes().all(|it| it.is_ascii_hexdigit());
    is_hash.then_some(hash)
}

/// Places `release` against the versions that carry a fix.
///
/// A fix covers the rest of its minor series, and the highest fix covers all later series too.
/// Of two fixes in one series the later counts, since the earlier evidently fell short.
pub fn standing(release: Option<&str>, fixes: &[String]) -> Standing {
    let Some(release) = release.and_then(Version::parse) else {
        return Standing::Unknown;
    };
    let mut fixes: Vec<(Version, &String)> = fixes
        .iter()
        .filter_map(|name| Some((Version::parse(name)?, name)))
        .collect();
    fixes.sort_by(|left, right| right.cmp(left));
    fixes.dedup_by_key(|(fix, _)| fix.series());
    if fixes.is_empty() {
        return Standing::Unknown;
    }
    let nearest = fixes
        .iter()
        .rfind(|(fix, _)| fix.series() >= release.series());
    match nearest {
        Some((fix, name)) if release < *fix => Standing::Fixed {
            upgrade_to: (*name).clone(),
        },
        _ => Standing::Regression,
    }
}

/// The fields are in order of precedence. Pseudo-versions are pre-releases, built to sort right.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: Prerelease,
    commits_past_tag: u64,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        // Sentry's releases are written `shop@1.4.2`.
        let text = text.trim().rsplit('@').next()?;
        let unprefixed = text.strip_prefix(['v', 'V']);
        // Build metadata, such as `+incompatible`, has no bearing on order.
        let version = unprefixed.unwrap_or(text).split('+').next()?;
        let version = version.strip_suffix("-dirty").unwrap_or(version);
        let (version, commits_past_tag) = split_git_description(version).unwrap_or((version, 0));
        let (core, prerelease) = match version.split_once('-') {
            Some((_, "")) => return None,
            Some((core, prerelease)) => (core, Prerelease::new(prerelease).ok()?),
            None => (version, Prerelease::EMPTY),
        };
        // A bare number may as well be a commit or a date.
        if unprefixed.is_none() && !core.contains('.') {
            return None;
        }
        let mut numbers = [0; 3];
        for (place, number) in core.split('.').enumerate() {
            *numbers.get_mut(place)? = number.parse().ok()?;
        }
        Some(Self {
            numbers,
            prerelease,
            commits_past_tag,
        })
    }

    /// Whether this is no candidate, beta or build between tags.
    pub fn is_final(&self) -> bool {
        self.prerelease.is_empty() && self.commits_past_tag == 0
    }

    /// The major and minor numbers.
    pub fn series(&self) -> (u64, u64) {
        (self.numbers[0], self.numbers[1])
    }
}

/// `git describe` writes `1.2.3-4-gabcdef0` for a build after 1.2.3, not before it.
fn split_git_description(version: &str) -> Option<(&str, u64)> {
    let (rest, commit) = version.rsplit_once("-g")?;
    let (tag, commits) = rest.rsplit_once('-')?;
    let is_commit = commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_commit.then_some((tag, commits.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_as_go_does() {
        let ascending = [
            "v0.0.0-20191109021931-daa7c04131f5",
            "v0.0.0-20200101000000-0123456789ab",
            "v0.9.0",
            "v1.2.3-alpha",
            "v1.2.3-rc.2",
            "v1.2.3-rc.2.0.20200101000000-abcdefabcdef",
            "v1.2.3-rc.10",
            "v1.2.3",
            "v1.2.3-4-gabcdef0",
            "v1.2.3-12-g0123456-dirty",
            "v1.2.4-0.20200101000000-abcdefabcdef",
            "v1.2.4",
            "v1.2.5-rc.1",
            "v1.2.5-dirty",
            "1.10",
            "v2.0.1-0.20200101000000-abcdefabcdef+incompatible",
            "v2.0.1+incompatible",
            "2024.01.05",
        ];
        for (i, left) in ascending.iter().enumerate() {
            for (j, right) in ascending.iter().enumerate() {
                assert_eq!(compare(left, right), Some(i.cmp(&j)), "{left} {right}");
            }
        }
    }

    #[test]
    fn spelling_does_not_matter() {
        for same in ["2.0.0", "v2", "2.0", " V2.0.0 ", "v2.0.0+incompatible"] {
            assert_eq!(compare(same, "v2.0.0"), Some(Ordering::Equal), "{same}");
        }
    }

    #[test]
    fn names_and_commits_are_not_versions() {
        for text in [
            "",
            "v",
            "(devel)",
            "main",
            "1234567",
            "2024-01-05",
            "1.2.3.4",
            "1..2",
            "1.2-",
        ] {
            assert!(!is_version(text), "{text}");
            assert_eq!(compare(text, "v1.0.0"), None);
        }
    }

    fn place(release: &str, fixes: &[&str]) -> Standing {
        let fixes: Vec<String> = fixes.iter().map(|&fix| fix.to_owned()).collect();
        standing(Some(release), &fixes)
    }

    fn upgrade(version: &str) -> Standing {
        Standing::Fixed {
            upgrade_to: version.to_owned(),
        }
    }

    #[test]
    fn a_backport_covers_only_its_series() {
        for (release, expected) in [
            ("v1.1.9", upgrade("v1.2.5")),
            ("v1.2.4", upgrade("v1.2.5")),
            ("v1.2.5-rc.1", upgrade("v1.2.5")),
            ("v1.2.5", Standing::Regression),
            ("v1.2.6", Standing::Regression),
            ("v1.3.1", upgrade("v1.3.2")),
            ("1.3.2", Standing::Regression),
            ("v1.4.0", Standing::Regression),
        ] {
            assert_eq!(place(release, &["v1.3.2", "v1.2.5"]), expected, "{release}");
        }
        assert_eq!(place("v1.3.7", &["v1.2.5", "v1.4.1"]), upgrade("v1.4.1"));
    }

    #[test]
    fn the_later_of_two_fixes_in_a_series_counts() {
        for release in ["v1.2.2", "v1.2.4"] {
            assert_eq!(place(release, &["v1.2.3", "v1.2.5"]), upgrade("v1.2.5"));
        }
    }

    #[test]
    fn nothing_to_compare_is_unknown() {
        assert_eq!(standing(None, &["v1.0.0".to_owned()]), Standing::Unknown);
        assert_eq!(place("nightly", &["v1.0.0"]), Standing::Unknown);
        assert_eq!(place("v1.0.0", &[]), Standing::Unknown);
        assert_eq!(place("v1.0.0", &["soon"]), Standing::Unknown);
    }
}
