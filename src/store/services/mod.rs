//! What running services send: the streams of shipped logs, Sentry DSNs, and what was dropped.

pub mod drops;
pub mod dsns;
pub mod made_projects;
pub mod streams;
