use super::{
    groups::CpuCounters,
    planning::planner::{CountTarget, LeaveCounters, Planner},
    reader::add_like,
    starvation::Starvation,
    task_counters::TaskCounters,
};
use crate::{
    base::units::SECOND,
    collect::perf::{Mode, OpenGroup, Perf, Target, peers::Role},
    events::{Encoding, PmuRole},
    machine::CpuSet,
    metrics::{Evaluator, needs, registry, selection::Selection},
    sample::{Absent, Columns, Context, Counts, Plan, Reason, Sample, Subject, TaskSample},
    testing::{FakeRoot, Findings, ScriptedPmu, snapshot},
};
use std::{
    io,
    sync::{Arc, Mutex},
};

struct Opened {
    target: Target,
    mode: Mode,
    members: Vec<Encoding>,
}

/// A scripted PMU that notes what is opened, beside other programs.
struct Spy {
    pmu: ScriptedPmu,
    peer: Option<Role>,
    /// Refuses a group before the PMU sees it, with this errno.
    refuses: fn(&[&Encoding]) -> Option<i32>,
    /// Other programs have every counter, so that nothing of ours runs.
    is_held: bool,
    opened: Mutex<Vec<Opened>>,
}

struct NeverRuns {
    mode: Mode,
    totals: Counts,
}

impl OpenGroup for NeverRuns {
    fn read(&mut self) -> io::Result<Counts> {
        self.totals.enabled += SECOND;
        if self.mode == Mode::Pinned { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(self.totals.clone()) }
    }
}

impl Perf for Spy {
    fn open(&self, target: Target, members: &[&Encoding], mode: Mode) -> io::Result<Box<dyn OpenGroup>> {
        if let Some(errno) = (self.refuses)(members) {
            return Err(io::Error::from_raw_os_error(errno));
        }
        self.opened.lock().unwrap().push(Opened { target, mode, members: members.iter().copied().cloned().collect() });
        let group = self.pmu.open(target, members, mode)?;
        let totals = Counts { values: vec![0; members.len()], ..Counts::default() };
        Ok(if self.is_held { Box::new(NeverRuns { mode, totals }) } else { group })
    }

    fn has_peer(&self, role: Role) -> bool {
        self.peer == Some(role)
    }
}

impl Spy {
    fn with(general: usize) -> Self {
        Self {
            pmu: ScriptedPmu::with(general),
            peer: None,
            refuses: |_| None,
            is_held: false,
            opened: Mutex::default(),
        }
    }

    fn take_opened(&self) -> Vec<Opened> {
        std::mem::take(&mut self.opened.lock().unwrap())
    }
}

#[derive(Default)]
struct Request<'a> {
    events: &'a [&'a str],
    for_command: bool,
    leave_counters: LeaveCounters,
}

struct Planned {
    plan: Plan,
    free_counters: Option<usize>,
    /// What `require_events` says.
    complaint: Option<String>,
}

fn plan(root: &FakeRoot, spy: &Spy, request: &Request) -> Planned {
    let machine = root.machine();
    let catalog = root.catalog();
    let mut selection = Selection::default();
    selection.apply_flags(&[], &Vec::from_iter(request.events.iter().map(|&event| event.to_owned()))).unwrap();
    let columns = selection.columns(&catalog).unwrap();
    let counted = machine.online().without(&machine.nohz_full);
    let mut counting = CountTarget::Cpus { counted: &counted, hands_off: &machine.nohz_full, for_trials: &counted };
    let mut needs = needs::of_columns(&columns).unwrap();
    if request.for_command {
        counting = CountTarget::OwnTasks;
        needs = needs::of_tasks(&columns).unwrap();
    }
    let planner = Planner { perf: spy, root: &root.dir(), machine: &machine, catalog: &catalog, counting };
    let outcome = planner.plan_leaving(&needs, request.leave_counters);
    Planned {
        free_counters: planner.free_counters(&outcome.plan, 8),
        complaint: outcome.require_events(&columns).err().map(|error| error.to_string()),
        plan: Plan { subject: if request.for_command { Subject::Command } else { Subject::Cpus }, ..outcome.plan },
    }
}

