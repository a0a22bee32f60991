//! What two crashes show about each other, as values that the rules can test.

use super::blame::{Blame, misuser, nil_length, split_home};
use super::call::{CLOSE_LINES, Call};
use super::kinship::Kinship;
use super::profile::Profile;
use super::proximity::{Place, proximity};
use super::search::Rarity;
use super::wording::Message;
use crate::crash::Role;
use crate::crash::message::Gist;
use crate::go::Class;
use crate::model::CulpritLine;

/// Between releases a line moves by up to this much, or by a third of its number.
const MOVED_LINES: u32 = 40;
/// Any string, slice or interface has words below this offset.
const TELLING_OFFSET: u64 = 32;
/// A struct that grows moves a field to no more than twice its offset, and this many bytes.
const FIELD_DRIFT: u64 = 16;

#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    pub place: Place,
    pub fingerprint: Match,
    pub statement: Statement,
    pub line: Line,
    pub release: Match,
    pub message: Message,
    /// Whether both messages are rare enough to relate two crashes by themselves.
    pub is_distinctive: bool,
    /// The quoted values in the messages.
    pub values: Match,
    /// The standard function that the culprit was calling. Partial where only one was calling any.
    pub callee: Match,
    /// The culprits' direct callers, unless a library's own bug makes them beside the point.
    pub callers: Match,
    /// The field that a nil dereference reached for. Partial where it may have shifted.
    pub field: Match,
    pub fault: Fault,
    /// The calls that answer for a fault that is not the culprit's own.
    pub clients: Match,
    /// Whether one cause strikes at any line, as a race or a lack of memory does.
    pub roams: bool,
    pub is_race: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Same,
    Partial,
    Different,
    Unknown,
}

/// What the repository says of the two faulting statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Statement {
    Same,
    /// Two statements of one function.
    Different,
    WrittenAfterFix,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Same,
    Close,
    /// No further apart than edits between releases move a line.
    Moved,
    Far,
    Unknown,
}

/// Whose fault both crashes are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The culprit's, which is a project's own code.
    Own,
    /// The culprit's, which is a library.
    Library,
    /// The caller's, within one project: the culprit only fails on what it is handed.
    Handed,
    /// The caller's, and a library's message says so.
    Guard,
    /// Perhaps each program's own, in a library that two projects use.
    Unknown,
}

impl Match {
    fn by<T>(pair: Option<(T, T)>, is_same: impl Fn(T, T) -> bool) -> Self {
        match pair.map(|(a, b)| is_same(a, b)) {
            Some(true) => Self::Same,
            Some(false) => Self::Different,
            None => Self::Unknown,
        }
    }

    fn equality<T: PartialEq>(a: Option<T>, b: Option<T>) -> Self {
        Self::by(a.zip(b), |a, b| a == b)
    }
}

/// Two crashes, and where they fault.
pub struct Pair<'a> {
    pub a: &'a Profile,
    pub b: &'a Profile,
    pub place: Place,
    pub place_sentence: String,
}

type Calls<'a> = Option<(&'a Call, &'a Call)>;

impl<'a> Pair<'a> {
    pub fn new(a: &'a Profile, b: &'a Profile, rarity: &Rarity) -> Self {
        let (mut place, mut place_sentence) = proximity(a, b, rarity);
        let one_project = a.shares_project_with(b);
        let sources = a.line.statement.as_ref().zip(b.line.statement.as_ref());
        if !a.is_placeable() || !b.is_placeable() {
            place = place.max(Place::Near);
        } else if place > Place::Mechanism
            && sources.is_some_and(|(x, y)| x.function_id == y.function_id)
        {
            place = Place::Function;
            place_sentence = "The source shows one function, followed through its history.".into();
        } else if one_project && a.fingerprint == b.fingerprint && place >= Place::Near {
            place = Place::Function;
        }
        Self {
            a,
            b,
            place,
            place_sentence,
        }
    }

