//! The limits on what a payload may unpack to.

use std::cell::Cell;
use std::io::{self, Read};

use crate::formats::decode::DecodeError;

/// Files, folders and links in all of a payload's archives together.
pub const MOST_ENTRIES: usize = 10_000;
/// Archives and compression around one file. A `.tar.gz` is two layers.
pub const MOST_LAYERS: usize = 6;
/// A zip file has its index at the end, so it is held in memory.
pub const LARGEST_ZIP: usize = 1 << 30;
/// The headers of one tar entry, which hold its name and are read into memory.
pub const LARGEST_TAR_HEADER: usize = 1 << 20;

/// Bytes that several readers may give between them.
pub struct Budget {
    limit: usize,
    left: Cell<usize>,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            left: Cell::new(limit),
        }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), DecodeError> {
        let left = self.left.get().checked_sub(bytes);
        self.left
            .set(left.ok_or(DecodeError::TooLarge { limit: self.limit })?);
        Ok(())
    }

    /// A reader that fails once the budget is spent.
    pub fn meter<R: Read>(&self, input: R) -> Metered<'_, R> {
        Metered {
            input,
            budget: self,
        }
    }
}

pub struct Metered<'budget, R> {
    input: R,
    budget: &'budget Budget,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.budget.spend(count).map_err(io::Error::other)?;
        Ok(count)
    }
}