/// The hardware events of each group.
fn hardware(plan: &Plan) -> Vec<String> {
    let mut groups = Vec::new();
    for group in plan.groups.iter().filter(|group| group.uses_hardware()) {
        let counters = group.counters.iter().filter(|counter| counter.event.encoding.role == PmuRole::Core);
        groups.push(Vec::from_iter(counters.map(|counter| counter.names[0].as_str())).join(" "));
    }
    groups
}

const COMMAND: Request = Request { events: &[], for_command: true, leave_counters: LeaveCounters::None };
const ALL_SIX: &str = "instructions cycles ref_cycles uops cache_misses branch_misses";

#[test]
fn no_trial_is_pinned_on_a_cpu() {
    let spy = Spy::with(4);
    spy.pmu.script().rival = true;
    assert_eq!(hardware(&plan(&FakeRoot::nehalem(2, 1), &spy, &Request::default()).plan), [ALL_SIX]);
    assert!(spy.take_opened().iter().all(|opened| opened.mode != Mode::Pinned));
}

#[test]
fn a_pinned_event_has_a_group_of_its_own_that_all_others_leave_room_for() {
    let spy = Spy::with(3);
    let events = ["r12", "r13", "r11:D"];
    let groups =
        hardware(&plan(&FakeRoot::nehalem(2, 1), &spy, &Request { events: &events, ..Request::default() }).plan);
    assert_eq!(groups.last().unwrap(), "r11:D");
    assert!(groups[0].ends_with("uops r12") && groups[1].starts_with("r13"), "{groups:?}");
    let is_pinned =
        |opened: &Opened| opened.mode != Mode::Disabled && opened.members.iter().any(|member| member.pinned);
    assert!(!spy.take_opened().iter().any(is_pinned));
}

#[test]
fn counters_that_another_program_holds_are_named() {
    let root = FakeRoot::nehalem(2, 1);
    let spy = Spy { is_held: true, ..Spy::with(4) };
    for for_command in [false, true] {
        let planned = plan(&root, &spy, &Request { events: &["branches"], for_command, ..Request::default() });
        assert_eq!(planned.plan.why_absent(0, "cycles"), Reason::CountersHeld);
        assert!(planned.complaint.unwrap().contains("another program"));
    }
    // They are taken after planning.
    let plan = plan(&root, &Spy::with(4), &COMMAND).plan;
    let readings = TaskCounters::open(&spy, Target::Children, &plan).unwrap().read(&plan);
    assert_eq!(readings, [(0, Err(Reason::CountersHeld))]);
}

#[test]
fn held_counters_are_a_finding() {
    let root = FakeRoot::nehalem(2, 1);
    let mut context = (*root.context(&ScriptedPmu::with(4), &[], &[])).clone();
    let is_found = |context: &Context, sample: &Sample| {
        let snapshot = snapshot(&Arc::new(context.clone()), sample);
        snapshot.findings().iter().any(|finding| finding.id == "counters_held")
    };
    assert!(!is_found(&context, &Sample::default()));
    let thread = TaskSample { readings: vec![(0, Err(Reason::CountersHeld))], ..TaskSample::default() };
    assert!(is_found(&context, &Sample { tasks: vec![thread], ..Sample::default() }));
    context.plan.absent.push(Absent { kind: 0, name: "branches".into(), reason: Reason::CountersHeld });
    assert!(is_found(&context, &Sample::default()));
}

