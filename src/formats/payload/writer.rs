//! Joins the files of a payload into one text.

use crate::formats::decode::DecodeError;
use crate::formats::payload_marker::{self, Marker, MarkerKind};

/// What a payload is called that has no name.
pub const UNNAMED: &str = "the input";

/// Takes the text in runs of whole lines.
pub type Sink<'a> = &'a mut dyn FnMut(&str) -> Result<(), DecodeError>;

pub struct Writer<'a> {
    sink: Sink<'a>,
    /// The file whose marker is written once it proves to have text.
    next_file: Option<String>,
    is_in_named_file: bool,
    is_mid_line: bool,
    has_text: bool,
    first_skipped: Option<String>,
    last_cut_off: Option<String>,
}

impl<'a> Writer<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self {
            sink,
            next_file: None,
            is_in_named_file: false,
            is_mid_line: false,
            has_text: false,
            first_skipped: None,
            last_cut_off: None,
        }
    }

    /// A payload of one file has no name, and gets no marker.
    pub fn start_file(&mut self, name: Option<&str>) {
        self.is_in_named_file = name.is_some();
        self.next_file = name.map(str::to_owned);
    }

    pub fn lines(&mut self, lines: &str) -> Result<(), DecodeError> {
        if lines.is_empty() {
            return Ok(());
        }
        self.has_text = self.has_text || !lines.trim_start().is_empty();
        if let Some(name) = self.next_file.take() {
            self.marker(MarkerKind::File, &name)?;
        }
        if !self.is_in_named_file {
            return self.write(lines);
        }
        // A line that looks like a marker is indented, so that no file can pose as another.
        for (text, marker) in payload_marker::split(lines) {
            self.write(text)?;
            if let Some(marker) = marker {
                self.write(&format!(" {marker}"))?;
            }
        }
        Ok(())
    }

    pub fn skipped(&mut self, name: Option<&str>, reason: &str) -> Result<(), DecodeError> {
        let text = format!("{}: {reason}", name.unwrap_or(UNNAMED));
        self.marker(MarkerKind::Skipped, &text)?;
        self.first_skipped.get_or_insert(text);
        Ok(())
    }

    pub fn cut_off(&mut self, name: Option<&str>) -> Result<(), DecodeError> {
        let name = name.unwrap_or(UNNAMED);
        // Both layers of a `.tar.gz` notice the same cut.
        if self.last_cut_off.replace(name.to_owned()).as_deref() == Some(name) {
            return Ok(());
        }
        self.marker(MarkerKind::CutOff, name)
    }

    /// Fails if there was no text, and says why.
    pub fn finish(self) -> Result<(), DecodeError> {
        let cause = match (self.first_skipped, self.last_cut_off) {
            _ if self.has_text => return Ok(()),
            (_, Some(name)) => format!("{name} is cut off before any text"),
            (Some(skipped), _) => {
                format!("no file holds text that can be read; the first is {skipped}")
            }
            (None, None) => return Err(DecodeError::Empty),
        };
        Err(DecodeError::Unreadable(cause))
    }

    fn marker(&mut self, kind: MarkerKind, text: &str) -> Result<(), DecodeError> {
        if self.is_mid_line {
            self.write("\n")?;
        }
        self.write(&Marker { kind, text }.to_string())
    }

    fn write(&mut self, text: &str) -> Result<(), DecodeError> {
        if text.is_empty() {
            return Ok(());
        }
        self.is_mid_line = !text.ends_with('\n');
        (self.sink)(text)
    }
}
