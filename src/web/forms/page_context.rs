//! What a page knows about the request, so that no handler has to pass it on to its forms.

use std::sync::Arc;

use super::draft::Draft;
use super::outcome::Notice;

tokio::task_local! {
    static CURRENT: PageContext;
}

#[derive(Clone, Default)]
pub struct PageContext {
    /// The page's path and query.
    pub address: String,
    pub draft: Option<Arc<Draft>>,
    pub notice: Option<Notice>,
}

impl PageContext {
    pub fn at(address: &str) -> Self {
        Self {
            address: address.to_owned(),
            ..Self::default()
        }
    }

    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Makes this the current one while `handler` runs.
    pub(super) async fn around<T>(self, handler: impl Future<Output = T>) -> T {
        CURRENT.scope(self, handler).await
    }
}
