//! The product as its users meet it: real processes on a real PostgreSQL.

mod accounts;
mod backup;
mod cluster_command;
mod decisions;
mod deleting;
mod durability;
mod embedded;
mod harness;
mod limits;
mod regroup;
mod reports;
mod submit;
mod trackers;
