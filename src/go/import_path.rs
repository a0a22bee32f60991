//! Import paths: vendoring, major versions and repositories.

use std::borrow::Cow;

/// Hosts whose modules are `host/owner/name`. On others they are `host/name`.
const FORGES: [&str; 9] = [
    "github.com",
    "gitlab.com",
    "bitbucket.org",
    "gitee.com",
    "codeberg.org",
    "golang.org",
    "git.sr.ht",
    "gitea.com",
    "honnef.co",
];

/// `str::rsplit_once` without its set-up, which costs more than searching a path does. `mark` has
/// two bytes or more.
#[inline]
pub fn split_at_last<'a>(path: &'a str, mark: &str) -> Option<(&'a str, &'a str)> {
    // The second byte is rarer than the slash that most marks start with.
    let mut starts = memchr::memrchr_iter(*mark.as_bytes().get(1)?, path.as_bytes().get(1..)?);
    let at = starts.find(|&at| path.as_bytes()[at..].starts_with(mark.as_bytes()))?;
    Some((&path[..at], &path[at + mark.len()..]))
}

/// A file's path without its last element.
pub fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn is_on_forge(path: &str) -> bool {
    path.split('/')
        .next()
        .is_some_and(|host| FORGES.contains(&host))
}

/// The start of an import path that names its repository, as far as the path alone tells.
pub fn repository_of(path: &str) -> &str {
    let mut elements = path.split('/');
    let length = match (elements.next().unwrap_or_default(), elements.next()) {
        _ if is_on_forge(path) => 3,
        ("gopkg.in", Some(name)) if !name.contains(".v") && path.contains(".v") => 3,
        (host, _) if host.contains('.') => 2,
        _ => 1,
    };
    let end = path.match_indices('/').nth(length - 1);
    end.map_or(path, |(slash, _)| &path[..slash])
}

pub fn is_major_version(element: &str) -> bool {
    element
        .strip_prefix('v')
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

pub fn without_vendor(path: &str) -> &str {
    let marks = ["/vendor/", "/_workspace/src/"];
    marks
        .iter()
        .find_map(|mark| split_at_last(path, mark))
        .map_or(
            path.strip_prefix("vendor/").unwrap_or(path),
            |(_, inner)| inner,
        )
}

/// Splits a name into its import path and the rest.
pub fn split_name(function: &str) -> Option<(&str, &str)> {
    let path = &function[..function.find(['(', '[']).unwrap_or(function.len())];
    let last = path.rfind('/').map_or(0, |slash| slash + 1);
    let mut dot = last + path[last..].find('.')?;
    // Tools that print `gopkg.in/yaml.v2` leave its dot unescaped.
    if last > 0
        && let Some((version, _)) = path[dot + 1..].split_once('.')
        && is_major_version(version)
    {
        dot += version.len() + 1;
    }
    (dot > 0).then(|| (&function[..dot], &function[dot + 1..]))
}

/// An import path without vendor prefix and major version.
///
/// A version is dropped only where a module's path ends, as far as the import path alone tells.
/// Further down, `api/v2` and `api/v3` are packages that exist side by side.
pub fn plain_package(path: &str) -> String {
    let path = readable(without_vendor(path));
    let repository = repository_of(&path);
    let below = &path[repository.len()..];
    if let Some(name) = repository.strip_prefix("gopkg.in/")
        && let Some((name, version)) = name.rsplit_once('.')
        && is_major_version(version)
    {
        // `gopkg.in/owner/name.v4` is a redirect to that repository on GitHub.
        let host = if name.contains('/') {
            "github.com"
        } else {
            "gopkg.in"
        };
        return format!("{host}/{name}{below}");
    }
    let is_suffix = |element: &str| is_major_version(element) && !matches!(element, "v0" | "v1");
    match (repository.split_once('/'), below.split('/').nth(1)) {
        (Some((host, version)), _) if is_suffix(version) => format!("{host}{below}"),
        (_, Some(version)) if is_suffix(version) => {
            format!("{repository}{}", &below[version.len() + 1..])
        }
        _ => path.into_owned(),
    }
}

/// A name or import path as its source spells it: `yaml.v3` where the linker writes `yaml%2ev3`.
pub fn readable(printed: &str) -> Cow<'_, str> {
    if printed.contains('%') {
        printed.replace("%2e", ".").into()
    } else {
        printed.into()
    }
}
