//! Names addresses of the kernel and of any process. A call can take seconds, so it belongs on no sampling path.

pub use super::messages::Owner;
use super::{
    caller_rule::CallerRule,
    helper,
    kernel::KernelNames,
    mapping::{FileId, Mapping},
    messages::{self, Function, Name, Question},
};
use crate::{
    base::units::{Nanos, SECOND},
    collect::clock,
    machine::SysDir,
    profile::frame::{Frame, Mode},
    sample::Pid,
};
use serde::de::DeserializeOwned;
use std::{
    collections::HashMap,
    ffi::OsStr,
    io,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(5);
const TRY_AGAIN_AFTER: Nanos = 60 * SECOND;

/// What made the helper crash or hang.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Obstacle {
    Process(Pid),
    File(FileId),
}

/// The helper, and the kernel's list, are started when first needed.
#[derive(Default)]
pub struct Symbolizer {
    helper: Option<UnixStream>,
    /// With the time at which each was met.
    obstacles: HashMap<Obstacle, Nanos>,
    kernel: Option<KernelNames>,
}

/// The helper ends when the other end of its socket closes, or by its own alarm.
fn start_helper() -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(PATIENCE))?;
    ours.set_write_timeout(Some(PATIENCE))?;
    let mut child = Command::new("/proc/self/exe")
        .arg0(OsStr::from_bytes(helper::NAME.to_bytes()))
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    thread::Builder::new().name("pmctop-reap".into()).spawn(move || child.wait())?;
    Ok(ours)
}

impl Symbolizer {
    /// After a failure, the next question goes to a new helper.
    fn exchange<T: DeserializeOwned>(&mut self, question: &Question) -> io::Result<T> {
        let helper = self.helper.take().map_or_else(start_helper, Ok)?;
        messages::send(&helper, question)?;
        let answer = messages::receive(&helper)?;
        self.helper = Some(helper);
        Ok(answer)
    }

    fn ask<T: DeserializeOwned>(&mut self, question: &Question, about: Obstacle) -> Option<T> {
        let now = clock::now();
        self.obstacles.retain(|_, met| now < *met + TRY_AGAIN_AFTER);
        if self.obstacles.contains_key(&about) {
            return None;
        }
        let mut answer = self.exchange(question);
        // The helper may have died of something else. A hang is not tried twice.
        if answer.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::WouldBlock) {
            answer = self.exchange(question);
        }
        answer.inspect_err(|_| _ = self.obstacles.insert(about, now)).ok()
    }

    /// The code that a process has mapped now. None if it is gone, stuck, or not this user's to look into.
    pub fn mappings(&mut self, owner: Owner) -> Vec<Mapping> {
        self.ask(&Question::Mappings(owner), Obstacle::Process(owner.pid)).unwrap_or_default()
    }

    /// One frame for each of these addresses in one mapping. For a return address, give the address before it.
    pub fn user_frames(&mut self, owner: Owner, mapping: &Mapping, addresses: &[u64]) -> Vec<Arc<Frame>> {
        let about = if mapping.file.inode == 0 { Obstacle::Process(owner.pid) } else { Obstacle::File(mapping.file) };
        let question = Question::Names { owner, mapping: mapping.clone(), addresses: addresses.to_vec() };
        let mut functions = self.ask::<Vec<Function>>(&question, about).unwrap_or_default().into_iter();
        let module = mapping.module();
        let frame = |&address| {
            let Function { name, lacks_frame_pointer } = functions.next().unwrap_or_default();
            let mut frame = match name {
                Name::Symbol(name) => Frame::function(&name, &module, Mode::User),
                Name::Compiled(name) => Frame::function(&name, "[jit]", Mode::User),
                Name::Offset(offset) => Frame::at_offset(&module, offset),
                Name::Unknown if mapping.is_anonymous() => Frame::anywhere_in(&module, Mode::User),
                Name::Unknown => Frame::at_offset(&module, mapping.file_offset(address)),
            };
            Arc::make_mut(&mut frame).hides_caller = lacks_frame_pointer;
            frame
        };
        addresses.iter().map(frame).collect()
    }

    pub fn caller_rule(&mut self, owner: Owner, mapping: &Mapping, address: u64) -> CallerRule {
        if mapping.is_anonymous() {
            return CallerRule::BY_FRAME_POINTER;
        }
        let question = Question::CallerRule { owner, mapping: mapping.clone(), address };
        self.ask::<Option<_>>(&question, Obstacle::File(mapping.file)).flatten().unwrap_or(CallerRule::BY_FRAME_POINTER)
    }

    /// Give one `now` for the addresses that you name together: new modules are looked for each time that it changes.
    pub fn kernel_frame(&mut self, address: u64, now: Nanos) -> Arc<Frame> {
        self.kernel.get_or_insert_with(|| KernelNames::read(SysDir::live(), now)).frame_at(address, now)
    }
}
