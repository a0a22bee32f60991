//! Removes secrets from text. Pure: no SQL, HTTP or clock.
//!
//! `rules` looks for short trigger strings, and a rule examines the text around each. A rule
//! reads only a bounded stretch that it does not then consume, which keeps the whole linear.
//! `unescape` shows the rules what hides behind escapes and markup, and `replace` edits the text.

mod assignment;
mod finding;
mod home;
mod key_name;
mod patterns;
mod pem;
mod replace;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod token;
mod unescape;
mod url;
mod value;
mod wrap;
mod yaml;

pub use patterns::Patterns;
pub use replace::{Removal, redact, redact_in_place, redact_in_place_with};
