//! `panicle parse --repo` on a repository of 10,000 commits and 250 tags.

use std::path::Path;
use std::time::Instant;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::harness::history::History;
use crate::harness::shop::line_of;
use crate::harness::{memory_mib, panicle, scratch_dir};
use crate::{percentile, report, report_memory};

const COMMITS: usize = 10_000;
const COMMITS_PER_TAG: usize = 40;
const PACKAGES: usize = 200;
const FUNCTIONS: usize = 30;
const FRAMES: usize = 8;
const STACKS: usize = 40;

/// One package's file. Each function calls its namesake in the package before.
#[derive(Clone, Default)]
struct Package {
    /// For each function, how many lines of work it has, and whether it has its guard.
    functions: [(usize, bool); FUNCTIONS],
}

impl Package {
    fn text(&self, number: usize) -> String {
        let mut text = format!("package p{number}\n");
        for (step, &(work, is_guarded)) in self.functions.iter().enumerate() {
            text += &format!("\nfunc Step{step}(order Order) int {{\n\ttotal := 0\n");
            text.extend((0..work + 5).map(|line| format!("\ttotal += order.Parts[{line}]\n")));
            text += &format!(
                "\ttotal += p{}.Step{step}(order)\n",
                number.saturating_sub(1)
            );
            if is_guarded {
                text += &format!("\tif order.Coupon{step} == nil {{\n\t\treturn total\n\t}}\n");
            }
            text += &format!("\treturn total - order.Coupon{step}.Cents\n}}\n");
        }
        text
    }
}

/// A nil dereference in one of the first packages, which change most.
fn crash(packages: &[Package], rng: &mut SmallRng) -> (String, String) {
    let (first, step) = (rng.random_range(0..10), rng.random_range(0..FUNCTIONS));
    let statement = format!("return total - order.Coupon{step}.Cents");
    let mut text = "panic: runtime error: invalid memory address or nil pointer dereference\n\ngoroutine 1 [running]:\n".to_owned();
    for (number, package) in packages.iter().enumerate().skip(first).take(FRAMES) {
        let wanted = if number == first {
            statement.clone()
        } else {
            format!(".Step{step}(order)")
        };
        let line = line_of(&package.text(number), &wanted);
        text += &format!(
            "example.com/shop/p{number}.Step{step}(0xc000010000)\n\t/build/p{number}/steps.go:{line} +0x1d\n"
        );
    }
    (text, statement)
}

/// Writes the repository, and gives crashes from all through its history.
fn write(repository: &Path) -> Vec<(String, String)> {
    let rng = &mut SmallRng::seed_from_u64(14);
    let (mut packages, mut crashes) = (vec![Package::default(); PACKAGES], Vec::new());
    let mut history = History::new(1_500_000_000, 6 * 3600);
    history.commit("Start", &[("go.mod", "module example.com/shop\n")]);
    for commit in 1..COMMITS {
        let number = match commit {
            ..=PACKAGES => commit - 1,
            _ => (rng.random::<f64>().powi(2) * PACKAGES as f64) as usize,
        };
        let function = &mut packages[number].functions[rng.random_range(0..FUNCTIONS)];
        let is_fix = rng.random_bool(0.05) && !function.1;
        *function = (function.0 + usize::from(!is_fix), function.1 || is_fix);
        let subject = format!(
            "{} in p{number}",
            if is_fix { "Fix a panic" } else { "Add a part" }
        );
        history.commit(
            &subject,
            &[(
                &format!("p{number}/steps.go"),
                &packages[number].text(number),
            )],
        );
        if (commit + 1) % COMMITS_PER_TAG == 0 {
            let tag = (commit + 1) / COMMITS_PER_TAG;
            history.tag(&format!("v1.{tag}.0"));
            if tag > 10 && tag.is_multiple_of(6) {
                crashes.push(crash(&packages, rng));
            }
        }
    }
    history.write(repository).unwrap();
    crashes
}

pub fn run() {
    let folder = scratch_dir();
    let (repository, file) = (folder.join("large.git"), folder.join("crash.txt"));
    let crashes = write(&repository);
    assert_eq!(crashes.len(), STACKS);
    let (mut seconds, mut peak, mut shown) = (Vec::new(), 0.0_f64, 0);
    for (text, statement) in crashes {
        std::fs::write(&file, text).unwrap();
        let mut command = panicle();
        command
            .args(["parse", "--json", "--repo"])
            .arg(&repository)
            .arg(&file);
        let started = Instant::now();
        let mut child = command
            .stdout(std::fs::File::create(folder.join("answer")).unwrap())
            .spawn()
            .unwrap();
        while child.try_wait().unwrap().is_none() {
            peak = peak.max(memory_with_children(child.id()));
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        seconds.push(started.elapsed().as_secs_f64());
        let answer: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join("answer")).unwrap()).unwrap();
        let code = &answer["crashes"][0]["code"];
        // These functions are so alike that the fitting tags can disagree. No statement is shown then.
        assert!(
            code["releases"][0].is_string()
                && (code["statement"].is_null() || code["statement"] == statement),
            "{code}"
        );
        shown += usize::from(code["statement"].is_string());
    }
    let (median, slow) = (
        percentile(&mut seconds, 0.5),
        percentile(&mut seconds, 0.95),
    );
    let figure = format!(
        "{slow:.2} s at p95, and {median:.2} s at the median; {shown} of {STACKS} show their statement"
    );
    report(
        "A new stack against 10,000 commits",
        &figure,
        "under 2 s",
        slow < 2.0,
    );
    report_memory(
        "Its peak memory, with git's",
        Some(peak).filter(|&it| it > 0.0),
        200.0,
    );
}

/// The sum of the peaks of a process and of the children that it has now.
fn memory_with_children(process: u32) -> f64 {
    let children = std::fs::read_to_string(format!("/proc/{process}/task/{process}/children"));
    let children = children.unwrap_or_default();
    let all = children
        .split_whitespace()
        .flat_map(str::parse)
        .chain([process]);
    all.filter_map(|it| memory_mib(it, "VmHWM")).sum()
}
