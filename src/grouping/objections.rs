//! Reasons to keep apart two crashes that fault in the same function.

use super::blame::{self, Blame};
use super::call::Call;
use super::kinship::Kinship;
use super::profile::Profile;
use super::wording::Agreement;
use crate::crash::Role;
use crate::crash::message::Gist;
use crate::go::Class;

/// How far a renumbered closure may have moved between two releases.
const CLOSURE_DRIFT: u32 = 25;

/// A line that is this far from another has seldom just moved.
const FAR_LINES: u32 = 60;

/// A file in which a line has moved this far, and by half its number, was much rewritten.
const REWRITTEN_LINES: u32 = 200;

/// A struct that grows moves a field to no more than twice its offset, and this many bytes.
const FIELD_DRIFT: u64 = 16;

/// A name this long is seldom chosen twice.
const TELLING_NAME_WORDS: usize = 4;

pub enum Objection {
    /// The crashes disagree.
    Conflict(String),
    /// What would decide is missing from a stack.
    Doubt(String),
}

use Objection::{Conflict, Doubt};

/// Two crashes with one site.
pub struct Pair<'a> {
    pub a: &'a Profile,
    pub b: &'a Profile,
    pub one_program: bool,
    /// False where the site was shown to be one by something other than the culprits.
    pub has_one_culprit: bool,
    pub agreement: Agreement,
}

