//! Made-up machines and a scripted PMU, for the tests of every module.

use crate::{
    base::units::SECOND,
    collect::{
        counters::planning::planner::{CountTarget, Planner},
        perf::{Mode, OpenGroup, Perf, Target},
        sources,
    },
    events::{Catalog, Encoding, PmuRole, VendorEvents},
    findings::{Finding, Stream, of_one_interval},
    machine::{CpuId, CpuSet, Machine, SysDir},
    metrics::{Snapshot, needs, selection::Selection},
    sample::{
        Accounting, ChannelInfo, Context, Counts, Plan, Sample, Settings, Ticks, accounting_values, declare_accounting,
    },
};
use proptest::test_runner::{Config, RngSeed};
use std::{
    fs, io,
    sync::{Arc, Mutex},
};

/// The same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for a hunt.
pub fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    let is_set = |name| std::env::var_os(name).is_some();
    Config {
        cases: if is_set("PROPTEST_CASES") { asked.cases } else { cases },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { asked.rng_seed } else { RngSeed::Fixed(1) },
        failure_persistence: None,
        ..asked
    }
}

pub struct FakeRoot(tempfile::TempDir);

impl FakeRoot {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Siblings are N and N + cores, and each two cores share an L2.
    pub fn x86(vendor: &str, family: u32, model: u32, cores: u32, threads: u32) -> Self {
        let (root, count) = (Self::empty(), cores * threads);
        root.set("proc/cpuinfo", &format!("processor : 0\nvendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\nmodel name : Test(R) CPU 9000"));
        root.set("proc/sys/kernel/hostname", "bench");
        root.set_cpus("present", &format!("0-{}", count - 1));
        root.set_online(&(0..count).collect());
        for cpu in 0..count {
            let on_cores = |wanted: &dyn Fn(u32) -> bool| {
                (0..count).filter(|other| wanted(other % cores)).collect::<CpuSet>().to_string()
            };
            root.set_cpus(&format!("cpu{cpu}/topology/thread_siblings_list"), &on_cores(&|core| core == cpu % cores));
            root.set_cpus(&format!("cpu{cpu}/cache/index0/level"), "2");
            root.set_cpus(
                &format!("cpu{cpu}/cache/index0/shared_cpu_list"),
                &on_cores(&|core| core / 2 == cpu % cores / 2),
            );
        }
        root.core_pmu("cpu", 4);
        root.pmu("msr", 9, &[("format/event", "config:0-63"), ("events/tsc", "event=0"), ("events/smi", "event=4")]);
        root
    }

    pub fn nehalem(cores: u32, threads: u32) -> Self {
        let root = Self::x86("GenuineIntel", 6, 0x1a, cores, threads);
        root.pmu("cpu", 4, &[("format/any", "config:21")]);
        root
    }

    /// Two cores of two threads.
    pub fn skylake() -> Self {
        let root = Self::x86("GenuineIntel", 6, 0x55, 2, 2);
        root.pmu("cpu", 4, &[("format/any", "config:21")]);
        root
    }

    /// Two cores of two threads, with the kernel's events for both levels of top-down.
    pub fn sapphire_rapids() -> Self {
        let root = Self::x86("GenuineIntel", 6, 0x8f, 2, 2);
        root.pmu("cpu", 4, &[("events/slots", "event=0,umask=4")]);
        let parts = "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound";
        for (umask, part) in (0x80..).zip(parts.split(' ')) {
            root.pmu("cpu", 4, &[(&format!("events/topdown-{part}"), &format!("event=0,umask={umask}"))]);
        }
        root
    }

    /// Two P-cores and two E-cores.
    pub fn alder_lake() -> Self {
        let root = Self::x86("GenuineIntel", 6, 0x97, 4, 1);
        fs::remove_dir_all(root.0.path().join("sys/bus/event_source/devices/cpu")).unwrap();
        for (name, type_id, cpus) in [("cpu_core", 4, "0-1"), ("cpu_atom", 10, "2-3")] {
            root.core_pmu(name, type_id);
            root.pmu(name, type_id, &[("cpus", cpus)]);
        }
        root
    }

    fn core_pmu(&self, name: &str, type_id: u32) {
        self.pmu(
            name,
            type_id,
            &[("format/event", "config:0-7"), ("format/umask", "config:8-15"), ("format/cmask", "config:24-31")],
        );
    }

    pub fn pmu(&self, name: &str, type_id: u32, files: &[(&str, &str)]) {
        self.set(&format!("sys/bus/event_source/devices/{name}/type"), &type_id.to_string());
        files.iter().for_each(|(file, text)| self.set(&format!("sys/bus/event_source/devices/{name}/{file}"), text));
    }

