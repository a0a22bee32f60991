//! Which packages, files and functions are Go's standard library.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::import_path::{folder, split_at_last};
use super::list_file::entries;

static STANDARD_LIBRARY: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    entries(include_str!("standard_library.txt"))
        .flat_map(str::split_whitespace)
        .collect()
});

/// The standard package that a file is in, by its path below GOROOT or as `-trimpath` gives it.
pub fn standard_package_of(file: &str) -> Option<&str> {
    let folder = folder(file);
    let below_root = split_at_last(folder, "/src/")
        .map(|(_, below)| below.strip_prefix("pkg/").unwrap_or(below));
    let package = below_root
        .or_else(|| split_at_last(folder, "GOROOT/").map(|(_, below)| below))
        .unwrap_or(folder);
    let is_own_internal = package.starts_with("internal/")
        && below_root.is_none()
        && !package.starts_with("internal/runtime/");
    let root = &folder[..folder.len() - package.len()];
    (is_standard_package(package) && !is_own_internal || is_newer_package(root, package))
        .then_some(package)
}

/// Whether a package that the list lacks is one of a later Go, by the folder `root` that it is in.
///
/// People do keep their own code in a GOROOT that they can write to, such as `/usr/local/go`. There
/// only a package below a standard one counts, as it does under `-trimpath`, where `root` is empty.
fn is_newer_package(root: &str, package: &str) -> bool {
    let top = package.split('/').next().unwrap_or(package);
    if top.contains('.') || matches!(top, "" | "cmd" | "vendor") {
        return false;
    }
    let is_managed = root.ends_with("/libexec/src/")
        || root.ends_with("GOROOT/")
        || root.ends_with("/src/")
            && [
                "golang.org/toolchain@",
                "/hostedtoolcache/go/",
                "/nix/store/",
                "/usr/lib/go",
                "/snap/go/",
            ]
            .iter()
            .any(|mark| {
                root.contains(mark) && (root.contains("1.") || root.ends_with("/share/go/src/"))
            });
    let is_usual =
        root.is_empty() || root.ends_with("/local/go/src/") || root.ends_with("/Go/src/");
    is_managed || is_usual && STANDARD_LIBRARY.contains(top)
}

pub fn is_standard_package(package: &str) -> bool {
    let public = Some(package)
        .filter(|package| package.contains("/internal"))
        .and_then(|package| package.split_once("/internal"))
        .map_or(package, |(public, _)| public);
    package.starts_with("internal/") || STANDARD_LIBRARY.contains(public) || public == "go"
}

/// Whether a function is the standard library's, as far as its name, file and package show.
pub fn is_standard(function: Option<&str>, file: Option<&str>, package: Option<&str>) -> bool {
    let function = function.unwrap_or("");
    if function.starts_with("vendor/golang.org/") || function.starts_with("vendor/golang_org/") {
        return true;
    }
    let in_standard_folder = || file.and_then(standard_package_of).is_some();
    match package {
        // A module may be called `log` or `context`, but then its files lie elsewhere.
        Some(package) if is_standard_package(package) => {
            let in_like_folder = |file: &str| {
                !file.contains('/')
                    || folder(file).ends_with(package)
                    || folder(file).ends_with("runtime")
            };
            package == "runtime" || in_standard_folder() || file.is_none_or(in_like_folder)
        }
        Some(package)
            if file.is_some_and(|file| {
                folder(file).ends_with(package) && standard_package_of(file) == Some(package)
            }) =>
        {
            true
        }
        // A closure of the standard library takes the name of the function that it was inlined into.
        Some(package) => {
            is_closure(function)
                && in_standard_folder()
                && function.matches('.').count() > 2
                && file.is_some_and(|file| {
                    !folder(file).ends_with(package.rsplit('/').next().unwrap_or(""))
                })
        }
        None => {
            file.is_some_and(|file| folder(file).ends_with("/runtime") || file.contains("/libgo/"))
        }
    }
}

fn is_closure(function: &str) -> bool {
    function
        .rsplit('.')
        .next()
        .is_some_and(|last| last.trim_start_matches("func").parse::<u32>().is_ok())
}
