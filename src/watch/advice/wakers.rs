//! What to do about a delay that a trail has followed to a waker.

use super::{
    case::{Case, names_of},
    remedy::Remedy,
    rivals::Contest,
};
use crate::{
    machine::CpuSet,
    watch::trail::{End, Link, Lock, Rival, Step, Trail, Untraced},
};

/// `None` if the trail adds nothing to what the spike's parts say.
pub fn remedy(case: &Case, trail: &Trail) -> Option<Remedy> {
    let (first, last) = (trail.steps.first()?, trail.steps.last()?);
    let local_timer = keep_timer_local(case, first);
    if let Some((last, rival)) = trail.preemption() {
        let remedy = Remedy::either(local_timer, Some(for_preempted(case, trail, last, rival)))?;
        let avoids_thread = first.link == Link::Timer && case.thread().scheduling.is_real_time();
        let remark = "A real-time thread that sleeps in clock_nanosleep needs no kernel thread to wake it.";
        return Some(if avoids_thread { remedy.and(remark) } else { remedy });
    }
    let [thread, waker] = names_of([case.thread(), &last.task]);
    let holds_lock = matches!(last.link, Link::Lock(_));
    let text = match trail.end {
        End::Untraced { why: Untraced::HandsOff, cpu } => {
            // A workload is not followed onto the CPUs that the flag names.
            let left_out = if case.setup.limits.follows_workload { case.all_watched() } else { CpuSet::default() };
            let others = case.setup.system.hands_off.without(&left_out).without(&CpuSet::one(cpu));
            let others = if others.is_empty() { "none".into() } else { others.to_string() };
            format!("To see what {waker} did on cpu{cpu}, watch with --hands-off {others}.")
        }
        End::Untraced { why: Untraced::NotYet, .. }
            if local_timer.is_some() || case.parties.exited.contains(&last.task.tid) =>
        {
            return local_timer;
        }
        End::Untraced { why: Untraced::NotYet, .. }
            if !case.thread().chosen && !case.thread().scheduling.is_real_time() =>
        {
            format!("Name {thread} with -p or --thread, so that its wakers are followed onto other CPUs.")
        }
        End::Untraced { why: Untraced::NotYet, cpu } => format!(
            "Watch for longer: cpu{cpu} is traced once {waker} has woken a task from there, so the next such delay is \
             followed."
        ),
        _ if last.task.is_kernel_thread() || case.is_ours(&last.task) => return local_timer,
        End::Running if holds_lock => format!("Shorten the work that {waker} does while it holds the lock."),
        End::Running => {
            format!("Make {waker} do less before it wakes the next task, or let {thread} go on without it.")
        }
        End::Timer | End::Interrupt if holds_lock => {
            format!("Have {waker} release the lock before it sleeps or does I/O.")
        }
        _ => return local_timer,
    };
    Some(Remedy::new(text))
}

/// The kernel can give a timer to any housekeeping CPU, so this mends what a priority for one CPU's thread may not.
fn keep_timer_local(case: &Case, first: &Step) -> Option<Remedy> {
    let was_moved = first.link == Link::Timer && first.cpu != case.cpu && case.setup.system.migrates_timers;
    let action = format!("Keep the timer on cpu{}, so that it does not need {}", case.cpu, first.task.name);
    was_moved.then(|| Remedy::run(&action, "sysctl kernel.timer_migration=0".into()))
}

fn for_preempted(case: &Case, trail: &Trail, last: &Step, rival: &Rival) -> Remedy {
    let (thread, waker) = (case.thread(), &last.task);
    let contest = |task, leaves_room| Contest { case, task, leaves_room, rivals: &last.rivals, worst: rival }.remedy();
    if trail.passes_priority_on() {
        let [holder, waiter] = names_of([waker, thread]);
        let reason = format!("The lock gives {holder} the priority of {waiter} already.");
        return contest(thread, case.leaves_room).after(&reason);
    }
    let is_inversion = trail.is_inversion(thread);
    let plain_locks = trail.steps.iter().filter(|step| step.link == Link::Lock(Lock::Plain));
    let holders: Vec<String> = plain_locks.map(|step| trail.name_of(thread, &step.task)).collect();
    let inheritance = format!(
        "the mutex that {} held the protocol PTHREAD_PRIO_INHERIT, with pthread_mutexattr_setprotocol.",
        holders.join(" and the one that ")
    );
    // Only a chain of locks passes a priority on to its end.
    if is_inversion && trail.steps.iter().all(|step| matches!(step.link, Link::Lock(_))) {
        return Remedy::new(format!("Give {inheritance}"));
    }
    let remedy = contest(waker, last.is_known_to_sleep || waker.is_kernel_thread());
    if is_inversion && !holders.is_empty() { remedy.and(&format!("Also give {inheritance}")) } else { remedy }
}
