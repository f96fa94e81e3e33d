//! The memory modules, from the firmware's SMBIOS table and from the EDAC drivers.

use crate::{
    base::{text::listed, units::size},
    machine::sysdir::SysDir,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fs};

/// What makers leave in a field that they did not fill in.
const PLACEHOLDERS: [&str; 9] = [
    "",
    "0123456789",
    "Default string",
    "None",
    "Not Specified",
    "System Product Name",
    "System Serial Number",
    "To Be Filled By O.E.M.",
    "Unknown",
];
const MEMORY_ARRAY: u8 = 16;
const MEMORY_DEVICE: u8 = 17;
const END_OF_TABLE: u8 = 127;
/// The uses of an array as video memory, flash, NVRAM and cache.
const OTHER_USES: std::ops::RangeInclusive<u64> = 4..=7;
const FLASH_DEVICE: u64 = 9;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryModule {
    pub slot: String,
    pub channel: Option<String>,
    pub bytes: Option<u64>,
    /// The speed at which it runs, and the most that it is made for, in millions of transfers a second.
    pub speed_mts: Option<u64>,
    pub rated_mts: Option<u64>,
    pub part: Option<String>,
}

impl MemoryModule {
    /// Such as `15 x 32.0 GiB at 4800 MT/s and 1 x 16.0 GiB at 4800 MT/s`, in an order that the slots do not change.
    pub fn summary(modules: &[Self]) -> String {
        let mut counts = BTreeMap::<_, usize>::new();
        for module in modules {
            *counts.entry((module.bytes, module.speed_mts)).or_default() += 1;
        }
        let group = |((bytes, speed), count): ((Option<u64>, Option<u64>), usize)| {
            let size = bytes.map_or("an unknown size".into(), |bytes| size(bytes as f64));
            format!("{count} x {size}{}", speed.map(|speed| format!(" at {speed} MT/s")).unwrap_or_default())
        };
        listed(counts.into_iter().rev().map(group), "and")
    }
}

#[derive(Default)]
pub(super) struct Slots {
    pub modules: Vec<MemoryModule>,
    pub empty: Vec<String>,
}

pub(super) fn stated(text: &str) -> Option<String> {
    let text = text.trim();
    (!PLACEHOLDERS.iter().any(|placeholder| placeholder.eq_ignore_ascii_case(text))).then(|| text.into())
}

/// One structure of the table. A field that an older version of SMBIOS lacks is `None`.
struct Structure<'a> {
    fields: &'a [u8],
    strings: &'a [u8],
}

impl Structure<'_> {
    fn number(&self, offset: usize, bytes: usize) -> Option<u64> {
        let field = self.fields.get(offset..offset + bytes)?;
        Some(field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn text(&self, offset: usize) -> Option<String> {
        let index = usize::from(*self.fields.get(offset)?).checked_sub(1)?;
        stated(&String::from_utf8_lossy(self.strings.split(|&byte| byte == 0).nth(index)?))
    }

    /// 0 for an empty slot, and `None` for a module of unknown size.
    fn bytes(&self) -> Option<u64> {
        match self.number(0x0c, 2)? {
            0xffff => None,
            0x7fff => Some((self.number(0x1c, 4)? & 0x7fff_ffff) << 20),
            kib @ 0x8000.. => Some((kib & 0x7fff) << 10),
            mib => Some(mib << 20),
        }
    }

    fn speed(&self, offset: usize, extended_offset: usize) -> Option<u64> {
        match self.number(offset, 2)? {
            0 => None,
            0xffff => self.number(extended_offset, 4),
            speed => Some(speed),
        }
    }
}

/// `None` if the table is cut short, since a part of the list would pass for missing modules.
fn structures(mut table: &[u8]) -> Option<Vec<Structure<'_>>> {
    let mut all = Vec::new();
    while table.first().is_some_and(|&kind| kind != END_OF_TABLE) {
        let length = table.get(1).filter(|&&length| length >= 4)?;
        let (fields, rest) = table.split_at_checked(usize::from(*length))?;
        let end = rest.windows(2).position(|pair| pair == [0, 0])?;
        all.push(Structure { fields, strings: &rest[..end] });
        table = &rest[end + 2..];
    }
    Some(all)
}

