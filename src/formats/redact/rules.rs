//! The built-in rules, and the search for the places where each applies.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input};

use super::finding::{Finding, Kind};
use super::scan::searcher;
use super::{assignment, home, key_name, pem, token, url, wrap};

/// Examines the text around a trigger.
type Rule = fn(&[u8], Range<usize>) -> Option<Finding>;

const RULES: [(&[&str], Rule); 6] = [
    (token::BEARER_TRIGGERS, token::find_bearer),
    (key_name::TRIGGERS, assignment::find),
    (pem::TRIGGERS, pem::find),
    (url::TRIGGERS, url::find),
    (url::USER_FLAG_TRIGGERS, url::find_after_user_flag),
    (home::TRIGGERS, home::find),
];

/// The searcher uses vector instructions for up to this many triggers.
const MOST_TRIGGERS: usize = 64;
/// The searcher's prefilter compares this many first bytes, or fewer if any trigger is shorter. So
/// shorter triggers get a search of their own, where they do not weaken the filter of the rest.
const FILTERED_BYTES: usize = 4;

#[derive(Clone, Copy)]
enum Action {
    Apply(Rule),
    Match(&'static token::Shape),
}

/// Triggers that are searched for together, and what follows a hit of each.
struct Search {
    triggers: AhoCorasick,
    actions: Vec<Action>,
}

static SEARCHES: LazyLock<Vec<Search>> = LazyLock::new(|| {
    let of_rules = RULES
        .into_iter()
        .flat_map(|(words, rule)| words.iter().map(move |&word| (word, Action::Apply(rule))));
    let of_shapes = (token::SHAPES.iter()).map(|shape| (shape.prefix, Action::Match(shape)));
    let (long, short): (Vec<_>, Vec<_>) = of_rules
        .chain(of_shapes)
        .partition(|(word, _)| word.len() >= FILTERED_BYTES);
    let groups = long
        .chunks(MOST_TRIGGERS)
        .chain(short.chunks(MOST_TRIGGERS));
    let searches = groups.map(|group| {
        let (words, actions): (Vec<_>, _) = group.iter().copied().unzip();
        let triggers = searcher(&words);
        Search { triggers, actions }
    });
    searches.collect()
});

/// What the rules find, in no order. Findings may overlap.
pub fn find(text: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for search in &*SEARCHES {
        search.run(text, &mut findings);
    }
    let at_signs = memchr::memchr_iter(b'@', text);
    findings.extend(at_signs.filter_map(|at| url::find_in_dsn(text, at)));
    findings
}

impl Search {
    fn run(&self, text: &[u8], findings: &mut Vec<Finding>) {
        let mut position = 0;
        while let Some(hit) = self.triggers.find(Input::new(text).range(position..)) {
            // Triggers may overlap, as `oken` and `npm_` do.
            position = hit.start() + 1;
            let found = match self.actions[hit.pattern()] {
                Action::Apply(rule) => rule(text, hit.range()),
                Action::Match(shape) => token::find(text, shape, hit.range()),
            };
            let Some(mut finding) = found else { continue };
            if finding.more.is_empty() && finding.kind != Kind::UserName {
                finding.more = wrap::continuation(text, finding.first.end);
            }
            position = position.max(finding.end());
            findings.push(finding);
        }
    }
}
