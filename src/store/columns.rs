//! Values on their way into and out of columns.

use sqlx::error::BoxDynError;
use sqlx::postgres::{PgTypeInfo, PgValueRef};
use sqlx::{Decode, Postgres, Type};

use crate::crash::ReleaseOrigin;
use crate::go::Class;
use crate::model::DropReason;

/// One field of every row, to bind as an array.
pub fn column<'a, Row, Field>(rows: &'a [Row], field: impl Fn(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}

pub fn from_json<T: serde::de::DeserializeOwned>(stored: &str) -> sqlx::Result<T> {
    serde_json::from_str(stored).map_err(|error| sqlx::Error::Decode(error.into()))
}

pub fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys only")
}

/// Reads enums of the pure modules, which know nothing of SQL, from their names.
macro_rules! decode_by_name {
    ($($name:ty),*) => {$(
        impl Type<Postgres> for $name {
            fn type_info() -> PgTypeInfo {
                <str as Type<Postgres>>::type_info()
            }
        }

        impl Decode<'_, Postgres> for $name {
            fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                Ok(value.as_str()?.parse()?)
            }
        }
    )*};
}

decode_by_name!(Class, DropReason, ReleaseOrigin);
