//! The package, module and module version that a function's name and file show.

use super::import_path::{
    folder, is_major_version, is_on_forge, readable, repository_of, split_at_last, split_name,
    without_vendor,
};
use super::standard_library::{is_standard, is_standard_package, standard_package_of};

/// Where a function's code lives. The standard library has no module.
#[derive(Debug, Default)]
pub struct Package {
    /// The import path, without any vendor prefix.
    pub path: Option<String>,
    pub module: Option<String>,
    pub module_version: Option<String>,
}

impl Package {
    pub fn of(function: Option<&str>, file: Option<&str>) -> Self {
        let from_name = function.and_then(|function| package_in_name(function, file));
        let path = from_name.or_else(|| package_in_path(file?));
        let package = path.as_deref();
        let (module, module_version) = if is_standard(function, file, package) {
            (None, None)
        } else if let Some((module, version)) =
            file.and_then(|file| versioned_module(file, package))
        {
            (Some(module), Some(version))
        } else {
            (
                package.and_then(|package| unversioned_module(package, file)),
                None,
            )
        };
        Self {
            path,
            module,
            module_version,
        }
    }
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
    Some(readable(without_vendor(package)).into_owned())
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
fn unversioned_module(package: &str, file: Option<&str>) -> Option<String> {
    let package = match package {
        "main" => package_in_path(file?).filter(|package| !is_standard_package(package))?,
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
