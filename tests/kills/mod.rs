//! A recorder that is killed again and again, on a disk that is sometimes full.

use crate::common::*;
use nix::sys::signal::Signal;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, SystemTime},
};

const KILLS: u32 = 200;
const MAX_SIZE: u64 = 48_000;
const KEEP: Duration = Duration::from_secs(1);

struct Seeded(u64);

impl Seeded {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }
}

/// Counts them by docs/formats.md alone.
fn whole_samples(file: &[u8]) -> usize {
    let (mut rest, mut samples) = (&file[10..], 0);
    while let Some((header, after)) = rest.split_first_chunk::<13>()
        && let Some(later) = after.get(u32::from_le_bytes(header[3..7].try_into().unwrap()) as usize..)
    {
        samples += usize::from(header[2] == 6);
        rest = later;
    }
    samples
}

/// Each with what would change if it were written to or replaced.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, [i64; 3]> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let state = |own: fs::Metadata| [own.ino() as i64, own.ctime(), own.ctime_nsec()];
    entries.map(|entry| (entry.path(), state(entry.metadata().unwrap()))).collect()
}

/// Returns the time of the last sample that it had dealt with, and whether it had said that it loses some.
fn run_and_kill(series: &Path, random: &mut Seeded) -> (Option<SystemTime>, bool) {
    // With one process, the size of a sample does not depend on the machine.
    let flags =
        format!("--dir {} -d 0.002 --max-size {MAX_SIZE}B --keep {}s --format csv", series.display(), KEEP.as_secs());
    let mut job = Job::start(&format!("$P record -p {} {flags}", std::process::id()));
    let mut printed = BufReader::new(job.0.stdout.take().unwrap());
    // Some kills hit it while it starts.
    if random.below(4) > 0 {
        printed.fill_buf().unwrap();
    }
    sleep(Duration::from_micros(random.below(20_000)));
    signal(job.pid(), Signal::SIGKILL);
    assert_eq!(job.0.wait().unwrap().code(), None, "it ended by itself");
    let mut said = String::new();
    job.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    let times = printed.lines().filter_map(|line| humantime::parse_rfc3339(line.unwrap().split(',').next()?).ok());
    (times.last(), said.contains("No space left"))
}

#[test]
#[ignore = "needs root"]
fn kills_and_a_full_disk_cost_no_whole_sample_and_no_other_file() {
    let scratch = folder();
    let path = scratch.path().display();
    let mount = format!("mount -t tmpfs -o size=512k none {path} && mkdir {path}/d && exec sleep 3600");
    let holder = Job::start(&format!("unshare -m sh -c '{mount}'"));
    let disk = PathBuf::from(format!("/proc/{}/root{path}", holder.pid()));
    let series = disk.join("d");
    eventually("the disk", || series.exists().then_some(()));

    run(&format!("$P record --dir {0}/other -n 1 -d 0.01 && echo text > {0}/d/notes", disk.display())).with_status(0);
    let (other, _) = files_in(&disk.join("other")).pop_first().unwrap();
    symlink(&other, series.join(other.file_name().unwrap())).unwrap();
    fs::copy(&other, series.join("pmctop-20200101T000000.000Z.pmc")).unwrap();
    let others = files_in(&series);

    let mut random = Seeded(24);
    let (mut checked, mut lossy) = (0, 0);
    let mut is_full = true;
    for kill in 0..KILLS {
        is_full ^= kill > 3 && random.below(if is_full { 4 } else { 10 }) == 0;
        let mut filler = File::options().create(true).append(true).open(disk.join("filler")).unwrap();
        if is_full {
            // It takes what the recorder has freed, too.
            io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        } else {
            filler.set_len(0).unwrap();
        }
        let (last_printed, lost_samples) = run_and_kill(&series, &mut random);
        let mut own = files_in(&series);
        assert!(others.iter().all(|(path, state)| own.remove(path) == Some(*state)), "kill {kill}");
        assert!(own.keys().map(|path| path.metadata().unwrap().len()).sum::<u64>() <= MAX_SIZE, "kill {kill}");

        let recordings = own.keys().filter(|path| path.extension().is_some());
        let whole: usize = recordings.map(|path| whole_samples(&fs::read(path).unwrap())).sum();
        let replayed = run(&format!("$P replay {} --format json", series.display())).with_status(0);
        assert!(
            !replayed.err.contains("damaged") && !replayed.err.contains("skipped"),
            "kill {kill}: {}",
            replayed.err
        );
        // The first is that of the other recorder.
        let reports = &replayed.lines()[1..];
        assert_eq!(reports.len(), whole, "kill {kill}");
        lossy += u32::from(lost_samples);
        if let Some(last) = last_printed.filter(|_| !lost_samples) {
            let time = |report: &serde_json::Value| humantime::parse_rfc3339(report["time"].as_str().unwrap()).unwrap();
            assert!(reports.iter().any(|report| time(report) == last), "kill {kill}");
            assert!(time(&reports[0]) + KEEP >= last, "kill {kill}");
            checked += 1;
        }
    }
    assert!(checked >= KILLS / 4 && lossy > 0, "{checked} runs had room, and {lossy} had none");
}