/// The whole table, or the structures on memory where the kernel offers them only one by one.
fn table(root: &SysDir) -> Option<Vec<u8>> {
    if let Ok(table) = fs::read(root.join("sys/firmware/dmi/tables/DMI").path()) {
        return Some(table);
    }
    let entries = root.join("sys/firmware/dmi/entries");
    let mut table = Vec::new();
    for kind in [MEMORY_ARRAY, MEMORY_DEVICE] {
        for number in entries.numbered(&format!("{kind}-")) {
            table.extend(fs::read(entries.join(format!("{kind}-{number}/raw")).path()).ok()?);
        }
    }
    Some(table)
}

/// A place such as `P0_Node0_Channel2_Dimm1`, up to the name of its channel. SMBIOS has no field for that.
fn channel_in(place: &str) -> Option<String> {
    let after_word = place.to_ascii_lowercase().find("channel")? + "channel".len();
    let start = after_word + place[after_word..].find(|c: char| c.is_ascii_alphanumeric())?;
    let length = place[start..].chars().take_while(char::is_ascii_alphanumeric).count();
    Some(place[..start + length].into())
}

pub(super) fn of_firmware(root: &SysDir) -> Slots {
    let table = table(root).unwrap_or_default();
    let all = structures(&table).unwrap_or_default();
    let of_kind = |kind| all.iter().filter(move |structure| structure.fields[0] == kind);
    let is_main_memory = |device: &&Structure| {
        let array = of_kind(MEMORY_ARRAY).find(|array| array.number(2, 2) == device.number(4, 2));
        let usage = array.and_then(|array| array.number(5, 1));
        !usage.is_some_and(|usage| OTHER_USES.contains(&usage)) && device.number(0x12, 1) != Some(FLASH_DEVICE)
    };
    let devices = Vec::from_iter(of_kind(MEMORY_DEVICE).filter(is_main_memory));
    let locators = Vec::from_iter(devices.iter().map(|device| device.text(0x10)));
    let mut slots = Slots::default();
    for (index, (device, locator)) in devices.iter().zip(&locators).enumerate() {
        let bank = device.text(0x11);
        let channel = bank.iter().chain(locator).find_map(|place| channel_in(place));
        // Many boards have a `DIMM 0` in every bank.
        let is_unique = locators.iter().filter(|other| *other == locator).count() == 1;
        let slot = match (locator, bank) {
            (Some(locator), _) if is_unique => locator.clone(),
            (Some(locator), Some(bank)) => format!("{bank} {locator}"),
            _ => format!("slot {index}"),
        };
        match device.bytes() {
            Some(0) => slots.empty.push(slot),
            bytes => slots.modules.push(MemoryModule {
                slot,
                channel,
                bytes,
                speed_mts: device.speed(0x20, 0x58),
                rated_mts: device.speed(0x15, 0x54),
                part: device.text(0x1a),
            }),
        }
    }
    slots
}

/// The channel in a location such as `branch 0 channel 1 slot 0` or `csrow 2 channel 1`.
fn edac_channel(controller: u32, location: &str) -> Option<String> {
    let words = Vec::from_iter(location.split_whitespace());
    let layers = words.chunks_exact(2).filter(|layer| ["branch", "channel"].contains(&layer[0]));
    let path = Vec::from_iter(layers.flatten().copied()).join(" ");
    path.contains("channel").then(|| format!("mc{controller} {path}"))
}

