//! Sends spooled crashes from a thread of its own, so that the watched program never waits for the server.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde_json::json;

use super::spool::{Report, Spool};
use super::warn;
use crate::cli::client::{Client, Unacceptable};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Gives the project, release and so on. It is first called at the first crash.
pub type Query = Box<dyn Fn() -> Vec<(String, String)> + Send + Sync>;

/// What is being watched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// A program's own. Each crash in it has just happened, and has not been sent before.
    Live,
    /// A log, which may go back in time or be read twice. Its own times count where it has them.
    Logged,
}

enum Call {
    NewReport,
    /// Asks for one last round, and is told when that is over.
    Finish(mpsc::Sender<()>),
}

pub struct Courier {
    spool: Arc<Spool>,
    query: Query,
    output: Output,
    calls: mpsc::Sender<Call>,
    /// Reports that did not fit in the spool, or that the server will never take.
    lost: Arc<AtomicUsize>,
}

impl Courier {
    /// Nothing is sent until [`Rounds::start`]. `on_answer` gets each of the server's answers.
    pub fn new(
        client: Client,
        folder: PathBuf,
        query: Query,
        output: Output,
        on_answer: impl FnMut(&[u8]) + Send + 'static,
    ) -> anyhow::Result<(Self, Rounds)> {
        let (spool, (calls, called)) = (Arc::new(Spool::new(folder)), mpsc::channel());
        let lost = Arc::<AtomicUsize>::default();
        let rounds = Rounds {
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
            client,
            spool: spool.clone(),
            lost: lost.clone(),
            on_answer: Box::new(on_answer),
            called,
        };
        let courier = Self {
            spool,
            query,
            output,
            calls,
            lost,
        };
        Ok((courier, rounds))
    }

    /// Returns once the crash is on disk.
    pub fn send(&self, text: String, read_at: DateTime<Utc>) {
        let if_output = |kind| (self.output == kind).then_some(read_at);
        let report = Report {
            query: (self.query)(),
            text,
            occurred_at: if_output(Output::Live),
            read_at: if_output(Output::Logged),
        };
        if let Err(error) = self.spool.add(report)
            && self.lost.fetch_add(1, Ordering::Relaxed) == 0
        {
            warn(&format!(
                "{error}, so crashes are dropped until the server takes some"
            ));
        }
        let _ = self.calls.send(Call::NewReport);
    }

    /// Tries once more, for `patience` at most. Says whether every crash has reached the server.
    pub fn finish(&self, patience: Duration) -> bool {
        let (done, is_done) = mpsc::channel();
        let _ = self.calls.send(Call::Finish(done));
        let _ = is_done.recv_timeout(patience);
        let (waiting, lost) = (self.spool.keys().len(), self.lost.load(Ordering::Relaxed));
        if waiting > 0 {
            warn(&format!(
                "reports not sent yet: {waiting}; the next run sends those in {}",
                self.spool.folder.display()
            ));
        }
        if lost > 0 {
            warn(&format!("reports dropped: {lost}"));
        }
        waiting + lost == 0
    }
}

type OnAnswer = Box<dyn FnMut(&[u8]) + Send>;

/// The sending side of a [`Courier`].
pub struct Rounds {
    runtime: tokio::runtime::Runtime,
    client: Client,
    spool: Arc<Spool>,
    lost: Arc<AtomicUsize>,
    on_answer: OnAnswer,
    called: Receiver<Call>,
}

impl Rounds {
    /// Starts the thread, with what earlier runs left in the spool.
    pub fn start(self) {
        std::thread::spawn(move || self.run());
    }

    fn run(mut self) {
        let (mut pause, mut finish) = (None::<Duration>, None);
        loop {
            pause = match (self.send_all(), pause) {
                (Ok(()), _) => None,
                (Err(_), Some(pause)) => Some((pause * 2).min(LONGEST_PAUSE)),
                (Err(error), None) => {
                    warn(&format!("cannot send a crash: {error:#}"));
                    Some(FIRST_PAUSE)
                }
            };
            if finish.is_some() {
                return;
            }
            finish = wait(&self.called, pause);
        }
    }

    fn send_all(&mut self) -> anyhow::Result<()> {
        for key in self.spool.keys() {
            match self.spool.get(&key) {
                Ok(Some(report)) => self.send(&key, &report)?,
                Ok(None) => {}
                Err(error) => self.give_up(&error),
            }
            self.spool.remove(&key);
        }
        Ok(())
    }

    fn send(&mut self, key: &str, report: &Report) -> anyhow::Result<()> {
        let envelope = json!({"text": report.text, "occurred_at": report.occurred_at, "read_at": report.read_at});
        let request = self
            .client
            .post_envelope(&report.query, key, envelope.to_string().into());
        match self.runtime.block_on(request) {
            Ok(answer) => {
                // A proxy's sign-in page also comes with a 200.
                self.client.read::<serde::de::IgnoredAny>(&answer)?;
                (self.on_answer)(&answer);
            }
            Err(error) if error.is::<Unacceptable>() => self.give_up(&error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn give_up(&self, error: &anyhow::Error) {
        self.lost.fetch_add(1, Ordering::Relaxed);
        warn(&format!("a crash is dropped: {error:#}"));
    }
}

/// Waits for a new report or, after a failure, for the whole `pause`. The call to finish ends either.
fn wait(called: &Receiver<Call>, pause: Option<Duration>) -> Option<mpsc::Sender<()>> {
    // Jitter keeps a fleet that crashed together from retrying together.
    let until = pause.map(|it| Instant::now() + it.mul_f64(1.0 + rand::random::<f64>() / 4.0));
    loop {
        let left = until.map_or(Duration::MAX, |it| {
            it.saturating_duration_since(Instant::now())
        });
        match called.recv_timeout(left) {
            Ok(Call::Finish(done)) => return Some(done),
            Err(RecvTimeoutError::Disconnected) => return Some(mpsc::channel().0),
            Ok(Call::NewReport) if until.is_some() => {}
            Ok(Call::NewReport) | Err(RecvTimeoutError::Timeout) => return None,
        }
    }
}
