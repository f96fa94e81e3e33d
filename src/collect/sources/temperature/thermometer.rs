//! One sensor of temperature, as a driver finds it.

use super::tcc_offset::TccOffset;
use crate::{
    collect::sources::sensor::read_within,
    machine::{CpuSet, SysDir},
    sample::{Reason, Value},
};
use std::{fs, ops::RangeInclusive};

/// In thousandths of a degree, as sysfs has them.
const PLAUSIBLE_TEMPERATURE: RangeInclusive<f64> = -40e3..=150e3;
pub const PLAUSIBLE_LIMIT: RangeInclusive<f64> = 50e3..=150e3;

pub struct Sensor {
    pub cpus: CpuSet,
    /// The CPUs that a read may interrupt.
    pub interrupts: CpuSet,
    pub dir: SysDir,
    pub input: String,
    /// The file with the temperature at which throttling begins.
    pub limit: Option<String>,
    /// Where to read how far below that the processor has been told to throttle.
    pub offset: Option<TccOffset>,
}

impl Sensor {
    pub fn celsius(&self) -> Value {
        Ok(read_within(&self.dir, &self.input, PLAUSIBLE_TEMPERATURE)? / 1000.0)
    }

    pub fn limit_celsius(&self) -> Value {
        let stated = read_within(&self.dir, self.limit.as_ref().ok_or(Reason::NoSensor)?, PLAUSIBLE_LIMIT)? / 1000.0;
        Ok(stated - self.offset.as_ref().and_then(TccOffset::celsius).unwrap_or(0.0))
    }
}

/// The folders of one driver's hwmon devices, in the order of their paths. A number in `/sys/class/hwmon` may pass to
/// another device when drivers are reloaded, so these are the paths under the devices themselves.
pub fn hwmon_devices(root: &SysDir, driver: &str) -> Vec<SysDir> {
    let class = root.join("sys/class/hwmon");
    let own = class.names().into_iter().map(|name| class.join(name));
    let own = own.filter(|dir| dir.text("name").as_deref() == Some(driver));
    let mut paths: Vec<_> = own.filter_map(|dir| fs::canonicalize(dir.path()).ok()).collect();
    paths.sort();
    paths.into_iter().map(SysDir::new).collect()
}
