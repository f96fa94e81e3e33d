//! `pmctop profile` on the real kernel. It samples the CPU clock, so that a machine with a PMU gives the same.

use super::{AS_NOBODY, public_folder};
use crate::common::{pty::Terminal, *};
use serde_json::Value;
use tempfile::TempDir;

const PROFILE: &str = "./pmctop profile -e cpu-clock --format json";
const UNTIL_STARTED: &str = "until [ -e started ]; do sleep 0.02; done; rm started";

/// With pmctop and `subject`, which is position-independent and has frame pointers. Anyone may write to it.
fn workshop() -> TempDir {
    let folder = public_folder();
    let build = format!(
        "c++ -O0 -pthread -fno-omit-frame-pointer -fPIC {}/tests/profile/subject.cc",
        env!("CARGO_MANIFEST_DIR")
    );
    let line = format!("{build} -pie -rdynamic -o subject && {build} -shared -DLIBRARY -o late.so && chmod 777 .");
    run_in(&folder, &line).with_status(0);
    folder
}

fn with_programs() -> TempDir {
    let folder = public_folder();
    run_in(&folder, &format!("cc -O2 -pthread -o programs {}/programs.c", lab())).with_status(0);
    folder
}

/// The module and the name of the function that has most of a profile.
#[track_caller]
fn hottest(folder: &TempDir, line: &str) -> String {
    let profile = run_in(folder, line).with_status(0).json();
    let first = &profile["functions"][0];
    assert!(number(&first["share_pct"]) > 40.0, "{profile}");
    format!("{} {}", first["module"].as_str().unwrap(), first["name"].as_str().unwrap())
}

/// A line that starts `command`, does `meanwhile`, and only then profiles it, as the user that `user` switches to.
fn attached(user: &str, command: &str, meanwhile: &str) -> String {
    format!("{user} {command} 20000 & {UNTIL_STARTED}; {meanwhile}; {user} {PROFILE} -p $! --for 0.4; kill $!")
}

fn share(profile: &Value, name: &str) -> f64 {
    number(&find(&profile["functions"], "name", name)["share_pct"])
}

const HOT: [(&str, f64); 3] = [("parse_input", 70.0), ("hash_keys", 20.0), ("write_log", 10.0)];

#[test]
#[ignore = "needs root"]
fn known_shares_come_out_in_batch() {
    let profile = run_in(&with_programs(), &format!("{PROFILE} -F 1999 -- ./programs hot 2")).with_status(0).json();
    for (name, truth) in HOT {
        assert!((share(&profile, name) - truth).abs() < 5.0, "{profile}");
    }
    let first = &profile["functions"][0];
    assert_eq!(
        (&first["process"], &first["module"], &profile["lost"]),
        (&"programs".into(), &"programs".into(), &0.into())
    );
}

#[test]
#[ignore = "needs root"]
fn known_shares_come_out_on_the_screen() {
    let folder = with_programs();
    let job = Job::start(&format!("{}/programs hot 60", folder.path().display()));
    let mut terminal = Terminal::start(&format!("exec $P -p {} --view functions", job.pid()));
    eventually("the shares", || {
        let text = terminal.expect("Functions");
        let shown = |name| {
            text.lines().find(|line| line.contains(name))?.split(['%', ' ']).find_map(|word| word.parse::<f64>().ok())
        };
        HOT.iter().all(|(name, truth)| shown(name).is_some_and(|share| (share - truth).abs() < 5.0)).then_some(())
    });
    let pid = terminal.pid();
    let events = || run(&format!("ls /proc/{pid}/task/*/comm | xargs cat | grep -c pmctop-samples")).out;
    assert_eq!(events(), "1\n");
    terminal.press("1");
    eventually("the end of sampling", || {
        terminal.read(0);
        (events() == "0\n").then_some(())
    });
}

#[test]
#[ignore = "needs root"]
fn every_kind_of_code_has_its_name() {
    let folder = workshop();
    let of = |place| hottest(&folder, &format!("{PROFILE} -- ./subject {place} 200"));
    assert_eq!(of("c++"), "subject store::Table<int>::find");
    assert_eq!(of("rust"), "subject store::table::find");
    assert_eq!(of("late"), "late.so in_library");
    assert!(of("kernel").starts_with("[kernel] ") && !of("kernel").ends_with("[kernel]"));
    assert!(of("vdso").starts_with("[vdso] "));
    let jit = attached("", "./subject jit", "trap \"rm /tmp/perf-$!.map\" EXIT");
    assert_eq!(hottest(&folder, &jit), "[jit] js::compiled code");
    let planted = attached("", "./subject jit", "trap \"rm /tmp/perf-$!.map\" EXIT; chown 65534 /tmp/perf-$!.map");
    assert_eq!(hottest(&folder, &planted), "[anon] [anon]");
}

#[test]
#[ignore = "needs root"]
fn a_stripped_binary_gives_an_offset_unless_its_own_debug_file_is_there() {
    let folder = workshop();
    let address = run_in(&folder, "nm subject | sed -n 's/^0*\\(.*\\) t hidden$/\\1/p'").out;
    let after = |change: &str| hottest(&folder, &format!("{change} && {PROFILE} -- ./s hidden 200"));
    let offset = format!("s s+0x{}", address.trim());
    assert_eq!(after("strip -o s subject"), offset);
    // Symbols without a size stay, such as _init.
    assert_eq!(after("strip -N hidden -N exported -N often -N seldom -o s subject"), offset);
    assert_eq!(
        after("objcopy --only-keep-debug subject s.debug && objcopy -S --add-gnu-debuglink=s.debug subject s"),
        "s hidden"
    );
    assert_eq!(after("cp late.so s.debug"), offset);
    assert_eq!(after("rm s.debug && mkfifo s.debug"), offset);
    let like_fedora =
        format!("objcopy -S --add-section .gnu_debugdata=subject late.so && {PROFILE} -- ./subject late 200");
    assert_eq!(hottest(&folder, &like_fedora), "late.so in_library");
}