    pub fn set(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }

    pub fn set_cpus(&self, path: &str, text: &str) {
        self.set(&format!("sys/devices/system/cpu/{path}"), text);
    }

    pub fn set_online(&self, cpus: &CpuSet) {
        self.set_cpus("online", &cpus.to_string());
        self.set("proc/stat", &cpus.iter().map(|cpu| format!("cpu{cpu} 0 0 0 0\n")).collect::<String>());
    }

    pub fn dir(&self) -> SysDir {
        SysDir::new(self.0.path())
    }

    pub fn machine(&self) -> Machine {
        let mut machine = Machine::read(&self.dir()).unwrap();
        machine.read_ratings(&self.dir(), &machine.online());
        machine
    }

    pub fn catalog(&self) -> Catalog {
        Catalog::for_machine(&self.machine(), &VendorEvents::default())
    }

    /// What the monitor would count with these `-m` and `-e` flags, leaving the nohz_full CPUs alone.
    pub fn context(&self, pmu: &ScriptedPmu, metrics: &[&str], events: &[&str]) -> Arc<Context> {
        let (machine, catalog, mut selection) = (self.machine(), self.catalog(), Selection::default());
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
        selection.apply_flags(&owned(metrics), &owned(events)).unwrap();
        let (columns, hands_off) = (selection.columns(&catalog).unwrap(), machine.nohz_full.clone());
        let counted = machine.online().without(&hands_off);
        let counting = CountTarget::Cpus { counted: &counted, hands_off: &hands_off, for_trials: &counted };
        let outcome = Planner { perf: pmu, root: &self.dir(), machine: &machine, catalog: &catalog, counting }.plan(
            &[needs::of_columns(&columns).unwrap(), needs::of_unshown(&crate::findings::needs::METRICS).unwrap()]
                .concat(),
        );
        let plan = Plan { columns, shown: machine.online(), hands_off, reads_interrupts: true, ..outcome.plan };
        let channels = declare_accounting(&machine);
        Arc::new(Context {
            machine,
            plan,
            settings: Settings { delay: SECOND, ..Settings::default() },
            channels,
            host: None,
            series: None,
        })
    }
}

#[derive(Debug, Default)]
pub struct Script {
    /// General counters, beside Intel's three fixed ones; none means no PMU.
    pub general: usize,
    pub watchdog: bool,
    /// Another program's group has the counters until our first read, unless ours is pinned.
    pub rival: bool,
    pub errno: Option<i32>,
    /// Groups that were opened before the latest hotplug are dissolved.
    pub hotplugs: u32,
    /// What the first event of the group that is read next has counted by then.
    pub next_total: Option<u64>,
    pub opened: Vec<Target>,
    pub reads: Vec<Target>,
}

#[derive(Clone)]
pub struct ScriptedPmu(pub Arc<Mutex<Script>>);

struct ScriptedGroup {
    pmu: ScriptedPmu,
    target: Target,
    mode: Mode,
    fits: bool,
    hotplugs: u32,
    totals: Counts,
}

impl ScriptedPmu {
    pub fn with(general: usize) -> Self {
        Self(Arc::new(Mutex::new(Script { general, ..Script::default() })))
    }

    pub fn script(&self) -> std::sync::MutexGuard<'_, Script> {
        self.0.lock().unwrap()
    }
}

impl Perf for ScriptedPmu {
    fn open(&self, target: Target, members: &[&Encoding], mode: Mode) -> io::Result<Box<dyn OpenGroup>> {
        let mut script = self.script();
        script.opened.push(target);
        let codes: Vec<_> = members
            .iter()
            .filter(|member| member.role == PmuRole::Core)
            .filter(|member| !member.is_slots() && !member.is_topdown_share())
            .map(|member| member.config[0] & 0xffff)
            .collect();
        let on_fixed = [0xc0, 0x3c, 0x300].iter().filter(|fixed| codes.contains(fixed)).count();
        let needed = codes.len() - on_fixed;
        match script.errno {
            Some(errno) => return Err(io::Error::from_raw_os_error(errno)),
            None if !codes.is_empty() && script.general == 0 => return Err(io::Error::from_raw_os_error(libc::ENOENT)),
            None if needed > script.general => return Err(io::Error::from_raw_os_error(libc::EINVAL)),
            None => {}
        }
        let fits = needed + usize::from(script.watchdog && codes.contains(&0x3c)) <= script.general;
        let totals = Counts { values: vec![0; members.len()], ..Counts::default() };
        Ok(Box::new(ScriptedGroup { pmu: self.clone(), target, mode, fits, hotplugs: script.hotplugs, totals }))
    }
}