    pub fn evidence(&self, rarity: &Rarity) -> Evidence {
        let Self { a, b, .. } = *self;
        let one_project = a.shares_project_with(b);
        let (fault, clients) = self.fault();
        let is_inside = |it: &Profile| split_home(&it.calls).0.len() > 1;
        let callers = (self.callers())
            .filter(|_| fault != Fault::Library || self.both(is_inside) || one_project);
        let own_types = matches!(&a.wording.gist, Gist::Types { have, want } if have.contains("main.") || want.contains("main."));
        let mut evidence = Evidence {
            place: self.place,
            fingerprint: Match::equality(
                one_project.then_some(&a.fingerprint),
                Some(&b.fingerprint),
            ),
            statement: Statement::Unknown,
            line: Line::Unknown,
            release: Match::Unknown,
            message: a.wording.compare(&b.wording),
            is_distinctive: self.both(|it| it.wording.is_distinctive)
                && (!own_types || one_project || a.project.is_empty())
                && !rarity.is_common_message(a),
            values: Match::equality(a.wording.quoted_values(), b.wording.quoted_values()),
            callee: match (&a.callee, &b.callee) {
                (Some(_), None) | (None, Some(_)) => Match::Partial,
                (x, y) => Match::by(x.as_ref().zip(y.as_ref()), |x, y| {
                    x.name.function == y.name.function
                }),
            },
            callers: Match::by(callers, |x, y| self.same_caller(x, y)),
            field: match a.field_offset.zip(b.field_offset) {
                Some((x, y)) if x == y && x >= TELLING_OFFSET => Match::Same,
                Some((x, y)) if x == y => Match::Unknown,
                None => Match::Unknown,
                Some((x, y)) if x.abs_diff(y) <= x.min(y).saturating_add(FIELD_DRIFT) => {
                    Match::Partial
                }
                Some(_) => Match::Different,
            },
            fault,
            is_race: self.both(|it| it.wording.is_race()),
            clients: Match::by(clients, |x, y| self.same_client(x, y)),
            roams: self.either(|it| {
                let is_gos =
                    it.toolchain_fault.is_some() || it.calls.first().is_some_and(Call::is_standard);
                it.wording.is_race()
                    || it.wording.is_incidental()
                    || it.wording.class == Class::StackOverflow
                    || is_gos
            }),
        };
        evidence = self.with_lines(evidence, &a.line, &b.line);
        if self.unmoved_caller().is_some() {
            evidence.release = Match::Same;
        }
        evidence
    }

    /// The evidence for other crashes of the same two groups, at these lines.
    pub fn with_lines(&self, mut evidence: Evidence, x: &CulpritLine, y: &CulpritLine) -> Evidence {
        let Some((one, other)) = self.a.calls.first().zip(self.b.calls.first()) else {
            return evidence;
        };
        let one_project = self.a.shares_project_with(self.b);
        evidence.line = match x.number.zip(y.number).filter(|_| one.has_file_of(other)) {
            Some((x, y)) if x == y => Line::Same,
            Some((x, y)) if x.abs_diff(y) <= CLOSE_LINES => Line::Close,
            Some((x, y)) if x.abs_diff(y) <= MOVED_LINES.max(x.min(y).unsigned_abs() / 3) => {
                Line::Moved
            }
            Some(_) => Line::Far,
            None => Line::Unknown,
        };
        let are_modules = x.module_version.is_some() && y.module_version.is_some();
        let one_code = one.repository == other.repository || !one.is_named() || !other.is_named();
        let version = x
            .known_version()
            .filter(|_| one_code && (one_project || are_modules));
        evidence.release = Match::equality(version, y.known_version());
        evidence.statement = match x.statement.as_ref().zip(y.statement.as_ref()) {
            Some((x, y)) if x.function_id != y.function_id && self.place != Place::Function => {
                Statement::Unknown
            }
            Some((x, y)) if x.is_written_after_fix_of(y) || y.is_written_after_fix_of(x) => {
                Statement::WrittenAfterFix
            }
            Some((x, y)) if x.statement_id == y.statement_id => Statement::Same,
            Some(_) if one_project => Statement::Different,
            _ => Statement::Unknown,
        };
        evidence
    }

    fn both(&self, test: impl Fn(&Profile) -> bool) -> bool {
        test(self.a) && test(self.b)
    }

    fn either(&self, test: impl Fn(&Profile) -> bool) -> bool {
        test(self.a) || test(self.b)
    }

