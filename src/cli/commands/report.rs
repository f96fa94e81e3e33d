//! `pmctop report`.

use crate::{
    base::{
        error::{Status, is_closed_pipe, with_status},
        text::printable,
        units::Nanos,
    },
    cli::{
        args::{ReportArgs, ReportFormat},
        console::warn,
        output_file::OutputFile,
        stored::{self, Stored, StoredResult},
    },
    compare::{ChangeLimit, Stretches},
    findings::Stream,
    output::{
        rack::{HostResult, RackReport},
        report::{self, Course, Page, Section},
    },
    recording::{Entry, Reader, Timeline, is_named_as_recording},
    sample::{Context, Sample},
};
use anyhow::{Context as _, Result, ensure};
use std::{
    collections::{HashMap, HashSet},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

/// A host, and the file that it came from, which names it if another host has its name.
struct FiledHost {
    host: HostResult,
    file: String,
    /// Those that it was judged by.
    limits: Vec<ChangeLimit>,
}

#[derive(Default)]
struct Gathered {
    hosts: Vec<FiledHost>,
    sections: Vec<Section>,
    /// Each file that could not be read, with the reason.
    unread: Vec<(String, String)>,
    digests: HashSet<u64>,
    is_damaged: bool,
}

/// What the monitor's samples add up to.
#[derive(Default)]
struct Samples {
    stream: Stream,
    course: Course,
    stretches: Stretches,
}

impl Samples {
    fn add(&mut self, context: Arc<Context>, sample: Sample) -> Result<()> {
        self.stream.set_context(&context)?;
        if let Some(observation) = self.stream.observe(sample.clone()) {
            self.course.add(&observation);
        }
        self.stretches.add(context, sample);
        Ok(())
    }

    /// `None` without a sample.
    fn section(self, name: &str, flaw: Option<&str>) -> Result<Option<Section>> {
        let Some(mut figures) = self.stretches.summary()? else { return Ok(None) };
        figures.flaw = flaw.map(String::from).or(figures.flaw);
        Ok(Some(report::of_recording(name, &self.course, &figures)))
    }
}

/// The results in a folder, and the folder itself for its recordings; or else the path itself.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
    let mut files = Vec::from_iter(entries.filter_map(|entry| Some(entry.ok()?.path())));
    let has_recordings = files.iter().any(|file| is_named_as_recording(file));
    files.retain(|file| file.extension().is_some_and(|own| own == "json"));
    files.sort();
    files.extend(has_recordings.then(|| path.into()));
    ensure!(!files.is_empty(), "{} is a folder with no .json or .pmc file: name the files to show", path.display());
    Ok(files)
}

/// The hosts of one sort of check. A single one is no rack.
fn of_hosts(noun: &str, mut filed: Vec<FiledHost>) -> Vec<Section> {
    let mut uses = HashMap::<String, usize>::new();
    let mut all_limits = Vec::new();
    for FiledHost { host, limits, .. } in &filed {
        *uses.entry(host.name.clone()).or_default() += 1;
        for limit in limits {
            if !all_limits.contains(limit) {
                all_limits.push(limit.clone());
            }
        }
    }
    for FiledHost { host, file, .. } in &mut filed {
        if host.name.is_empty() {
            host.name.clone_from(file);
        } else if uses[&host.name] > 1 {
            host.name = if host.result.is_ok() && file.contains(&host.name) {
                file.clone()
            } else {
                format!("{file} ({})", host.name)
            };
        }
    }
    let hosts = Vec::from_iter(filed.into_iter().map(|filed| filed.host));
    match &hosts[..] {
        [] => Vec::new(),
        [HostResult { name, result: Ok(result) }] => vec![report::of_check(name, result, &[])],
        _ => report::of_rack(noun, &RackReport::new(hosts, &all_limits)),
    }
}

impl Gathered {
    fn add_recording(&mut self, file: &str, mut reader: Reader) -> Result<()> {
        let mut samples = Samples::default();
        let mut sections = Vec::new();
        while let Some(entry) = reader.next()? {
            match entry {
                Entry::Sample(context, sample) => samples.add(context, sample)?,
                Entry::Trace(..) => {}
                Entry::Report(watch) => sections.push(report::of_watch(file, &watch)),
            }
        }
        let damage = reader.warnings();
        let flaw = match reader.has_partial_watch {
            true => Some("the file holds the samples of only a part of its watch"),
            false => (!damage.is_empty()).then_some("some of the file could not be read"),
        };
        if let Some(section) = samples.section(file, flaw)? {
            sections.push(Section { is_detail: !sections.is_empty(), ..section });
        }
        self.add_sections(file, sections, &damage)
    }

