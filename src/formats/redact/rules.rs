//! The built-in rules, and the search for the places where each applies.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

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

static TRIGGERS: LazyLock<(AhoCorasick, Vec<Rule>)> = LazyLock::new(|| {
    let (words, rules): (Vec<&str>, Vec<Rule>) = RULES
        .into_iter()
        .flat_map(|(words, rule)| words.iter().map(move |&word| (word, rule)))
        .unzip();
    (searcher(&words), rules)
});

/// What the rules find, in no order. Findings may overlap.
pub fn find(text: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let (triggers, rules) = &*TRIGGERS;
    search(text, triggers, &mut findings, |index, hit| {
        rules[index](text, hit)
    });
    search(text, &token::PREFIXES, &mut findings, |index, hit| {
        token::find(text, &token::SHAPES[index], hit)
    });
    let at_signs = memchr::memchr_iter(b'@', text);
    findings.extend(at_signs.filter_map(|at| url::find_in_dsn(text, at)));
    findings
}

fn search(
    text: &[u8],
    triggers: &AhoCorasick,
    findings: &mut Vec<Finding>,
    rule: impl Fn(usize, Range<usize>) -> Option<Finding>,
) {
    let mut position = 0;
    while let Some(hit) = triggers.find(aho_corasick::Input::new(text).range(position..)) {
        // Triggers may overlap, as `://` and `/home` do.
        position = hit.start() + 1;
        if let Some(mut finding) = rule(hit.pattern().as_usize(), hit.range()) {
            if finding.more.is_empty() && finding.kind != Kind::UserName {
                finding.more = wrap::continuation(text, finding.first.end);
            }
            position = position.max(finding.end());
            findings.push(finding);
        }
    }
}
