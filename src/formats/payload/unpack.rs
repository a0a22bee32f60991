//! Walks through compression and archives to the files inside. Nothing is written to disk.
//!
//! A file that cannot be read as text is skipped, and what is cut off is read as far as it goes;
//! each leaves a marker. A wrong checksum or a passed limit refuses the whole payload.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder};
use rawzip::{CompressionMethod, ZipArchive};

use super::container::{Container, GZIP_MAGIC, HEAD, has_more_data};
use super::limit::{Budget, LARGEST_TAR_HEADER, LARGEST_ZIP, MOST_ENTRIES, MOST_LAYERS};
use super::name;
use super::writer::{UNNAMED, Writer};
use crate::formats::decode::{DecodeError, decode_lines};

type Result<T = ()> = std::result::Result<T, DecodeError>;

const DATA_AFTER_END: &str = "other data after its end";
/// What it costs to start on one more member of a gzip file, as bytes of the budget.
const GZIP_MEMBER_COST: usize = 256;

/// Where a file lies in a payload.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    /// None for a payload that came without one.
    pub name: Option<&'a str>,
    /// The containers around it.
    pub layers: usize,
}

impl Place<'_> {
    fn inside(self) -> Result<Self> {
        if self.layers == MOST_LAYERS {
            return Err(DecodeError::Unreadable(format!(
                "{} is packed more than {MOST_LAYERS} layers deep; unpack it first",
                self.name.unwrap_or(UNNAMED)
            )));
        }
        Ok(Self {
            layers: self.layers + 1,
            ..self
        })
    }

    fn damaged(self, container: Container, cause: impl std::fmt::Display) -> DecodeError {
        let name = self.name.unwrap_or(UNNAMED);
        DecodeError::Unreadable(format!("{name} is a damaged {container} file: {cause}"))
    }

    /// Blames an error on this container, unless one around it has taken the blame.
    fn blame(self, container: Container, error: io::Error) -> DecodeError {
        (error.downcast()).unwrap_or_else(|error| self.damaged(container, error))
    }
}

pub struct Unpacker<'a> {
    writer: Writer<'a>,
    /// What decompression may still give, in all layers together.
    budget: &'a Budget,
    entries: usize,
}

impl<'a> Unpacker<'a> {
    pub fn new(writer: Writer<'a>, budget: &'a Budget) -> Self {
        Self {
            writer,
            budget,
            entries: 0,
        }
    }

    pub fn finish(self) -> Result {
        self.writer.finish()
    }

    /// As `stream`, without copying a zip file.
    pub fn bytes(&mut self, mut bytes: &[u8], place: Place) -> Result {
        match Container::of(bytes) {
            Some(Container::Zip) => self.zip(bytes, place.inside()?),
            _ => self.stream(&mut bytes, place),
        }
    }

    pub fn stream(&mut self, input: &mut dyn Read, place: Place) -> Result {
        let mut head = Vec::new();
        input.take(HEAD as u64).read_to_end(&mut head)?;
        let input = &mut head.as_slice().chain(input);
        match Container::of(&head) {
            Some(Container::Gzip) => self.gzip(input, place.inside()?),
            Some(Container::Tar) => self.tar(input, place.inside()?),
            Some(Container::Zip) => {
                let mut bytes = Vec::new();
                Budget::new(LARGEST_ZIP)
                    .meter(input)
                    .read_to_end(&mut bytes)?;
                self.zip(&bytes, place.inside()?)
            }
            None => self.text(input, place),
        }
    }

    fn text(&mut self, input: &mut dyn Read, place: Place) -> Result {
        self.writer.start_file(place.name);
        match decode_lines(input, &mut |lines| self.writer.lines(lines)) {
            Err(DecodeError::NotText(kind)) if place.name.is_some() => {
                self.writer.skipped(place.name, &kind)
            }
            result => result,
        }
    }

    fn gzip(&mut self, input: &mut dyn Read, place: Place) -> Result {
        let mut members = GzipMembers {
            member: Some(GzDecoder::new(BufReader::with_capacity(4 * HEAD, input))),
            budget: self.budget,
            place,
            is_cut_off: false,
            has_more_data: false,
        };
        self.stream(&mut self.budget.meter(&mut members), place)?;
        if members.is_cut_off {
            self.writer.cut_off(place.name)?;
        }
        if members.has_more_data {
            self.writer.skipped(place.name, DATA_AFTER_END)?;
        }
        Ok(())
    }

