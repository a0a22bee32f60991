//! Whose code each frame is, and which frame is to blame.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::{Crash, Frame, ProjectRules, ReleaseHint, ReleaseOrigin, Role};
use crate::go::Class;
use crate::go::import_path::{is_major_version, split_name, without_vendor};
use crate::go::list_file::entries;
use crate::go::runtime_frames::{FOREIGN_FUNCTION, starts_panic};
use crate::go::standard_library::is_standard;

static HELPERS: LazyLock<Vec<&str>> =
    LazyLock::new(|| entries(include_str!("helpers.txt")).collect());

impl ProjectRules {
    /// Sets the roles, culprit and release hint as the project named `project` sees them.
    pub fn apply(&self, project: &str, crash: &mut Crash) {
        blame(crash, self, project);
    }
}

/// Sets the origin, every role, the culprit and the release hint. `project` may be empty.
pub fn blame(crash: &mut Crash, rules: &ProjectRules, project: &str) {
    let last_panic = crash
        .frames
        .iter()
        .rposition(|frame| starts_panic(frame.function.as_deref(), frame.file.as_deref()));
    crash.origin_index = last_panic.map_or(0, |at| at + 1);
    let owner = Owner::new(crash, rules, project);
    let stuck_test = crash
        .culprit
        .take()
        .filter(|_| crash.class == Class::TestTimeout && crash.culprit_index.is_none());
    crash.culprit = stuck_test;
    let buckets = crash
        .goroutines
        .iter_mut()
        .flat_map(|bucket| bucket.frames.iter_mut().chain(&mut bucket.created_by));
    let singles = crash.created_by.iter_mut().chain(&mut crash.culprit);
    for frame in crash
        .frames
        .iter_mut()
        .chain(&mut crash.other_access)
        .chain(singles)
        .chain(buckets)
    {
        frame.role = owner.role(frame);
    }
    for frame in crash.frames[..crash.origin_index]
        .iter_mut()
        .filter(|frame| frame.role != Role::Runtime)
    {
        frame.role = Role::Handler;
    }
    mark_helpers(crash, rules);
    crash.culprit_index = None;
    if crash.culprit.is_none() {
        crash.culprit_index = culprit_index(crash);
        crash.culprit = crash.culprit_index.map(|at| crash.frames[at].clone());
    }
    if crash
        .release_hint
        .as_ref()
        .is_none_or(|hint| hint.origin == ReleaseOrigin::ModulePath)
    {
        let mut own = (crash.frames.iter())
            .filter(|frame| frame.module_version.is_some() && owner.role(frame) == Role::Own);
        let version = own.find_map(|frame| frame.module_version.clone());
        crash.release_hint = version.map(|version| ReleaseHint {
            version,
            origin: ReleaseOrigin::ModulePath,
        });
    }
}

/// Marks the helpers on top of the stack, and the frames that the project ignores.
fn mark_helpers(crash: &mut Crash, rules: &ProjectRules) {
    // A fault inside a logger or a `Must` is that function's own.
    let is_deliberate =
        matches!(crash.class, Class::Custom | Class::Unknown) && !crash.frames.iter().any(is_fault);
    let mut is_on_top = true;
    let mut is_raised_by_library = false;
    let outermost = crash.frames.iter().rposition(is_program);
    for (at, frame) in crash.frames.iter_mut().enumerate().skip(crash.origin_index) {
        if !is_on_top && rules.ignored_frames.is_empty() {
            break;
        }
        let function = without_vendor(frame.function.as_deref().unwrap_or(""));
        let is_named_in = |patterns: &[String]| {
            patterns.iter().any(|pattern| {
                matches(pattern, function)
                    || matches(pattern, function.rsplit('/').next().unwrap_or(""))
            })
        };
        let is_built_in = || {
            is_deliberate
                && is_program(frame)
                && Some(at) != outermost
                && is_helper(frame, function, is_raised_by_library)
        };
        let is_helper = is_on_top && (is_named_in(&rules.helper_frames) || is_built_in());
        is_on_top &= is_helper || !is_program(frame) || is_named_in(&rules.ignored_frames);
        is_raised_by_library |= frame.role == Role::StandardLibrary
            && !matches!(
                frame.package.as_deref(),
                Some("log" | "runtime/debug" | "testing")
            );
        if is_helper || is_named_in(&rules.ignored_frames) {
            frame.role = Role::Handler;
        }
    }
}

fn is_fault(frame: &Frame) -> bool {
    frame.function.as_deref().is_some_and(|function| {
        function.ends_with("sigpanic") || function.starts_with("runtime.goPanic")
    })
}

fn is_program(frame: &Frame) -> bool {
    matches!(frame.role, Role::Own | Role::Dependency)
}

/// A logger that the standard library panicked under has a bug of its own, whereas a `Must` is
/// a helper either way.
fn is_helper(frame: &Frame, function: &str, is_raised_by_library: bool) -> bool {
    let local = split_name(function)
        .map_or(function, |(_, local)| local)
        .replace("[...]", "");
    let own_name = local.rsplit('.').next().unwrap_or("").to_lowercase();
    // Layouts without packages in their names still have them in their paths.
    let qualified = format!("{}.{local}", frame.package.as_deref().unwrap_or(""));
    let is_test = own_name.starts_with("test");
    HELPERS
        .iter()
        .any(|pattern| match pattern.strip_prefix('.') {
            Some(pattern) => !is_test && matches(pattern, &own_name),
            None => !is_raised_by_library && matches(pattern, &qualified),
        })
}

/// Matches a pattern in which `*` is any text, except in a receiver such as `(*T)`.
fn matches(pattern: &str, text: &str) -> bool {
    let stars = pattern.match_indices('*').map(|(at, _)| at).filter(|&at| {
        !(pattern[..at].ends_with('(') && pattern[at + 1..].starts_with(char::is_alphabetic))
    });
    let (mut rest, mut from) = (text, 0);
    for star in stars {
        let piece = &pattern[from..star];
        let found = if from == 0 {
            rest.starts_with(piece).then_some(0)
        } else {
            rest.find(piece)
        };
        let Some(at) = found else {
            return false;
        };
        (rest, from) = (&rest[at + piece.len()..], star + 1);
    }
    if from == 0 {
        text == pattern
    } else {
        rest.ends_with(&pattern[from..])
    }
}

fn culprit_index(crash: &Crash) -> Option<usize> {
    let is_stub = |frame: &Frame| {
        let function = frame.function.as_deref().unwrap_or("");
        ["._Cfunc_", "._C2func_", "._cgo"]
            .iter()
            .any(|mark| function.contains(mark))
            || function.starts_with("type..")
            || function.starts_with("type:.")
    };
    let first = |wanted: &dyn Fn(&Frame) -> bool| {
        crash
            .frames
            .iter()
            .enumerate()
            .skip(crash.origin_index)
            .find(|(_, frame)| wanted(frame))
            .map(|(at, _)| at)
    };
    first(&|frame| is_program(frame) && !is_stub(frame))
        .or_else(|| first(&is_program))
        .or_else(|| first(&|frame| frame.role != Role::Runtime))
        .or_else(|| first(&|_| true))
        // The stack was cut right below the panic.
        .or_else(|| crash.frames.len().checked_sub(1))
}

/// What is known about which modules are the program's own.
struct Owner {
    /// Module paths, each with the packages below it.
    modules: Vec<String>,
}

impl Owner {
    fn new(crash: &Crash, rules: &ProjectRules, project: &str) -> Self {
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

    fn role(&self, frame: &Frame) -> Role {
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
