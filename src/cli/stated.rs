//! The flag for an owner's own ways to find the version that a text states.

use crate::formats::stated::release_pattern;

#[derive(clap::Args)]
pub struct StatedArgs {
    /// A regular expression whose first group is the version that a text states; may be repeated
    #[arg(long = "release-pattern", value_name = "REGEX", value_parser = usable_pattern)]
    pub release_patterns: Vec<String>,
}

fn usable_pattern(source: &str) -> Result<String, String> {
    release_pattern(source).map(|_| source.to_owned())
}
