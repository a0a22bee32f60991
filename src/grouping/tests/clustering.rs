use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use strum::IntoEnumIterator;

use super::*;
use crate::crash::{Frame, Role};
use crate::go::Class;
use crate::grouping::MemoryIndex;
use crate::grouping::align::{RowKind, align};
use crate::model::{ClusterId, GroupId};

const PAY: &str = "~/web.pay pay.go:12";
const REFUND: &str = "~/jobs.refund refund.go:70";
const GETTER: &str = "~/cart.(*Cart).GetOwner cart.go:8";

/// The cluster of each text, once all have arrived in the given order.
fn clusters(texts: &[String], order: &[usize]) -> Vec<ClusterId> {
    let mut index = MemoryIndex::default();
    let mut groups = vec![GroupId(0); texts.len()];
    for &place in order {
        groups[place] = index.add(&profile("acme/shop", &texts[place])).unwrap();
    }
    groups
        .into_iter()
        .map(|group| index.cluster_of(group))
        .collect()
}

const ORDERS: [[usize; 3]; 6] = [
    [0, 1, 2],
    [0, 2, 1],
    [1, 0, 2],
    [1, 2, 0],
    [2, 0, 1],
    [2, 1, 0],
];

#[test]
fn a_partial_crash_never_bridges_two_bugs() {
    let total = "~/cart.total cart.go:40";
    let cut = [
        text(NIL, &[GETTER, PAY]),
        text(NIL, &[GETTER, REFUND]),
        text(NIL, &[GETTER]),
    ];
    let no_message = [
        text(NIL, &[total, PAY]),
        text(INDEX, &[total, PAY]),
        text("", &[total, PAY]),
    ];
    for texts in [cut, no_message] {
        for order in ORDERS {
            let clusters = clusters(&texts, &order);
            assert_ne!(clusters[0], clusters[1], "{order:?}");
        }
    }
}

#[test]
fn a_crash_that_fits_two_compatible_clusters_unites_them() {
    let texts = [
        "~/cart.computeOrderTotal cart.go:40",
        "~/service/billing.computeOrderTotal sums.go:9",
        "~/service/billing.computeOrderTotal cart.go:40",
    ]
    .map(|culprit| text(NIL, &[culprit, PAY]));
    let apart = clusters(&texts[..2], &[0, 1]);
    assert_ne!(apart[0], apart[1]);
    let united = clusters(&texts, &[0, 1, 2]);
    assert_eq!(united, [united[0]; 3]);
}

#[test]
fn the_order_of_arrival_does_not_change_the_clusters() {
    // The first and the last are one bug only through the one between them.
    let texts = [
        text(NIL, &["~/cart.total cart.go:40", PAY]),
        text(NIL, &["~/cart.total cart.go:40", REFUND]),
        text(
            NIL,
            &["~/cart.total cart.go:55", REFUND, "main.main main.go:3"],
        ),
    ];
    assert_ne!(clusters(&texts, &[0, 2])[0], clusters(&texts, &[0, 2])[2]);
    for order in ORDERS {
        let clusters = clusters(&texts, &order);
        assert_eq!(clusters, [clusters[0]; 3], "{order:?}");
    }
}

#[test]
fn a_crash_with_no_message_joins_only_the_cluster_at_its_line() {
    let at = |message, line: u32, caller| {
        text(message, &[&format!("~/cart.total cart.go:{line}"), caller])
    };
    let texts = [at(INDEX, 40, PAY), at(NIL, 52, REFUND), at("", 52, PAY)];
    for order in ORDERS {
        let clusters = clusters(&texts, &order);
        assert!(
            clusters[1] == clusters[2] && clusters[0] != clusters[2],
            "{order:?}"
        );
    }
    let texts = [at(MAP_RACE, 40, PAY), at("", 52, PAY)];
    assert_eq!(clusters(&texts, &[0, 1]), [ClusterId(0), ClusterId(1)]);
    // Two such crashes have one fingerprint, which must not carry the second to the first's cluster.
    let texts = [at(INDEX, 40, PAY), at("", 40, PAY), at("", 52, PAY)];
    for order in ORDERS {
        let clusters = clusters(&texts, &order);
        assert!(
            clusters[0] == clusters[1] && clusters[0] != clusters[2],
            "{order:?}"
        );
    }
}

