//! The product as its users meet it: real processes on a real PostgreSQL.

mod embedded;
mod harness;
