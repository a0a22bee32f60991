//! Changes the page size of a listing under way, without passing over any item.

use url::form_urlencoded::{Serializer, parse};

use crate::model::Paging;

const SIZE_NAMES: [&str; 2] = ["per_page", "limit"];

pub(super) fn page_number(query: &str) -> u64 {
    number(query, &["page"]).unwrap_or(1).max(1)
}

/// The query of a smaller page that starts at the same item. `None` for a page of one item.
pub fn shrink(query: &str, paging: &mut Paging) -> Option<String> {
    let asked = number(query, &SIZE_NAMES)?;
    let size = Some(paging.longest).filter(|&it| it > 0);
    let size = size.map_or(asked, |longest| longest.min(asked));
    let smaller = (1..size).rfind(|smaller| size.is_multiple_of(*smaller))?;
    paging.full_size.get_or_insert(size);
    Some(page_at(query, (page_number(query) - 1) * size, smaller))
}

/// The next page's query, at the full size again once a full page starts there.
pub fn restore(query: String, paging: &mut Paging) -> String {
    let size = number(&query, &SIZE_NAMES).unwrap_or(0);
    let offset = (page_number(&query) - 1).saturating_mul(size);
    match (paging.full_size).take_if(|full| offset.is_multiple_of(*full)) {
        Some(full) => page_at(&query, offset, full),
        None => query,
    }
}

/// For a page of one item, the page of the item after it.
pub fn skip(query: &str) -> String {
    page_at(query, page_number(query), 1)
}

fn number(query: &str, names: &[&str]) -> Option<u64> {
    let (_, value) = parse(query.as_bytes()).find(|(name, _)| names.contains(&&**name))?;
    value.parse::<u32>().ok().map(u64::from)
}

/// The page's number comes last, where Gitea's adapter looks for it.
fn page_at(query: &str, offset: u64, size: u64) -> String {
    let mut changed = Serializer::new(String::new());
    for (name, value) in parse(query.as_bytes()).filter(|(name, _)| name != "page") {
        if SIZE_NAMES.contains(&&*name) {
            changed.append_pair(&name, &size.to_string());
        } else {
            changed.append_pair(&name, &value);
        }
    }
    changed.append_pair("page", &(offset / size + 1).to_string());
    changed.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smaller_pages_start_at_the_same_item() {
        let mut paging = Paging {
            longest: 100,
            full_size: None,
        };
        let first = shrink("state=all&page=3&per_page=100", &mut paging);
        let all = std::iter::successors(first, |query| shrink(query, &mut paging));
        let pages = [(50, 5), (25, 9), (5, 41), (1, 201)];
        assert_eq!(
            Vec::from_iter(all),
            pages.map(|(size, page)| format!("state=all&per_page={size}&page={page}"))
        );
        assert_eq!(skip("limit=1&page=201"), "limit=1&page=202");
        assert_eq!(
            restore("limit=1&page=300".into(), &mut paging),
            "limit=1&page=300"
        );
        assert_eq!(
            restore("limit=1&page=301".into(), &mut paging),
            "limit=100&page=4"
        );
    }

    #[test]
    fn a_server_that_gives_less_than_it_is_asked_for_loses_no_item() {
        let mut paging = Paging {
            longest: 30,
            full_size: None,
        };
        assert_eq!(
            shrink("limit=50&page=2", &mut paging).unwrap(),
            "limit=15&page=3"
        );
    }
}