#[test]
fn a_twin_is_found_among_many_groups_with_its_names_and_tail() {
    let reconcile = |number: usize, line: u32, caller: &str| {
        let top = format!("~/kind{number}/controller.(*Reconciler).Reconcile controller.go:{line}");
        profile(
            "acme/shop",
            &text(NIL, &[&top, caller, "lib.(*Worker).run worker.go:1"]),
        )
    };
    let mut index = MemoryIndex::default();
    let groups: Vec<_> = (0..150)
        .map(|number| index.add(&reconcile(number, 10, PAY)).unwrap())
        .collect();
    assert!(
        groups
            .iter()
            .all(|&group| index.cluster_of(group).0 == group.0)
    );
    let twin = index.add(&reconcile(3, 10, REFUND)).unwrap();
    assert_eq!(index.cluster_of(twin).0, groups[3].0);
    let related = index.related(&reconcile(3, 10, REFUND), Some(twin));
    assert!(
        related.is_empty(),
        "a common name relates nothing: {related:?}"
    );
}

#[test]
fn keys_are_few_and_never_change() {
    let keys = profile("acme/shop", "panic: ledger and basket disagree today").keys();
    assert_eq!(keys, [4260860211998039873, 4562637136522771814]);
    let mut huge = crash(&text(
        "panic: ledger and basket disagree today",
        &[GETTER, PAY],
    ));
    let template = huge.frames[1].clone();
    huge.frames.extend((0..100_000).map(|number| Frame {
        function: Some(format!("main.step{number}")),
        ..template.clone()
    }));
    let profile = Profile::new(&huge, "acme/shop", &ProjectRules::default());
    assert!(profile.keys().len() <= 24);
    assert_eq!(align(&profile, &profile).len(), huge.frames.len());
}

#[test]
fn alignment_shows_every_frame_once_and_says_what_counted() {
    let left = text(
        NIL,
        &[
            "panic /usr/local/go/src/runtime/panic.go:1",
            "~/cart.sumAllItems cart.go:4",
            PAY,
            "main.main main.go:1",
        ],
    );
    let right = text(
        NIL,
        &[
            "~/internal/cart.sumAllItems cart.go:9",
            REFUND,
            "main.main main.go:1",
            "runtime.main proc.go:1",
        ],
    );
    let rows = align(&profile("acme/shop", &left), &profile("acme/shop", &right));
    let shape: Vec<_> = rows
        .iter()
        .map(|row| (row.left, row.right, row.kind, row.note.is_some()))
        .collect();
    assert_eq!(
        shape,
        [
            (Some(0), None, RowKind::Ignored, true),
            (Some(1), Some(0), RowKind::Similar, true),
            (Some(2), Some(1), RowKind::Different, false),
            (Some(3), Some(2), RowKind::Same, false),
            (None, Some(3), RowKind::Ignored, true),
        ]
    );
}

/// Names, files and messages made of the signs that the rules split on.
fn odd_crash() -> impl Strategy<Value = Crash> {
    let piece = select(
        &[
            "a",
            "É計",
            ".",
            "/",
            "(*T)",
            "[",
            "]",
            "func1",
            "init",
            "main",
            "v2",
            "%2e",
            "·",
            "-fm",
            "@v1",
            "\"",
            "'",
            "\\",
            " ",
            ":",
            "=",
            "github.com/",
            "/vendor/",
            "Get",
        ][..],
    );
    let odd = move || vec(piece.clone(), 0..7).prop_map(|pieces| pieces.concat());
    let role = select(
        &[
            Role::Own,
            Role::Dependency,
            Role::StandardLibrary,
            Role::Runtime,
            Role::Handler,
        ][..],
    );
    let frame = (
        option::of(odd()),
        option::of(odd()),
        option::of(odd()),
        role,
    )
        .prop_map(|(function, file, module, role)| Frame {
            function,
            file,
            module,
            role,
            line: Some(1),
            ..Frame::default()
        });
    let class = select(Class::iter().collect::<Vec<_>>());
    (class, option::of(odd()), vec(frame, 0..6), 0..3_usize).prop_map(
        |(class, message, frames, place)| {
            let culprit = frames.get(place).cloned();
            let mut crash = Crash {
                class,
                message,
                culprit_index: culprit.as_ref().map(|_| place),
                culprit,
                frames,
                ..Crash::default()
            };
            crash.fingerprint = crate::crash::fingerprint(&crash);
            crash
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn any_two_crashes_get_a_score_and_a_whole_alignment(a in odd_crash(), b in odd_crash()) {
        let [one, other] = [&a, &b].map(|crash| Profile::new(crash, "shop", &ProjectRules::default()));
        prop_assert!(one.keys().len() <= 24);
        prop_assert!((0.0..=1.0).contains(&compare(&one, &other, &Rarity::default()).score));
        let with_itself = compare(&one, &one, &Rarity::default());
        prop_assert!(with_itself.score <= 1.0);
        prop_assert_eq!(with_itself.likeness == Likeness::Same, one.is_placeable());
        let rows = align(&one, &other);
        prop_assert!(rows.iter().filter_map(|row| row.left).eq(0..a.frames.len()));
        prop_assert!(rows.iter().filter_map(|row| row.right).eq(0..b.frames.len()));
    }
}
