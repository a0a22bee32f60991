//! The limits that an operator can set.

use clap::{Args, FromArgMatches, value_parser};

const MIB: usize = 1024 * 1024;

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// The largest report, after decompression
    #[arg(long, env = "PANICLE_MAX_REPORT_MIB", value_name = "MIB", default_value_t = 32, value_parser = value_parser!(u32).range(1..=512))]
    pub max_report_mib: u32,

    /// The most distinct crashes in one report
    #[arg(long, env = "PANICLE_MAX_CRASHES", value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    pub max_crashes: u32,

    /// The most projects that shipped logs may make from the names of their services
    #[arg(
        long,
        env = "PANICLE_MAX_SERVICE_PROJECTS",
        value_name = "N",
        default_value_t = 100
    )]
    pub max_service_projects: u32,

    /// The most report text held in memory at once; never less than one largest report
    #[arg(long, env = "PANICLE_MAX_IN_FLIGHT_MIB", value_name = "MIB", default_value_t = 128, value_parser = value_parser!(u32).range(1..=65536))]
    pub max_in_flight_mib: u32,

    /// The longest that one request may take
    #[arg(long, env = "PANICLE_REQUEST_TIMEOUT", value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..=86400))]
    pub request_timeout: u64,

    /// Requests a minute for one token or signed-in user; 0 for no limit
    #[arg(
        long,
        env = "PANICLE_RATE_LIMIT",
        value_name = "N",
        default_value_t = 6000
    )]
    pub rate_limit: u32,

    /// Requests a minute from one visitor's address; 0 for no limit
    #[arg(
        long,
        env = "PANICLE_VISITOR_RATE_LIMIT",
        value_name = "N",
        default_value_t = 120
    )]
    pub visitor_rate_limit: u32,

    /// Reports an hour from one visitor's address; 0 for no limit
    #[arg(
        long,
        env = "PANICLE_VISITOR_REPORT_LIMIT",
        value_name = "N",
        default_value_t = 20
    )]
    pub visitor_report_limit: u32,

    /// Drop reports' texts after this many days, unless a project sets its own [default: never]
    #[arg(long, env = "PANICLE_RETENTION_DAYS", value_name = "DAYS", value_parser = value_parser!(i32).range(1..=36500))]
    pub retention_days: Option<i32>,
}

impl Limits {
    /// The limits of a command that has no flags for them.
    pub fn from_environment() -> anyhow::Result<Self> {
        let command = Self::augment_args(clap::Command::new("panicle"));
        Ok(Self::from_arg_matches(
            &command.try_get_matches_from(["panicle"])?,
        )?)
    }

    pub fn max_report_bytes(&self) -> usize {
        self.max_report_mib as usize * MIB
    }

    /// A form or an envelope may take a little more than its text.
    pub fn max_in_flight_bytes(&self) -> usize {
        self.max_in_flight_mib.max(self.max_report_mib + 1) as usize * MIB
    }
}

const POLL_SECONDS: u64 = 60;

#[derive(clap::Args)]
#[command(next_help_heading = "Issue trackers and repositories")]
pub struct Polling {
    /// How often to ask each tracker and repository what has changed
    #[arg(long, env = "PANICLE_POLL_SECONDS", value_name = "SECONDS", default_value_t = POLL_SECONDS, value_parser = clap::value_parser!(u64).range(1..=86400))]
    pub poll_seconds: u64,
}

impl Default for Polling {
    fn default() -> Self {
        Self {
            poll_seconds: POLL_SECONDS,
        }
    }
}
