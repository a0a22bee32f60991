//! Ids that callers see, and the set of projects that a query may read.

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::{PgArgumentBuffer, PgTypeInfo};
use sqlx::{Encode, Postgres, Type};

/// An unguessable id of 110 random bits.
pub fn new_public_id() -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bytes: [u8; 22] = rand::random();
    bytes
        .iter()
        .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
        .collect()
}

/// Binds as the second argument of the SQL function `in_set`.
#[derive(Debug, Clone, PartialEq)]
pub struct ProjectSet(Option<Vec<i64>>);

impl ProjectSet {
    pub const ALL: Self = Self(None);

    pub fn of(projects: impl IntoIterator<Item = i64>) -> Self {
        Self(Some(projects.into_iter().collect()))
    }

    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn contains(&self, project: i64) -> bool {
        self.0
            .as_ref()
            .is_none_or(|projects| projects.contains(&project))
    }

    pub fn contains_any(&self, projects: &[i64]) -> bool {
        projects.iter().any(|&project| self.contains(project))
    }
}

impl Type<Postgres> for ProjectSet {
    fn type_info() -> PgTypeInfo {
        <Vec<i64> as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for ProjectSet {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        <Option<Vec<i64>> as Encode<Postgres>>::encode_by_ref(&self.0, buffer)
    }
}
