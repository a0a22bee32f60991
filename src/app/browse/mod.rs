//! Reports and clusters as one caller may see them.

pub mod brief;
pub mod cluster_list;
pub mod cluster_view;
mod history;
pub mod overview;
pub mod query;
pub mod related;
pub mod report_list;
pub mod report_view;
pub mod side_by_side;
pub mod spread;

pub use cluster_list::{clusters, project_names};
pub use cluster_view::{assignees, cluster, cluster_of_group};
pub use overview::{dependencies, overview};
pub use report_list::{report_text, reports, summaries_of, visible_project};
pub use report_view::report;
pub use side_by_side::compare;
