//! A lane is the state machine that joins the lines of one writer, such as one container, into
//! traces.

mod dispatch;
mod locations;
mod messages;
mod one_line_frames;
mod stacks;
mod state;
mod wraps;

pub use state::Lane;
