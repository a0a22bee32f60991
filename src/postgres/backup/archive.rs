//! The backup file. Inside one gzip stream are a line that names the format, a line of JSON,
//! and each table's rows as `COPY` prints them, ended by `\.`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::catalog::{Sequence, Table};

const FORMAT_NAME: &str = "panicle backup ";
const FORMAT_LINE: &str = "panicle backup 1\n";
/// `COPY` doubles every backslash in a value, so no row reads like this.
const END_OF_TABLE: &[u8] = b"\\.\n";
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub panicle_version: String,
    /// The last migration that the database had run.
    pub schema_version: i64,
    pub created_at: DateTime<Utc>,
    pub secret_key: Option<String>,
    pub sequences: Vec<Sequence>,
    /// In the order of their rows.
    pub tables: Vec<Table>,
}

/// Writes to a private file beside the target, which it removes unless it is finished.
pub struct Writer {
    stream: BufWriter<GzEncoder<NamedTempFile>>,
    target: PathBuf,
}

impl Writer {
    pub fn create(file: &Path, header: &Header) -> io::Result<Self> {
        let target = file.canonicalize().or_else(|_| std::path::absolute(file))?;
        // Renaming over a device or a pipe would replace it.
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let draft = NamedTempFile::with_prefix_in(".panicle-backup-", folder_of(&target))?;
        let encoder = GzEncoder::new(draft, Compression::new(3));
        let mut stream = BufWriter::with_capacity(CHUNK_BYTES, encoder);
        stream.write_all(FORMAT_LINE.as_bytes())?;
        serde_json::to_writer(&mut stream, header)?;
        stream.write_all(b"\n")?;
        Ok(Self { stream, target })
    }

    pub fn write_rows(&mut self, rows: &[u8]) -> io::Result<()> {
        self.stream.write_all(rows)
    }

    pub fn end_table(&mut self) -> io::Result<()> {
        self.stream.write_all(END_OF_TABLE)
    }

    pub fn finish(self) -> io::Result<()> {
        let encoder = self.stream.into_inner().map_err(|e| e.into_error())?;
        let draft = encoder.finish()?;
        draft.as_file().sync_all()?;
        draft.persist(&self.target)?;
        File::open(folder_of(&self.target))?.sync_all()
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// An open backup, read from start to end.
pub struct Reader {
    pub(super) header: Header,
    stream: BufReader<GzDecoder<File>>,
    path: PathBuf,
}

impl Reader {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let mut stream = BufReader::with_capacity(CHUNK_BYTES, GzDecoder::new(file));
        let mut line = String::new();
        let _ = (&mut stream).take(64).read_line(&mut line);
        ensure!(
            line.starts_with(FORMAT_NAME),
            "{name} is not a panicle backup"
        );
        ensure!(
            line == FORMAT_LINE,
            "{name} is in the format of a newer panicle"
        );
        line.clear();
        let header = stream
            .read_line(&mut line)
            .and_then(|_| Ok(serde_json::from_str(&line)?))
            .map_err(|error| damaged(path, error))?;
        Ok(Self {
            header,
            stream,
            path: path.to_owned(),
        })
    }

    /// Refills `rows` from the current table, and says whether the table has more.
    pub(super) fn read_rows(&mut self, rows: &mut Vec<u8>) -> anyhow::Result<bool> {
        rows.clear();
        while rows.len() < CHUNK_BYTES {
            let row_start = rows.len();
            match self.stream.read_until(b'\n', rows) {
                Err(error) => return Err(damaged(&self.path, error)),
                Ok(0) => return Err(damaged(&self.path, "it ends inside a table")),
                Ok(_) if rows[row_start..] == *END_OF_TABLE => {
                    rows.truncate(row_start);
                    return Ok(false);
                }
                Ok(_) => {}
            }
        }
        Ok(true)
    }

    /// Reads to the end, where gzip checks the length and the checksum of the whole.
    pub(super) fn verify_rest(&mut self) -> anyhow::Result<()> {
        let copied = io::copy(&mut self.stream, &mut io::sink());
        copied.map(drop).map_err(|error| damaged(&self.path, error))
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{} is truncated or damaged ({cause})", path.display())
}
