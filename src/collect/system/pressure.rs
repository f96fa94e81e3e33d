//! The files of the kernel's pressure stall information (PSI), which the machine and each cgroup of version 2 have.

/// The time in which some task waited.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stall {
    /// Over about the last ten seconds. It has a window of its own, so it cannot give the share of our interval.
    pub lately_pct: f64,
    pub total_seconds: f64,
}

impl Stall {
    /// The line reads like `some avg10=1.50 avg60=0.75 avg300=0.20 total=123456`, with the total in microseconds.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let line = str::from_utf8(file).ok()?.lines().find(|line| line.starts_with("some "))?;
        let field = |key| line.split(' ').find_map(|word| word.strip_prefix(key))?.parse::<f64>().ok();
        Some(Self { lately_pct: field("avg10=")?, total_seconds: field("total=")? / 1e6 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_of_some_is_the_stall() {
        let file =
            b"some avg10=1.50 avg60=0.75 avg300=0.20 total=2500000\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=7\n";
        assert_eq!(Stall::parse(file), Some(Stall { lately_pct: 1.5, total_seconds: 2.5 }));
        assert_eq!(Stall::parse(b""), None);
    }
}
