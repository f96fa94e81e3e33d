//! The machine checks and memory errors that the kernel reports between two moments.

use crate::{
    base::text::counted,
    check::report::{Check, CheckId, Grade},
    collect::proc::{file::ProcFile, interrupts::InterruptTable},
    machine::{CpuSet, SysDir},
};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
};

/// The rows of `/proc/interrupts` for machine checks, corrected errors, and AMD's deferred errors.
const ERROR_INTERRUPTS: [&str; 3] = ["MCE", "THR", "DFR"];
/// The kernel starts every report of a machine check or of the firmware with this.
const LOG_TAG: &str = "[Hardware Error]";
/// The longest record of `/dev/kmsg`.
const RECORD_BYTES: usize = 8192;

/// The kernel's log from some moment on. Errors that it finds by polling show nowhere else.
struct KernelLog {
    file: File,
    errors: u64,
    first_error: Option<String>,
    was_overrun: bool,
}

impl KernelLog {
    fn from_now(root: &SysDir) -> Option<Self> {
        let path = root.join("dev/kmsg");
        let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path.path()).ok()?;
        file.seek(SeekFrom::End(0)).ok()?;
        Some(Self { file, errors: 0, first_error: None, was_overrun: false })
    }

    fn drain(&mut self) {
        let mut record = [0; RECORD_BYTES];
        loop {
            match self.file.read(&mut record) {
                Ok(length @ 1..) => self.note(&String::from_utf8_lossy(&record[..length])),
                Err(error) if error.kind() == ErrorKind::BrokenPipe => self.was_overrun = true,
                _ => return,
            }
        }
    }

    fn note(&mut self, record: &str) {
        for line in record.lines().filter(|line| line.contains(LOG_TAG)) {
            self.errors += 1;
            self.first_error.get_or_insert_with(|| line.split_once(';').map_or(line, |(_, text)| text).into());
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct MemoryErrors {
    corrected: u64,
    uncorrected: u64,
}

/// By the label of a DIMM, and by controller for the errors that it could not place.
fn memory_errors(root: &SysDir) -> BTreeMap<String, MemoryErrors> {
    let controllers = root.join("sys/devices/system/edac/mc");
    let read = |dir: &SysDir, prefix: &str| {
        let count = |name: &str| dir.value(&format!("{prefix}{name}_count"));
        Some(MemoryErrors { corrected: count("ce")?, uncorrected: count("ue")? })
    };
    let mut counts = BTreeMap::new();
    for number in controllers.numbered("mc") {
        let controller = controllers.join(format!("mc{number}"));
        let Some(mut unplaced) = read(&controller, "") else { continue };
        for name in controller.names().iter().filter(|name| name.starts_with("dimm") || name.starts_with("rank")) {
            let dimm = controller.join(name);
            let Some(own) = read(&dimm, "dimm_") else { continue };
            unplaced.corrected = unplaced.corrected.saturating_sub(own.corrected);
            unplaced.uncorrected = unplaced.uncorrected.saturating_sub(own.uncorrected);
            let label = dimm.text("dimm_label").filter(|label| !label.is_empty());
            counts.insert(
                format!("mc{number} {name}{}", label.map_or(String::new(), |label| format!(" ({label})"))),
                own,
            );
        }
        counts.insert(format!("mc{number}"), unplaced);
    }
    counts
}

fn interrupts(root: &SysDir) -> InterruptTable {
    InterruptTable::parse(ProcFile::open(root, "interrupts").read())
}

/// None of its reads interrupts a CPU.
pub struct ErrorWatch {
    root: SysDir,
    interrupts: InterruptTable,
    memory: BTreeMap<String, MemoryErrors>,
    log: Option<KernelLog>,
}

impl ErrorWatch {
    pub fn start(root: &SysDir) -> Self {
        Self {
            root: root.clone(),
            interrupts: interrupts(root),
            memory: memory_errors(root),
            log: KernelLog::from_now(root),
        }
    }

    /// Reads the log before newer records can push the older ones out.
    pub fn keep_up(&mut self) {
        if let Some(log) = &mut self.log {
            log.drain();
        }
    }

    fn machine_checks(&self, online: &CpuSet) -> Vec<Check> {
        let check = |cpus, grade, text: &str| Check::new(CheckId::MachineChecks, cpus, grade, text);
        let now = interrupts(&self.root);
        let mut checks = Vec::new();
        for cpu in online.iter() {
            for (name, count) in now.since(&self.interrupts, cpu).unwrap_or_default() {
                if ERROR_INTERRUPTS.iter().any(|label| name.split(' ').next() == Some(label)) {
                    let text =
                        format!("The processor signalled a hardware error by the interrupt {name}. See 'dmesg'.");
                    checks.push(check(CpuSet::one(cpu), Grade::Fail, &text).with(0.0, count as f64, "interrupts"));
                }
            }
        }
        if let Some(KernelLog { errors, first_error: Some(first), .. }) = &self.log {
            let text =
                format!("The kernel logged {} of hardware errors. The first is: {first}", counted(*errors, "line"));
            checks.push(check(CpuSet::default(), Grade::Fail, &text));
        }
        if checks.is_empty() {
            let has_log = self.log.as_ref().is_some_and(|log| !log.was_overrun);
            let (grade, text) = match (now.name_of("MCE").is_some(), has_log) {
                (true, true) => (Grade::Pass, "No machine check was raised, and the kernel logged no hardware error."),
                (false, true) => (Grade::Pass, "The kernel logged no hardware error."),
                (true, false) => (
                    Grade::Warn,
                    "No machine check was raised, but the kernel's log could not be read whole, so a corrected error may have been missed. Reading it needs root.",
                ),
                (false, false) => (
                    Grade::Skipped,
                    "The kernel counts no machine checks here, and its log could not be read whole. Reading it needs root.",
                ),
            };
            checks.push(check(CpuSet::default(), grade, text));
        }
        checks
    }

    fn edac(&self) -> Vec<Check> {
        let check = |grade, text: &str| Check::new(CheckId::Edac, CpuSet::default(), grade, text);
        let now = memory_errors(&self.root);
        let mut checks = Vec::new();
        for (place, counts) in &now {
            let before = self.memory.get(place).copied().unwrap_or_default();
            let corrected = counts.corrected.saturating_sub(before.corrected);
            let uncorrected = counts.uncorrected.saturating_sub(before.uncorrected);
            if corrected > 0 || uncorrected > 0 {
                let text = format!("{place} had {corrected} corrected and {uncorrected} uncorrected memory errors.");
                checks.push(check(Grade::Fail, &text));
            }
        }
        if now.is_empty() {
            checks.push(check(
                Grade::Skipped,
                "No memory controller reports errors here. That takes ECC memory and an EDAC driver.",
            ));
        } else if checks.is_empty() {
            checks.push(check(Grade::Pass, "The memory controllers counted no new error."));
        }
        checks
    }

    pub fn finish(mut self, online: &CpuSet) -> Vec<Check> {
        self.keep_up();
        [self.machine_checks(online), self.edac()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    fn set_counts(root: &FakeRoot, machine_checks: u32, corrected: u32) {
        let table =
            format!("  CPU0 CPU1\nLOC: 5 {corrected}  Local timer\nMCE: 2 {machine_checks}  Machine check exceptions");
        root.set("proc/interrupts", &table);
        let set = |file: &str, text: &str| root.set(&format!("sys/devices/system/edac/mc/mc0/{file}"), text);
        for prefix in ["", "dimm3/dimm_"] {
            set(&format!("{prefix}ce_count"), &corrected.to_string());
            set(&format!("{prefix}ue_count"), "0");
        }
        set("dimm3/dimm_label", "CPU0_DIMM_B1");
    }

    fn outcome(watch: ErrorWatch) -> Vec<String> {
        let checks = watch.finish(&(0..2).collect());
        checks.iter().map(|check| format!("{} [{}] {}", check.status.into_str(), check.cpus, check.text)).collect()
    }

    #[test]
    fn only_errors_that_arise_fail() {
        let root = FakeRoot::empty();
        assert!(outcome(ErrorWatch::start(&root.dir())).iter().all(|line| line.starts_with("skipped")));
        let old = "4,1,5,-;mce: [Hardware Error]: old";
        root.set("dev/kmsg", old);
        set_counts(&root, 7, 40);
        assert!(outcome(ErrorWatch::start(&root.dir())).iter().all(|line| line.starts_with("pass")));

        let watch = ErrorWatch::start(&root.dir());
        set_counts(&root, 8, 43);
        root.set(
            "dev/kmsg",
            &format!("{old}\n6,2,9,-;eth0: up\n6,3,9,-;mce: [Hardware Error]: Machine check events logged"),
        );
        assert_eq!(
            outcome(watch),
            [
                "fail [1] The processor signalled a hardware error by the interrupt MCE (Machine check exceptions). See 'dmesg'.",
                "fail [] The kernel logged 1 line of hardware errors. The first is: mce: [Hardware Error]: Machine check events logged",
                "fail [] mc0 dimm3 (CPU0_DIMM_B1) had 3 corrected and 0 uncorrected memory errors.",
            ]
        );
    }
}
