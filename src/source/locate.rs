//! Which frames are in the repository, and in which of its files.
//!
//! A frame's path starts with the builder's folders and ends with the path in the repository, or
//! in one of its modules. The longest ending that names a file with the frame's function is taken.

use foldhash::HashSet;

use super::checkout::Checkout;
use super::judge::{Action, Claim};
use super::repository::{RepositoryPath, Result};
use crate::crash::outline::is_generated;
use crate::crash::{Crash, Frame, Role};
use crate::go::import_path::{is_major_version, plain_package, without_vendor};

/// Frames beyond these are not looked up.
const MOST_FRAMES: usize = 100;
const MOST_OWN_FRAMES: usize = 16;
const LONGEST_ENDING: usize = 16;

/// A frame whose file is in the repository.
#[derive(Clone)]
pub struct OwnFrame {
    /// Its place in the crash's `frames`. `None` for the `go` statement.
    pub index: Option<usize>,
    pub path: RepositoryPath,
    pub claim: Claim,
    /// The import path of its package, as built.
    pub package: Option<String>,
}

/// The repository's frames from the panic's origin down, each line once.
pub fn own_frames(checkout: &Checkout<'_>, crash: &Crash) -> Result<Vec<OwnFrame>> {
    let called = (crash.origin_index..crash.frames.len()).take(MOST_FRAMES);
    let called = called.map(|at| (Some(at), &crash.frames[at], Claim::of(crash, at)));
    let creator = (crash.created_by.iter())
        .map(|frame| (None, frame, Claim::new(frame, Action::StartingGoroutine)));
    let (mut found, mut unfound) = (Vec::new(), Vec::new());
    let mut seen = HashSet::default();
    let mut build_root = None;
    for (index, frame, claim) in called.chain(creator) {
        let (Some(claim), Some(file)) = (claim, &frame.file) else {
            continue;
        };
        let file = file.replace('\\', "/");
        let is_foreign = matches!(frame.role, Role::Runtime | Role::StandardLibrary)
            || is_generated(frame)
            || without_vendor(&file).len() < file.len();
        if is_foreign || found.len() == MOST_OWN_FRAMES || !seen.insert((&frame.file, claim.line)) {
            continue;
        }
        let own = |path| OwnFrame {
            index,
            path,
            claim: claim.clone(),
            package: frame.package.clone(),
        };
        match find(checkout, frame, &file, &claim)? {
            Some(path) => {
                let root = file.strip_suffix(path.as_str()).map(str::to_owned);
                build_root = build_root.or(root.filter(|root| !root.is_empty()));
                found.push(own(path));
            }
            None if frame.module_version.is_none() => unfound.push((index, frame, claim, file)),
            None => {}
        }
    }
    // A file or function that no tag has may still be in an untagged commit.
    for (index, frame, claim, file) in unfound {
        let below_root = (build_root.as_ref()).and_then(|root| file.strip_prefix(root));
        if let Some(path) = below_root.and_then(RepositoryPath::new)
            && found.len() < MOST_OWN_FRAMES
        {
            let package = frame.package.clone();
            found.push(OwnFrame {
                index,
                path,
                claim,
                package,
            });
        }
    }
    found.sort_by_key(|frame| frame.index.unwrap_or(usize::MAX));
    Ok(found)
}

fn find(
    checkout: &Checkout<'_>,
    frame: &Frame,
    file: &str,
    claim: &Claim,
) -> Result<Option<RepositoryPath>> {
    let history = &checkout.history;
    let starts = file.rmatch_indices('/').map(|(slash, _)| slash + 1);
    let mut starts: Vec<_> = starts.chain([0]).take(LONGEST_ENDING).collect();
    starts.reverse();
    for ending in starts.into_iter().map(|start| &file[start..]) {
        let Some(path) = RepositoryPath::new(ending).filter(|it| suits_package(frame, it)) else {
            continue;
        };
        let mut paths = vec![path];
        for folder in &checkout.module_folders {
            if let Some(path) = RepositoryPath::within(folder, ending)
                && checkout.file(history.head, &path)?.is_some()
            {
                paths.push(path);
            }
        }
        for path in paths {
            if ever_declares(checkout, frame, &path, claim)? {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}

/// Whether the path's folders are the last elements of the frame's import path.
fn suits_package(frame: &Frame, path: &RepositoryPath) -> bool {
    let Some(package) = frame.package.as_deref().filter(|it| *it != "main") else {
        return true;
    };
    let last = |path: &'_ str| {
        let mut elements = path.rsplit('/').filter(|it| !is_major_version(it));
        elements.next().unwrap_or_default().to_owned()
    };
    let is_inlined = (frame.function.as_deref()).is_some_and(|name| name.contains(".func"));
    let package = package.strip_suffix("_test").unwrap_or(package);
    // A module's root has any name, and an inlined closure has its caller's package.
    let is_root = path.folder().is_empty() || frame.module.as_deref() == Some(package);
    is_root || is_inlined || last(package) == last(path.folder())
}

fn ever_declares(
    checkout: &Checkout<'_>,
    frame: &Frame,
    path: &RepositoryPath,
    claim: &Claim,
) -> Result<bool> {
    let history = &checkout.history;
    let tagged = history.tags.iter().rev().map(|tag| tag.place);
    let mut seen = HashSet::default();
    for place in [history.head].into_iter().chain(tagged) {
        let Some(file) = checkout.file(place, path)?.filter(|it| seen.insert(*it)) else {
            continue;
        };
        // A library can have a file and a function named like ours, as in `errors/errors.go`.
        if let Some(module) = (frame.module.as_ref()).filter(|_| frame.role == Role::Dependency)
            && let Some(go_mod) = checkout.go_mod(place, checkout.module_folder(path))?
            && !is_same_module(module, &go_mod.module)
        {
            seen.remove(&file);
            continue;
        }
        let text = checkout.objects.text(file)?.unwrap_or_default();
        let names = claim.name.iter().filter(|name| name.maker() != "init");
        let mut signatures =
            names.map(|name| [format!(" {}(", name.maker()), format!(" {}[", name.maker())]);
        let declares = |signature: [String; 2]| {
            let mut heads = text.lines().filter(|line| line.starts_with("func "));
            heads.any(|head| signature.iter().any(|it| head.contains(it)))
        };
        if signatures.all(declares) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Major versions and forks of a module count as that module.
fn is_same_module(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|module| plain_package(module).to_lowercase());
    let holds = |outer: &str, inner: &str| inner.starts_with(&format!("{outer}/"));
    one.rsplit('/').next() == other.rsplit('/').next() || holds(&one, &other) || holds(&other, &one)
}
