//! What lists, searches and pages read.

pub mod cluster_facts;
pub mod cluster_search;
pub mod filter;
mod group_search;
pub mod report_search;
pub mod row_facts;
pub mod totals;
mod word_search;
