//! Finds the lines of a text by their numbers, in little memory.

/// The start of one line in this many is kept.
const STEP: usize = 32;

pub struct LineIndex<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> LineIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let starts = [0].into_iter().chain(later).step_by(STEP).collect();
        Self { text, starts }
    }

    /// The text from the start of a line on. Lines count from 1.
    pub fn from(&self, number: u32) -> &'a str {
        let before = (number as usize).saturating_sub(1);
        let rest = self
            .starts
            .get(before / STEP)
            .map_or("", |&start| &self.text[start..]);
        let Some(skipped) = (before % STEP).checked_sub(1) else {
            return rest;
        };
        let end = memchr::memchr_iter(b'\n', rest.as_bytes()).nth(skipped);
        end.map_or("", |end| &rest[end + 1..])
    }
}
