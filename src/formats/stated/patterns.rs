//! An owner's own ways to find the version.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Regex, RegexBuilder};

const LARGEST_COMPILED: usize = 1024 * 1024;
const MOST_KEPT: usize = 64;

/// Compiling a pattern takes far longer than reading a report, so the latest ones are kept.
pub fn compiled(source: &str) -> Option<Arc<Regex>> {
    static KEPT: Mutex<BTreeMap<String, Arc<Regex>>> = Mutex::new(BTreeMap::new());
    let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(pattern) = kept().get(source) {
        return Some(pattern.clone());
    }
    let pattern = Arc::new(release_pattern(source).ok()?);
    let mut kept = kept();
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    kept.insert(source.to_owned(), pattern.clone());
    Some(pattern)
}

/// Compiles a pattern whose first group is the version, or says why it cannot be used.
pub fn release_pattern(source: &str) -> Result<Regex, String> {
    let built = (RegexBuilder::new(source).multi_line(true).crlf(true))
        .size_limit(LARGEST_COMPILED)
        .build();
    match built {
        Ok(pattern) if pattern.captures_len() > 1 => Ok(pattern),
        Ok(_) => Err("it needs a group in parentheses around the version".into()),
        Err(regex::Error::CompiledTooBig(_)) => Err("it is too complex".into()),
        Err(error) => {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default();
            Err(cause.trim_start_matches("error: ").to_owned())
        }
    }
}
