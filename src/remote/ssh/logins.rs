//! Lets a few connections log in at a time.

use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

/// By default sshd, as on a jump host, starts to drop connections when 10 have yet to log in.
const MOST_AT_ONCE: usize = 8;
/// A login that takes longer no longer counts, so that hosts which do not answer cannot hold up the rest.
pub const LONGEST_TURN: Duration = Duration::from_secs(2);

pub struct Logins {
    longest_turn: Duration,
    /// When each turn began, the oldest first.
    turns: Mutex<Vec<Instant>>,
    turn_ended: Condvar,
}

/// The right to log in, until it is dropped.
pub struct Turn<'a> {
    logins: &'a Logins,
    began: Instant,
}

impl Logins {
    pub fn new(longest_turn: Duration) -> Self {
        Self { longest_turn, turns: Mutex::default(), turn_ended: Condvar::new() }
    }

    pub fn wait_for_turn(&self) -> Turn<'_> {
        let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            turns.retain(|began| began.elapsed() < self.longest_turn);
            if turns.len() < MOST_AT_ONCE {
                let began = Instant::now();
                turns.push(began);
                return Turn { logins: self, began };
            }
            let rest = self.longest_turn.saturating_sub(turns[0].elapsed());
            turns = self.turn_ended.wait_timeout(turns, rest).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turns = self.logins.turns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(own) = turns.iter().position(|&began| began == self.began) {
            turns.remove(own);
        }
        self.logins.turn_ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::thread;

    #[test]
    fn a_ninth_waits_until_a_login_ends() {
        let logins = Logins::new(Duration::from_secs(3600));
        let mut turns = Vec::from_iter((0..MOST_AT_ONCE).map(|_| logins.wait_for_turn()));
        thread::scope(|scope| {
            let ninth = scope.spawn(|| logins.wait_for_turn().began);
            thread::sleep(Duration::from_millis(20));
            let ended = Instant::now();
            turns.pop();
            assert!(ninth.join().unwrap() >= ended);
        });
    }

    #[test]
    fn logins_that_hang_make_way() {
        let longest_turn = Duration::from_millis(20);
        let logins = Logins::new(longest_turn);
        let turns = Vec::from_iter((0..=MOST_AT_ONCE).map(|_| logins.wait_for_turn()));
        assert!(turns[MOST_AT_ONCE].began >= turns[0].began + longest_turn);
    }
}