#[test]
#[ignore = "needs root"]
fn a_binary_that_is_deleted_replaced_or_in_another_namespace_keeps_its_own_names() {
    let folder = workshop();
    run_in(&folder, "objcopy --redefine-sym hidden=impostor subject other && mkdir box && cp other box/s")
        .with_status(0);
    for user in ["", AS_NOBODY] {
        for change in ["rm s", "cp other new && mv new s"] {
            let line = format!("cp subject s; {}", attached(user, "./s hidden", change));
            assert_eq!(hottest(&folder, &line), "s hidden", "{user} {change}");
        }
    }
    let boxed = "unshare -m sh -c 'mount -t tmpfs none box && cp subject box/s && exec box/s hidden $0'";
    assert_eq!(hottest(&folder, &attached("", boxed, ":")), "s hidden");
    // The second has the inode of the first, and each must get its own name.
    let twice = format!("cp subject s; {PROFILE} -- sh -c './s hidden 300; cp other s; ./s hidden 300'");
    let profile = run_in(&folder, &twice).with_status(0).json();
    assert!((35.0..55.0).contains(&share(&profile, "impostor")) && share(&profile, "hidden") < 55.0, "{profile}");
}

#[test]
#[ignore = "needs root"]
fn a_process_whose_threads_come_and_go_has_its_names() {
    let line =
        format!("./subject threads 20000 & {UNTIL_STARTED}; rm subject; {PROFILE} -p $! -F 1999 --for 0.4; kill $!");
    assert_eq!(hottest(&workshop(), &line), "subject hidden");
}

#[test]
#[ignore = "needs root"]
fn a_damaged_binary_costs_only_its_own_names() {
    let folder = workshop();
    // The kernel runs a program without its section headers. Their place is at byte 40, and their number at 60.
    let damage = "cp subject cut; truncate -s -1000 cut; cp subject huge; truncate -s 40G huge; cp subject odd
        printf '\\0\\40\\0\\0\\0\\0\\0\\0' | dd of=odd bs=1 seek=40 conv=notrunc; printf '\\377\\177' | dd of=odd bs=1 seek=60 conv=notrunc";
    // A file that shrinks while it is read would end the helper too.
    let each = "for name in cut odd huge; do ./$name hidden 150; done
        for child in $(cat /proc/$PPID/task/*/children); do [ $child = $$ ] || kill -KILL $child; done; ./subject hidden 150";
    let profile = run_in(&folder, &format!("{damage}; {PROFILE} -- sh -c '{each}'")).with_status(0).json();
    let name = |module| find(&profile["functions"], "module", module)["name"].as_str().unwrap();
    assert_eq!([name("huge"), name("subject")], ["hidden"; 2]);
    assert!(name("cut").starts_with("cut+0x") && name("odd").starts_with("odd+0x"), "{profile}");
}

#[test]
#[ignore = "needs root"]
fn stacks_give_callers_and_say_when_they_are_cut_short() {
    let folder = workshop();
    let folded = run_in(&folder, "./pmctop profile -e cpu-clock -F 1999 --format folded -- ./subject callers 500")
        .with_status(0);
    let count = |ending: &str| -> f64 {
        let lines = folded.out.lines().filter_map(|line| line.strip_prefix("subject;")?.rsplit_once(' '));
        lines.filter(|(stack, _)| stack.ends_with(ending)).map(|(_, count)| count.parse::<f64>().unwrap()).sum()
    };
    assert!((2.0..4.5).contains(&(count(";main;often;hidden") / count(";main;seldom;hidden"))), "{folded:?}");
    assert_eq!(folded.err, "");
    let cut = run_in(&with_programs(), &format!("{PROFILE} -g -- ./programs hot 0.3")).json();
    assert_eq!(cut["functions"][0]["hides_caller"], true);
    let whole = run_in(&folder, &format!("{PROFILE} -g -- ./subject callers 100")).json();
    assert_eq!(whole["functions"][0]["hides_caller"], false);
    assert!(cut["notes"].to_string().contains("Stacks are cut short in programs"), "{cut}");
}

#[test]
#[ignore = "needs root"]
fn a_loss_is_counted() {
    let folder = workshop();
    let stopped = "kill -STOP $PPID; ./subject callers 1200; kill -CONT $PPID; sleep 0.3; ./subject callers 50";
    let line = format!("taskset -c 1 {PROFILE} -g -F 10000 -- sh -c '{stopped}'");
    let profile = run_in(&folder, &line).with_status(0).json();
    assert!(number(&profile["lost"]) > 100.0 && profile["notes"].to_string().contains("lost"), "{profile}");
}

#[test]
#[ignore = "needs root"]
fn a_hands_off_cpu_is_sampled_only_on_request_and_a_command_keeps_its_status() {
    let refused = run("$P profile -C 1 --hands-off 1 --for 0.1").with_status(3);
    assert!(refused.err.contains("times a second") && refused.err.contains("--hands-off none"), "{refused:?}");
    let folder = workshop();
    let spared =
        run_in(&folder, &format!("taskset -c 1 {PROFILE} --hands-off 1 -- ./subject hidden 100")).with_status(0);
    assert_eq!(spared.json()["samples"], 0);
    run("$P profile -- sh -c 'exit 7'").with_status(7);
    run("$P profile -- /nonexistent").with_status(127);
    run("$P profile --for 0.1 -- sleep 100").with_status(0);
    run("$P profile -e no_such_event -- true").with_status(2);
    assert!(run("$P profile -p no-such-name").with_status(2).err.contains("no process named"));
}
