//! Opens a repository and a module proxy for a command that has no server.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anstream::eprintln;
use tokio::runtime::Runtime;

use super::exit::FAILURE;
use super::terminal::printable;
use crate::app::source::reader::{Reader, Shelf};
use crate::remote::module_proxy::ModuleProxy;

/// Does `work` with a reader, if there is any source to read.
///
/// A repository that cannot be opened is named on standard error. The work is then done without
/// source, and the command fails.
pub fn with_reader(
    repository: Option<&Path>,
    work: impl Fn(Option<&Reader<'_>>) -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let mut runtime = None;
    let start_runtime = || Ok(runtime.insert(Runtime::new()?).handle().clone());
    let shelf = Shelf {
        repository: repository.map(Path::to_owned),
        proxy: ModuleProxy::from_environment(None, start_runtime)?,
        ..Shelf::default()
    };
    if shelf.repository.is_none() && shelf.proxy.is_none() {
        return work(None);
    }
    shelf
        .open(Arc::new(|| true), |reader| work(Some(reader)))
        .unwrap_or_else(|why| {
            let folder = repository.unwrap_or(Path::new("")).display();
            eprintln!(
                "panicle: cannot read the repository {folder}: {}",
                printable(&why.0)
            );
            work(None).map(|_| ExitCode::from(FAILURE))
        })
}
