//! Tells apart the bugs under one fingerprint. A project's groups with one fingerprint are twins.

use super::compare::sentence;
use super::evidence::Pair;
use super::profile::Profile;
use super::rules::{Verdict, decide};
use super::search::Rarity;
use crate::crash::Crash;
use crate::go::Class;
use crate::model::CulpritLine;

/// False where no line of a fingerprint's only group could make this crash another bug.
pub fn needs_line(crash: &Crash, line: &CulpritLine) -> bool {
    let is_nameless = (crash.culprit.as_ref()).is_some_and(|frame| frame.function.is_none());
    line.known_version().is_some()
        || line.statement.is_some()
        || is_nameless
        || crash.class == Class::Unknown
}

/// The place in `twins` of the one that a crash belongs to; or why it is none of their bugs. Each
/// twin is the lines at which its crashes failed. Of those that nothing rules out, the one with
/// the same statement or else the nearest line wins, and of equals the first.
pub fn choose_twin(profile: &Profile, twins: &[&[CulpritLine]]) -> Result<usize, String> {
    let (own, rarity) = (&profile.line, Rarity::default());
    if !profile.has_stored_line {
        return Ok(0);
    }
    let pair = Pair::new(profile, profile, &rarity);
    let evidence = pair.evidence(&rarity);
    let objection = |line| {
        let rule = decide(&pair.with_lines(evidence, own, line), profile.without_rule);
        rule.filter(|rule| rule.verdict != Verdict::Same)
    };
    let (mut best, mut reason) = (None, None);
    for (place, lines) in twins.iter().enumerate() {
        let Some(nearest) = lines.iter().min_by_key(|line| own.remoteness(line)) else {
            continue;
        };
        // A line that the twin holds already stays with it, whatever else it holds.
        let is_held = own.remoteness(nearest) == 0 && own.statement.is_none();
        let rivals = lines
            .iter()
            .filter(|line| !is_held && own.is_comparable_to(line));
        match rivals
            .chain([nearest])
            .find_map(|line| Some((line, objection(line)?)))
        {
            Some(found) => reason = reason.or(Some(found)),
            None => {
                best = best
                    .into_iter()
                    .chain([(own.remoteness(nearest), place)])
                    .min()
            }
        }
    }
    match (best, reason) {
        (None, Some((line, rule))) => {
            let other = profile.clone().at(line);
            Err(sentence(
                Some(rule),
                &Pair::new(&other, profile, &rarity),
                evidence.fault,
            ))
        }
        _ => Ok(best.map_or(0, |(_, place)| place)),
    }
}
