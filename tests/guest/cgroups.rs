//! Cgroups with known counts on an emulated chip, and one that is held at its quota.

use crate::{common::*, harness::Guest};

#[test]
#[ignore = "boots a guest"]
fn cgroups_have_their_own_figures_and_a_throttled_one_is_named() {
    let results = Guest::new("skylake-sp").with_program("keys").run("cgroups");
    for method in ["surveyed", "counted"] {
        for (cgroup, ipc, mpki) in [("/slow", 0.4, 30.0), ("/fast", 2.5, 1.0)] {
            let group = find(&results.last(method)["groups"], "name", cgroup);
            for (key, expected) in [("ipc", ipc), ("cache_mpki", mpki)] {
                assert!((number(&group["metrics"][key]) / expected - 1.0).abs() < 0.05, "{method}: {group}");
            }
        }
    }
    for user in ["surveyed", "nobody"] {
        let report = results.last(user);
        let held = &find(&report["cgroups"], "cgroup", "/held.service")["metrics"];
        assert!(held["quota_cpus"] == 0.2 && number(&held["quota_throttled_pct"]) > 10.0, "{held}");
        let finding = find(&report["findings"], "id", "quota_throttle");
        assert!(finding["text"].as_str().unwrap().starts_with("held.service"), "{finding}");
        assert_eq!(finding["tasks"][0]["name"], "capped");
    }
    assert!(number(&find(&results.last("nobody")["groups"], "name", "/slow")["share_pct"]) > 0.0);
    assert_eq!(results.last("on-screen"), 1);

    let episode = find(&results.last("summary")["episodes"], "id", "quota_throttle");
    assert!(episode["cgroup"] == "/brief.service" && episode["tasks"][0]["name"] == "bitten", "{episode}");
    let reports = results.all("recorded");
    assert!(episode["from"].as_str() > results.last("summary")["from"].as_str(), "{episode}");
    let worst = reports.iter().find(|report| report["time"] == episode["worst_at"]).unwrap();
    assert_eq!(episode["text"], find(&worst["findings"], "id", "quota_throttle")["text"]);

    let named = format!("brief.service, running bitten ({}), is held at its quota", episode["tasks"][0]["pid"]);
    let worst_clock = &episode["worst_at"].as_str().unwrap()["2026-12-30T".len()..][.."03:00:00".len()];
    for (label, in_header) in [("rewound", "THE PAST"), ("entered-live", "THE PAST"), ("entered", worst_clock)] {
        let screen = results.last(label).as_str().unwrap();
        assert!(screen[..80].contains(in_header) && screen.contains(&named), "{label}: {screen}");
    }
}
