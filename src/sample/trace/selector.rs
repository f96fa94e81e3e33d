//! Picks tasks by what the user typed after `--thread` or `--allow`.

use super::task::Task;

/// The kernel keeps this many bytes of a task's name.
const LONGEST_NAME: usize = 15;

/// A selector is a name, or the start of one followed by `*`. `kworker` also stands for `kworker/3:1`.
pub fn matches_name(selector: &str, name: &str) -> bool {
    if let Some(start) = selector.strip_suffix('*') {
        return name.starts_with(start);
    }
    let was_cut = name.len() == LONGEST_NAME && selector.starts_with(name);
    was_cut || name.strip_prefix(selector).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A thread's id selects it too.
pub fn matches_thread(selector: &str, task: &Task) -> bool {
    selector.parse() == Ok(task.tid) || matches_name(selector, &task.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_matches_whole_unless_it_was_cut_or_has_a_star() {
        let names = ["loop", "loop2", "loop/3:1", "a_very_long_nam"];
        for (selector, expected) in [("loop", "YNYN"), ("loop*", "YYYN"), ("a_very_long_name", "NNNY"), ("a", "NNNN")] {
            let found: String = names.iter().map(|name| if matches_name(selector, name) { 'Y' } else { 'N' }).collect();
            assert_eq!(found, expected, "{selector}");
        }
    }
}