    pub fn callers(&self) -> Calls<'a> {
        self.a.calls.get(1).zip(self.b.calls.get(1))
    }

    /// An edit that had moved the culprit's line would have moved every line below it.
    pub fn unmoved_caller(&self) -> Option<&'a Call> {
        let (one, other) = self.a.calls.first().zip(self.b.calls.first())?;
        self.a.calls.iter().find(|call| {
            let is_unmoved = |twin: &Call| twin.name == call.name && twin.has_line_of(call);
            (call.has_file_of(one) && call.name.package == one.name.package)
                && (call.line > one.line.max(other.line) && self.b.calls.iter().any(is_unmoved))
        })
    }

    /// Callers get more leeway than culprits: the culprits already agree.
    fn same_caller(&self, x: &Call, y: &Call) -> bool {
        let kinship = x.kinship(y, self.a.may_share_program_with(self.b));
        kinship.is_same_code() || kinship == Kinship::Nested || self.are_copies(x, y)
    }

    /// Whether two calls have gone into a fork along with their culprits.
    fn are_copies(&self, x: &Call, y: &Call) -> bool {
        let (one, other) = (&self.a.calls[0], &self.b.calls[0]);
        (one.repository != other.repository && x.is_copy_of(y))
            && (x.is_in_repository_of(one) && y.is_in_repository_of(other))
    }

    /// Two closures of one function, or two of its lines in one release, are two misuses.
    fn same_client(&self, x: &Call, y: &Call) -> bool {
        let one_program = self.a.may_share_program_with(self.b);
        let release = self.a.line.known_release().filter(|_| one_program);
        let one_release = release.is_some() && release == self.b.line.known_release();
        let are_two_lines = one_release && x.distance_to(y).is_some_and(|lines| lines > 0);
        (x.kinship(y, one_program).is_same_code() || self.are_copies(x, y))
            && (!are_two_lines
                || self.either(|it| it.wording.is_race() || it.wording.is_incidental()))
    }

    /// Whose fault it is and, where not the culprit's, the two calls that answer for it.
    pub fn fault(&self) -> (Fault, Calls<'a>) {
        let Self { a, b, .. } = *self;
        if self.place >= Place::Near || self.place == Place::Mechanism {
            return (Fault::Own, None);
        }
        let one_project = a.shares_project_with(b);
        // Two projects can run one program, or forks of it.
        let is_program = |it: &Profile| {
            let is_whole = !it.is_in_library() && (!it.is_cut || it.is_named_after(&it.calls[0]));
            it.client().is_none()
                && (is_whole || it.calls.iter().any(|call| call.name.package == "main"))
        };
        let is_library =
            (!one_project || self.either(Profile::is_in_library)) && !self.both(is_program);
        let is_guard = self.either(|it| it.blame == Blame::Guard);
        let nil = [a, b].map(|it| nil_length(&it.calls, &it.wording));
        let most_nil = nil[0].max(nil[1]);
        let is_handed = |it: &Profile| match it.wording.class {
            Class::NilDereference | Class::IndexOutOfRange => it.calls[0].is_accessor(),
            class => class == Class::OutOfMemory,
        };
        let is_handed = most_nil > 0 || self.either(is_handed) || (is_guard && !is_library);
        let differ = |calls: &(&Call, &Call)| !self.same_client(calls.0, calls.1);
        let real_callers = |[x, y]: [usize; 2]| real_caller(a, x).zip(real_caller(b, y));
        // Arguments can be missing or stale, so each stack is also read like the other.
        let readings = [real_callers(nil), real_callers([most_nil; 2])];
        if is_handed
            && readings
                .iter()
                .all(|calls| calls.as_ref().is_some_and(differ))
        {
            return (Fault::Handed, readings[1]);
        }
        let misusers = misuser(&a.calls).zip(misuser(&b.calls));
        if !is_library && is_guard {
            // The guard's own package only passes a misuse on.
            let outer = outside_package(a).zip(outside_package(b));
            let is_foreign =
                self.both(|it| it.calls[0].is_global() && !it.is_named_after(&it.calls[0]));
            let misusers = misusers.filter(|_| is_foreign).filter(differ);
            return (Fault::Handed, misusers.or(outer).or(readings[1]));
        } else if !is_library {
            return if is_handed {
                (Fault::Handed, readings[1])
            } else {
                (Fault::Own, None)
            };
        }
        let clients = a.client().zip(b.client());
        // Without versions in its paths, a library that passes a misuse on looks like each
        // program's own code.
        let may_pass_on = |&(x, y): &(&Call, &Call)| {
            !(one_project || a.is_named_after(x) || b.is_named_after(y) || x.name.is_init())
                && self.same_client(x, y)
        };
        match (a.blame, b.blame) {
            _ if is_guard && one_project => (Fault::Guard, misusers.or(clients.filter(differ))),
            _ if is_guard => (Fault::Guard, misusers.filter(|calls| !may_pass_on(calls))),
            (Blame::Library(_), Blame::Library(_) | Blame::Unclear)
            | (Blame::Unclear, Blame::Library(_)) => (Fault::Library, None),
            _ if one_project => (Fault::Handed, clients),
            _ if self.both(is_inner_fault) => (Fault::Library, None),
            _ => (Fault::Unknown, clients),
        }
    }
}

fn real_caller(profile: &Profile, nil_length: usize) -> Option<&Call> {
    (profile.calls.iter().skip(nil_length.max(1))).find(|call| !call.is_accessor())
}

fn outside_package(profile: &Profile) -> Option<&Call> {
    let package = &profile.calls[0].name.package;
    (profile.calls.iter()).find(|call| call.name.package != *package && call.role == Role::Own)
}

/// Whether a stack that ends inside a library still points at it: an assertion on named types
/// failed, or the culprit is a function that no program can call.
fn is_inner_fault(profile: &Profile) -> bool {
    let (culprit, wording) = (&profile.calls[0], &profile.wording);
    let is_inner = (culprit.is_private() && culprit.name.receiver.is_empty())
        && !(culprit.is_standard() || culprit.is_accessor());
    profile.blame == Blame::Unclear
        && (is_inner || (wording.is_distinctive && wording.class != Class::Custom))
}
