//! Shows the server's answers, and works out the exit status from them.

use std::io::Write;
use std::process::ExitCode;

use super::args::{FailOn, SubmitArgs};
use super::summary::Answer;
use crate::cli::client::Client;
use crate::cli::exit::FAILURE;

pub struct Outcome {
    client: Client,
    as_json: bool,
    to_standard_error: bool,
    fail_on: Option<FailOn>,
    has_unwanted_crash: bool,
    pub has_error: bool,
}

impl Outcome {
    pub fn new(args: &SubmitArgs, client: &Client) -> Self {
        Self {
            client: client.clone(),
            as_json: args.json,
            to_standard_error: args.tee,
            fail_on: args.fail_on,
            has_unwanted_crash: false,
            has_error: false,
        }
    }

    pub fn show(&mut self, input_name: &str, json: &[u8]) -> anyhow::Result<()> {
        let answer: Answer = self.client.read(json)?;
        self.has_unwanted_crash |= self.fail_on.is_some_and(|which| answer.has_crash(which));
        let mut output = Vec::new();
        if self.as_json {
            writeln!(output, "{}", String::from_utf8_lossy(json).trim_end())?;
        } else {
            answer.write(&mut output, input_name, &self.client)?;
        }
        // A reader that has gone, such as `head`, is no reason to drop the other reports.
        let _ = match self.to_standard_error {
            true => anstream::stderr().write_all(&output),
            false => anstream::stdout().write_all(&output),
        };
        Ok(())
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.has_error {
            FAILURE
        } else {
            self.has_unwanted_crash.into()
        })
    }
}
