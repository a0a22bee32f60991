//! `panicle evaluate`: scores the grouping on labelled reports, with no server or database.

mod cases;
mod grade;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use anyhow::Context;
use clap::Args;

use crate::grouping::{RULES, Rarity, compare};
use grade::{Case, Grade, Pair, grade};

#[derive(Args)]
pub struct EvaluateArgs {
    /// Folders of `NAME.txt`, each with a `NAME.json` such as {"bug": "cart-1", "project": "shop"}
    #[arg(required = true, value_name = "FOLDER")]
    folders: Vec<PathBuf>,

    /// A folder of the projects' git repositories, each named OWNER+NAME
    #[arg(long, value_name = "FOLDER")]
    repos: Option<PathBuf>,

    /// How many orders of arrival to try
    #[arg(long, value_name = "COUNT", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..))]
    orders: u64,

    /// Also switch off each rule in turn, and list the pairs that change
    #[arg(long)]
    each_rule: bool,

    /// Write the pairs that were joined to this file
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// List the pairs that have changed since this file was saved
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
}

pub fn run(args: &EvaluateArgs) -> anyhow::Result<ExitCode> {
    let mut cases = Vec::new();
    for folder in &args.folders {
        cases.extend(cases::read(folder, args.repos.as_deref())?);
    }
    anyhow::ensure!(!cases.is_empty(), "no NAME.json there has a \"bug\"");
    let first = grade(&cases, 1, None);
    println!("Order 1: {}", figures(&cases, &first));
    list_changes(&cases, &grade::twins(&cases), &first.joined);
    for seed in 2..=args.orders {
        let next = grade(&cases, seed, None);
        println!("Order {seed}: {}", figures(&cases, &next));
        list_changes(&cases, &first.joined, &next.joined);
    }
    for rule in RULES.iter().filter(|_| args.each_rule) {
        let without = grade(&cases, 1, Some(rule.name));
        if (&without.joined, without.found) == (&first.joined, first.found) {
            println!("Without {}: no change", rule.name);
        } else {
            println!("Without {}: {}", rule.name, figures(&cases, &without));
            list_changes(&cases, &first.joined, &without.joined);
        }
    }
    if let Some(path) = &args.against {
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
        let saved: Vec<[String; 2]> = read().with_context(|| path.display().to_string())?;
        let place = |name: &String| cases.iter().position(|case| case.name == *name);
        let before = saved.iter().filter_map(|[a, b]| {
            let (a, b) = place(a).zip(place(b))?;
            Some((a.min(b), a.max(b)))
        });
        println!("Since {}:", path.display());
        list_changes(&cases, &before.collect(), &first.joined);
    }
    if let Some(path) = &args.save {
        let names = |&(a, b): &Pair| [&cases[a].name, &cases[b].name];
        let json = serde_json::to_string(&Vec::from_iter(first.joined.iter().map(names)))?;
        fs::write(path, json).with_context(|| path.display().to_string())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn figures(cases: &[Case], grade: &Grade) -> String {
    let twins = grade::twins(cases);
    let with_twin = BTreeSet::from_iter(twins.iter().flat_map(|&(a, b)| [a, b])).len();
    let share = |part: usize, whole: usize| match whole {
        0 => "- (0/0)".to_owned(),
        _ => format!("{:.3} ({part}/{whole})", part as f64 / whole as f64),
    };
    format!(
        "precision {}, recall {}, twin found {}, bugs that are exactly one cluster {}/{}, related offered in vain {}",
        share(grade.right, grade.joined.len()),
        share(grade.right, twins.len()),
        share(grade.found, with_twin),
        grade.exact,
        grade::bug_count(cases),
        grade.offered
    )
}

/// Lists the pairs that only one of the two has joined, each with the rule for that pair alone.
fn list_changes(cases: &[Case], before: &BTreeSet<Pair>, after: &BTreeSet<Pair>) {
    for pair in before.symmetric_difference(after) {
        let (a, b) = (&cases[pair.0], &cases[pair.1]);
        let outcome = match (after.contains(pair), a.bug == b.bug) {
            (true, true) => "joined",
            (true, false) => "false merge",
            (false, true) => "missed",
            (false, false) => "parted",
        };
        let crashes = a.crashes.first().zip(b.crashes.first());
        let rule = crashes.and_then(|(a, b)| compare(a, b, &Rarity::default()).rule);
        let (a, b) = (a.name.escape_debug(), b.name.escape_debug());
        println!("  {outcome}: {a} / {b} ({})", rule.unwrap_or("no rule"));
    }
}
