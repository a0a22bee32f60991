//! Where a frame's code lives: its package, its module, and the module's version.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::Frame;
use crate::formats::text::{Call, entries};
use crate::go::import_path::{
    is_major_version, is_on_forge, repository_of, split_at_last, split_name, without_vendor,
};

static STANDARD_LIBRARY: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    entries(include_str!("standard_library.txt"))
        .flat_map(str::split_whitespace)
        .collect()
});

/// A frame with its package and module filled in. Its role is still to be decided.
pub fn place(call: Call) -> Frame {
    let Call {
        function,
        file,
        line,
        repaired,
        first_argument_zero,
    } = call;
    let from_name = function
        .as_deref()
        .and_then(|function| package_in_name(function, file.as_deref()));
    let package = from_name.or_else(|| package_in_path(file.as_deref()?));
    let mut frame = Frame {
        function,
        file,
        line,
        package,
        repaired,
        first_argument_zero,
        ..Frame::default()
    };
    if !is_standard(&frame) {
        let versioned = frame
            .file
            .as_deref()
            .and_then(|file| versioned_module(file, frame.package.as_deref()));
        (frame.module, frame.module_version) = match versioned {
            Some((module, version)) => (Some(module), Some(version)),
            None => (unversioned_module(&frame), None),
        };
    }
    frame
}

fn package_in_name(function: &str, file: Option<&str>) -> Option<String> {
    let generated = ["type..hash.", "type..eq.", "type:.hash.", "type:.eq."];
    let function = generated
        .iter()
        .find_map(|prefix| function.strip_prefix(prefix))
        .unwrap_or(function);
    if function == "panic" {
        return Some("runtime".to_owned());
    }
    let (package, rest) = split_name(function)?;
    // gin and Lambda leave the package out, so `Value.Call` and `handler.func1` have none.
    let in_folder = |file: &str| {
        folder(file)
            .rsplit('/')
            .next()
            .is_some_and(|last| last.contains(package))
    };
    let is_function = package.starts_with(char::is_uppercase)
        || rest.starts_with("func") && !rest.contains('·')
        || rest.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    if !package.contains('/')
        && (is_function && package != "main" && !file.is_some_and(in_folder)
            || package == "go"
            || package.contains(':'))
    {
        return None;
    }
    let package = without_vendor(package);
    Some(if package.contains('%') {
        package.replace("%2e", ".")
    } else {
        package.to_owned()
    })
}