/// Offers every event outside the core that a preset names, and the top-down events.
fn with_every_pmu(root: FakeRoot) -> FakeRoot {
    let events = [
        ("power", "energy-pkg energy-ram"),
        ("cstate_core", "c3-residency c6-residency c7-residency"),
        ("cstate_pkg", "c6-residency"),
        ("cpu", "topdown-retiring topdown-bad-spec topdown-fe-bound topdown-be-bound"),
        ("cpu", "topdown-heavy-ops topdown-br-mispredict topdown-fetch-lat topdown-mem-bound"),
    ];
    for (type_id, (pmu, names)) in (20..).zip(events) {
        if pmu != "cpu" {
            root.pmu(pmu, type_id, &[("cpumask", "0"), ("format/event", "config:0-7")]);
        }
        for (code, name) in (0x71..).zip(names.split(' ')) {
            root.set(&format!("sys/bus/event_source/devices/{pmu}/events/{name}"), &format!("event={code}"));
        }
    }
    root
}

fn names_events(key: &str) -> bool {
    let columns = Columns { metrics: vec![key.into()], insisted: vec![key.into()], ..Columns::default() };
    let needs = needs::of_columns(&columns).unwrap();
    needs.iter().any(|need| need.priority == needs::Priority::Requested && !need.alternatives.concat().is_empty())
}

#[test]
fn every_preset_can_be_planned() {
    let core2 = FakeRoot::x86("GenuineIntel", 6, 0x17, 2, 1);
    let zen4 = FakeRoot::x86("AuthenticAMD", 0x19, 0x11, 2, 2);
    let machines = [FakeRoot::nehalem(2, 2), core2, zen4].map(with_every_pmu);
    for preset in registry::presets() {
        let planned = machines
            .each_ref()
            .map(|root| Evaluator::new(root.context(&ScriptedPmu::with(4), &[&preset.name], &[])).unwrap());
        for key in preset.metrics.iter().filter(|key| names_events(key)) {
            let is_had = |evaluator: &Evaluator| evaluator.is_available(evaluator.column_of(key).unwrap());
            assert!(planned.iter().any(is_had), "no machine counts {key} of the preset {}", preset.name);
        }
    }
}

#[test]
fn a_monitor_keeps_its_columns_while_our_stat_has_the_counters() {
    let spy = Spy { is_held: true, peer: Some(Role::PinsTasks), ..Spy::with(4) };
    assert_eq!(hardware(&plan(&FakeRoot::nehalem(2, 1), &spy, &Request::default()).plan), [ALL_SIX]);
}

#[test]
fn a_new_plan_is_made_only_where_it_can_help() {
    let root = FakeRoot::nehalem(1, 1);
    let alone = Spy::with(4);
    let beside = |role| Spy { peer: Some(role), ..Spy::with(4) };
    // How many samples pass before a new plan, if another program starts after this one was made.
    let samples_until_new_plan = |plan: &Plan, later: &Spy, sample: &Sample| {
        let mut starvation = Starvation::new(&alone, plan);
        (1..100).find(|_| starvation.calls_for_new_plan(later, plan, sample))
    };
    let quiet = Sample { interval: SECOND, ..Sample::default() };
    let starved = Sample { readings: vec![Ok(Counts { enabled: SECOND, ..Counts::default() })], ..quiet.clone() };

    let monitor = plan(&root, &alone, &Request::default()).plan;
    assert_eq!(samples_until_new_plan(&monitor, &alone, &quiet), None);
    assert_eq!(samples_until_new_plan(&monitor, &alone, &starved), Some(3));
    assert_eq!(samples_until_new_plan(&monitor, &beside(Role::PinsTasks), &starved), None);

    let process = Plan { subject: Subject::Process(7), ..plan(&root, &alone, &COMMAND).plan };
    assert_eq!(samples_until_new_plan(&process, &alone, &quiet), None);
    assert_eq!(samples_until_new_plan(&process, &beside(Role::CountsCpus), &quiet), Some(1));

    let without_counters = plan(&root, &Spy { is_held: true, ..Spy::with(4) }, &COMMAND).plan;
    assert_eq!(samples_until_new_plan(&without_counters, &alone, &quiet), Some(30));
}

