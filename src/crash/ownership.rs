//! Whose code a frame is: Go's, a dependency's or the program's own.

use std::collections::BTreeSet;

use super::{Crash, Frame, ProjectRules, Role};
use crate::go::import_path::{is_major_version, without_vendor};
use crate::go::runtime_frames::FOREIGN_FUNCTION;
use crate::go::standard_library::is_standard;

/// What is known about which modules are the program's own.
pub struct OwnModules {
    /// Module paths, each with the packages below it.
    modules: Vec<String>,
}

impl OwnModules {
    pub fn new(crash: &Crash, rules: &ProjectRules, project: &str) -> Self {
        let frames = || {
            crash
                .frames
                .iter()
                .chain(&crash.other_access)
                .chain(&crash.created_by)
                .chain(crash.goroutines.iter().flat_map(|bucket| &bucket.frames))
        };
        let project = project.to_lowercase();
        let is_own = |frame: &Frame, module: &str| {
            frame.package.as_deref() == Some("main")
                || (module_name(module).starts_with("terraform-provider-")
                    && frame.module_version.is_none()
                    || is_named_like(frame, &project))
                    && !is_vendored(frame)
        };
        let mut modules = BTreeSet::new();
        for frame in frames() {
            if let Some(module) = frame.module.as_deref()
                && !modules.contains(module)
                && is_own(frame, module)
            {
                modules.insert(module);
            }
        }
        let mut modules: Vec<_> = modules.into_iter().map(str::to_owned).collect();
        modules.extend(rules.own_modules.iter().map(|module| {
            module
                .trim_end_matches("/...")
                .trim_end_matches('/')
                .to_owned()
        }));
        Self { modules }
    }

    pub fn role(&self, frame: &Frame) -> Role {
        let package = frame.package.as_deref().unwrap_or("");
        let (function, file) = (frame.function.as_deref(), frame.file.as_deref());
        if is_standard(function, file, frame.package.as_deref())
            || function == Some(FOREIGN_FUNCTION)
        {
            let is_runtime = matches!(package, "runtime" | "")
                || package.starts_with("internal/runtime/")
                || package.starts_with("runtime/internal/");
            return if is_runtime {
                Role::Runtime
            } else {
                Role::StandardLibrary
            };
        }
        // A closure inlined from another module has its caller's package, so the module decides.
        let path = frame
            .module
            .as_deref()
            .filter(|_| frame.module_version.is_some())
            .unwrap_or(package);
        let is_within = |module: &String| {
            [Some(path), frame.module.as_deref()]
                .into_iter()
                .flatten()
                .any(|path| {
                    path.strip_prefix(module.as_str())
                        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                })
        };
        let is_other_module = || {
            frame
                .module
                .as_deref()
                .is_some_and(|module| module.contains('.'))
                && self.modules.iter().any(|module| module.contains('.'))
                && frame
                    .file
                    .as_deref()
                    .is_some_and(|file| file.contains(package))
        };
        if package == "main" || self.modules.iter().any(is_within) {
            Role::Own
        } else if frame.module_version.is_some() || is_vendored(frame) || is_other_module() {
            Role::Dependency
        } else {
            Role::Own
        }
    }
}

fn is_vendored(frame: &Frame) -> bool {
    let is_below_vendor = |path: &str| without_vendor(path).len() < path.len();
    // Bazel keeps other modules below `external`.
    frame.function.as_deref().is_some_and(is_below_vendor)
        || frame
            .file
            .as_deref()
            .is_some_and(|file| is_below_vendor(file) || file.starts_with("external/"))
}

/// A module's last element, without a major version.
fn module_name(module: &str) -> &str {
    module
        .rsplit('/')
        .find(|element| !is_major_version(element))
        .unwrap_or(module)
}

/// Whether a frame's module is the repository that a project such as `kubernetes/kops`, in lower
/// case, names.
fn is_named_like(frame: &Frame, project: &str) -> bool {
    let Some(module) = frame.module.as_deref().filter(|_| !project.is_empty()) else {
        return false;
    };
    let module = module.to_lowercase();
    let is_same_repository =
        project.contains('/') && format!("/{module}/").contains(&format!("/{project}/"));
    // Another owner's repository of the same name is a fork, or a library of that name.
    let may_have_moved = frame.module_version.is_none()
        || !module.starts_with("github.com/")
        || !project.contains('/');
    is_same_repository || may_have_moved && Some(module_name(&module)) == project.rsplit('/').next()
}
