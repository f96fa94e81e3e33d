//! Scripts the traces of several CPUs, with tasks that wake and preempt one another.

use super::*;

pub const LOW: Pid = 31;
pub const MIDDLE: Pid = 32;
pub const HOG: Pid = 33;
pub const KTIMERS: Pid = 34;
pub const IRQ: Pid = 35;
pub const KWORKER: Pid = 36;
pub const HELPER: Pid = 37;
pub const NAMESAKE: Pid = 38;

pub fn under(policy: Policy, policy_number: u32) -> Scheduling {
    Scheduling { policy, policy_number: Some(policy_number), ..Scheduling::default() }
}

pub fn fifo(priority: u32) -> Scheduling {
    under(Policy::RealTime { priority }, 1)
}

pub fn ordinary() -> Scheduling {
    under(Policy::Normal, 0)
}

pub fn of_kernel(scheduling: Scheduling) -> Scheduling {
    Scheduling { is_kernel_thread: true, affinity: Some(CpuSet::one(3)), ..scheduling }
}

/// A paced loop under SCHED_FIFO 80 on the last of four CPUs, which is due at 50 ms. Events go to the CPU `on`.
pub struct Machine {
    pub scene: Scene,
    pub on: CpuId,
}

impl Machine {
    pub fn new() -> Self {
        let mut scene = Scene::paced();
        scene.setup.system.online = (0..4).collect();
        scene.scheduling.extend([
            (LOOP, fifo(80)),
            (LOW, fifo(10)),
            (MIDDLE, fifo(20)),
            (HOG, fifo(50)),
            (KTIMERS, of_kernel(fifo(1))),
            (IRQ, of_kernel(fifo(50))),
            (KWORKER, of_kernel(ordinary())),
        ]);
        Self { scene, on: 3 }
    }

    pub fn with(mut self, tid: Pid, scheduling: Scheduling) -> Self {
        self.scene.scheduling.insert(tid, scheduling);
        self
    }

    pub fn index(&mut self, tid: Pid) -> u32 {
        let index = self.scene.index(tid);
        let names =
            ["low", "middle", "hog", "ktimers/N", "irq/41-can0", "kworker/3:1", "pmctop-symbols", "pmctop-test"];
        if let Some(name) = tid.checked_sub(LOW).and_then(|place| names.get(place as usize)) {
            self.scene.trace.tasks[index as usize].name = (*name).into();
        }
        index
    }

    pub fn on(&mut self, cpu: CpuId) -> &mut Self {
        self.on = cpu;
        self
    }

    pub fn note(&mut self, ms: Nanos, what: EventKind) -> &mut Self {
        self.scene.trace.events.push(Event { at: ms * MS, cpu: self.on, what });
        self
    }

    pub fn trace(&mut self, ms: Nanos, cpu: CpuId) -> &mut Self {
        let task = Some(self.index(LOW));
        self.on(cpu).note(ms, EventKind::Remote { tracing: RemoteTracing::Begun, task })
    }

    /// The switches of a task on cpu1 are recorded, and no others.
    pub fn follow(&mut self, ms: Nanos, tid: Pid) -> &mut Self {
        let task = Some(self.index(tid));
        self.on(1).note(ms, EventKind::Remote { tracing: RemoteTracing::Followed, task })
    }

    pub fn switch(&mut self, ms: Nanos, from: Pid, departure: Departure, to: Pid) -> &mut Self {
        let what = EventKind::Switch { from: self.index(from), to: self.index(to), departure };
        self.note(ms, what)
    }

    /// From the CPU that has the events so far. Those that follow go to the woken task's.
    pub fn wake(&mut self, ms: Nanos, tid: Pid, cpu: CpuId, waker: Waker) -> &mut Self {
        let what = EventKind::Woken { task: self.index(tid), on: self.on, waker };
        self.on(cpu).note(ms, what)
    }

    pub fn wake_by(&mut self, ms: Nanos, tid: Pid, cpu: CpuId, waker: Pid) -> &mut Self {
        let task = self.index(waker);
        self.wake(ms, tid, cpu, Waker::Task { task })
    }

    /// The loop runs at 50 ms, and blocks on a lock at 51.
    pub fn lock(&mut self, wait: Wait) -> &mut Self {
        let call = Some(WaitCall { is_like_lock: wait == Wait::Futex, ..WaitCall::default() });
        self.scene.tick(50);
        self.on(3)
            .note(51, EventKind::Blocking { wait, function: 0, due_in: None, call })
            .switch(51, LOOP, Blocked, IDLE)
    }

    /// The loop gets the lock, and ends its run.
    pub fn unlock(&mut self, ms: Nanos, holder: Pid) -> &mut Self {
        self.wake_by(ms, LOOP, 3, holder).switch(ms, IDLE, Preempted, LOOP).scene.block(ms + 1, Wait::Clock, None);
        self
    }

    /// The holder runs on cpu1, and the hog takes that for 150 ms.
    pub fn invert(&mut self, wait: Wait) -> &mut Self {
        self.on(1).switch(46, IDLE, Preempted, LOW).switch(48, LOW, Preempted, HOG).lock(wait);
        self.on(1).switch(201, HOG, Blocked, LOW).unlock(203, LOW)
    }

    /// The hog keeps the thread that has the loop's timer off a CPU for 100 ms.
    pub fn starve_timer(&mut self, cpu: CpuId) -> &mut Self {
        self.on(cpu).switch(45, IDLE, Preempted, HOG).wake(50, KTIMERS, cpu, Waker::Interrupt);
        let waker = Waker::SoftTimer { delay: 101 * MS, thread: Some(self.index(KTIMERS)) };
        self.switch(150, HOG, Blocked, KTIMERS).wake(151, LOOP, 3, waker);
        self.switch(151, if cpu == 3 { KTIMERS } else { IDLE }, Preempted, LOOP).scene.block(152, Wait::Clock, None);
        self
    }

    /// The loop is woken on time, and waits for its CPU for 100 ms.
    pub fn intrude(&mut self, tid: Pid) -> &mut Self {
        self.switch(45, IDLE, Preempted, tid).wake(50, LOOP, 3, Waker::Timer { delay: 0 });
        self.switch(150, tid, Blocked, LOOP).scene.block(151, Wait::Clock, None);
        self
    }

    pub fn spike(&self) -> SpikeReport {
        let cpus = self.scene.watch(400).report().cpus;
        cpus.into_iter().flat_map(|cpu| cpu.spikes).find(|spike| !spike.open).unwrap()
    }

    pub fn fix(&self) -> (String, Option<String>) {
        let spike = self.spike();
        (spike.fix.unwrap(), spike.command)
    }

    pub fn command(&self) -> Option<String> {
        self.spike().command
    }
}
