//! CPU lists as people write them, on the kernel's command line and after `-C`. The grammar is that of
//! `bitmap_parselist` in the kernel's lib/bitmap-str.c.

use super::cpuset::{CpuId, CpuSet, parse_cpu};
use std::{fmt, str::FromStr};

/// `isolcpus=` takes these before its list, and people paste its whole value.
const ISOLCPUS_FLAGS: [&str; 3] = ["nohz", "domain", "managed_irq"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Number {
    Given(CpuId),
    /// Written `N`.
    LastCpu,
}

/// `first-last:used/group_size` takes the first `used` CPUs of every `group_size`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Region {
    first: Number,
    last: Number,
    used: Number,
    group_size: Number,
}

/// A list such as `1,4-N` or `0-15:1/2`. Which CPUs it names can depend on the machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CpuList(Vec<Region>);

impl Number {
    fn parse(word: &str) -> Result<Self, String> {
        if word == "n" { Ok(Self::LastCpu) } else { parse_cpu(word).map(Self::Given) }
    }

    fn value(self, last_cpu: CpuId) -> CpuId {
        match self {
            Self::Given(number) => number,
            Self::LastCpu => last_cpu,
        }
    }
}

impl Region {
    fn parse(word: &str) -> Result<Self, String> {
        let (range, stride) = word.split_once(':').unwrap_or((word, "1/1"));
        let range = if range == "all" { "0-n" } else { range };
        let (first, last) = match range.split_once('-') {
            Some(ends) => ends,
            None if word == range => (range, range),
            None => return Err(format!("'{word}' needs a range before the colon, as in 0-15:1/2")),
        };
        let Some((used, group_size)) = stride.split_once('/') else {
            return Err(format!("'{word}' needs USED/GROUP after the colon, as in 0-15:1/2 for every second CPU"));
        };
        Ok(Self {
            first: Number::parse(first)?,
            last: Number::parse(last)?,
            used: Number::parse(used)?,
            group_size: Number::parse(group_size)?,
        })
    }

    fn cpus(self, last_cpu: CpuId) -> Result<impl Iterator<Item = CpuId>, String> {
        let first = self.first.value(last_cpu);
        let last = self.last.value(last_cpu);
        let used = self.used.value(last_cpu);
        let group_size = self.group_size.value(last_cpu);
        if first > last {
            let remark = if self.last == Number::LastCpu { ": N is the last CPU" } else { "" };
            return Err(format!("the range {first}-{last} runs backwards{remark}"));
        }
        if group_size == 0 || used > group_size {
            return Err(format!("{used}/{group_size} cannot take {used} CPUs of every {group_size}"));
        }
        Ok((first..=last).filter(move |cpu| (cpu - first) % group_size < used))
    }
}

impl CpuList {
    /// The CPUs that it names where `N` stands for `last_cpu`.
    pub fn resolve(&self, last_cpu: CpuId) -> Result<CpuSet, String> {
        let mut cpus = std::collections::BTreeSet::new();
        for region in &self.0 {
            cpus.extend(region.cpus(last_cpu)?);
        }
        Ok(cpus.into_iter().collect())
    }

    fn mentions_last_cpu(&self) -> bool {
        self.0
            .iter()
            .any(|region| [region.first, region.last, region.used, region.group_size].contains(&Number::LastCpu))
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A space separates regions as a comma does, except in `0 - 3`.
        let text = text.to_ascii_lowercase().split('-').map(str::trim).collect::<Vec<_>>().join("-");
        let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
        let regions = words.skip_while(|word| ISOLCPUS_FLAGS.contains(word)).map(Region::parse);
        Ok(Self(regions.collect::<Result<_, _>>()?))
    }
}

/// CPUs as a user names them, before the machine is known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CpuChoice {
    All,
    None,
    Isolated,
    List(CpuSet),
    /// A list with `N` or `all` in it.
    UpToLast(CpuList),
}

impl FromStr for CpuChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "all" => return Ok(Self::All),
            "none" => return Ok(Self::None),
            "isolated" => return Ok(Self::Isolated),
            _ => {}
        }
        let list: CpuList = text.parse()?;
        if list.mentions_last_cpu() {
            return Ok(Self::UpToLast(list));
        }
        // Without an N, the last CPU plays no part.
        let cpus = list.resolve(0)?;
        if cpus.is_empty() {
            return Err("expected CPUs such as 2, 0-3,8, isolated, all or none".into());
        }
        Ok(Self::List(cpus))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(number) => number.fmt(f),
            Self::LastCpu => f.write_str("N"),
        }
    }
}

/// As it can be typed, for another machine to resolve.
impl fmt::Display for CpuChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::None => f.write_str("none"),
            Self::Isolated => f.write_str("isolated"),
            Self::List(cpus) => cpus.fmt(f),
            Self::UpToLast(CpuList(regions)) => {
                let word =
                    |Region { first, last, used, group_size }: &Region| format!("{first}-{last}:{used}/{group_size}");
                f.write_str(&Vec::from_iter(regions.iter().map(word)).join(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn on_16_cpus(text: &str) -> Result<String, String> {
        Ok(text.parse::<CpuList>()?.resolve(15)?.to_string())
    }

    #[test]
    fn a_choice_is_written_as_it_can_be_typed() {
        for text in ["all", "none", "isolated", "0-3,8", "N", "1,4-N:1/2"] {
            let choice: CpuChoice = text.parse().unwrap();
            assert_eq!(choice.to_string().parse(), Ok(choice));
        }
    }

    #[test]
    fn every_form_that_the_kernel_takes() {
        let cases = [
            ("4-N", "4-15"),
            ("N", "15"),
            ("0-15:1/2", "0,2,4,6,8,10,12,14"),
            ("1-N:1/4", "1,5,9,13"),
            ("3-12:2/4", "3-4,7-8,11-12"),
            ("0-N:0/2", ""),
            ("0-N:1/N", "0,15"),
            ("ALL", "0-15"),
            ("all:1/8,3", "0,3,8"),
            (",1 2,, 4 - 5\n", "1-2,4-5"),
            ("nohz,managed_irq,domain,2-3", "2-3"),
        ];
        for (text, expected) in cases {
            assert_eq!(on_16_cpus(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_the_kernel_refuses_is_refused() {
        for bad in ["3-1", "20-N", "0-7:2", "0-7:3/2", "0-7:1/0", "3:1/2", "0-7:1/2x", "N-1", "2,domain", "alll"] {
            assert!(on_16_cpus(bad).is_err(), "{bad}");
        }
        for bad in ["3-1", "a", "1-", "-1", "0-4000000000", ",", "domain", "0-7:0/2"] {
            assert!(bad.parse::<CpuChoice>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]
        #[test]
        fn a_printed_set_reads_back(cpus in prop::collection::vec(0..300u32, 1..40)) {
            let set = CpuSet::from(cpus);
            prop_assert_eq!(set.to_string().parse(), Ok(CpuChoice::List(set)));
        }

        #[test]
        fn no_text_panics(text in "[0-9N,:/ -]{0,20}") {
            let _ = on_16_cpus(&text);
        }
    }
}
