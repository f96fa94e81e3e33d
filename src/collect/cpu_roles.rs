//! Decides which CPUs are shown, which are read, which are left alone, and where pmctop itself runs.

use crate::machine::{CpuChoice, CpuSet, Machine};
use anyhow::{Result, anyhow, ensure};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CpuRoles {
    pub online: CpuSet,
    /// The CPUs that get a row.
    pub shown: CpuSet,
    /// The shown CPUs whose counters are read at each refresh, which interrupts them.
    pub counted: CpuSet,
    /// The CPUs that no refresh may interrupt.
    pub hands_off: CpuSet,
    /// The CPUs whose context switches a watch follows.
    pub watched: CpuSet,
    /// The CPUs that nobody has set aside: not isolated, not nohz_full, not hands-off and not watched.
    pub housekeeping: CpuSet,
    /// Where the planner may try groups, at a few interrupts for each.
    pub for_trials: CpuSet,
    /// What pmctop's own threads keep off. Each set is the fallback for when the one before it leaves no CPU.
    pub avoided: Vec<CpuSet>,
}

impl CpuRoles {
    /// `shown` and `hands_off` are the values of `-C` and `--hands-off`.
    pub fn new(machine: &Machine, shown: &CpuChoice, hands_off: Option<&CpuChoice>, watched: &CpuSet) -> Self {
        let online = machine.online();
        let reserved = machine.reserved();
        let hands_off = match hands_off {
            Some(CpuChoice::None) => CpuSet::default(),
            Some(choice) => machine.choose(choice).union(watched),
            None if watched.is_empty() => machine.nohz_full.clone(),
            None => reserved.union(watched),
        };
        let shown = machine.choose(shown).intersection(&online);
        let counted = shown.without(&hands_off);
        let quiet = reserved.union(watched);
        let housekeeping = online.without(&quiet).without(&hands_off);
        // A monitor touches no CPU outside -C. A watch often shows only the watched CPUs, so it must look elsewhere.
        let for_trials = if watched.is_empty() { housekeeping.intersection(&counted) } else { housekeeping.clone() };
        let avoided = vec![quiet.union(&hands_off), quiet, watched.clone(), reserved];
        Self { online, shown, counted, hands_off, watched: watched.clone(), housekeeping, for_trials, avoided }
    }

    /// A watch of every ordinary CPU does its own work on some of them, and not on a CPU that is set aside.
    pub fn sharing(mut self, shared: &CpuSet) -> Self {
        if !shared.is_empty() {
            self.avoided.insert(0, self.online.without(shared));
            self.for_trials = shared.intersection(&self.online);
        }
        self
    }
}

/// Where pmctop could run, best first. It leaves the affinity that it was started with only to spare a CPU.
pub fn own_cpu_choices(online: &CpuSet, inherited: &CpuSet, avoided: &[CpuSet]) -> Vec<CpuSet> {
    let mut choices = Vec::new();
    for avoid in avoided {
        let others = online.without(avoid);
        choices.push(others.intersection(inherited));
        choices.push(others);
    }
    choices.retain(|cpus| !cpus.is_empty());
    choices
}

/// Fails if the value of `flag` names a CPU that this machine lacks.
pub fn check_exists(machine: &Machine, flag: &str, choice: &CpuChoice) -> Result<()> {
    let all = machine.choose(&CpuChoice::All);
    let named = match choice {
        CpuChoice::List(cpus) => cpus.clone(),
        CpuChoice::UpToLast(list) => {
            let cpus = list.resolve(machine.last_cpu()).map_err(|why| anyhow!("{flag}: {why}"))?;
            // A range up to N may span holes in the numbering.
            cpus.iter().filter(|&cpu| cpu > machine.last_cpu()).collect()
        }
        CpuChoice::All | CpuChoice::None | CpuChoice::Isolated => return Ok(()),
    };
    let missing = named.without(&all);
    ensure!(missing.is_empty(), "{flag}: this machine has no {}; its CPUs are {all}", missing.phrase());
    Ok(())
}

