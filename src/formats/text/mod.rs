//! Text to stack traces. Pure: no SQL, HTTP or clock.
//!
//! The layers, each blind to the next: `decode` makes text of bytes; `scan` skips to the
//! landmarks; `unwrap` peels strings and markup off each line; `line` makes a token of it;
//! `assemble` joins tokens into traces; `classify` reads their messages.

mod assemble;
mod classify;
mod line;
mod margin;
mod model;
mod notes;
mod order;
mod scan;
mod unwrap;

pub use line::FOREIGN_FUNCTION;
pub use model::{Call, Stack, Standing, Trace, clip, entries, starts_panic};
use model::{Lines, Source, seek};
pub use notes::{notes, speaks_of_other_runtime};
pub use scan::Scanner;