fn folder(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The import path that a file's folder spells, where it does.
fn package_in_path(file: &str) -> Option<String> {
    if let Some(standard) = standard_package_of(file) {
        return Some(standard.to_owned());
    }
    let folder = without_vendor(folder(file));
    let path = from_host(split_at_last(folder, "/pkg/mod/").map_or(folder, |(_, cached)| cached))?;
    let unversioned = match path.split_once('@') {
        Some((module, rest)) => format!(
            "{module}{}",
            rest.find('/').map_or("", |slash| &rest[slash..])
        ),
        None => path.to_owned(),
    };
    Some(with_capitals(&unversioned))
}

/// The standard package that a file is in, by its path below GOROOT or as `-trimpath` gives it.
fn standard_package_of(file: &str) -> Option<&str> {
    let folder = folder(file);
    let below_root = split_at_last(folder, "/src/")
        .map(|(_, below)| below.strip_prefix("pkg/").unwrap_or(below));
    let package = below_root
        .or_else(|| split_at_last(folder, "GOROOT/").map(|(_, below)| below))
        .unwrap_or(folder);
    let is_own_internal = package.starts_with("internal/")
        && below_root.is_none()
        && !package.starts_with("internal/runtime/");
    (is_standard_package(package) && !is_own_internal).then_some(package)
}

fn is_standard_package(package: &str) -> bool {
    let public = Some(package)
        .filter(|package| package.contains("/internal"))
        .and_then(|package| package.split_once("/internal"))
        .map_or(package, |(public, _)| public);
    package.starts_with("internal/") || STANDARD_LIBRARY.contains(public) || public == "go"
}

pub fn is_standard(frame: &Frame) -> bool {
    let (function, file) = (
        frame.function.as_deref().unwrap_or(""),
        frame.file.as_deref(),
    );
    if function.starts_with("vendor/golang.org/") || function.starts_with("vendor/golang_org/") {
        return true;
    }
    let in_standard_folder = || file.and_then(standard_package_of).is_some();
    match frame.package.as_deref() {
        // A module may be called `log` or `context`, but then its files lie elsewhere.
        Some(package) if is_standard_package(package) => {
            let in_like_folder = |file: &str| {
                !file.contains('/')
                    || folder(file).ends_with(package)
                    || folder(file).ends_with("runtime")
            };
            package == "runtime" || in_standard_folder() || file.is_none_or(in_like_folder)
        }
        // A closure of the standard library takes the name of the function that it was inlined into.
        Some(_) => {
            is_closure(function)
                && in_standard_folder()
                && function.matches('.').count() > 2
                && file.is_some_and(|file| {
                    !folder(file).ends_with(
                        frame
                            .package
                            .as_deref()
                            .unwrap_or("")
                            .rsplit('/')
                            .next()
                            .unwrap_or(""),
                    )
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

/// The end of a path, from its last element that could be a module's host.
fn from_host(path: &str) -> Option<&str> {
    let is_host = |element: &str| {
        element.rsplit_once('.').is_some_and(|(name, ending)| {
            !name.is_empty()
                && !name.starts_with('.')
                && !name.contains('@')
                && (2..=8).contains(&ending.len())
                && ending.bytes().all(|byte| byte.is_ascii_lowercase())
        })
    };
    let below_gopath = split_at_last(path, "/src/")
        .map(|(_, below)| below)
        .filter(|below| below.split('/').next().is_some_and(is_host));
    let path = below_gopath.unwrap_or(path);
    let mut starts = std::iter::once(0).chain(path.match_indices('/').map(|(slash, _)| slash + 1));
    let is_at_host = |rest: &&str| rest.split(['/', '@']).next().is_some_and(is_host);
    starts
        .clone()
        .map(|start| &path[start..])
        .find(|rest| is_on_forge(rest))
        .or_else(|| starts.find_map(|start| Some(&path[start..]).filter(is_at_host)))
}

/// The module and version in a path such as `…/pkg/mod/github.com/a/b@v1.2.3/c.go`.
fn versioned_module(file: &str, package: Option<&str>) -> Option<(String, String)> {
    let (before, after) = split_at_last(file, "@v")?;
    let (version, _) = after
        .split_once('/')
        .filter(|(version, _)| version.starts_with(|c: char| c.is_ascii_digit()))?;
    let cached = split_at_last(before, "/pkg/mod/").map(|(_, module)| module);
    let named = || {
        before
            .find(
                package?
                    .split('/')
                    .next()
                    .filter(|host| host.contains('.'))?,
            )
            .map(|start| &before[start..])
    };
    let relative = || Some(before).filter(|path| !path.starts_with('/') && !path.contains(':'));
    let module = cached
        .or_else(named)
        .or_else(|| from_host(before))
        .or_else(relative)?;
    Some((
        with_capitals(module),
        format!("v{}", with_capitals(version)),
    ))
}

/// The module cache writes `A` as `!a`.
fn with_capitals(path: &str) -> String {
    let mut pieces = path.split('!');
    let first = pieces.next().unwrap_or("").to_owned();
    pieces.fold(first, |mut path, piece| {
        let mut characters = piece.chars();
        path.extend(characters.next().map(|c| c.to_ascii_uppercase()));
        path + characters.as_str()
    })
}

/// A guess from the import path, or for package `main` from the file's.
fn unversioned_module(frame: &Frame) -> Option<String> {
    let package = match frame.package.as_deref()? {
        "main" => package_in_path(frame.file.as_deref()?)
            .filter(|package| !is_standard_package(package))?,
        package => package.to_owned(),
    };
    let package = package.strip_suffix("_test").unwrap_or(&package);
    let repository = Some(repository_of(package)).filter(|&root| root != "_")?;
    let next = package[repository.len()..].split('/').nth(1);
    Some(match next.filter(|element| is_major_version(element)) {
        Some(version) => format!("{repository}/{version}"),
        None => repository.to_owned(),
    })
}
