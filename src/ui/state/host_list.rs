//! The order of the Hosts view, and the host that is selected in it.

use super::{scroll::Scroll, sorting::Sorting};
use crate::ui::host_table::HostTable;

#[derive(Debug, Clone, Copy, Default)]
pub struct HostList {
    /// Index into the table's rows. The other views show this host.
    pub selected: usize,
    /// Column 0 is the order in which the hosts were given, and the others are their figures.
    pub sorting: Sorting,
    pub scroll: Scroll,
}

impl HostList {
    /// The indices of the rows whose name or processor has the search's text.
    pub fn order(&self, table: &HostTable, search: &str) -> Vec<usize> {
        let search = search.to_lowercase();
        let is_found = |&index: &usize| {
            let row = &table.rows[index];
            let processor = row.standing.as_ref().map_or("", |standing| &standing.build.processor);
            search.is_empty() || [&row.name, processor].iter().any(|text| text.to_lowercase().contains(&search))
        };
        let mut order = Vec::from_iter((0..table.rows.len()).filter(is_found));
        if let Some(column) = self.sorting.column.checked_sub(1) {
            let value =
                |index: usize| table.rows[index].figures[column].value.filter(|_| table.rows[index].is_current());
            order.sort_by(|&a, &b| self.sorting.compare(value(a), value(b)));
        } else if self.sorting.inverted {
            order.reverse();
        }
        order
    }

    /// The selected host's place in `order`, or the first if the search hides it.
    pub fn place_in(&self, order: &[usize]) -> usize {
        order.iter().position(|&index| index == self.selected).unwrap_or(0)
    }
}
