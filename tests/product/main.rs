//! The product as its users meet it: real processes on a real PostgreSQL.

mod backup;
mod durability;
mod cluster_command;
mod embedded;
mod harness;
mod submit;
