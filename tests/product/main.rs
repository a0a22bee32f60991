//! The product as its users meet it: real processes on a real PostgreSQL.

mod backup;
mod cluster_command;
mod durability;
mod embedded;
mod harness;
mod submit;