#[test]
fn a_task_pins_its_first_group_only_beside_a_monitor() {
    let root = FakeRoot::nehalem(2, 1);
    let modes = |peer| {
        let spy = Spy { peer, ..Spy::with(2) };
        let plan = plan(&root, &spy, &Request { events: &["r1111,r2222,r3333"], ..COMMAND }).plan;
        spy.take_opened();
        TaskCounters::open(&spy, Target::Thread(7), &plan).unwrap();
        let opened = spy.take_opened();
        // Beside a monitor, the group that is sure to run holds what the user named.
        assert_eq!(opened[0].members[0].config[0], if peer.is_some() { 0x1111 } else { 0xc0 });
        [opened[0].mode, opened[1].mode]
    };
    assert_eq!(modes(None), [Mode::Counting, Mode::Counting]);
    assert_eq!(modes(Some(Role::CountsCpus)), [Mode::Pinned, Mode::Counting]);
}

#[test]
fn leaving_counters_drops_the_least_important_columns() {
    let root = FakeRoot::nehalem(2, 1);
    let spy = Spy::with(4);
    let leaving = |count, events| {
        plan(&root, &spy, &Request { events, leave_counters: LeaveCounters::from_flag(count), for_command: false })
    };
    assert_eq!(leaving(0, &[]).free_counters, Some(1));
    let two = leaving(2, &[]);
    assert_eq!(hardware(&two.plan), ["instructions cycles ref_cycles uops cache_misses"]);
    assert_eq!(two.plan.why_absent(0, "branch_misses"), Reason::LeftFree);
    assert_eq!(two.free_counters, Some(2));
    // The fixed counters are no general ones, so they stay in use however many are asked for.
    let all = leaving(99, &[]);
    assert_eq!(hardware(&all.plan), ["instructions cycles ref_cycles"]);
    assert_eq!(all.free_counters, Some(4));
    // What the user named comes first, and never starts a second group.
    assert_eq!(hardware(&leaving(3, &["r1111"]).plan), ["r1111 instructions cycles ref_cycles"]);
    assert!(leaving(3, &["r1111,r2222"]).complaint.unwrap().contains("r2222: --leave-counters"));

    spy.pmu.script().watchdog = true;
    root.set("proc/sys/kernel/nmi_watchdog", "1");
    assert_eq!(leaving(0, &[]).free_counters, Some(0));
    assert_eq!(hardware(&leaving(2, &[]).plan), ["instructions cycles ref_cycles uops"]);
}

#[test]
fn spare_counters_are_left_only_after_ipc_the_clock_and_the_named_events() {
    let root = FakeRoot::nehalem(2, 1);
    let leaving = |spy: &Spy, events| {
        plan(&root, spy, &Request { events, leave_counters: LeaveCounters::IfSpare(2), for_command: false })
    };
    let plain = leaving(&Spy::with(4), &[]);
    assert_eq!(hardware(&plain.plan), ["instructions cycles ref_cycles uops cache_misses"]);
    assert_eq!(plain.free_counters, Some(2));
    let named = leaving(&Spy::with(4), &["r1111,r2222,r3333"]);
    assert_eq!(hardware(&named.plan), ["instructions cycles ref_cycles r1111 r2222 r3333"]);
    assert_eq!((named.complaint, named.plan.why_absent(0, "uops")), (None, Reason::LeftFree));
    assert_eq!(leaving(&Spy::with(2), &["r1111,r2222,r3333"]).plan.groups.len(), 2);

    // The watchdog has the fixed counter of cycles, so IPC takes one of the two general ones.
    let small = Spy::with(2);
    small.pmu.script().watchdog = true;
    root.set("proc/sys/kernel/nmi_watchdog", "1");
    assert_eq!(hardware(&leaving(&small, &[]).plan), ["instructions cycles ref_cycles"]);
}

