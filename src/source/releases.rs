//! The first releases that have a commit.

use std::collections::BTreeMap;

use super::history::Tag;
use crate::go::release::Version;

/// The first tag that has a fix. A final release is named before a candidate for it.
pub fn first_release<'a>(tags: &'a [Tag], has_fix: &[bool]) -> Option<&'a Tag> {
    let fixed = tags.iter().filter(|tag| has_fix[tag.place]);
    fixed.min_by_key(|tag| match Version::parse(tag.version()) {
        Some(version) if version.is_final() => 0,
        Some(_) => 1,
        None => 2,
    })
}

/// The first release with a fix in each minor series that needed it, lowest first.
///
/// A series that had the fix from its start is named only after one that never got it, and not if a
/// higher one had it earlier: some projects tag each release twice, as `v2.35.0` and `v0.35.0`.
pub fn first_on_each_line<'a>(tags: &'a [Tag], has_fix: &[bool]) -> Vec<&'a Tag> {
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for tag in tags {
        if let Some(version) = Version::parse(tag.version()) {
            lines
                .entry(version.series())
                .or_default()
                .push((version, tag));
        }
    }
    let (mut firsts, mut was_fixed) = (Vec::new(), false);
    for line in lines.values() {
        let fixed = line.iter().filter(|(_, tag)| has_fix[tag.place]);
        let first = fixed.min_by_key(|(version, _)| (!version.is_final(), version));
        if let Some((first_version, tag)) = first {
            let lacks_it = |(version, tag): &(Version, &Tag)| {
                version < first_version && version.is_final() && !has_fix[tag.place]
            };
            let mut earlier = tags
                .iter()
                .take_while(|it| it.name != tag.name)
                .filter(|it| has_fix[it.place]);
            let is_alias = earlier.any(|it| {
                Version::parse(it.version())
                    .is_some_and(|it| it.series().0 > first_version.series().0)
            });
            if !was_fixed && !is_alias || line.iter().any(lacks_it) {
                firsts.push(*tag);
            }
        }
        was_fixed = first.is_some();
    }
    firsts
}
