//! Exit statuses that the commands share.

pub const FAILURE: u8 = 2;
