//! `serve`, with the rules and the dashboard of packaging/, against a real Prometheus on loopback.

use crate::common::*;
use serde_json::Value;
use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
};

const PACKAGING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging");

/// The head of the answer, and its body as it was sent.
fn scrape(address: &str, accepted: &str) -> (String, Vec<u8>) {
    let mut stream = TcpStream::connect(address).unwrap();
    // A request may arrive in pieces.
    stream.write_all(b"GET /metrics HTTP/1.1\r\n").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(50));
    write!(stream, "accept-ENCODING: {accepted}\r\n\r\n").unwrap();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).unwrap();
    let body = answer.split_off(answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    (String::from_utf8(answer).unwrap(), body)
}

#[test]
fn the_page_has_the_channels_and_is_gzipped_only_when_asked() {
    // After its first interval the page stays as it is.
    let mut job = Job::start("$P serve --listen 0 -d 1h");
    let address = job.address();
    let page = eventually("the load", || get(&address, "/metrics").filter(|page| page.contains(r#"channel="load1""#)));
    let (head, body) = scrape(&address, "br, GZip ; q=0.5");
    assert!(head.contains("Content-Encoding: gzip") && head.contains(&format!("Length: {}\r", body.len())), "{head}");
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(&body[..])).unwrap(), page);
    for refusal in ["gzip;q=0", "identity", ""] {
        assert_eq!(scrape(&address, refusal).1, page.as_bytes(), "{refusal}");
    }
}

#[test]
fn serve_sleeps_while_it_has_no_descriptor_and_needs_only_one() {
    let mut job = Job::start("$P serve --listen 0 -d 1h");
    let address = job.address();
    eventually("the load", || get(&address, "/metrics").filter(|page| page.contains(r#"channel="load1""#)));
    let pid = job.pid();
    let is_http = |task: &PathBuf| fs::read_to_string(task.join("comm")).unwrap() == "pmctop-http\n";
    let http = fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|task| task.unwrap().path()).find(is_http);
    let tid = http.unwrap().file_name().unwrap().to_str().unwrap().parse().unwrap();
    eventually("the end of the scrape", || (state_of(tid) == Some('S')).then_some(()));
    let lowest_free = (0..).find(|fd| fs::symlink_metadata(format!("/proc/{pid}/fd/{fd}")).is_err()).unwrap();
    let limit_to = |count: u32| run(&format!("prlimit --pid {pid} --nofile={count}:")).with_status(0);

    limit_to(lowest_free);
    let mut waiting = TcpStream::connect(&address).unwrap();
    waiting.write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
    // A thread that spins never gives up its CPU by itself.
    let sleeps = || status_of(tid, "voluntary_ctxt_switches");
    let before = sleeps();
    eventually("pauses", || (sleeps() > before + 2).then_some(()));

    limit_to(lowest_free + 1);
    assert!(std::io::read_to_string(waiting).unwrap().contains("pmctop_machine_info"));
}

#[test]
fn a_watch_needs_cpus_that_exist() {
    for (flags, cause) in [("--watch 8000", "--watch: this machine has no cpu8000"), ("--allow x", "--watch")] {
        assert!(run(&format!("$P serve --listen 0 {flags}")).with_status(2).err.contains(cause), "{flags}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_when_it_should_and_not_otherwise() {
    run(&format!("promtool check rules {PACKAGING}/*.yml && promtool test rules tests/fleet/alerts.yml"))
        .with_status(0);
}

struct Prometheus {
    address: String,
    _job: Job,
}

impl Prometheus {
    fn scraping(targets: &[String], folder: &tempfile::TempDir) -> Self {
        let config = format!(
            "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: ['{PACKAGING}/*.yml']\n\
             scrape_configs: [{{job_name: pmctop, static_configs: [{{targets: {targets:?}}}]}}]"
        );
        fs::write(folder.path().join("config"), config).unwrap();
        let (path, address) = (folder.path().display(), format!("127.0.0.1:{}", free_port()));
        let flags = format!("--config.file={path}/config --storage.tsdb.path={path}/data --log.level=error");
        Self { _job: Job::start(&format!("prometheus {flags} --web.listen-address={address}")), address }
    }

    /// The values of the series that a query gives, once there are some and all are numbers.
    #[track_caller]
    fn values(&self, query: &str) -> Vec<f64> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        eventually(query, || {
            let answer: Value = get(&self.address, &format!("/api/v1/query?query={encoded}"))?.parse().ok()?;
            assert_eq!(answer["status"], "success", "{query}: {answer}");
            let value =
                |series: &Value| series["value"][1].as_str()?.parse().ok().filter(|value: &f64| value.is_finite());
            let series = answer["data"]["result"].as_array().filter(|series| !series.is_empty())?;
            series.iter().map(value).collect()
        })
    }
}

#[test]
#[ignore = "needs root, Prometheus, Python and a C compiler"]
fn every_panel_of_the_dashboard_gets_data_from_a_small_fleet() {
    let folder = folder();
    let (lab, path) = (lab(), folder.path().display());
    run_in(&folder, &format!("cc -O2 -pthread -o w {lab}/workload.c")).with_status(0);
    let serve = "$P serve --listen 0 -d 0.5";
    // A name is exported, and the rest of a command line never is.
    let _workloads =
        ["tick 1 600 loop", "intrude 1 600 visitor"].map(|words| Job::start(&format!("{path}/w {words} s3cret")));
    let mut jobs = [
        Job::start(&format!("{lab}/simulate xeon-skylake -- sh tests/fleet/sensors.sh {serve}")),
        Job::start(&format!("{lab}/simulate ryzen-5800x -- {serve}")),
        Job::start(&format!("{serve} --watch 1 --thread loop")),
    ];
    let targets = jobs.each_mut().map(Job::address);
    let prometheus = Prometheus::scraping(&targets, &folder);
    prometheus.values("count(pmctop_machine_info) == 3");

    let dashboard: Value = fs::read_to_string(format!("{PACKAGING}/pmctop.dashboard.json")).unwrap().parse().unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    for target in panels.flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let query = target["expr"].as_str().unwrap().replace("$instance", ".*").replace("$__rate_interval", "1m");
        println!("{query}: {:?}", prometheus.values(&query));
    }
    assert_eq!(prometheus.values(r#"pmctop_metric{key="celsius",scope="system"}"#), [71.0]);
    assert_eq!(prometheus.values(r#"pmctop_channel{channel="temperature",package="0"}"#), [71.0]);
    prometheus.values(r#"rate(pmctop_watch_intruder_seconds_total{task="visitor"}[1m]) > 0"#);
    // Only the real machine may lack a PMU.
    prometheus.values(r#"absent(ALERTS{alertname="PmctopCountsNothing",source="hardware"})"#);
    for target in &targets {
        let page = get(target, "/metrics").unwrap();
        assert!(!page.contains("s3cret"));
        fs::write(folder.path().join("page"), page).unwrap();
        run_in(&folder, "promtool check metrics < page").with_status(0);
    }
}
