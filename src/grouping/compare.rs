//! Compares two crashes: the rules' verdict, its reasons, and a score to rank by.

use serde::Serialize;
use utoipa::ToSchema;

use super::align::{Link, link};
use super::blame::nil_length;
use super::call::Call;
use super::evidence::{Evidence, Fault, Line, Pair};
use super::profile::Profile;
use super::proximity::Place;
use super::rules::{DEFAULT_SENTENCE, Rule, Verdict, decide};
use super::search::{Rarity, SCORED_CALLS};
use super::wording::Message;

/// Each call weighs this much of the one above it.
const DECAY: f64 = 0.6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Unrelated,
    Related,
    Same,
}

/// How alike two crashes are. The reasons speak of those two alone.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Comparison {
    pub likeness: Likeness,
    /// From 0 to 1. It ranks, and decides nothing.
    pub score: f64,
    pub reasons: Vec<String>,
    /// The name of the rule that decided, if any did.
    pub rule: Option<&'static str>,
    /// Whether something shows them to be two bugs, beyond a lack of evidence.
    #[serde(skip)]
    pub(super) is_conflict: bool,
    /// Whether they fail at one line or in one statement.
    #[serde(skip)]
    pub(super) is_exact: bool,
}

pub fn compare(a: &Profile, b: &Profile, rarity: &Rarity) -> Comparison {
    let pair = Pair::new(a, b, rarity);
    let evidence = pair.evidence(rarity);
    let rule = decide(&evidence, a.without_rule);
    let verdict = rule.map(|rule| rule.verdict);
    let mut comparison = Comparison {
        likeness: Likeness::Unrelated,
        score: 0.0,
        reasons: Vec::new(),
        rule: rule.map(|rule| rule.name),
        is_conflict: verdict == Some(Verdict::Apart),
        is_exact: evidence.has_one_line(),
    };
    if verdict.is_none() && pair.place >= Place::Near {
        return comparison;
    }
    let [left, right] = [a, b].map(|it| &it.calls[..it.calls.len().min(SCORED_CALLS)]);
    let links = link(left, right, a.may_share_program_with(b));
    let likeness = likeness(&evidence, stack_likeness(left, right, &links, rarity));
    // Each verdict has a band of its own, so that the score never contradicts it.
    (comparison.likeness, comparison.score) = match verdict {
        Some(Verdict::Same) => (Likeness::Same, 0.65 + 0.35 * likeness),
        _ => (Likeness::Related, 0.45 + 0.19 * likeness),
    };
    let is_librarys = evidence.fault == Fault::Library || pair.place == Place::Mechanism;
    let reasons = [
        Some(pair.place_sentence.clone()).filter(|sentence| !sentence.is_empty()),
        message_reason(a, b, evidence.message),
        (a.calls
            .first()
            .filter(|_| evidence.line == Line::Same && pair.place < Place::Near))
        .and_then(|it| Some(format!("Both fail at {}:{}.", it.file, it.line?))),
        callers_reason(left, &links).filter(|_| !a.is_cycle && pair.place != Place::Elsewhere),
        Some(sentence(rule, &pair, evidence.fault)),
        library_reason(a, b).filter(|_| is_librarys && verdict == Some(Verdict::Same)),
    ];
    comparison.reasons.extend(reasons.into_iter().flatten());
    comparison
}

fn likeness(evidence: &Evidence, stack: f64) -> f64 {
    let place = match evidence.place {
        Place::Elsewhere => 0.0,
        Place::Near => 0.4,
        _ => 1.0,
    };
    let message = match evidence.message {
        Message::Equal if evidence.is_distinctive => 1.0,
        Message::Different | Message::OtherClass => 0.0,
        Message::Unknown | Message::OtherValue => 0.5,
        Message::Equal | Message::Alike | Message::SameClass => 0.75,
    };
    let line = match evidence.line {
        Line::Same => 1.0,
        Line::Close => 0.6,
        Line::Moved => 0.3,
        Line::Far | Line::Unknown => 0.0,
    };
    (0.3 * place + 0.25 * stack + 0.3 * message + 0.15 * line).min(1.0)
}

