//! The machines that have less hardware than most of their model.

use super::summaries::summary::Side;
use crate::{
    base::{
        text::{counted, some_of},
        units::size,
    },
    machine::{Inventory, MemoryModule},
};
use indexmap::{IndexMap, IndexSet};

const GIB: u64 = 1 << 30;
/// Like machines leave the kernel different amounts, as firmware, graphics and a crash kernel take their share. A
/// shortfall must exceed this, and a share that is less than one module in 48 of a machine, or in 16 of a node.
const RESERVED_BYTES: u64 = 3 * GIB;
const RESERVED_OF_MACHINE: f64 = 0.02;
const RESERVED_OF_NODE: f64 = 0.05;

/// An amount of which one machine has less than most others.
#[derive(Debug)]
pub struct Shortfall {
    /// Index of the file.
    pub side: usize,
    pub key: &'static str,
    pub value: u64,
    pub usual: u64,
    /// It follows the machine's name and a colon.
    pub text: String,
}

#[derive(Clone, Copy)]
struct Amounts {
    value: u64,
    usual: u64,
}

impl Amounts {
    fn exceeds_reserved(&self, share: f64) -> bool {
        self.usual - self.value > RESERVED_BYTES.max((share * self.usual as f64) as u64)
    }

    fn in_bytes(&self) -> String {
        format!("{}, where most have {}", size(self.value as f64), size(self.usual as f64))
    }

    fn counted(&self, noun: &str) -> String {
        format!("{}, where most have {}", counted(self.value, noun), self.usual)
    }
}

/// The modules as one source lists them. A list is held only against those of the same source.
type Source = fn(&Inventory) -> Option<&[MemoryModule]>;
const FIRMWARE: Source = |inventory| inventory.modules.as_deref();
const EDAC: Source = |inventory| inventory.edac_modules.as_deref();

fn slots(modules: &[MemoryModule]) -> IndexSet<&str> {
    modules.iter().map(|module| module.slot.as_str()).collect()
}

/// Empty unless every module names its channel.
fn channels(modules: &[MemoryModule]) -> IndexSet<&str> {
    modules.iter().map(|module| module.channel.as_deref()).collect::<Option<_>>().unwrap_or_default()
}

fn bytes(modules: &[MemoryModule]) -> Option<u64> {
    modules.iter().try_fold(0, |sum: u64, module| sum.checked_add(module.bytes?))
}

/// One machine, and all those of its product and processor, itself included.
struct Peers<'a> {
    side: usize,
    own: &'a Inventory,
    all: &'a [&'a Inventory],
}

