//! The order in which the parts of samples and traces are stored. This is the file format: add a field or a variant
//! only at the end of its list, and never move or remove one. A renamed field keeps its place.
//!
//! A file from before a field was added gives it as zero, false, `None` or empty.

use super::wire::{Columns, FieldReader, FieldWriter, Variants, Wire, enums, structs, tables};
use crate::sample::{trace::*, *};

tables! {
    TaskSample { pid, tid, name, process_name, cpu, run_time, switches, readings, switches_unknown, cpu_unknown, sampled_slices, is_time_estimated }
    ProcessInfo { pid, user, command, cgroup, name, state, ppid, started, cpu_time, rss_bytes }
    TaskAccount { pid, tid, state, started, cpu_time, user_time, system_time, major_faults, wait_time, preemptions, lacks_threads }
}

structs! {
    Counts { enabled, running, values }
    Ticks { user, system, interrupt, idle, steal }
    ProcessTable { taken_at, processes, samples_back }

    Trace { sequence, until, tasks, events, refreshes, ending, names }
    Task { pid, tid, name, chosen, scheduling }
    Scheduling { policy, is_kernel_thread, quota, throttled, policy_number, affinity, cpuset }
    Quota { file, runtime, period }
    Throttled { count, time }
    WaitCall { site, object, is_like_lock }
    CpuRefresh { cpu, ticks, sibling_ticks, interrupts, softirqs, handlers, counts, own_interrupts, estimated, counter_interrupts, governor }
    Handler { name, count, total, longest }
}

enums! {
    // A reader skips an event whose number it does not know.
    EventKind {
        0 Switch { from, to, departure },
        1 Exit { task },
        2 Moved { task },
        3 Lost { records },
        4 Offline,
        5 Woken { task, on, waker },
        6 Blocking { wait, function, due_in, call },
        7 Migrated { task, to },
        8 TracepointsLost { records },
        9 WorkStarted { function },
        10 Called { sender, on, function },
        11 Renamed { task },
        12 Handled { name, length, is_softirq },
        13 Counted { instructions, cycles, cache_misses, page_faults },
        14 Smis { count },
        15 IdleEntered { state, exit_latency },
        16 Stack { task, departure, kernel, user },
        17 UserStack { id, functions },
        18 Ticked { late, due_in },
        19 Noise { length },
        20 ProbeLost { records },
        21 Remote { tracing, task },
    }
    // An unknown number in any other enum costs the reader that frame, and a watch counts it as lost.
    Ending {
        0 TimeUp,
        1 CommandExited { code, left_processes },
        2 CommandKilled { signal, dumped_core },
        3 ProcessExited,
        4 Interrupted,
        5 Quit,
        6 Stopped,
        7 Replaced,
        8 RefreshesUp,
        9 Other { sentence },
        10 Breach,
    }
    Policy { 0 Unknown, 1 Normal, 2 RealTime { priority }, 3 Deadline { runtime, period } }
    Waker { 0 Interrupt, 1 Task { task }, 2 Timer { delay }, 3 SoftTimer { delay, thread } }
    RemoteTracing { 0 Begun, 1 Ended, 2 TooManyCpus, 3 Refused, 4 Followed, 5 Unfollowed }
    Wait { 0 Other, 1 Clock, 2 Futex, 3 PiFutex, 4 PageFault, 5 Io, 6 Kernel }
    Departure { 0 Preempted, 1 Blocked, 2 Unrecorded }
}