    fn add_timeline(&mut self, name: &str, mut timeline: Timeline) -> Result<()> {
        let mut samples = Samples::default();
        let mut position = None;
        while let Some(next) = timeline.next_within(position, &(0..=Nanos::MAX)) {
            position = Some(next);
            if let Some((context, sample)) = timeline.sample(next) {
                samples.add(context, sample)?;
            }
        }
        let damage = timeline.warnings();
        let flaw = (!damage.is_empty()).then_some("some of the folder could not be read");
        self.add_sections(name, Vec::from_iter(samples.section(name, flaw)?), &damage)
    }

    fn add_sections(&mut self, name: &str, mut sections: Vec<Section>, damage: &[String]) -> Result<()> {
        sections.first_mut().with_context(|| format!("{name} holds no sample"))?.doubt(damage);
        self.is_damaged |= !damage.is_empty();
        self.sections.extend(sections);
        Ok(())
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let file = path.display().to_string();
        if path.is_dir() {
            for (host, timeline) in Timeline::open(path)?.by_host() {
                let name = host.map_or(file.clone(), |host| format!("{file} ({})", printable(&host)));
                self.add_timeline(&name, timeline)?;
            }
            return Ok(());
        }
        let result = match stored::read(path)? {
            Stored::Recording(reader) => return self.add_recording(&file, *reader),
            // Copies of one result would outvote the other hosts.
            Stored::Result { digest, .. } if !self.digests.insert(digest) => {
                warn(&format!("{file} is the same as an earlier file, and counts once"));
                return Ok(());
            }
            Stored::Result { result, .. } => result,
        };
        let filed = |host, limits| FiledHost { host, file: file.clone(), limits };
        match result {
            StoredResult::Watch(watch) => self.sections.push(report::of_watch(&file, &watch)),
            StoredResult::Stat(stat) => self.sections.push(report::of_stat(&file, &stat)),
            StoredResult::Difference(both) => self.sections.push(report::of_difference(&file, &both)),
            StoredResult::Check(check, limits) => {
                let name = check.asked_as.clone().unwrap_or_else(|| check.host.name.clone());
                self.hosts.push(filed(HostResult { name, result: Ok(*check) }, limits));
            }
            StoredResult::Hosts(hosts, limits) => {
                self.hosts.extend(hosts.into_iter().map(|host| filed(host, limits.clone())))
            }
        }
        Ok(())
    }

    /// Soaks are held against soaks, and short checks against short checks. Among them, a file that cannot be read
    /// stands for a host that gave nothing.
    fn page(mut self) -> Page {
        for (file, error) in self.unread {
            match self.hosts.is_empty() {
                true => self.sections.push(Section::unread(&file, error)),
                false => {
                    let host = HostResult { name: String::new(), result: Err(error) };
                    self.hosts.push(FiledHost { host, file, limits: Vec::new() });
                }
            }
        }
        let is_soak = |filed: &FiledHost| filed.host.result.as_ref().ok().map(|result| result.soak.is_some());
        let has_soak = self.hosts.iter().any(|filed| is_soak(filed) == Some(true));
        let (soaks, checks) = self.hosts.into_iter().partition(|filed| is_soak(filed).unwrap_or(has_soak));
        Page([of_hosts("Soak", soaks), of_hosts("Check", checks), self.sections].into_iter().flatten().collect())
    }
}

pub fn run(args: &ReportArgs) -> Result<Status> {
    // `-o *.json` would put the page in the place of the first result.
    if let Some(output) = args.output.as_deref().filter(|path| path.is_file() && !args.force) {
        let name = output.display();
        ensure!(
            !stored::is_stored(output),
            "{name} is a recording or a result: choose another name, or add --force to overwrite it"
        );
    }
    let output = args.output.as_deref().map(|path| OutputFile::open(path, args.force)).transpose()?;
    let mut gathered = Gathered::default();
    for path in &args.files {
        for file in files_at(path)? {
            if let Err(error) = gathered.add(&file) {
                gathered.unread.push((file.display().to_string(), format!("{error:#}")));
            }
        }
    }
    if gathered.hosts.is_empty() && gathered.sections.is_empty() {
        let last = gathered.unread.pop().map(|(_, error)| error).unwrap_or_default();
        gathered.unread.iter().for_each(|(_, error)| warn(error));
        return Err(with_status(Status::BAD_INPUT, last));
    }
    if output.is_some() || args.format() == ReportFormat::Html {
        gathered.unread.iter().for_each(|(_, error)| warn(error));
    }
    let status = if gathered.unread.is_empty() && !gathered.is_damaged { Status::FINE } else { Status::UNMEASURABLE };
    let page = gathered.page();
    let text = if args.format() == ReportFormat::Html { page.html() } else { page.text() };
    let write = |out: &mut dyn Write| Ok(out.write_all(text.as_bytes())?);
    let written = match output {
        Some(file) => file.write(write),
        None => write(&mut io::stdout().lock()),
    };
    match written {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(status),
    }
}
