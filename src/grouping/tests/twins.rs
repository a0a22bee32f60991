//! Several bugs under one fingerprint, and stacks with no names.

use super::*;
use crate::grouping::MemoryIndex;

fn at(line: u32) -> Profile {
    let culprit = format!("~/cart.total cart.go:{line}");
    profile("acme/shop", &text(NIL, &[&culprit, "~/web.pay pay.go:12"]))
}

/// The cluster of each crash, numbered by the first group in it.
fn clusters(crashes: &[Profile]) -> Vec<i64> {
    let mut index = MemoryIndex::default();
    let groups: Vec<_> = crashes.iter().map(|it| index.add(it).unwrap()).collect();
    groups.iter().map(|&it| index.cluster_of(it).0).collect()
}

#[test]
fn two_bugs_are_followed_through_releases_that_move_both() {
    let crashes = [
        (40, "v1"),
        (70, "v1"),
        (76, "v2"),
        (44, "v2"),
        (40, "v1"),
        (120, "v2"),
    ];
    let crashes = crashes.map(|(line, release)| released(at(line), release));
    assert_eq!(clusters(&crashes), [0, 1, 1, 0, 0, 2]);
}

#[test]
fn lines_alone_part_nothing_in_different_or_unknown_releases() {
    let crashes = [
        at(40),
        at(70),
        released(at(90), "v1"),
        released(at(300), "v2"),
    ];
    assert_eq!(clusters(&crashes), [0; 4]);
}

#[test]
fn the_source_parts_statements_and_follows_them() {
    let crashes = [(40, "a"), (42, "b"), (42, "a"), (400, "b")];
    let crashes = crashes.map(|(line, id)| with_source(at(line), id, 10, None));
    assert_eq!(clusters(&crashes), [0, 1, 0, 1]);
}

#[test]
fn a_crash_that_fits_both_bugs_does_not_join_them() {
    let longer = [
        "~/cart.total cart.go:55",
        "~/web.pay pay.go:12",
        "main.main main.go:3",
    ];
    let between = profile("acme/shop", &text(NIL, &longer));
    let clusters = clusters(&[released(at(40), "v1"), released(at(70), "v1"), between]);
    assert_ne!(clusters[0], clusters[1]);
}

#[test]
fn a_stack_with_no_names_is_grouped_by_its_files_and_meets_its_named_twin() {
    let unnamed = |line: u32| {
        let places = [&format!("cart/cart.go:{line}"), "web/pay.go:12"];
        profile("acme/shop", &nameless(&NIL[7..], &places))
    };
    assert_eq!(
        clusters(&[unnamed(40), unnamed(43), unnamed(140)]),
        [0, 0, 1]
    );
    assert_eq!(clusters(&[unnamed(40), at(40)]), [0, 0]);
    assert_eq!(clusters(&[at(40), unnamed(40), unnamed(140)]), [0, 0, 2]);
    assert_says(
        &assert_profiles(Likeness::Same, &unnamed(40), &at(40)),
        "cart.go:40",
    );
}
