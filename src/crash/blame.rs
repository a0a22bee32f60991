//! Which frame is to blame.

use super::helpers::mark_helpers;
use super::ownership::OwnModules;
use super::{Crash, Frame, ProjectRules, ReleaseHint, ReleaseOrigin, Role};
use crate::go::Class;
use crate::go::runtime_frames::starts_panic;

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
    let owner = OwnModules::new(crash, rules, project);
    // The test that hung is not among `frames`, so it could not be found again below.
    let blames_stuck_test = crash.class == Class::TestTimeout && crash.culprit_index.is_none();
    if !blames_stuck_test {
        crash.culprit = None;
    }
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
        .is_none_or(|hint| hint.origin != ReleaseOrigin::PluginBanner)
    {
        let mut own = (crash.frames.iter())
            .filter(|frame| frame.module_version.is_some() && owner.role(frame) == Role::Own);
        let version = own.find_map(|frame| frame.module_version.clone());
        let from_path = version.map(|version| ReleaseHint {
            version,
            origin: ReleaseOrigin::ModulePath,
        });
        let stated =
            (crash.release_hint.take()).filter(|hint| hint.origin != ReleaseOrigin::ModulePath);
        crash.release_hint = from_path.or(stated);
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
    let in_program = first(&|frame| frame.role.is_program() && !is_stub(frame))
        .or_else(|| first(&|frame| frame.role.is_program()));
    // The frame to blame lies below the cut.
    if in_program.is_none() && crash.cut && first(&|frame| frame.role == Role::Handler).is_some() {
        return None;
    }
    in_program
        .or_else(|| first(&|frame| frame.role != Role::Runtime && !is_stub(frame)))
        .or_else(|| first(&|frame| frame.role != Role::Runtime))
        .or_else(|| first(&|_| true))
}
