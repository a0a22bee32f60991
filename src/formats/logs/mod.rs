//! Shipped logs: a batch to its streams of lines, and a stream to the traces that are complete.
//!
//! A *stream* is one output of one process. `shipper` and `otlp` sort a batch's records into streams,
//! by the fields that `origin` knows. `traces` says how much of a stream can be counted by now.

mod batch;
mod lines;
mod origin;
mod otlp;
mod otlp_json;
mod otlp_protobuf;
pub mod protobuf;
pub mod shipper;
pub mod traces;

pub use batch::{BatchError, Stream};
pub use lines::Lines;
pub use origin::Origin;
pub use otlp_json::read_otlp_json;
pub use otlp_protobuf::read_otlp_protobuf;
