//! What every form that changes something shares. It needs no JavaScript.
//!
//! A template writes its fields through a [`Form`], which adds hidden ones: a random `attempt`, the
//! form's name and page, and `was.NAME` for what each field held. With those, [`layer`] lets a form
//! act once and shows a refused one again, and a handler can ask [`Fields`] what was edited. A
//! script may leave them all out.

mod draft;
mod fields;
mod form;
pub mod layer;
mod once;
mod outcome;
pub mod packing;
mod page_context;
pub mod resume;

pub use draft::{Draft, Reason};
pub use fields::{Fields, is_local};
pub use form::Form;
pub use outcome::Outcome;
pub use page_context::PageContext;
