//! Finds the processes that have started, without listing `/proc` at each refresh.
//!
//! The kernel hands out ids in order, and `/proc/loadavg` ends with the latest. Only those since need a look.

use super::file::ProcFile;
use crate::{
    base::units::{Nanos, SECOND},
    machine::SysDir,
    sample::Pid,
};

/// Listing `/proc` is cheaper than trying more ids than this.
const MOST_TRIES: Pid = 1000;
/// A restored process keeps its old id, and in some containers `/proc/loadavg` is made up.
const LISTING_LIFETIME: Nanos = 10 * SECOND;

pub struct ProcessList {
    proc: SysDir,
    loadavg: ProcFile,
    /// The latest id at the last two calls, the earlier first. A task gets its id some time before it can be found,
    /// so each id is given twice.
    latest_ids: [Option<Pid>; 2],
    listed_at: Nanos,
}

impl ProcessList {
    pub fn new(root: &SysDir) -> Self {
        let loadavg = ProcFile::open(root, "loadavg");
        Self { proc: root.join("proc"), loadavg, latest_ids: [None; 2], listed_at: 0 }
    }

    /// Ids among which are those of all processes since the last call. Others are old, of threads, or gone.
    pub fn candidates(&mut self, now: Nanos) -> Vec<Pid> {
        let latest = str::from_utf8(self.loadavg.read()).ok().and_then(|line| line.split_whitespace().nth(4));
        let latest = latest.and_then(|id| id.parse().ok());
        let [earlier, last] = self.latest_ids;
        self.latest_ids = [last, latest];
        // The ids start again from the bottom when they run out.
        if let (Some(earlier), Some(last), Some(latest)) = (earlier, last, latest)
            && [earlier, last, latest, earlier.saturating_add(MOST_TRIES)].is_sorted()
            && now < self.listed_at + LISTING_LIFETIME
        {
            return (earlier + 1..=latest).collect();
        }
        self.listed_at = now;
        self.proc.numbered("")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn proc_is_listed_only_when_the_new_ids_cannot_be_tried() {
        let root = FakeRoot::empty();
        root.set("proc/1/comm", "init");
        root.set("proc/loadavg", "");
        let mut list = ProcessList::new(&root.dir());
        let mut candidates = |latest: Pid, second: Nanos| {
            root.set("proc/loadavg", &format!("0.52 0.58 0.59 1/467 {latest}\n"));
            list.candidates(second * SECOND)
        };
        assert_eq!([candidates(500, 0), candidates(500, 1)], [[1], [1]]);
        assert_eq!([candidates(502, 2), candidates(502, 3)], [[501, 502], [501, 502]]);
        assert!(candidates(502, 4).is_empty());
        // Long ago, wrapped around, and too many.
        assert_eq!([candidates(502, 20), candidates(300, 21), candidates(300, 22), candidates(9000, 23)], [[1]; 4]);
    }
}
