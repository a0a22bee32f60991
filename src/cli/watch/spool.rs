//! Crashes that wait for the server: on disk, or in memory where the disk cannot be written.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::warn;

const MOST_BYTES: u64 = 32 * 1024 * 1024;
const MOST_REPORTS: usize = 2000;
const SUFFIX: &str = ".report";

#[derive(clap::Args)]
pub struct SpoolArgs {
    /// Where crashes wait while the server is out of reach [default: panicle/spool in the user's cache folder]
    #[arg(long, env = "PANICLE_SPOOL_DIR", value_name = "DIR")]
    spool_dir: Option<OsString>,
}

impl SpoolArgs {
    /// Each project has a folder, so that one's token is not tried on another's crashes.
    pub fn folder(&self, project: &str) -> PathBuf {
        let default =
            || (dirs::cache_dir().unwrap_or_else(std::env::temp_dir)).join("panicle/spool");
        let root = (self.spool_dir.as_ref().filter(|it| !it.is_empty()))
            .map_or_else(default, PathBuf::from);
        root.join(utf8_percent_encode(project, NON_ALPHANUMERIC).to_string())
    }
}

/// A later release may be the one to send it, so fields are only added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub query: Vec<(String, String)>,
    pub text: String,
    /// At most one of these is set. The first overrides the times in the text.
    pub occurred_at: Option<DateTime<Utc>>,
    pub read_at: Option<DateTime<Utc>>,
}

/// Each report has a key, which orders it by age and is its `Idempotency-Key`.
pub struct Spool {
    pub folder: PathBuf,
    unwritten: Mutex<BTreeMap<String, Report>>,
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            unwritten: Mutex::default(),
        }
    }

    /// Fails only if the spool is full.
    pub fn add(&self, report: Report) -> anyhow::Result<()> {
        let sizes = self.sizes();
        ensure!(
            sizes.len() < MOST_REPORTS && sizes.values().sum::<u64>() < MOST_BYTES,
            "{} is full ({MOST_REPORTS} reports or {} MiB)",
            self.folder.display(),
            MOST_BYTES >> 20
        );
        let key = format!(
            "{}-{:016x}",
            Utc::now().timestamp_micros(),
            rand::random::<u64>()
        );
        if let Err(error) = write_whole(&self.path(&key), &serde_json::to_vec(&report)?) {
            let mut unwritten = self.unwritten();
            if unwritten.is_empty() {
                warn(&format!(
                    "cannot write to {}: {error}; crashes wait in memory only, so set PANICLE_SPOOL_DIR",
                    self.folder.display()
                ));
            }
            unwritten.insert(key, report);
        }
        Ok(())
    }

    /// Oldest first.
    pub fn keys(&self) -> Vec<String> {
        self.sizes().into_keys().collect()
    }

    /// `None` if another process has sent it meanwhile.
    pub fn get(&self, key: &str) -> anyhow::Result<Option<Report>> {
        if let Some(report) = self.unwritten().get(key) {
            return Ok(Some(report.clone()));
        }
        let cannot_read = || format!("cannot read {}", self.path(key).display());
        match fs::read(self.path(key)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => {
                serde_json::from_slice(&json.with_context(cannot_read)?).with_context(cannot_read)
            }
        }
    }

    pub fn remove(&self, key: &str) {
        self.unwritten().remove(key);
        // One that cannot be removed is sent again, and its key makes that harmless.
        let _ = fs::remove_file(self.path(key));
    }

    fn sizes(&self) -> BTreeMap<String, u64> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut sizes = BTreeMap::from_iter(files.filter_map(|file| {
            let key = file.file_name().to_str()?.strip_suffix(SUFFIX)?.to_owned();
            Some((key, file.metadata().ok()?.len()))
        }));
        sizes
            .extend((self.unwritten().iter()).map(|(key, it)| (key.clone(), it.text.len() as u64)));
        sizes
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }

    fn unwritten(&self) -> MutexGuard<'_, BTreeMap<String, Report>> {
        self.unwritten
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Writes a file that only this user can read, and that nobody sees half written.
pub fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
