//! The kinds of Go crash.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};
use utoipa::ToSchema;

/// What kind of failure a crash is. In a chain of panics, that of the first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    NilDereference,
    InterfaceConversion,
    IndexOutOfRange,
    SliceBounds,
    NilMapWrite,
    DivideByZero,
    ChannelMisuse,
    ConcurrentMap,
    Deadlock,
    StackOverflow,
    OutOfMemory,
    BadSize,
    Unhashable,
    SyncMisuse,
    Reflect,
    Signal,
    TestTimeout,
    DataRace,
    GoroutineDump,
    RuntimeOther,
    Custom,
    #[default]
    Unknown,
}

impl Class {
    /// The class in plain words.
    pub fn title(self) -> &'static str {
        match self {
            Self::NilDereference => "Nil pointer dereference",
            Self::InterfaceConversion => "Failed type assertion",
            Self::IndexOutOfRange => "Index out of range",
            Self::SliceBounds => "Slice bounds out of range",
            Self::NilMapWrite => "Write to a nil map",
            Self::DivideByZero => "Division by zero",
            Self::ChannelMisuse => "Closed or nil channel",
            Self::ConcurrentMap => "Concurrent map access",
            Self::Deadlock => "Deadlock",
            Self::StackOverflow => "Stack overflow",
            Self::OutOfMemory => "Out of memory",
            Self::BadSize => "Impossible allocation size",
            Self::Unhashable => "Unhashable or uncomparable type",
            Self::SyncMisuse => "Misused lock or WaitGroup",
            Self::Reflect => "Misuse of reflect",
            Self::Signal => "Fatal signal",
            Self::TestTimeout => "Test timeout",
            Self::DataRace => "Data race",
            Self::GoroutineDump => "Goroutine dump",
            Self::RuntimeOther => "Go runtime error",
            Self::Custom => "Deliberate panic",
            Self::Unknown => "Crash with no message",
        }
    }
}
