use super::{
    source::{Listed, Refresh, Source},
    *,
};
use crate::{
    machine::{CpuSet, Machine, SysDir},
    sample::{ChannelInfo, ChannelKind, ChannelScope, Plan, ReadWhen, Reason, Sample, Value},
    testing::{FakeRoot, ScriptedPmu},
};

const fn channel(name: &'static str, scope: ChannelScope, kind: ChannelKind, read: ReadWhen) -> ChannelInfo {
    ChannelInfo { name, scope, kind, unit: "", about: "", read }
}

const HEAT: ChannelInfo = channel("heat", ChannelScope::Core, ChannelKind::Gauge, ReadWhen::OnNeed);
const FAN: ChannelInfo = channel("fan", ChannelScope::Package, ChannelKind::Gauge, ReadWhen::Shown);
const STALL: ChannelInfo = channel("stall", ChannelScope::System, ChannelKind::Counter, ReadWhen::Shown);
const QUOTA: ChannelInfo = channel("quota", ChannelScope::Cgroup, ChannelKind::Gauge, ReadWhen::Shown);

/// A read interrupts the core that it describes, and leaves a file behind to prove it.
struct Sensors(SysDir);

impl Source for Sensors {
    fn channels() -> &'static [ChannelInfo] {
        &[HEAT, FAN]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        Ok(Self(host.root.clone()))
    }

    fn places(&self, channel: &ChannelInfo, machine: &Machine) -> Result<Vec<CpuSet>, Reason> {
        if channel.name == FAN.name { Err(Reason::NotSupported) } else { Ok(channel.scope.places(machine)) }
    }

    fn interrupts(&self, _: &ChannelInfo, cpus: &CpuSet) -> CpuSet {
        cpus.clone()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        refresh.fill(&HEAT, |core| {
            std::fs::write(self.0.path().join(format!("touched{core}")), "").unwrap();
            Ok(50.0 + core as f64)
        });
    }
}

struct Totals(SysDir);

impl Source for Totals {
    fn channels() -> &'static [ChannelInfo] {
        &[STALL, QUOTA]
    }

    fn open(host: &Host) -> Result<Self, Reason> {
        host.root.text("stall").ok_or(Reason::NoPermission)?;
        Ok(Self(host.root.clone()))
    }

    fn interrupts(&self, _: &ChannelInfo, _: &CpuSet) -> CpuSet {
        CpuSet::default()
    }

    fn read(&mut self, refresh: &mut Refresh) {
        let Some(total) = self.0.value::<f64>("stall") else { return };
        refresh.fill_from_totals(&STALL, |_| Ok(total));
        refresh.sample.cgroups = self.0.join("cgroups").names();
        let lengths: Vec<Value> = refresh.sample.cgroups.iter().map(|path| Ok(path.len() as f64)).collect();
        refresh.set(&QUOTA, lengths.into_iter());
    }
}

/// On four cores, of which the last is not shown and the one before it is hands-off.
fn open(root: &FakeRoot, listed: &[Listed], shown: &[&str]) -> Sources {
    let plan = Plan { shown: (0..3).collect(), hands_off: CpuSet::one(2), ..Plan::default() };
    let host = Host { perf: &ScriptedPmu::with(4), root: &root.dir(), machine: &root.machine(), plan: &plan };
    let mut sources = Sources::open(
        listed,
        &host,
        &Wanted { shown: shown.iter().map(|&name| name.to_owned()).collect(), ..Wanted::default() },
    );
    sources.read_baseline();
    sources
}

fn read(sources: &mut Sources) -> Sample {
    read_explaining(sources, &CpuSet::default())
}

fn read_explaining(sources: &mut Sources, cpus: &CpuSet) -> Sample {
    let mut sample = Sample { interval: crate::base::units::SECOND, ..Sample::default() };
    sources.read_machine(&mut sample);
    sources.explain(cpus, &mut sample);
    sources.read_tasks(&mut sample);
    sample
}

fn names(sources: &Sources) -> Vec<&str> {
    sources.channels.iter().map(|channel| channel.name.as_str()).collect()
}

#[test]
fn only_what_is_needed_is_declared_and_an_absent_channel_says_why() {
    let root = FakeRoot::nehalem(4, 1);
    let listed = [Listed::of::<Sensors>(), Listed::of::<Totals>()];
    assert_eq!(names(&open(&root, &listed, &[])), ["heat"]);
    let mut sources = open(&root, &listed, &["fan", "stall"]);
    assert_eq!(names(&sources), ["heat", "fan", "stall"]);
    let absent: Vec<_> = sources.channels.iter().map(|channel| channel.absent).collect();
    assert_eq!(absent, [None, Some(Reason::NotSupported), Some(Reason::NoPermission)]);
    assert_eq!(read(&mut sources).channels.iter().map(Vec::len).collect::<Vec<_>>(), [4, 0, 0]);
}

#[test]
fn a_read_that_interrupts_spares_the_cpus_that_are_hands_off_or_not_shown() {
    let root = FakeRoot::nehalem(4, 1);
    let mut sources = open(&root, &[Listed::of::<Sensors>()], &["heat"]);
    assert_eq!(read(&mut sources).channels, [[Ok(50.0), Ok(51.0), Err(Reason::HandsOff), Err(Reason::NotSelected)]]);
    assert_eq!(root.dir().numbered("touched"), [0, 1]);
}