/// Two packages of two CPUs.
fn two_packages(vendor: &str, family: u32, model: u32) -> FakeRoot {
    let root = FakeRoot::x86(vendor, family, model, 4, 1);
    for cpu in 0..4 {
        root.set_cpus(&format!("cpu{cpu}/topology/physical_package_id"), &(cpu / 2).to_string());
    }
    root
}

fn add_uncore(root: &FakeRoot, name: &str, type_id: u32, cpumask: &str, event: &str) {
    let event_file = format!("events/{event}");
    root.pmu(name, type_id, &[("cpumask", cpumask), ("format/event", "config:0-7"), (&event_file, "event=4")]);
}

/// For each CPU that reads the event, how many counters were added up.
fn summed(root: &FakeRoot, event: &str) -> Vec<(u32, u64)> {
    let spy = Spy::with(4);
    let plan = plan(root, &spy, &Request { events: &[event], ..Request::default() }).plan;
    let mut sums = Vec::new();
    for ((_, group, cpu), reading) in plan.placements().zip(CpuCounters::open(&spy, &plan).read()) {
        if let Some(index) = group.position(event) {
            sums.push((cpu, reading.unwrap().values[index] / SECOND));
        }
    }
    sums
}

#[test]
fn an_event_on_like_pmus_is_their_sum_in_every_spelling() {
    let root = two_packages("GenuineIntel", 6, 0x55);
    for index in 0..3 {
        add_uncore(&root, &format!("uncore_imc_{index}"), 20 + index, "0,2", "cas_count_read");
    }
    add_uncore(&root, "uncore_imc_free_running_0", 30, "0,2", "dclk");
    for event in
        ["cas_count_read", "uncore_imc/cas_count_read/", "imc/cas_count_read/", "uncore_imc_*/event=4/", "imc/event=9/"]
    {
        assert_eq!(summed(&root, event), [(0, 3), (2, 3)], "{event}");
    }
    for event in ["uncore_imc_1/cas_count_read/", "imc_0/event=4/", "uncore_imc_free_running/dclk/"] {
        assert_eq!(summed(&root, event), [(0, 1), (2, 1)], "{event}");
    }
    root.pmu("uncore_imc_2", 22, &[("events/cas_count_read", "event=5")]);
    let planned = plan(&root, &Spy::with(4), &Request { events: &["cas_count_read"], ..Request::default() });
    assert!(planned.complaint.unwrap().contains("name one of them"));
}

#[test]
fn each_like_pmu_is_opened_on_its_own_cpus_by_its_own_type() {
    let root = two_packages("AuthenticAMD", 0x19, 0x11);
    for (index, cpumask) in (0..).zip(["0", "0", "2"]) {
        add_uncore(&root, &format!("amd_umc_{index}"), 20 + index, cpumask, "reads");
    }
    let spy = Spy::with(4);
    let plan = plan(&root, &spy, &Request { events: &["reads"], ..Request::default() }).plan;
    spy.take_opened();
    CpuCounters::open(&spy, &plan);
    let mut opened = spy.take_opened();
    opened.retain(|opened| opened.members[0].role == PmuRole::Shared);
    let places = Vec::from_iter(opened.iter().map(|opened| (opened.target, opened.members[0].type_id)));
    assert_eq!(places, [(Target::Cpu(0), 20), (Target::Cpu(0), 21), (Target::Cpu(2), 22)]);
}

#[test]
fn more_uncore_events_than_counters_take_turns() {
    let root = two_packages("GenuineIntel", 6, 0x55);
    add_uncore(&root, "uncore_imc_0", 20, "0,2", "cas_count_read");
    let refuses =
        |members: &[&Encoding]| (members[0].role == PmuRole::Shared && members.len() > 2).then_some(libc::EINVAL);
    let events = ["imc/event=1/,imc/event=2/,imc/event=3/"];
    let plan = plan(&root, &Spy { refuses, ..Spy::with(4) }, &Request { events: &events, ..Request::default() }).plan;
    let shared = plan.groups.iter().filter(|group| group.kind.is_none());
    assert_eq!(Vec::from_iter(shared.map(|group| group.counters.len())), [2, 1]);
}

