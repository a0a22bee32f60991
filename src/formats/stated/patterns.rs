//! An owner's own ways to find the version.

use regex::{Regex, RegexBuilder};

const LARGEST_COMPILED: usize = 1024 * 1024;

/// Compiles a pattern whose first group is the version, or says why it cannot be used.
pub fn release_pattern(source: &str) -> Result<Regex, String> {
    let built = (RegexBuilder::new(source).multi_line(true).crlf(true))
        .size_limit(LARGEST_COMPILED)
        .build();
    match built {
        Ok(pattern) if pattern.captures_len() > 1 => Ok(pattern),
        Ok(_) => Err("it needs a group in brackets around the version".into()),
        Err(regex::Error::CompiledTooBig(_)) => Err("it is too complex".into()),
        Err(error) => {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default();
            Err(cause.trim_start_matches("error: ").to_owned())
        }
    }
}
