//! `panicle parse` against panicparse and grep.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::harness::{memory_mib, panicle, scratch_dir};
use crate::world::Bug;
use crate::{percentile, report, report_memory};

const GOROUTINES: u64 = 10_000;
const LOG_BYTES: usize = 1_000_000_000;
const CRASHES_IN_LOG: usize = 5;

pub fn run() {
    let folder = scratch_dir();
    dump(&folder.join("dump.txt"));
    log(&folder.join("big.log"));
}

fn dump(file: &Path) {
    let stacks: Vec<_> = (0..40)
        .map(|number| Bug::numbered(number).parked())
        .collect();
    let states = ["select", "chan receive, 3 minutes", "IO wait", "semacquire"];
    let mut text = Bug::numbered(100).trace(0);
    for number in 2..=GOROUTINES {
        let stack = (number * number % 97) as usize % stacks.len();
        text += "\n";
        text += &stacks[stack].goroutine(number, states[stack % states.len()]);
    }
    std::fs::write(file, &text).unwrap();
    let buckets = crashes_in(file)[0]["goroutines"].take();
    let counted: u64 = buckets
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|bucket| bucket["count"].as_u64())
        .sum();
    assert_eq!(counted, GOROUTINES - 1);

    let mut peer = Command::new("panicparse");
    peer.args(["-no-color", "-parse=false", "-rebase=false"])
        .arg(file)
        .env("GOMAXPROCS", "1");
    let Some([ours, theirs]) = median_seconds(15, [&mut parser(file), &mut peer]) else {
        return println!("Goroutine dump: not measured, since panicparse is not installed");
    };
    let megabytes = text.len() as f64 / 1e6;
    let figure = format!(
        "{:.1} times panicparse ({:.0} and {:.0} MB/s over {megabytes:.1} MB)",
        theirs / ours,
        megabytes / ours,
        megabytes / theirs
    );
    report("Goroutine dump", &figure, "15 times", theirs / ours >= 15.0);
}

fn log(file: &Path) {
    let mut writer = BufWriter::new(File::create(file).unwrap());
    for crash in 0..CRASHES_IN_LOG {
        let mut written = 0;
        while written < LOG_BYTES / CRASHES_IN_LOG {
            let (minute, id) = (written / 97 % 60, written * 7919 % 1_000_003);
            let line = match id % 50 {
                0 => format!(
                    "2025-03-04T10:{minute:02}:07Z ERROR store/query.go:88 query failed error=\"context deadline exceeded\" order={id}\n"
                ),
                1..20 => format!(
                    "{{\"time\":\"2025-03-04T10:{minute:02}:07Z\",\"level\":\"info\",\"caller\":\"api/server.go:210\",\"msg\":\"served\",\"id\":{id}}}\n"
                ),
                _ => format!(
                    "2025-03-04T10:{minute:02}:07Z INFO request method=GET path=/api/orders/{id} status=200 duration={minute}ms\n"
                ),
            };
            writer.write_all(line.as_bytes()).unwrap();
            written += line.len();
        }
        writeln!(writer, "{}", Bug::numbered(crash as u64).trace(0)).unwrap();
    }
    writer.into_inner().unwrap().sync_all().unwrap();
    assert_eq!(crashes_in(file).as_array().unwrap().len(), CRASHES_IN_LOG);

    let mut grep = Command::new("grep");
    grep.args(["-c", "-e", "panic", "-e", "fatal error", "-e", "goroutine "])
        .arg(file);
    let [ours, theirs] = median_seconds(3, [&mut parser(file), &mut grep]).unwrap();
    let figure = format!(
        "{:.2} times grep's time ({ours:.2} and {theirs:.2} s)",
        ours / theirs
    );
    report("1 GB log", &figure, "within 4 times", ours / theirs <= 4.0);

    let mut child = parser(file).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        peak = memory_mib(child.id(), "VmHWM").or(peak);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    report_memory("1 GB log, peak memory", peak, 100.0);
    std::fs::remove_file(file).unwrap();
}

fn parser(file: &Path) -> Command {
    let mut command = panicle();
    command.args(["parse", "--json"]).arg(file);
    command
}

fn crashes_in(file: &Path) -> serde_json::Value {
    let output = parser(file).output().unwrap();
    serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["crashes"].take()
}

/// Runs the two in turn. The output is piped, since grep stops early when it is discarded.
fn median_seconds(rounds: usize, mut commands: [&mut Command; 2]) -> Option<[f64; 2]> {
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (command, samples) in commands.iter_mut().zip(&mut samples) {
            let started = Instant::now();
            assert!(
                command.output().ok()?.status.success(),
                "{command:?} failed"
            );
            samples.push(started.elapsed().as_secs_f64());
        }
    }
    Some(samples.map(|mut samples| percentile(&mut samples, 0.5)))
}