impl Peers<'_> {
    /// The usual amount is the most that over half of the machines reach. With an even split, none is short.
    fn short_of(&self, amount: impl Fn(&Inventory) -> Option<u64>) -> Option<Amounts> {
        let value = amount(self.own)?;
        let mut amounts = Vec::from_iter(self.all.iter().filter_map(|inventory| amount(inventory)));
        amounts.sort_unstable();
        let usual = amounts[(amounts.len() - 1) / 2];
        (value < usual).then_some(Amounts { value, usual })
    }

    fn shortfall(&self, key: &'static str, Amounts { value, usual }: Amounts, text: String) -> Shortfall {
        Shortfall { side: self.side, key, value, usual, text }
    }

    /// The slots or channels that most machines fill and this one does not. Another BIOS may name them all differently,
    /// so a machine that shares no name with the rest gives none.
    fn unfilled(&self, source: Source, places: fn(&[MemoryModule]) -> IndexSet<&str>) -> Option<String> {
        let own = places(source(self.own)?);
        let lists = Vec::from_iter(self.all.iter().filter_map(|inventory| source(inventory)));
        let mut fillers = IndexMap::<&str, usize>::new();
        for place in lists.iter().flat_map(|list| places(list)) {
            *fillers.entry(place).or_default() += 1;
        }
        let usual = fillers.into_iter().filter(|(_, count)| 2 * count > lists.len()).map(|(place, _)| place);
        let (shared, unfilled): (Vec<_>, Vec<_>) = usual.partition(|place| own.contains(place));
        if shared.is_empty() { None } else { some_of(unfilled) }
    }

    fn empty_channels(&self, source: Source) -> Option<Shortfall> {
        let amounts = self.short_of(|own| Some(channels(source(own)?).len() as u64).filter(|&count| count > 0))?;
        let mut text = format!("memory in {}.", amounts.counted("channel"));
        if let Some(empty) = self.unfilled(source, channels) {
            text += &format!(" It has an empty channel at {empty}.");
        }
        Some(self.shortfall("memory_channels", amounts, text))
    }

    /// EDAC may list ranks, of which modules of one size have one or two, so only the firmware's entries are counted.
    fn missing_modules(&self) -> Option<Shortfall> {
        let by_count = || {
            let amounts = self.short_of(|own| Some(FIRMWARE(own)?.len() as u64))?;
            Some((FIRMWARE, self.shortfall("modules", amounts, format!("{}.", amounts.counted("memory module")))))
        };
        let by_size = |source: Source| {
            let amounts = self.short_of(|own| bytes(source(own)?))?;
            Some((source, self.shortfall("module_bytes", amounts, format!("its modules hold {}.", amounts.in_bytes()))))
        };
        let (source, mut shortfall) = by_count().or_else(|| by_size(FIRMWARE)).or_else(|| by_size(EDAC))?;
        if let Some(empty) = self.unfilled(source, slots) {
            shortfall.text += &format!(" A module is missing from {empty}.");
        }
        if let Some(empty) = [EDAC, FIRMWARE].into_iter().find_map(|source| self.unfilled(source, channels)) {
            shortfall.text += &format!(" That leaves an empty channel at {empty}.");
        }
        Some(shortfall)
    }

    /// A setting of the BIOS divides the same memory into more or fewer nodes, so only like divisions compare.
    fn short_node(&self) -> Option<Shortfall> {
        let ids = |inventory: &Inventory| Vec::from_iter(inventory.nodes.iter().map(|node| node.id));
        let own_ids = ids(self.own);
        own_ids.iter().enumerate().find_map(|(index, id)| {
            let amounts = self.short_of(|own| (ids(own) == own_ids).then(|| own.nodes[index].memory_bytes));
            let amounts = amounts.filter(|amounts| amounts.exceeds_reserved(RESERVED_OF_NODE))?;
            Some(self.shortfall("node_memory_bytes", amounts, format!("node {id}'s memory is {}.", amounts.in_bytes())))
        })
    }

    fn short_memory(&self) -> Option<Shortfall> {
        let amounts = self.short_of(|own| own.memory_bytes).filter(|own| own.exceeds_reserved(RESERVED_OF_MACHINE))?;
        Some(self.shortfall("memory_bytes", amounts, format!("its memory is {}.", amounts.in_bytes())))
    }

    fn slow_memory(&self) -> Option<Shortfall> {
        // Firmware rounds one speed to 2666 or 2667.
        const ROUNDING_MTS: u64 = 10;
        let amounts = self.short_of(|own| FIRMWARE(own)?.iter().filter_map(|module| module.speed_mts).min())?;
        let text = format!("its memory runs at {} MT/s, where most run at {}.", amounts.value, amounts.usual);
        (amounts.usual - amounts.value > ROUNDING_MTS).then(|| self.shortfall("memory_mts", amounts, text))
    }

    fn fewer(&self, key: &'static str, noun: &str, count: fn(&Inventory) -> usize) -> Option<Shortfall> {
        let amounts = self.short_of(|own| Some(count(own) as u64))?;
        Some(self.shortfall(key, amounts, format!("{}.", amounts.counted(noun))))
    }

    /// One fault shows in several amounts, and the most exact of them speaks for it.
    fn shortfalls(&self) -> impl Iterator<Item = Shortfall> + use<> {
        let sockets = self.fewer("sockets", "online socket", |own| own.sockets);
        let processors = sockets.or_else(|| self.fewer("cores", "online core", |own| own.cores));
        let memory = (self.missing_modules())
            .or_else(|| self.empty_channels(EDAC))
            .or_else(|| self.empty_channels(FIRMWARE))
            .or_else(|| self.short_node())
            .or_else(|| self.short_memory());
        [processors, memory, self.slow_memory()].into_iter().flatten()
    }
}

