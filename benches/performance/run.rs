//! A chatty program under `panicle run`, against the same program under `cat`.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::{memory_mib, panicle, scratch_dir};
use crate::{percentile, report, report_memory};

/// With this argument, the benchmark's own binary is the chatty program.
pub const CHATTER: &str = "--chatter";
const LINES: usize = 1_000_000;
const ROUNDS: usize = 7;

/// One write for each line, as Go's loggers do.
pub fn chatter() {
    let mut out = std::io::stdout().lock();
    for id in 0..LINES {
        let line = format!(
            "2025-03-04T10:11:07Z INFO request method=GET path=/api/orders/{id} status=200 duration={}ms\n",
            id % 90
        );
        out.write_all(line.as_bytes()).unwrap();
    }
}

pub fn run() {
    let program = std::env::current_exe().unwrap();
    let mut ours = panicle();
    ours.env("PANICLE_SPOOL_DIR", scratch_dir())
        .args(["run", "--"])
        .arg(&program)
        .arg(CHATTER);
    let mut theirs = Command::new("sh");
    theirs
        .args(["-c", r#""$0" "$1" | cat"#])
        .arg(&program)
        .arg(CHATTER);
    let (mut seconds, mut peak) = ([Vec::new(), Vec::new()], None);
    for _ in 0..ROUNDS {
        for (place, command) in [&mut ours, &mut theirs].into_iter().enumerate() {
            let started = Instant::now();
            let mut child = command.stdout(Stdio::null()).spawn().unwrap();
            while child.try_wait().unwrap().is_none() {
                peak = memory_mib(child.id(), "VmHWM")
                    .filter(|_| place == 0)
                    .or(peak);
                std::thread::sleep(Duration::from_millis(5));
            }
            seconds[place].push(started.elapsed().as_secs_f64());
        }
    }
    let [ours, theirs] = seconds.map(|mut seconds| percentile(&mut seconds, 0.5));
    let figure = format!(
        "{:.2} times its time under cat ({ours:.2} and {theirs:.2} s)",
        ours / theirs
    );
    report(
        "A chatty program under panicle run",
        &figure,
        "1.2 times",
        ours / theirs <= 1.2,
    );
    report_memory("Memory of panicle run", peak, 20.0);
}
