//! pmctop beside itself and beside perf, on a Zen 4, which has five counters beside the NMI watchdog's.

use crate::{common::*, harness::Guest};

#[test]
#[ignore = "boots a guest"]
fn counters_are_shared() {
    let results = Guest::new("zen4").with("--perf").run("sharing");
    assert_eq!(number(results.last("share-beside-serve")), 100.0);
    assert_eq!(results.last("warned"), 1);
    assert_eq!(number(&results.last("stat")["coverage"]), 1.0);
    assert!(number(&results.last("followed")["threads"][0]["metrics"]["ipc"]) > 1.8);
    assert_eq!(number(results.last("pinned-share")), 100.0);
    assert_eq!(number(results.last("perf-share")), 100.0);
    assert_eq!(results.last("leaving")["cpus"][0]["missing"]["branch_mpki"], "left_free");
    assert_eq!(results.last("held")["missing"]["ipc"], "counters_held");
}