/// The share of the calls' weight that is linked. Calls weigh more near the fault, and a common
/// call hardly counts. Below the end of the shorter stack nothing counts either way.
fn stack_likeness(a: &[Call], b: &[Call], links: &[Link], rarity: &Rarity) -> f64 {
    let nearness = |place: usize| DECAY.powi(place as i32);
    let (mut shared, mut total) = (0.0, f64::MIN_POSITIVE);
    for link in links {
        let weight = (nearness(link.left) + nearness(link.right)) * rarity.of_call(&a[link.left]);
        shared += weight * link.kinship.credit();
        total += weight;
    }
    for place in 0..a.len().min(b.len()) {
        let left_alone = links.iter().all(|link| link.left != place);
        let right_alone = links.iter().all(|link| link.right != place);
        total += nearness(place) * (f64::from(left_alone) + f64::from(right_alone));
    }
    shared / total
}

/// A rule's sentence, with the names and numbers of this pair.
pub(super) fn sentence(rule: Option<&Rule>, pair: &Pair<'_>, fault: Fault) -> String {
    let Pair { a, b, .. } = *pair;
    let both =
        |part: fn(&Profile) -> Option<String>| Some(format!("{} and {}", part(a)?, part(b)?));
    let fill = |word: &str| match word {
        "culprit" => Some(a.calls.first()?.label()),
        "lines" => both(|it| Some(it.line.number?.to_string())),
        "field" => Some(format!("{:#x}", a.field_offset?)),
        "fields" => both(|it| Some(format!("{:#x}", it.field_offset?))),
        "classes" => both(|it| Some(it.wording.class.title().to_owned())),
        "messages" => both(|it| Some(it.wording.quote())),
        "callees" => both(|it| Some(it.callee.as_ref().map_or("none".to_owned(), Call::label))),
        "callers" => pair.callers().map(two_callers),
        "clients" => pair.fault().1.map(two_callers),
        "fault" if fault == Fault::Guard || a.wording.is_guard() => {
            Some("refuses a misuse".to_owned())
        }
        "fault"
            if [a, b]
                .iter()
                .any(|it| nil_length(&it.calls, &it.wording) > 0) =>
        {
            Some("was called on nil".to_owned())
        }
        "fault" => Some("fails on what it is handed".to_owned()),
        "release" => Some(match pair.unmoved_caller() {
            Some(call)
                if a.line.known_version().is_none()
                    || a.line.known_version() != b.line.known_version() =>
            {
                format!(
                    "though {} further down the file has not moved",
                    call.label()
                )
            }
            _ => format!("of one release, {}", a.line.version()),
        }),
        _ => None,
    };
    let parts = (rule.map_or(DEFAULT_SENTENCE, |rule| rule.sentence)).split(['{', '}']);
    let filled = parts.zip([false, true].into_iter().cycle());
    let filled = filled.map(|(part, is_word)| {
        is_word
            .then(|| fill(part))
            .flatten()
            .unwrap_or_else(|| part.to_owned())
    });
    filled.collect()
}

fn two_callers((a, b): (&Call, &Call)) -> String {
    let (x, y) = (a.label(), b.label());
    match a.line.zip(b.line).filter(|(x, y)| x != y) {
        _ if x != y => format!("the callers differ: {x} and {y}"),
        Some((one, other)) => format!("the callers differ: {x} at lines {one} and {other}"),
        None => format!("the callers are two different functions named {x}"),
    }
}

fn message_reason(a: &Profile, b: &Profile, message: Message) -> Option<String> {
    let (one, other) = (a.wording.quote(), b.wording.quote());
    match message {
        Message::Equal => Some(format!("Both say {one}.")),
        Message::Alike => Some(format!("The messages are alike: {one} and {other}.")),
        Message::OtherValue | Message::SameClass if a.wording.class == b.wording.class => Some(
            format!("The kind is the same: {}.", a.wording.class.title()),
        ),
        _ => None,
    }
}

fn callers_reason(calls: &[Call], links: &[Link]) -> Option<String> {
    let is_shared = |link: &&Link| link.left > 0 && link.right > 0 && link.kinship.is_same_code();
    let callers = links.iter().filter(is_shared).take(2);
    let names: Vec<_> = callers.map(|link| calls[link.left].label()).collect();
    (!names.is_empty()).then(|| format!("Both are reached through {}.", names.join(" and ")))
}

fn library_reason(a: &Profile, b: &Profile) -> Option<String> {
    let fault = a.library_fault().or_else(|| b.library_fault())?;
    let versions = [a, b].map(|it| it.line.module_version.as_deref());
    let seen = match versions {
        [Some(one), Some(other)] if one != other => format!(" ({one}, {other})"),
        [Some(one), _] | [_, Some(one)] => format!(" ({one})"),
        _ => String::new(),
    };
    let (module, reason) = (fault.module, fault.reason);
    Some(format!(
        "The bug is in the library {module}{seen}: {reason}."
    ))
}
