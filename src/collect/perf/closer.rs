//! Lets another process make the last `close` of each perf event.
//!
//! Under PREEMPT_RT that close waits for an RCU grace period. A real-time task that never sleeps starves its CPU's
//! `rcuc` thread, and then no grace period ends. A thread cannot take the wait for us, because a process does not
//! finish exiting while one of its threads waits. So the closer, a process of its own, gets a copy of each
//! descriptor. Our own close is then never the last, however we exit. On other kernels there is no closer.

use crate::{collect::process, machine::SysDir, sample::Pid};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll},
    sys::{
        signal::SigSet,
        socket::{ControlMessage, ControlMessageOwned, MsgFlags, recv, recvmsg, send, sendmsg},
        wait::waitpid,
    },
    unistd::{ForkResult, fork, setsid},
};
use perf_event::{Builder, events::Software};
use std::{
    collections::BTreeMap,
    io::{self, IoSlice, IoSliceMut, Read, Write},
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

const PERF_EVENT_IOC_DISABLE: u32 = 0x2401;
const LARGEST_DESCRIPTOR_TABLE: u64 = 65_536;
const MOST_CLOSES_AT_ONCE: usize = 64;
const FLUSH_PATIENCE_MS: u16 = 1000;
const STAND_IN_LIFETIME: Duration = Duration::from_secs(30);

// A request is one number. That of a `Hold` adds the descriptor that comes with it, or without one releases the hold.
const PROBE_REQUEST: u64 = 0;
const FLUSH_REQUEST: u64 = 1;
// A reply is one byte.
const CLOSED_SOME: u8 = 0;
const PROBE_DONE: u8 = 1;
const FLUSH_DONE: u8 = 2;

struct Closer {
    socket: UnixStream,
    pid: Pid,
}

static CLOSER: OnceLock<Closer> = OnceLock::new();
static NEXT_HOLD: AtomicU64 = AtomicU64::new(FLUSH_REQUEST + 1);

/// Starts the closer if this kernel needs one. It forks, so call it before any thread is started.
pub fn start(root: &SysDir) {
    let is_real_time = root.text("proc/sys/kernel/version").is_some_and(|version| version.contains("PREEMPT_RT"));
    let has_rcu_threads = root.text("sys/module/rcutree/parameters/use_softirq").is_some_and(|value| value == "N");
    // If it cannot be started, we close our own events as any program does.
    if (is_real_time || has_rcu_threads)
        && let Ok(closer) = spawn()
    {
        CLOSER.get_or_init(|| closer);
    }
}

fn spawn() -> io::Result<Closer> {
    let (mut ours, theirs) = UnixStream::pair()?;
    grow_descriptor_table(&ours);
    // SAFETY: there is one thread, so the child finds no lock held. It never returns from this block.
    unsafe {
        match fork()? {
            ForkResult::Parent { child } => drop(waitpid(child, None)),
            ForkResult::Child => {
                // After a second fork the closer is no child of ours, and nothing of ours waits for it.
                if let Ok(ForkResult::Child) = fork() {
                    let _ = serve(&theirs);
                }
                libc::_exit(0);
            }
        }
    }
    drop(theirs);
    let mut pid = [0; 4];
    ours.read_exact(&mut pid)?;
    Ok(Closer { socket: ours, pid: Pid::from_ne_bytes(pid) })
}

/// Once a process has threads, growing its table of descriptors waits for a grace period too.
fn grow_descriptor_table(any: &UnixStream) {
    let highest = process::raise_descriptor_limit().min(LARGEST_DESCRIPTOR_TABLE).saturating_sub(1) as RawFd;
    // SAFETY: the copy is a new descriptor that nothing else knows of.
    unsafe {
        let copy = libc::fcntl(any.as_raw_fd(), libc::F_DUPFD_CLOEXEC, highest);
        if copy >= 0 {
            libc::close(copy);
        }
    }
}

/// Moves the closer to the CPUs that the calling thread may use.
pub fn share_affinity() {
    if let Some(closer) = CLOSER.get() {
        process::pin_threads(closer.pid, &process::affinity());
    }
}

impl Closer {
    fn request(&self, number: u64, descriptor: Option<RawFd>) {
        let bytes = number.to_ne_bytes();
        let descriptors = descriptor.as_slice();
        let rights = if descriptors.is_empty() { vec![] } else { vec![ControlMessage::ScmRights(descriptors)] };
        let socket = self.socket.as_raw_fd();
        // After any other failure, the last close is ours.
        while sendmsg::<()>(socket, &[IoSlice::new(&bytes)], &rights, MsgFlags::MSG_NOSIGNAL, None) == Err(Errno::EINTR)
        {
        }
    }
}

/// The closer's copies of one group's descriptors. Declare it so that it is dropped after our own are closed.
#[derive(Debug)]
pub struct Hold(u64);

impl Hold {
    pub fn new() -> Self {
        Self(NEXT_HOLD.fetch_add(1, Ordering::Relaxed))
    }

    /// For an event that is in no group.
    pub fn of(event: &impl AsRawFd) -> Self {
        let hold = Self::new();
        hold.add(event);
        hold
    }

    /// Add the leader first.
    pub fn add(&self, event: &impl AsRawFd) {
        if let Some(closer) = CLOSER.get() {
            closer.request(self.0, Some(event.as_raw_fd()));
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(closer) = CLOSER.get() {
            closer.request(self.0, None);
        }
    }
}

/// A held group outlives our close. Call this before it, so that the next group finds the counters free.
pub fn free_counters(leader: RawFd) {
    if CLOSER.get().is_some() {
        disable(leader);
    }
}

fn disable(leader: RawFd) {
    // SAFETY: this request takes no pointer.
    unsafe { libc::ioctl(leader, PERF_EVENT_IOC_DISABLE as _, 0) };
}

/// A request whose end the closer reports.
pub struct Pending {
    closer: &'static Closer,
    /// The reply that ends it.
    done: u8,
}

impl Pending {
    /// Has the closer finish its closes, and then open and close an event that follows a task. `None` if there is no
    /// closer.
    pub fn probe() -> Option<Self> {
        Self::send(PROBE_REQUEST, PROBE_DONE)
    }

    fn send(request: u64, done: u8) -> Option<Self> {
        let closer = CLOSER.get()?;
        // Old replies prove nothing about the present.
        while let Ok(1..) = recv(closer.socket.as_raw_fd(), &mut [0; 1024], MsgFlags::MSG_DONTWAIT) {}
        closer.request(request, None);
        Some(Self { closer, done })
    }

    /// Waits for the end, and says whether the closer fell silent for `patience_ms` before that.
    pub fn stalls(&self, patience_ms: u16) -> bool {
        let mut socket = &self.closer.socket;
        loop {
            match poll(&mut [PollFd::new(socket.as_fd(), PollFlags::POLLIN)], patience_ms) {
                Ok(0) => return true,
                Err(Errno::EINTR) => continue,
                _ => {}
            }
            let mut reply = [self.done];
            if socket.read_exact(&mut reply).is_err() || reply == [self.done] {
                return false;
            }
        }
    }
}

/// Waits for the closes so far, unless they stall. Grace periods wake every CPU, which no measurement should see.
pub fn flush() {
    if let Some(pending) = Pending::send(FLUSH_REQUEST, FLUSH_DONE) {
        pending.stalls(FLUSH_PATIENCE_MS);
    }
}

// What follows runs in the closer.

/// Work that may wait for a grace period.
enum SlowWork {
    /// A group, its leader first.
    Close(Vec<OwnedFd>),
    Probe,
    Flush,
}

/// Keeps nothing of pmctop's open, so that a pipe's reader sees the end of the output when pmctop exits.
fn detach(socket: &UnixStream) -> io::Result<()> {
    SigSet::all().thread_block()?;
    setsid()?;
    nix::sys::prctl::set_name(c"pmctop-closer")?;
    std::env::set_current_dir("/")?;
    for fd in SysDir::new("/proc/self/fd").numbered("") {
        if fd as RawFd != socket.as_raw_fd() {
            // SAFETY: this process never returns to the code that owns these descriptors.
            unsafe { libc::close(fd as RawFd) };
        }
    }
    Ok(())
}

struct Request {
    number: u64,
    descriptor: Option<OwnedFd>,
}

/// `None` once pmctop has exited.
fn receive(socket: &UnixStream) -> Option<Request> {
    let mut bytes = [0; 8];
    let mut buffers = [IoSliceMut::new(&mut bytes)];
    let mut space = nix::cmsg_space!(RawFd);
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty()).ok()?;
    if message.bytes == 0 {
        return None;
    }
    let mut descriptor = None;
    for control in message.cmsgs().into_iter().flatten() {
        if let ControlMessageOwned::ScmRights(fds) = control {
            // SAFETY: the kernel has just made this descriptor for us.
            descriptor = fds.first().map(|&fd| unsafe { OwnedFd::from_raw_fd(fd) });
        }
    }
    // With our table full the descriptor is lost, and that must not read as a release.
    let was_lost = message.flags.contains(MsgFlags::MSG_CTRUNC);
    if was_lost { receive(socket) } else { Some(Request { number: u64::from_ne_bytes(bytes), descriptor }) }
}

fn release(group: Vec<OwnedFd>, queue: &mpsc::Sender<SlowWork>) {
    if let Some(leader) = group.first() {
        disable(leader.as_raw_fd());
    }
    let _ = queue.send(SlowWork::Close(group));
}

fn reply(socket: &UnixStream, reply: u8) {
    // Replies are read only during a probe, so the socket may be full.
    let _ = send(socket.as_raw_fd(), &[reply], MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL);
}

/// Closes that wait at the same time share their grace periods. One after another, those of the planner's trials
/// would keep waking every CPU for seconds after the start.
fn close_together(mut events: Vec<OwnedFd>, socket: &UnixStream) {
    while !events.is_empty() {
        let batch = events.split_off(events.len().saturating_sub(MOST_CLOSES_AT_ONCE));
        thread::scope(|scope| {
            for event in batch {
                // If no thread can be had, the event is dropped here.
                let _ = thread::Builder::new().spawn_scoped(scope, move || drop(event));
            }
        });
        reply(socket, CLOSED_SOME);
    }
}

fn do_slow_work(queue: mpsc::Receiver<SlowWork>, socket: &UnixStream) {
    // The kernel patches its code, which interrupts every CPU, when the first event that follows a task opens and
    // after the last one closes. Keeping one until pmctop has opened its own spares a round of that.
    let mut stand_in = None;
    loop {
        let patience = if stand_in.is_some() { STAND_IN_LIFETIME } else { Duration::MAX };
        let first = match queue.recv_timeout(patience) {
            Ok(work) => work,
            Err(mpsc::RecvTimeoutError::Timeout) => {
                stand_in = None;
                continue;
            }
            Err(mpsc::RecvTimeoutError::Disconnected) => return,
        };
        let mut leaders = Vec::new();
        let mut members = Vec::new();
        let mut is_probed = false;
        let mut is_flushed = false;
        for work in std::iter::once(first).chain(queue.try_iter()) {
            match work {
                SlowWork::Close(group) => {
                    let mut events = group.into_iter();
                    leaders.extend(events.next());
                    members.extend(events);
                }
                SlowWork::Probe => is_probed = true,
                SlowWork::Flush => is_flushed = true,
            }
        }
        // Members that outlived their leader would each start to count alone.
        close_together(members, socket);
        close_together(leaders, socket);
        if is_flushed {
            reply(socket, FLUSH_DONE);
        }
        if is_probed {
            stand_in = Builder::new(Software::DUMMY).build().ok();
            drop(Builder::new(Software::DUMMY).build());
            reply(socket, PROBE_DONE);
        }
    }
}

/// One thread takes requests and never waits for the kernel, so pmctop never waits for it. Another does the closing.
fn serve(mut socket: &UnixStream) -> io::Result<()> {
    detach(socket)?;
    grow_descriptor_table(socket);
    let (queue, queued) = mpsc::channel();
    thread::scope(move |scope| {
        thread::Builder::new().spawn_scoped(scope, move || do_slow_work(queued, socket))?;
        socket.write_all(&std::process::id().to_ne_bytes())?;
        let mut held = BTreeMap::<u64, Vec<OwnedFd>>::new();
        while let Some(request) = receive(socket) {
            if request.number == PROBE_REQUEST {
                let _ = queue.send(SlowWork::Probe);
            } else if request.number == FLUSH_REQUEST {
                let _ = queue.send(SlowWork::Flush);
            } else if let Some(descriptor) = request.descriptor {
                held.entry(request.number).or_default().push(descriptor);
            } else if let Some(group) = held.remove(&request.number) {
                release(group, &queue);
            }
        }
        for group in held.into_values() {
            release(group, &queue);
        }
        Ok(())
    })
}
