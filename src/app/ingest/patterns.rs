//! Projects' redaction patterns, compiled once and not for each report.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::app::Result;
use crate::formats::redact::Patterns;
use crate::model::Project;

const MOST_KEPT: usize = 256;

#[derive(Default)]
pub struct PatternCache(Mutex<HashMap<Vec<String>, Arc<Patterns>>>);

impl PatternCache {
    /// Patterns that no longer compile are an error, since going on would store what they hide.
    pub fn of(&self, project: &Project) -> Result<Arc<Patterns>> {
        let sources = &project.redaction_patterns;
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(patterns) = kept().get(sources) {
            return Ok(patterns.clone());
        }
        let patterns = Arc::new(Patterns::new(sources).map_err(anyhow::Error::from)?);
        let mut kept = kept();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(sources.clone(), patterns.clone());
        Ok(patterns)
    }
}