pub(super) fn of_edac(root: &SysDir) -> Vec<MemoryModule> {
    let controllers = root.join("sys/devices/system/edac/mc");
    let mut modules = Vec::new();
    for number in controllers.numbered("mc") {
        let controller = controllers.join(format!("mc{number}"));
        for prefix in ["dimm", "rank"] {
            for index in controller.numbered(prefix) {
                let dir = controller.join(format!("{prefix}{index}"));
                let Some(mib @ 1..) = dir.value::<u32>("size") else { continue };
                let label = dir.text("dimm_label").and_then(|label| stated(&label));
                modules.push(MemoryModule {
                    slot: label.unwrap_or_else(|| format!("mc{number} {prefix}{index}")),
                    channel: dir.text("dimm_location").and_then(|location| edac_channel(number, &location)),
                    bytes: Some(u64::from(mib) << 20),
                    ..MemoryModule::default()
                });
            }
        }
    }
    modules
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    /// A device of SMBIOS 2.8 in array 1, with 32 GiB as its extended size.
    fn device(size: u16, locator: &str, bank: &str) -> Vec<u8> {
        let mut fields = vec![0; 0x28];
        let words = [(0, 0x2811), (4, 1), (0x0c, size), (0x10, 0x0201), (0x15, 3200), (0x1c, 32768), (0x20, 2933)];
        for (offset, word) in words {
            fields[offset..offset + 2].copy_from_slice(&u16::to_le_bytes(word));
        }
        [fields, format!("{locator}\0{bank}\0\0").into_bytes()].concat()
    }

    fn read(path: &str, table: &[u8]) -> Slots {
        let root = FakeRoot::empty();
        root.set(path, "");
        fs::write(root.dir().join(path).path(), table).unwrap();
        of_firmware(&root.dir())
    }

    #[test]
    fn the_firmware_gives_modules_and_empty_slots_or_nothing_if_its_table_is_cut() {
        let devices = [
            device(0x7fff, "DIMM 0", "P0 CHANNEL A"),
            device(0, "DIMM 0", "P0 CHANNEL B"),
            device(8192, "ChannelC-DIMM0", "BANK 2"),
            device(0xffff, "A4", "Not Specified"),
        ];
        let table = devices.concat();
        let slots = read("sys/firmware/dmi/tables/DMI", &table);
        let found = Vec::from_iter(slots.modules.iter().map(|own| (&*own.slot, own.channel.as_deref(), own.bytes)));
        let expected = [
            ("P0 CHANNEL A DIMM 0", Some("P0 CHANNEL A"), Some(32 << 30)),
            ("ChannelC-DIMM0", Some("ChannelC"), Some(8 << 30)),
            ("A4", None, None),
        ];
        assert_eq!(found, expected);
        assert_eq!((slots.modules[0].speed_mts, slots.modules[0].rated_mts), (Some(2933), Some(3200)));
        assert_eq!(slots.empty, ["P0 CHANNEL B DIMM 0"]);
        assert_eq!(read("sys/firmware/dmi/entries/17-0/raw", &devices[2]).modules.len(), 1);
        assert!(read("sys/firmware/dmi/tables/DMI", &table[..table.len() - 9]).modules.is_empty());

        let flash_array = [MEMORY_ARRAY, 6, 1, 0, 3, 5, 0, 0];
        assert!(read("sys/firmware/dmi/tables/DMI", &[&flash_array[..], &table].concat()).modules.is_empty());
    }

    #[test]
    fn edac_gives_modules_and_ranks_with_their_channels() {
        let root = FakeRoot::empty();
        for (dir, size, location) in [
            ("mc0/dimm2", "16384", "channel 1 slot 0 "),
            ("mc0/dimm3", "0", ""),
            ("mc1/rank0", "8192", "csrow 2 channel 3"),
        ] {
            root.set(&format!("sys/devices/system/edac/mc/{dir}/size"), size);
            root.set(&format!("sys/devices/system/edac/mc/{dir}/dimm_location"), location);
        }
        root.set("sys/devices/system/edac/mc/mc0/dimm2/dimm_label", "B1");
        let modules = of_edac(&root.dir());
        let found = Vec::from_iter(modules.iter().map(|own| (&*own.slot, own.channel.as_deref(), own.bytes)));
        assert_eq!(
            found,
            [("B1", Some("mc0 channel 1"), Some(16 << 30)), ("mc1 rank0", Some("mc1 channel 3"), Some(8 << 30))]
        );
    }
}