    fn tar(&mut self, input: &mut dyn Read, place: Place) -> Result {
        let (allowance, has_ended) = (Cell::new(LARGEST_TAR_HEADER as u64), Cell::new(false));
        let mut archive = tar::Archive::new(TarInput {
            input,
            allowance: &allowance,
            has_ended: &has_ended,
        });
        for entry in archive.entries()? {
            let mut entry = match entry {
                Ok(entry) => entry,
                Err(_) if has_ended.get() => break,
                Err(error) => return Err(place.blame(Container::Tar, error)),
            };
            self.count_entry()?;
            allowance.set(u64::MAX);
            let path = entry.path_bytes().into_owned();
            let kind = entry.header().entry_type();
            // The holes of a sparse file are made here, not read from the input.
            let holes = Budget::new(usize::MAX);
            let budget = if kind.is_gnu_sparse() {
                self.budget
            } else {
                &holes
            };
            let content = &mut budget.meter(&mut entry);
            let is_file = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
            if is_file && !name::is_macos_metadata(&path) {
                let name = Some(&*name::join(place.name, &path));
                self.stream(content, Place { name, ..place })?;
            }
            io::copy(content, &mut io::sink())?;
            allowance.set(LARGEST_TAR_HEADER as u64);
        }
        if has_ended.get() {
            self.writer.cut_off(place.name)
        } else if has_more_data(archive.into_inner().input)? {
            self.writer.skipped(place.name, DATA_AFTER_END)
        } else {
            Ok(())
        }
    }

    fn zip(&mut self, bytes: &[u8], place: Place) -> Result {
        let damaged = |error| place.damaged(Container::Zip, error);
        let archive = match ZipArchive::from_slice(bytes) {
            Ok(archive) => archive,
            Err(_) if place.name.is_some() => {
                return self
                    .writer
                    .skipped(place.name, "a zip file whose end is missing");
            }
            Err(_) => return Err(place.damaged(Container::Zip, "its end is missing")),
        };
        let mut unread = bytes.len();
        for record in archive.entries() {
            let record = record.map_err(damaged)?;
            self.count_entry()?;
            let path = record.file_path().as_bytes();
            if record.is_dir() || record.mode().is_symlink() || name::is_macos_metadata(path) {
                continue;
            }
            let name = Some(&*name::join(place.name, path));
            if record.flags().is_encrypted() {
                self.writer.skipped(name, "encrypted")?;
                continue;
            }
            let entry = archive.get_entry(record.wayfinder()).map_err(damaged)?;
            // Entries that share their bytes could have them read thousands of times.
            unread = (unread.checked_sub(entry.data().len()))
                .ok_or_else(|| place.damaged(Container::Zip, "its files overlap"))?;
            let content: Box<dyn Read> = match record.compression_method() {
                CompressionMethod::STORE => Box::new(entry.data()),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
                method => {
                    let reason = format!("compressed with the unsupported method {method}");
                    self.writer.skipped(name, &reason)?;
                    continue;
                }
            };
            let content = ZipContent(entry.verifying_reader(content), place);
            self.stream(&mut self.budget.meter(content), Place { name, ..place })?;
        }
        Ok(())
    }

    fn count_entry(&mut self) -> Result {
        self.entries += 1;
        if self.entries > MOST_ENTRIES {
            return Err(DecodeError::Unreadable(format!(
                "the archive has more than {MOST_ENTRIES} entries; send only the logs"
            )));
        }
        Ok(())
    }
}

/// The members of a gzip file, one after another. Unlike `MultiGzDecoder`, it tells a cut and the
/// padding that tar programs add from damage.
struct GzipMembers<'a, R> {
    member: Option<GzDecoder<R>>,
    budget: &'a Budget,
    place: Place<'a>,
    is_cut_off: bool,
    has_more_data: bool,
}

impl<R: BufRead> Read for GzipMembers<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            match member.read(buffer) {
                Ok(0) if !buffer.is_empty() => {}
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_cut_off = true
                }
                Err(error) => {
                    return Err(io::Error::other(self.place.blame(Container::Gzip, error)));
                }
            }
            let Some(mut rest) = self.member.take().map(GzDecoder::into_inner) else {
                break;
            };
            if rest.fill_buf()?.first() == GZIP_MAGIC.first() {
                self.budget
                    .spend(GZIP_MEMBER_COST)
                    .map_err(io::Error::other)?;
                self.member = Some(GzDecoder::new(rest));
            } else {
                self.has_more_data = has_more_data(&mut rest)?;
            }
        }
        Ok(0)
    }
}

/// Bounds what the tar crate reads as headers, and notices an input that ends too soon.
struct TarInput<'a> {
    input: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
    has_ended: &'a Cell<bool>,
}

impl Read for TarInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.has_ended.set(count == 0 && !buffer.is_empty());
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(count)
    }
}

/// A file in a zip archive, whose errors name the archive.
struct ZipContent<'a, R>(R, Place<'a>);

impl<R: Read> Read for ZipContent<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.0.read(buffer)).map_err(|error| io::Error::other(self.1.blame(Container::Zip, error)))
    }
}
