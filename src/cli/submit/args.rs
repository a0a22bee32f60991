//! The options of `panicle submit`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::cli::client::ServerArgs;
use crate::cli::origin::OriginArgs;
use crate::cli::watch::SpoolArgs;

#[derive(clap::Args)]
pub struct SubmitArgs {
    /// Files to send, one report each; without any, or for `-`, standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The project to file the reports under
    #[arg(
        long,
        short,
        env = "PANICLE_PROJECT",
        value_name = "NAME",
        required_unless_present = "check"
    )]
    pub project: Option<String>,

    #[command(flatten)]
    pub origin: OriginArgs,

    /// Only ask whether the crashes are known; store nothing
    #[arg(long)]
    pub check: bool,

    /// Keep reading a pipe, or files that grow and rotate, and send each crash as it happens
    #[arg(long, short, conflicts_with = "check")]
    pub follow: bool,

    /// Copy the input to standard output as it comes, and send only its crashes; panicle's own output goes to standard error
    #[arg(long)]
    pub tee: bool,

    /// Exit with 1 if there is such a crash
    #[arg(long, value_name = "WHICH")]
    pub fail_on: Option<FailOn>,

    /// Print the server's answer, one line of JSON per input
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub spool: SpoolArgs,

    #[command(flatten)]
    pub server: ServerArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FailOn {
    /// A crash that is not known yet, or a regression
    New,
    /// Any crash
    Any,
}

impl SubmitArgs {
    /// `None` stands for standard input.
    pub fn inputs(&self) -> anyhow::Result<Vec<Option<&Path>>> {
        if self.files.is_empty() {
            ensure!(
                !std::io::stdin().is_terminal(),
                "name a file, or pipe the text in"
            );
            return Ok(vec![None]);
        }
        Ok((self.files.iter())
            .map(|file| (file != Path::new("-")).then_some(file.as_path()))
            .collect())
    }
}

pub fn name_of(input: Option<&Path>) -> String {
    input.map_or("standard input".to_owned(), |file| {
        file.display().to_string()
    })
}