#[test]
fn like_pmus_that_took_turns_are_scaled_each_by_its_own_time() {
    let ran = |running, count| Counts { enabled: 100, running, values: vec![count] };
    assert_eq!(add_like(ran(100, 1000), ran(100, 30)), ran(100, 1030));
    assert_eq!(add_like(ran(100, 1000), ran(25, 100)).scaled(0), Some(1400.0));
    assert_eq!(add_like(ran(100, 1000), ran(0, 0)).scaled(0), None);
}

#[test]
fn amds_dies_share_one_energy_meter_and_intels_have_one_each() {
    let with_dies = |root: FakeRoot| {
        add_uncore(&root, "power", 20, "0-3", "energy-pkg");
        root
    };
    let readers = |root: &FakeRoot| CpuSet::from_iter(summed(root, "energy-pkg").iter().map(|sum| sum.0)).to_string();
    let amd = with_dies(two_packages("AuthenticAMD", 0x19, 0x11));
    let intel = with_dies(two_packages("GenuineIntel", 6, 0x55));
    assert_eq!([readers(&amd), readers(&intel)], ["0,2", "0-3"]);
    // Any die can read AMD's meter, but Intel's package would lack a part.
    amd.set_cpus("nohz_full", "2");
    intel.set_cpus("nohz_full", "2");
    assert_eq!([readers(&amd), readers(&intel)], ["0,3", "0-1"]);
}

fn targets_of_command(root: &FakeRoot) -> Vec<Target> {
    let spy = Spy::with(4);
    let plan = plan(root, &spy, &COMMAND).plan;
    spy.take_opened();
    TaskCounters::open(&spy, Target::Children, &plan).unwrap();
    spy.take_opened().iter().map(|opened| opened.target).collect()
}

#[test]
fn kinds_that_share_a_pmu_count_a_task_on_their_own_cpus_only() {
    assert_eq!(targets_of_command(&FakeRoot::alder_lake()), [Target::Children; 2]);
    // Meteor Lake under a kernel that does not know it: CPUs 0 and 1 have an L2 each.
    let root = FakeRoot::x86("GenuineIntel", 6, 0xaa, 4, 1);
    for cpu in 0..2 {
        root.set_cpus(&format!("cpu{cpu}/cache/index0/shared_cpu_list"), &cpu.to_string());
    }
    assert_eq!(targets_of_command(&root), [0, 1, 2, 3].map(Target::ChildrenOn));
}

#[test]
fn big_little_on_an_old_kernel_is_counted_by_each_pmus_own_type() {
    let root = FakeRoot::empty();
    let core = |cpu, part| format!("processor : {cpu}\nCPU implementer : 0x41\nCPU part : {part}\n\n");
    root.set("proc/cpuinfo", &(core(0, "0xd05") + &core(1, "0xd0b")));
    root.set_online(&(0..2).collect());
    for (name, type_id, cpus) in [("armv8_cortex_a55", 8, "0"), ("armv8_cortex_a76", 9, "1")] {
        root.pmu(name, type_id, &[("cpus", cpus), ("format/event", "config:0-15")]);
        root.pmu(name, type_id, &[("events/cpu_cycles", "event=0x11"), ("events/inst_retired", "event=0x08")]);
    }
    let refuses = |members: &[&Encoding]| {
        members.iter().any(|member| member.generic.is_some_and(|config| config >> 32 != 0)).then_some(libc::ENOENT)
    };
    let plan = plan(&root, &Spy { refuses, ..Spy::with(6) }, &COMMAND).plan;
    let counters = plan.groups.iter().flat_map(|group| &group.counters);
    let codes = counters.map(|counter| (counter.event.encoding.type_id, counter.event.encoding.config[0]));
    assert_eq!(Vec::from_iter(codes), [(8, 0x08), (8, 0x11), (9, 0x08), (9, 0x11)]);
}
