//! Row ids, with a type for each table, and the public ids that callers see in their place.

macro_rules! row_ids {
    ($($name:ident),*) => {$(
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub i64);
    )*};
}

row_ids!(
    ProjectId, UserId, TokenId, ReportId, CrashId, GroupId, ClusterId, EventId, TrackerId, IssueId,
    JobId, DecisionId, ChannelId
);

/// An unguessable id of 110 random bits.
pub fn new_public_id() -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let bytes: [u8; 22] = rand::random();
    bytes
        .iter()
        .map(|byte| char::from(ALPHABET[usize::from(byte % 32)]))
        .collect()
}

/// People paste a page's whole address where its id is asked for.
pub fn id_in_address(address: &str) -> &str {
    let path = address.trim().split(['?', '#']).next().unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default()
}