impl Pair<'_> {
    /// The strongest objection, if there is any.
    pub fn objection(&self) -> Option<Objection> {
        let mut objection = self.other_message();
        if !self.has_one_culprit {
            return objection.map(Conflict);
        }
        if !self.a.is_cycle {
            objection = objection
                .or_else(|| self.other_callee())
                .or_else(|| self.other_line_in_one_release())
                .or_else(|| self.other_closure())
                .or_else(|| self.other_pointer());
        }
        objection
            .map(Conflict)
            .or_else(|| self.other_caller())
            .or_else(|| self.doubt().map(Doubt))
    }

    fn doubt(&self) -> Option<String> {
        self.other_code()
            .or_else(|| self.other_route())
            .or_else(|| self.other_era())
    }

    fn culprits(&self) -> (&Call, &Call) {
        (&self.a.calls[0], &self.b.calls[0])
    }

    fn same_line(&self) -> bool {
        let (a, b) = self.culprits();
        a.has_line_of(b)
    }

    /// The culprits' lines, where they differ.
    fn two_lines(&self) -> Option<(u32, u32)> {
        let (a, b) = self.culprits();
        a.line.zip(b.line).filter(|(a, b)| a != b)
    }

    /// Callers get more leeway than culprits: the culprits already agree.
    fn same_caller(&self, a: &Call, b: &Call) -> bool {
        let kinship = a.kinship(b, self.one_program);
        kinship.is_same_code() || kinship == Kinship::Nested
    }

    fn callers_differ(&self) -> bool {
        let callers = self.a.calls.get(1).zip(self.b.calls.get(1));
        callers.is_some_and(|(a, b)| !self.same_caller(a, b))
    }

    /// Two projects can each have an `api/handlers.GetUser`.
    fn other_code(&self) -> Option<String> {
        let (a, b) = self.culprits();
        if self.one_program || a.import_path == b.import_path || a.has_line_of(b) {
            return None;
        }
        let is_dependency = a.role == Role::Dependency || b.role == Role::Dependency;
        let is_fork = a.has_file_of(b) && (is_dependency || a.words().len() >= TELLING_NAME_WORDS);
        (!is_fork).then(|| {
            format!(
                "Nothing shows that {} and {} are the same code.",
                a.import_path, b.import_path
            )
        })
    }

    /// A library's check of its own state catches many bugs. Either difference alone is usual.
    fn other_route(&self) -> Option<String> {
        let (a, b) = self.a.calls.get(1).zip(self.b.calls.get(1))?;
        let is_reworded =
            self.a.wording.class == Class::Custom && self.agreement == Agreement::Alike;
        let is_inside =
            |profile: &Profile| blame::home_length(&profile.calls) > 1 && !profile.is_cycle;
        let is_library = !self.one_program || self.a.is_in_library() || self.b.is_in_library();
        (is_reworded
            && is_library
            && is_inside(self.a)
            && is_inside(self.b)
            && self.callers_differ())
        .then(|| {
            format!(
                "The messages are not quite the same, and {}.",
                two_callers(a, b)
            )
        })
    }

    /// A function in a file that has changed this much has had time for another bug of its class.
    fn other_era(&self) -> Option<String> {
        let (first, second) = self.two_lines()?;
        let (a, b) = self.culprits();
        let is_far = first.abs_diff(second) > REWRITTEN_LINES.max(first.min(second) / 2);
        let has_only_class =
            self.agreement == Agreement::SameClass && self.a.wording.is_arithmetic();
        (is_far && has_only_class && a.has_file_of(b)).then(|| {
            format!("The lines, {first} and {second}, are far apart, and only the kind agrees.")
        })
    }

    fn other_message(&self) -> Option<String> {
        let (a, b) = (&self.a.wording, &self.b.wording);
        let are_types = matches!(a.gist, Gist::Types { .. });
        match self.agreement {
            Agreement::OtherClass => Some(format!(
                "The kinds differ: {} and {}.",
                a.class.title(),
                b.class.title()
            )),
            // One assertion fails on any type that it is handed, but so does its neighbour.
            Agreement::Alike if !are_types || self.same_line() => None,
            Agreement::Alike | Agreement::OtherMessage => {
                let subject = if are_types { "types" } else { "messages" };
                Some(format!(
                    "The {subject} differ: {} and {}.",
                    a.quote(),
                    b.quote()
                ))
            }
            Agreement::Equal | Agreement::SameClass | Agreement::Absent => None,
        }
    }

    fn other_callee(&self) -> Option<String> {
        let is_incidental = |profile: &Profile| {
            profile.wording.is_race() || profile.wording.class == Class::StackOverflow
        };
        if is_incidental(self.a) || is_incidental(self.b) {
            return None;
        }
        let culprit = &self.culprits().0.name;
        match (&self.a.callee, &self.b.callee) {
            (Some(a), Some(b)) if a.name.function != b.name.function => Some(format!(
                "One fails where {culprit} calls {}, the other where it calls {}.",
                a.name, b.name
            )),
            // A paste that starts at the culprit shows no callee.
            (Some(callee), None) | (None, Some(callee)) if !self.same_line() => Some(format!(
                "One fails where {culprit} calls {}, the other in {culprit} itself.",
                callee.name
            )),
            _ => None,
        }
    }

    fn other_line_in_one_release(&self) -> Option<String> {
        let (first, second) = self.two_lines()?;
        let (a, b) = self.culprits();
        // A race strikes whichever access comes second.
        if self.a.wording.is_race() || !a.has_file_of(b) || a.repository != b.repository {
            return None;
        }
        let release = match (&a.version, &b.version) {
            (Some(one), Some(other)) => (one == other).then_some(one),
            _ if self.a.shares_project_with(self.b) => self
                .a
                .release
                .as_ref()
                .filter(|_| self.a.release == self.b.release),
            _ => None,
        };
        let lines = format!("They fail at different lines, {first} and {second},");
        if let Some(release) = release {
            return Some(format!("{lines} of one release, {release}."));
        }
        // An edit that had moved the culprit's line would have moved every line below it.
        let is_unmoved = |call: &&Call| {
            call.has_file_of(a)
                && call.name.package == a.name.package
                && call.line > Some(first.max(second))
                && self
                    .b
                    .calls
                    .iter()
                    .any(|other| other.name == call.name && other.has_line_of(call))
        };
        let unmoved = self.a.calls.iter().find(is_unmoved)?;
        Some(format!(
            "{lines} though {} further down the file has not moved.",
            unmoved.name
        ))
    }

    fn other_closure(&self) -> Option<String> {
        let (a, b) = self.culprits();
        let is_near = self
            .two_lines()
            .is_some_and(|(a, b)| a.abs_diff(b) <= CLOSURE_DRIFT);
        let renumbered =
            is_near && a.name.is_closure() && b.name.is_closure() && !self.callers_differ();
        (a.kinship(b, self.one_program) == Kinship::Nested && !renumbered).then(|| {
            format!(
                "{} and {} may be different parts of that function.",
                a.name, b.name
            )
        })
    }

    /// Each of these changes between releases, but together they point to another bug.
    fn other_pointer(&self) -> Option<String> {
        let (first, second) = self.two_lines()?;
        let (a, b) = self
            .a
            .fault_address
            .as_ref()
            .zip(self.b.fault_address.as_ref())?;
        let are_offsets = [self.a, self.b]
            .iter()
            .all(|one| one.wording.class == Class::NilDereference);
        let offset = |address: &str| u64::from_str_radix(address.trim_start_matches("0x"), 16).ok();
        let is_other_field = offset(a)
            .zip(offset(b))
            .is_some_and(|(a, b)| a.abs_diff(b) > a.min(b).saturating_add(FIELD_DRIFT));
        let is_elsewhere =
            is_other_field || self.callers_differ() || first.abs_diff(second) > FAR_LINES;
        (are_offsets && a != b && is_elsewhere).then(|| {
            format!("Both the lines ({first} and {second}) and the fault addresses ({a} and {b}) differ.")
        })
    }

    fn other_caller(&self) -> Option<Objection> {
        if self.a.is_cycle {
            return None;
        }
        let one_project = self.a.shares_project_with(self.b);
        let is_library = !one_project || self.a.is_in_library() || self.b.is_in_library();
        let culprit = self.culprits().0;
        let either_is =
            |class: Class| self.a.wording.class == class || self.b.wording.class == class;
        let (a_nil, b_nil) = (self.a.nil_length(), self.b.nil_length());
        let most_nil = a_nil.max(b_nil);
        let role = if either_is(Class::OutOfMemory) {
            Some("may only have been the last to allocate")
        } else if !is_library && self.a.blame == Blame::Guard && self.b.blame == Blame::Guard {
            Some("refuses a misuse")
        } else if most_nil > 0 {
            Some("was called on nil")
        } else if culprit.is_accessor()
            && (either_is(Class::NilDereference) || either_is(Class::IndexOutOfRange))
        {
            Some("only uses what it is handed")
        } else {
            None
        };
        let other_callers = |a_nil, b_nil| {
            let callers = first_real_caller(self.a, a_nil).zip(first_real_caller(self.b, b_nil));
            callers.filter(|(a, b)| !self.same_caller(a, b))
        };
        // Arguments can be missing or stale, so each stack is also read like the other.
        if let Some(role) = role
            && other_callers(a_nil, b_nil).is_some()
            && let Some((a, b)) = other_callers(most_nil, most_nil)
        {
            return Some(Conflict(format!(
                "{} {role}, and {}.",
                culprit.name,
                two_callers(a, b)
            )));
        }
        if is_library {
            self.other_use_of_library(one_project)
        } else {
            None
        }
    }

    fn other_use_of_library(&self, one_project: bool) -> Option<Objection> {
        let (a, b) = (self.a, self.b);
        let culprit = &self.culprits().0.name;
        let is_guard = a.blame == Blame::Guard || b.blame == Blame::Guard;
        let callers = match (blame::misuser(&a.calls), blame::misuser(&b.calls)) {
            (Some(one), Some(other)) if is_guard => {
                Some((one, other)).filter(|_| !self.may_pass_on(one, other))
            }
            _ if is_guard && !one_project => None,
            _ => a.client().zip(b.client()),
        };
        let fault = match (a.blame, b.blame) {
            (Blame::Library(_), Blame::Library(_) | Blame::Unclear)
            | (Blame::Unclear, Blame::Library(_)) => return None,
            _ if is_guard => "refuses a misuse",
            _ => "fails on what it is handed",
        };
        match callers {
            Some((one, other)) if self.same_caller(one, other) => None,
            Some((one, other)) => Some(Conflict(format!(
                "{culprit} {fault}, and {}.",
                two_callers(one, other)
            ))),
            None if is_guard && a.wording.quoted_values() != b.wording.quoted_values() => {
                Some(Conflict(format!(
                    "{culprit} {fault}, and the messages name different things."
                )))
            }
            None if one_project || (!is_guard && self.is_enough_without_callers()) => None,
            None => Some(Doubt(format!(
                "This may be two misuses of {culprit}: a stack ends before it shows the caller."
            ))),
        }
    }

    /// Without versions in its paths, a library that passes a misuse on looks like each program's
    /// own code.
    fn may_pass_on(&self, one: &Call, other: &Call) -> bool {
        let is_a_programs = self.a.is_named_after(one) || self.b.is_named_after(other);
        !self.one_program && !is_a_programs && !one.name.is_init() && self.same_caller(one, other)
    }

    /// Whether two short stacks from two projects are one bug, though one ends inside the library.
    fn is_enough_without_callers(&self) -> bool {
        let (a, b) = (self.a, self.b);
        if a.blame != Blame::Unclear || b.blame != Blame::Unclear {
            return false;
        }
        let culprit = self.culprits().0;
        // A message of the library's choosing is the same for every misuse.
        let same_types = a.wording.class != Class::Custom
            && a.wording.is_distinctive
            && matches!(self.agreement, Agreement::Equal | Agreement::Alike);
        let is_inner_function =
            culprit.is_private() && culprit.name.receiver.is_empty() && !culprit.is_standard();
        same_types || (is_inner_function && !culprit.is_accessor())
    }
}

fn two_callers(a: &Call, b: &Call) -> String {
    let (a, b) = (a.name.to_string(), b.name.to_string());
    if a == b {
        format!("the callers are two different functions named {a}")
    } else {
        format!("the callers differ: {a} and {b}")
    }
}

fn first_real_caller(profile: &Profile, nil_length: usize) -> Option<&Call> {
    profile
        .calls
        .iter()
        .skip(nil_length.max(1))
        .find(|call| !call.is_accessor())
}