/// The online CPUs that `-C` names, or why there are none.
pub fn chosen_cpus(machine: &Machine, choice: &CpuChoice) -> Result<CpuSet> {
    check_exists(machine, "-C", choice)?;
    let cpus = machine.choose(choice).intersection(&machine.online());
    if *choice == CpuChoice::Isolated {
        ensure!(!cpus.is_empty(), "this machine has no isolated CPUs: name some with -C, as in -C 1");
    }
    ensure!(!cpus.is_empty(), "-C names no CPU that is online");
    Ok(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    /// CPUs 0-7, of which 5 is offline, 6 and 7 are isolated, and 7 is also nohz_full.
    fn machine() -> Machine {
        let root = FakeRoot::nehalem(8, 1);
        root.set_online(&set("0-4,6-7"));
        root.set_cpus("isolated", "6-7");
        root.set_cpus("nohz_full", "7");
        root.machine()
    }

    fn set(list: &str) -> CpuSet {
        list.parse().unwrap()
    }

    fn roles(shown: &str, hands_off: Option<&str>, watched: &str) -> CpuRoles {
        let hands_off = hands_off.map(|choice| choice.parse().unwrap());
        CpuRoles::new(&machine(), &shown.parse().unwrap(), hands_off.as_ref(), &set(watched))
    }

    fn summary(roles: &CpuRoles) -> String {
        let CpuRoles { shown, counted, hands_off, for_trials, .. } = roles;
        format!("shows {shown} reads {counted} spares {hands_off} tries {for_trials}")
    }

    fn runs_on(roles: &CpuRoles, inherited: &str) -> String {
        own_cpu_choices(&roles.online, &set(inherited), &roles.avoided)[0].to_string()
    }

    #[test]
    fn a_monitor_spares_nohz_full_and_stays_within_its_cpus() {
        assert_eq!(summary(&roles("all", None, "")), "shows 0-4,6-7 reads 0-4,6 spares 7 tries 0-4");
        assert_eq!(summary(&roles("3-N", Some("none"), "")), "shows 3-4,6-7 reads 3-4,6-7 spares  tries 3-4");
        assert_eq!(summary(&roles("all", Some("all:1/2"), "")), "shows 0-4,6-7 reads 1,3,7 spares 0,2,4,6 tries 1,3");
    }

    #[test]
    fn a_watch_spares_what_it_watches_unless_told_otherwise() {
        assert_eq!(summary(&roles("2", None, "2")), "shows 2 reads  spares 2,6-7 tries 0-1,3-4");
        assert_eq!(summary(&roles("2", Some("0"), "2")), "shows 2 reads  spares 0,2 tries 1,3-4");
        assert_eq!(summary(&roles("2", Some("none"), "2")), "shows 2 reads 2 spares  tries 0-1,3-4");
    }

    #[test]
    fn pmctop_runs_where_it_disturbs_least() {
        assert_eq!(runs_on(&roles("all", Some("0"), "2"), "0-7"), "1,3-4");
        assert_eq!(runs_on(&roles("all", None, "2"), "1-2"), "1");
        assert_eq!(runs_on(&roles("all", None, "2"), "2"), "0-1,3-4");
        assert_eq!(runs_on(&roles("all", Some("all"), ""), "0-7"), "0-4");
        assert_eq!(runs_on(&roles("all", None, "0-4"), "0-7"), "6-7");
        assert_eq!(runs_on(&roles("all", None, "0-4").sharing(&set("1-4")), "0-7"), "1-4");
    }

    #[test]
    fn a_list_is_held_against_the_machine() {
        let chosen = |text: &str| match chosen_cpus(&machine(), &text.parse().unwrap()) {
            Ok(cpus) => cpus.to_string(),
            Err(error) => error.to_string(),
        };
        assert_eq!(chosen("4-N:1/2"), "4,6");
        assert_eq!(chosen("9,N"), "-C: this machine has no cpu9; its CPUs are 0-7");
        assert_eq!(chosen("9-N"), "-C: the range 9-7 runs backwards: N is the last CPU");
        assert_eq!(chosen("5"), "-C names no CPU that is online");
    }
}