pub(super) fn shortfalls(sides: &[Side]) -> Vec<Shortfall> {
    let mut models = IndexMap::<_, (Vec<usize>, Vec<&Inventory>)>::new();
    for (index, Side { summary, .. }) in sides.iter().enumerate() {
        if let Some(inventory) = summary.inventory() {
            let (members, inventories) = models.entry((&summary.processor, &inventory.product)).or_default();
            members.push(index);
            inventories.push(inventory);
        }
    }
    let mut found = Vec::new();
    for (members, all) in models.values() {
        for (&side, own) in members.iter().zip(all) {
            found.extend(Peers { side, own, all }.shortfalls());
        }
    }
    found.sort_by_key(|shortfall| shortfall.side);
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compare::summaries::summary::Summary,
        machine::{HostIdentity, NodeMemory},
    };

    /// Two nodes of four channels, with one module of 32 GiB in each.
    fn healthy() -> Inventory {
        let module = |slot: String, channel| MemoryModule {
            slot,
            channel,
            bytes: Some(32 * GIB),
            speed_mts: Some(2667),
            ..MemoryModule::default()
        };
        Inventory {
            sockets: 2,
            cores: 32,
            memory_bytes: Some(251 * GIB),
            nodes: vec![NodeMemory { id: 0, memory_bytes: 125 * GIB }, NodeMemory { id: 1, memory_bytes: 126 * GIB }],
            modules: Some((0..8).map(|slot| module(format!("A{slot}"), None)).collect()),
            edac_modules: Some((0..8).map(|at| module(format!("dimm{at}"), Some(format!("channel {at}")))).collect()),
            ..Inventory::default()
        }
    }

    fn texts(rack: Vec<Inventory>) -> Vec<String> {
        let side = |inventory| {
            let host = Some(HostIdentity { inventory: Some(inventory), ..HostIdentity::default() });
            Side { file: String::new(), summary: Summary { host, ..Summary::default() } }
        };
        let found = shortfalls(&Vec::from_iter(rack.into_iter().map(side)));
        found.iter().map(|own| format!("{}: {}", own.side, own.text)).collect()
    }

    /// What is said of four healthy machines and one that was changed.
    fn with(change: impl Fn(&mut Inventory)) -> String {
        let mut rack = vec![healthy(); 5];
        change(&mut rack[1]);
        texts(rack).join("\n")
    }

    fn pull_module(own: &mut Inventory) {
        own.modules.iter_mut().chain(&mut own.edac_modules).for_each(|modules| _ = modules.remove(5));
        own.nodes[1].memory_bytes -= 31 * GIB;
        own.memory_bytes = Some(220 * GIB);
    }

    #[test]
    fn a_missing_module_is_named_once_by_the_best_source() {
        let channel = "That leaves an empty channel at channel 5.";
        assert_eq!(
            with(pull_module),
            format!("1: 7 memory modules, where most have 8. A module is missing from A5. {channel}")
        );
        let without = |hide: fn(&mut Inventory)| {
            with(|own| {
                pull_module(own);
                hide(own);
            })
        };
        assert_eq!(
            without(|own| own.modules = None),
            format!(
                "1: its modules hold 224.0 GiB, where most have 256.0 GiB. A module is missing from dimm5. {channel}"
            )
        );
        assert_eq!(
            without(|own| (own.modules, own.edac_modules) = (None, None)),
            "1: node 1's memory is 95.0 GiB, where most have 126.0 GiB."
        );
        assert_eq!(
            without(|own| (own.modules, own.edac_modules, own.nodes) = (None, None, Vec::new())),
            "1: its memory is 220.0 GiB, where most have 251.0 GiB."
        );
    }

    #[test]
    fn a_module_in_the_wrong_channel_slow_memory_and_missing_cores_are_named() {
        assert_eq!(
            with(|own| own.edac_modules.as_mut().unwrap()[3].channel = Some("channel 2".into())),
            "1: memory in 7 channels, where most have 8. It has an empty channel at channel 3."
        );
        assert_eq!(
            with(|own| own.modules.as_mut().unwrap()[0].speed_mts = Some(2400)),
            "1: its memory runs at 2400 MT/s, where most run at 2667."
        );
        assert_eq!(with(|own| own.cores = 30), "1: 30 online cores, where most have 32.");
    }

    #[test]
    fn no_healthy_host_is_blamed() {
        let harmless: [fn(&mut Inventory); 8] = [
            |own| (own.modules, own.edac_modules) = (None, None),
            |own| (own.memory_bytes, own.nodes[0].memory_bytes) = (Some(247 * GIB), 121 * GIB),
            |own| own.nodes = (0..4).map(|id| NodeMemory { id, memory_bytes: 62 * GIB }).collect(),
            |own| own.modules.iter_mut().flatten().for_each(|module| module.slot.insert_str(0, "DIMM_")),
            |own| own.modules.iter_mut().flatten().for_each(|module| module.speed_mts = Some(2666)),
            |own| own.modules.as_mut().unwrap()[0].bytes = None,
            // The others are not short because one has more.
            |own| own.modules.as_mut().unwrap().push(MemoryModule::default()),
            |own| {
                pull_module(own);
                own.product = Some("a smaller model".into());
            },
        ];
        for change in harmless {
            assert_eq!(with(change), "");
        }
        let mut smaller = healthy();
        pull_module(&mut smaller);
        assert!(texts(vec![healthy(), healthy(), smaller.clone(), smaller]).is_empty());
    }
}
