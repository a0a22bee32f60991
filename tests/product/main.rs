//! The product as its users meet it: real processes on a real PostgreSQL.

mod access;
mod accounts;
mod backup;
mod browser;
mod bundles;
mod cluster_command;
mod dashboard;
mod decisions;
mod deleting;
mod demo;
mod durability;
mod embedded;
mod harness;
mod limits;
mod pages;
mod parse;
mod regroup;
mod released;
mod repeats;
mod reports;
mod secrets;
mod snapshots;
mod stalls;
mod status;
mod submit;
mod trackers;
