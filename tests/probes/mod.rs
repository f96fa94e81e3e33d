//! Probes and stacks on this machine's kernel. No probe here is real-time.

use crate::common::*;
use nix::sys::signal::Signal;

fn probe_of(watch: &Job) -> u32 {
    eventually("the probe on its CPU", || {
        let children = run(&format!("cat /proc/{0}/task/{0}/children", watch.pid())).out;
        let is_placed = |pid: &&str| {
            run(&format!("grep -x pmctop-probe /proc/{pid}/comm && grep -P 'list:\\t1$' /proc/{pid}/status")).status
                == 0
        };
        children.split_whitespace().find(is_placed)?.parse().ok()
    })
}

#[test]
#[ignore = "needs root"]
fn a_probe_ends_however_pmctop_does() {
    for (probe, ending) in
        [("spin", Signal::SIGKILL), ("tick --probe-priority 0", Signal::SIGKILL), ("spin", Signal::SIGTERM)]
    {
        let watch = Job::start(&format!("$P watch -C 1 --probe {probe} --format json"));
        let probe = probe_of(&watch);
        signal(watch.pid(), ending);
        eventually("the probe's end", || state_of(probe).is_none_or(|state| state == 'Z').then_some(()));
    }
}

#[test]
#[ignore = "needs root"]
fn a_gate_whose_probe_is_killed_does_not_pass() {
    let watch = Job::start("$P watch -C 1 --probe spin --for 10m --max-noise 5min --format json");
    signal(probe_of(&watch), Signal::SIGKILL);
    let outcome = watch.output().with_status(3);
    assert!(outcome.err.contains("a probe will load cpu1 on purpose"), "{}", outcome.err);
}

#[test]
#[ignore = "needs root"]
fn a_probe_that_is_moved_loads_no_other_cpu() {
    for probe in ["spin", "tick --probe-priority 0"] {
        let line = format!(
            "$P watch -C 1 --probe {probe} --record r --format json & until [ -s r ] || ! kill -0 $!; do sleep 0.05; done
             for child in $(cat /proc/$!/task/$!/children); do taskset -p -c 0 $child > /dev/null; done; wait $!"
        );
        assert_eq!(run_in(&folder(), &line).json()["ended"], "the workload exited");
    }
}

#[test]
#[ignore = "needs root"]
fn a_tick_is_a_gate_without_tracing() {
    let line =
        "$P watch -C 1 --probe tick --probe-priority 0 --no-latency --max-latency 0 --stop-on-breach --format json";
    let cpu = &run(line).with_status(1).json()["cpus"][0];
    assert!(cpu["probe"]["period_us"] == 1000.0 && cpu["workload"]["chosen_by"] == "probe");
    assert_eq!(find(&cpu["spikes"], "kind", "latency")["duration_us"], cpu["latency"]["max_us"]);
}

#[test]
#[ignore = "needs root"]
fn a_spike_names_the_function_in_which_its_thread_blocked() {
    let folder = folder();
    let program = "#include <unistd.h>\nvoid nap(void) { usleep(1000); }\nvoid cycle(void) { nap(); }\nint main(void) { for (;;) cycle(); }";
    std::fs::write(folder.path().join("napper.c"), program).unwrap();
    let line = "cc -O2 -fno-inline -fno-optimize-sibling-calls -fomit-frame-pointer -o napper napper.c &&
        $P watch -C 1 --stacks --max-latency 0 --stop-on-breach --record r --format json -- ./napper";
    let live = run_in(&folder, line).with_status(1);
    let spikes = live.json()["cpus"][0]["spikes"].to_string();
    assert!(
        spikes.contains("do_nanosleep") && spikes.contains(r#""nap (napper)","cycle (napper)","main (napper)""#),
        "{spikes}"
    );
    assert_eq!(run_in(&folder, "$P replay r --format json").out, live.out);
}
