//! What one crash shows.

use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;

use super::blame::{self, Blame, Flaw};
use super::call::Call;
use super::ignored::IgnoredFrames;
use super::wording::Wording;
use crate::crash::outline::{Outline, Step};
use crate::crash::{Crash, ProjectRules, Role};
use crate::go::Class;
use crate::go::import_path::folder;
use crate::go::name::file_name;
use crate::model::CulpritLine;

/// A stack with none of the program's frames identifies a crash only from this length.
const LEAST_STANDARD_CALLS: usize = 3;
const MOST_NAMELESS_CALLERS: usize = 15;

/// What one crash shows. Never stored: it is derived from a group's sample when needed.
#[derive(Debug, Clone)]
pub struct Profile {
    pub(super) project: String,
    pub(super) fingerprint: String,
    pub(super) wording: Wording,
    /// The culprit, then its callers; or the members of a cycle.
    pub(super) calls: Vec<Call>,
    pub(super) is_cycle: bool,
    pub(super) is_cut: bool,
    /// The standard function, helper or C function that the culprit was calling.
    pub(super) callee: Option<Call>,
    /// The innermost standard-library frames.
    pub(super) inner: Vec<Call>,
    /// In a data race, the earlier access.
    pub(super) other_access: Option<Call>,
    pub(super) blame: Blame,
    /// What failed in Go itself.
    pub(super) toolchain_fault: Option<String>,
    /// The culprit's line, with its release and what the source says of it.
    pub line: CulpritLine,
    /// Whether the culprit is the one whose line is stored: a project's rules can blame another.
    pub(super) has_stored_line: bool,
    /// In a nil dereference, how far into its object the field lies.
    pub(super) field_offset: Option<u64>,
    pub(super) ignored: IgnoredFrames,
    /// The name of a rule that the evaluator has switched off.
    pub without_rule: Option<&'static str>,
}

/// A library whose own bug a crash is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct LibraryFault {
    pub module: String,
    pub version: Option<String>,
    /// Why the library and not its caller, such as "it fails in its own init".
    pub reason: &'static str,
}

impl Profile {
    /// `crash` comes from redacted text and already has `rules` applied. An empty `project` is an
    /// unknown one.
    pub fn new(crash: &Crash, project: &str, rules: &ProjectRules) -> Self {
        let mut outline = Outline::of(crash);
        let wording = Wording::of(crash);
        let mut calls: Vec<_> = outline.calls.drain(..).map(Call::new).collect();
        if let [culprit] = &calls[..]
            && let Some(index) = culprit.index.filter(|_| !culprit.is_named())
        {
            let below = crash.frames.iter().enumerate().skip(index + 1);
            let callers = below.filter(|(_, frame)| frame.role.is_program());
            let callers = callers.map(|(index, frame)| Call::new(Step::new(Some(index), frame)));
            calls.extend(callers.take(MOST_NAMELESS_CALLERS));
        }
        adopt_main(&mut calls, crash);
        let blame = blame::judge(crash, &outline, &calls, &wording);
        // An ignored frame has a helper's role, but unlike a helper it is no evidence.
        let counts = |call: &Call| call.role != Role::Handler || rules.ignored_frames.is_empty();
        let mut inner: Vec<_> = outline.inner.into_iter().map(Call::new).collect();
        inner.extend(calls.iter().take_while(|call| call.is_standard()).cloned());
        let culprit = calls.first();
        let above = crash.frames.iter().take(crash.culprit_index.unwrap_or(0));
        let has_helper = (above.skip(crash.origin_index)).any(|it| it.role == Role::Handler);
        let may_shift_blame = !rules.helper_frames.is_empty() || !rules.ignored_frames.is_empty();
        let address = crash.signal.as_ref().and_then(|it| it.address.as_ref());
        Self {
            project: project.to_owned(),
            fingerprint: crash.fingerprint.clone(),
            is_cycle: outline.is_cycle,
            is_cut: crash.cut,
            callee: outline.callee.map(Call::new).filter(counts),
            other_access: outline.other_access.into_iter().next().map(Call::new),
            toolchain_fault: blame::toolchain_fault(crash, &wording),
            line: CulpritLine {
                number: culprit.and_then(|call| call.line?.try_into().ok()),
                release: crash.release_hint.as_ref().map(|hint| hint.version.clone()),
                module_version: culprit.and_then(|call| call.version.clone()),
                statement: None,
            },
            has_stored_line: culprit.is_some_and(|call| call.index == crash.culprit_index)
                && !(has_helper && may_shift_blame),
            field_offset: (address.filter(|_| crash.class == Class::NilDereference))
                .and_then(|hex| u64::from_str_radix(hex.trim_start_matches("0x"), 16).ok()),
            ignored: IgnoredFrames::of(crash),
            without_rule: None,
            blame,
            wording,
            calls,
            inner,
        }
    }