#[test]
fn a_channel_that_is_read_on_need_is_read_only_where_and_while_it_is_needed() {
    let root = FakeRoot::nehalem(4, 1);
    let mut sources = open(&root, &[Listed::of::<Sensors>()], &[]);
    assert_eq!(read(&mut sources).channels[0][..2], [Err(Reason::NotRead); 2]);
    let explained = read_explaining(&mut sources, &(1..3).collect());
    assert_eq!(explained.channels[0][..3], [Err(Reason::NotRead), Ok(51.0), Err(Reason::HandsOff)]);
    assert_eq!(read(&mut sources).channels[0][1], Err(Reason::NotRead));
    assert_eq!(root.dir().numbered("touched"), [1]);
}

#[test]
fn a_running_total_gives_its_change_over_one_interval_or_nothing() {
    let root = FakeRoot::nehalem(4, 1);
    root.set("stall", "100");
    let mut sources = open(&root, &[Listed::of::<Totals>()], &["stall"]);
    for (total, expected) in [
        ("130", Ok(30.0)),
        ("garbage", Err(Reason::Unreadable)),
        ("190", Err(Reason::NotRead)),
        ("191", Ok(1.0)),
        ("5", Err(Reason::Reset)),
        ("inf", Err(Reason::Unreadable)),
    ] {
        root.set("stall", total);
        assert_eq!(read(&mut sources).channels, [[expected]], "{total}");
    }
}

#[test]
fn cgroups_come_and_go_under_one_context() {
    let root = FakeRoot::nehalem(4, 1);
    root.set("stall", "0");
    let mut sources = open(&root, &[Listed::of::<Totals>()], &["quota"]);
    assert_eq!(read(&mut sources).channels, [[]]);
    root.set("cgroups/db", "");
    let sample = read(&mut sources);
    assert_eq!((sample.cgroups, sample.channels), (vec!["db".to_owned()], vec![vec![Ok(2.0)]]));
}

#[test]
fn the_kernels_files_fill_their_channels() {
    let root = FakeRoot::nehalem(2, 1);
    root.set("proc/interrupts", " CPU0 CPU1\nLOC: 5 5 timer");
    assert!(!names(&open(&root, &ALL, &[])).contains(&"interrupts"));
    let mut sources = open(&root, &ALL, &["interrupts"]);
    root.set("proc/stat", "cpu0 1 0 0 0\ncpu1 0 0 2 0");
    root.set("proc/interrupts", " CPU0 CPU1\nLOC: 6 9 timer");
    let sample = read(&mut sources);
    let values = |name| &sample.channels[names(&sources).iter().position(|own| *own == name).unwrap()];
    assert_eq!(values("user_ticks"), &[Ok(1.0), Ok(0.0)]);
    assert_eq!(values("system_ticks"), &[Ok(0.0), Ok(2.0)]);
    assert_eq!(values("interrupts"), &[Ok(1.0), Ok(4.0)]);
}

#[test]
fn no_two_channels_share_a_name() {
    let mut seen = std::collections::BTreeSet::new();
    for channel in ALL.iter().flat_map(|source| (source.channels)()) {
        assert!(seen.insert(channel.name), "{}", channel.name);
    }
}

#[test]
fn a_cpu_that_came_online_before_the_first_read_makes_the_sources_stale() {
    for (online, is_stale) in [("0-1", false), ("0-2", true)] {
        let root = FakeRoot::nehalem(2, 1);
        let machine = root.machine();
        root.set_cpus("online", online);
        root.set("proc/stat", "cpu0 0 0 0 0\ncpu1 0 0 0 0\ncpu2 0 0 0 0");
        let host = Host { perf: &ScriptedPmu::with(4), root: &root.dir(), machine: &machine, plan: &Plan::default() };
        let mut sources = Sources::open(&ALL, &host, &Wanted::default());
        sources.read_baseline();
        read(&mut sources);
        assert_eq!(sources.is_stale(), is_stale, "{online}");
    }
}

#[test]
fn a_source_that_only_findings_need_is_read_once_a_second_and_keeps_its_rate_between() {
    let root = FakeRoot::nehalem(1, 1);
    root.set("stall", "0");
    root.set("cgroups/job", "");
    let host =
        Host { perf: &ScriptedPmu::with(4), root: &root.dir(), machine: &root.machine(), plan: &Plan::default() };
    let wanted = Wanted { each_second: vec![STALL.name.into(), QUOTA.name.into()], ..Wanted::default() };
    let mut sources = Sources::open(&[Listed::of::<Totals>()], &host, &wanted);
    sources.read_baseline();
    let mut stalls = Vec::new();
    for total in ["1", "2", "4", "6", "13", "99"] {
        root.set("stall", total);
        let mut sample = Sample { interval: 250_000_000, ..Sample::default() };
        sources.read_machine(&mut sample);
        assert_eq!((&sample.cgroups[..], &sample.channels[1][..]), (&["job".to_owned()][..], &[Ok(3.0)][..]));
        stalls.push(sample.channels[0][0].unwrap());
    }
    assert_eq!(stalls, [1.0, 1.0, 1.0, 1.0, 3.0, 3.0]);
}

#[test]
fn the_accounting_is_read_first_and_no_two_channels_share_a_name() {
    let names: Vec<_> = ALL.iter().flat_map(|listed| (listed.channels)()).map(|info| info.name).collect();
    assert!(crate::findings::needs::CHANNELS.iter().all(|name| names.contains(name)));
    assert_eq!(names[0], "user_ticks");
    assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), names.len());
}
