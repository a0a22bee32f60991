//! The evidence in one crash.

use serde::Serialize;
use utoipa::ToSchema;

use super::blame::{self, Blame};
use super::call::Call;
use super::ignored::IgnoredFrames;
use super::wording::Wording;
use crate::crash::outline::Outline;
use crate::crash::{Crash, ProjectRules, Role};
use crate::go::Class;
use crate::go::name::file_name;

/// A stack with none of the program's frames identifies a crash only from this length.
const LEAST_STANDARD_CALLS: usize = 3;

/// The evidence in one crash. Never stored: it is derived from a group's sample when needed.
#[derive(Debug, Clone)]
pub struct Profile {
    pub(super) project: String,
    pub(super) fingerprint: String,
    pub(super) wording: Wording,
    /// The culprit, then its callers; or the members of a cycle.
    pub(super) calls: Vec<Call>,
    pub(super) is_cycle: bool,
    /// The standard function, helper or C function that the culprit was calling.
    pub(super) callee: Option<Call>,
    /// The innermost standard-library frames.
    pub(super) inner: Vec<Call>,
    /// In a data race, the earlier access.
    pub(super) other_access: Option<Call>,
    pub(super) blame: Blame,
    pub(super) release: Option<String>,
    pub(super) fault_address: Option<String>,
    pub(super) ignored: IgnoredFrames,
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
        let calls: Vec<_> = outline.calls.drain(..).map(Call::new).collect();
        let blame = blame::judge(crash, &outline, &calls, &wording);
        // An ignored frame has a helper's role, but unlike a helper it is no evidence.
        let may_be_ignored =
            |call: &Call| call.role == Role::Handler && !rules.ignored_frames.is_empty();
        let callee = outline
            .callee
            .map(Call::new)
            .filter(|call| !may_be_ignored(call));
        let inner = if calls.first().is_some_and(Call::is_standard) {
            calls
                .iter()
                .take_while(|call| call.is_standard())
                .cloned()
                .collect()
        } else {
            outline.inner.into_iter().map(Call::new).collect()
        };
        Self {
            project: project.to_owned(),
            fingerprint: crash.fingerprint.clone(),
            blame,
            wording,
            calls,
            is_cycle: outline.is_cycle,
            callee,
            inner,
            other_access: outline.other_access.into_iter().next().map(Call::new),
            release: crash.release_hint.as_ref().map(|hint| hint.version.clone()),
            fault_address: crash
                .signal
                .as_ref()
                .and_then(|signal| signal.address.clone()),
            ignored: IgnoredFrames::of(crash),
        }
    }

    /// False when there is too little evidence to join or start a cluster.
    pub fn is_placeable(&self) -> bool {
        // Without the program's frames these show only an alarm or an idle goroutine.
        let is_incidental = matches!(
            self.wording.class,
            Class::TestTimeout | Class::GoroutineDump | Class::Deadlock | Class::OutOfMemory
        );
        let is_named = self
            .calls
            .first()
            .is_some_and(|culprit| !culprit.name.function.is_empty());
        is_named
            && (self.calls.iter().any(|call| !call.is_standard())
                || (self.calls.len() >= LEAST_STANDARD_CALLS && !is_incidental))
    }

    /// The dependency that is itself at fault. None for the project's own code, for a misuse of a
    /// library, and where the stack does not tell.
    pub fn library_fault(&self) -> Option<LibraryFault> {
        let (culprit, reason) = match self.blame {
            Blame::Library(reason) => (self.calls.first()?, reason),
            Blame::Guard | Blame::Caller => (
                blame::misuser(&self.calls).filter(|call| call.name.is_init())?,
                blame::OWN_INIT,
            ),
            Blame::Unclear => return None,
        };
        if culprit.role != Role::Dependency {
            return None;
        }
        Some(LibraryFault {
            module: culprit
                .module
                .clone()
                .unwrap_or_else(|| culprit.repository.clone()),
            version: culprit.version.clone(),
            reason,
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
        let (Some(a), Some(b)) = (self.calls.first(), other.calls.first()) else {
            return false;
        };
        let is_nameless = a.name.function == "main" || a.name.function == "init";
        a.name == b.name && a.has_line_of(b) && (!is_nameless || a.folder == b.folder)
    }

    /// How many calls from the culprit down are methods of the nil object that it faults on.
    pub(super) fn nil_length(&self) -> usize {
        blame::nil_length(&self.calls, &self.wording)
    }

    /// Whether a call's repository has the project's name.
    pub(super) fn is_named_after(&self, call: &Call) -> bool {
        file_name(&self.project).eq_ignore_ascii_case(file_name(&call.repository))
    }

    /// The first call from outside the culprit's repository.
    pub(super) fn client(&self) -> Option<&Call> {
        self.calls.get(blame::home_length(&self.calls))
    }

    /// Whether the culprit is a library to this program. A report in a library's own tracker shows
    /// it by a version in the culprit's path and none in the client's.
    pub(super) fn is_in_library(&self) -> bool {
        self.calls.first().is_some_and(|culprit| {
            let unversioned_client = self
                .client()
                .is_some_and(|client| client.version.is_none() && client.role == Role::Own);
            culprit.role != Role::Own || (culprit.version.is_some() && unversioned_client)
        })
    }
}