impl OpenGroup for ScriptedGroup {
    /// A second passes with each read, in which every event counts a billion.
    fn read(&mut self) -> io::Result<Counts> {
        let mut script = self.pmu.script();
        script.reads.push(self.target);
        if self.mode == Mode::Pinned && !self.fits {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if script.hotplugs != self.hotplugs {
            return Ok(Counts { values: self.totals.values[..1].to_vec(), ..self.totals });
        }
        let has_turn = self.mode == Mode::Pinned || !script.rival || self.totals.enabled > 0;
        let running = if self.fits && has_turn { SECOND } else { 0 };
        self.totals.absorb(&Counts { enabled: SECOND, running, values: vec![running; self.totals.values.len()] });
        if let Some(total) = script.next_total.take() {
            self.totals.values[0] = total;
        }
        Ok(self.totals.clone())
    }
}

/// What one CPU does, on a TSC of 2 GHz.
#[derive(Debug, Clone, Copy)]
pub struct Load {
    pub busy: f64,
    pub ghz: f64,
    pub ipc: f64,
}

/// One second of `load`, in which siblings are busy at the same moments. Events that it does not know count 1000.
pub fn sample(context: &Context, load: impl Fn(CpuId) -> Load) -> Sample {
    let cycles = |cpu| load(cpu).busy * load(cpu).ghz * 1e9;
    let count = |cpu: CpuId, name: &str| match name {
        "cycles" | "aperf" => cycles(cpu),
        "instructions" => cycles(cpu) * load(cpu).ipc,
        "uops" => 1.25 * cycles(cpu) * load(cpu).ipc,
        "cache_misses" | "branch_misses" => 0.004 * cycles(cpu),
        "ref_cycles" | "mperf" => load(cpu).busy * 2e9,
        "core_cycles" => context.machine.siblings(cpu).iter().map(cycles).fold(cycles(cpu), f64::max),
        "tsc" => 2e9,
        "smi" => 0.0,
        _ => 1000.0,
    };
    let reading = |(_, group, cpu): (usize, &crate::sample::Group, CpuId)| {
        Ok(Counts {
            enabled: SECOND,
            running: SECOND,
            values: group.counters.iter().map(|counter| count(cpu, &counter.names[0]).round() as u64).collect(),
        })
    };
    let accounting = |cpu: CpuId| {
        let user = (100.0 * load(cpu).busy).round() as u64;
        Accounting { ticks: Ok(Ticks { user, idle: 100 - user, ..Ticks::default() }), interrupts: Ok(250.0) }
    };
    Sample {
        unix_time: 1_769_860_801 * SECOND,
        interval: SECOND,
        channels: accounting_values(&context.machine.cpus.iter().map(|cpu| accounting(cpu.id)).collect::<Vec<_>>()),
        readings: context.plan.placements().map(reading).collect(),
        ..Sample::default()
    }
}

/// Replaces what the kernel's accounting says of the CPU at an index, in a sample that `sample` made.
pub fn set_ticks(sample: &mut Sample, cpu: usize, ticks: Ticks) {
    for (channel, count) in sample.channels.iter_mut().zip(ticks.to_array()) {
        channel[cpu] = Ok(count as f64);
    }
}

/// The channel that some source declares under this name.
pub fn channel(name: &str) -> ChannelInfo {
    *sources::ALL.iter().flat_map(|listed| (listed.channels)()).find(|info| info.name == name).expect(name)
}

/// CPU 0 works hard and its sibling less; the rest are nearly idle.
pub fn uneven(cpu: CpuId) -> Load {
    match cpu {
        0 => Load { busy: 1.0, ghz: 3.0, ipc: 2.0 },
        2 => Load { busy: 0.5, ghz: 3.0, ipc: 1.0 },
        _ => Load { busy: 0.1, ghz: 1.0, ipc: 0.5 },
    }
}

pub fn snapshot(context: &Arc<Context>, sample: &Sample) -> Snapshot {
    let mut stream = Stream::default();
    stream.set_context(context).unwrap();
    stream.observe(sample.clone()).unwrap().snapshot
}

pub trait Findings {
    fn findings(&self) -> Vec<Finding>;
}

impl Findings for Snapshot {
    fn findings(&self) -> Vec<Finding> {
        of_one_interval(self)
    }
}