    /// The profile of another crash of the same group, or of this one with more known about it.
    pub fn at(mut self, line: &CulpritLine) -> Self {
        if !self.has_stored_line {
            return self;
        }
        if line.number != self.line.number {
            // The callers' lines and the address belong to another build.
            self.calls.iter_mut().for_each(|call| call.line = None);
            self.calls[0].line = line.number.and_then(|number| number.try_into().ok());
            self.field_offset = None;
        }
        self.line = line.clone();
        self
    }

    /// A group's profile at that of its `lines` which says most about `other`: one in the same
    /// release, with the same statement or with the same number, else the first.
    pub fn beside(self: &Arc<Self>, other: &CulpritLine, lines: &[CulpritLine]) -> Arc<Self> {
        let rank =
            |line: &&CulpritLine| (!other.is_comparable_to(line), other.remoteness(line).min(2));
        match lines.iter().min_by_key(rank) {
            Some(line) if *line != self.line => Arc::new(Self::clone(self).at(line)),
            _ => self.clone(),
        }
    }

    /// False when there is too little evidence to join or start a cluster.
    pub fn is_placeable(&self) -> bool {
        let Some(culprit) = self.calls.first() else {
            return false;
        };
        let has_program = self.calls.iter().any(|call| !call.is_standard());
        let is_long = self.calls.len() >= LEAST_STANDARD_CALLS && !self.wording.is_incidental();
        if culprit.is_named() || self.toolchain_fault.is_some() {
            has_program || is_long || self.toolchain_fault.is_some()
        } else {
            !culprit.is_standard() && !culprit.file.is_empty() && culprit.line.is_some()
        }
    }

    /// The dependency that is itself at fault. None for the project's own code, for a misuse of a
    /// library, and where the stack does not tell.
    pub fn library_fault(&self) -> Option<LibraryFault> {
        let from_init = blame::misuser(&self.calls).filter(|call| call.name.is_init());
        let (call, flaw) = match self.blame {
            Blame::Library(flaw) => (self.calls.first()?, flaw),
            Blame::Guard | Blame::Caller => (from_init?, Flaw::Init),
            Blame::Unclear => return None,
        };
        (call.role == Role::Dependency).then(|| LibraryFault {
            module: (call.module.clone()).unwrap_or_else(|| call.repository.clone()),
            version: call.version.clone(),
            reason: flaw.reason(),
        })
    }

    pub(super) fn shares_project_with(&self, other: &Self) -> bool {
        !self.project.is_empty() && self.project == other.project
    }

    /// Whether names such as `main.run` can be compared: in one project; or, with a project
    /// unknown, where the culprits' names, files and lines agree.
    pub(super) fn may_share_program_with(&self, other: &Self) -> bool {
        if !self.project.is_empty() && !other.project.is_empty() {
            return self.project == other.project;
        }
        (self.calls.first().zip(other.calls.first())).is_some_and(|(a, b)| {
            let is_anyones = matches!(a.name.function.as_str(), "main" | "init" | "");
            a.name == b.name && a.has_line_of(b) && (!is_anyones || a.folder == b.folder)
        })
    }

    /// Whether a call's repository has the project's name.
    pub(super) fn is_named_after(&self, call: &Call) -> bool {
        file_name(&self.project).eq_ignore_ascii_case(file_name(&call.repository))
    }

    /// The first call from outside the culprit's repository.
    pub(super) fn client(&self) -> Option<&Call> {
        blame::split_home(&self.calls).1.first()
    }

    /// Whether the culprit is a library to this program. A report in a library's own tracker shows
    /// it by a version in the culprit's path and none in the client's.
    pub(super) fn is_in_library(&self) -> bool {
        let is_unversioned = |client: &Call| client.version.is_none() && client.role == Role::Own;
        self.calls.first().is_some_and(|culprit| {
            culprit.role != Role::Own
                || (culprit.version.is_some() && self.client().is_some_and(is_unversioned))
        })
    }
}

/// Puts a `main` package into the culprit's repository where both were built from one folder.
fn adopt_main(calls: &mut [Call], crash: &Crash) -> Option<()> {
    let (culprit, callers) = calls.split_first_mut()?;
    let path = |call: &Call| Some(folder(crash.frames[call.index?].file.as_deref()?));
    let inside = culprit.import_path.strip_prefix(&culprit.repository)?;
    let root = path(culprit)?.strip_suffix(inside)?;
    for call in callers
        .iter_mut()
        .filter(|it| it.repository.is_empty() && it.role == culprit.role)
    {
        let below = path(call).and_then(|path| path.strip_prefix(root));
        if let Some(below) =
            below.filter(|it| it.is_empty() || (it.starts_with('/') && !root.is_empty()))
        {
            call.import_path = format!("{}{below}", culprit.repository);
            call.repository.clone_from(&culprit.repository);
        }
    }
    Some(())
}
