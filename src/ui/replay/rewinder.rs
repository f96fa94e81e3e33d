//! Plays a live screen's own past. That takes a thread of its own, so that no jump delays a sample.

use super::{player::Player, watch_seeker::Checkpoints};
use crate::{
    recording::RecentSamples,
    ui::shared::{Request, RequestQueue, RequestSender, Shared},
};
use anyhow::Result;
use std::{sync::Arc, thread};

pub struct Rewinder(RequestSender);

impl Rewinder {
    pub fn start(recent: RecentSamples, shared: Arc<Shared>) -> Result<Self> {
        let (queue, sender) = RequestQueue::new()?;
        thread::Builder::new().name("pmctop-rewind".into()).spawn(move || {
            let mut player = Player::new(recent, Arc::new(Checkpoints::new(0)));
            if let Err(error) = player.run(&shared, &queue, || {}) {
                shared.model().return_to_present();
                shared.notify(format!("The past cannot be shown: {error:#}"));
            }
        })?;
        Ok(Self(sender))
    }

    pub fn request(&self, request: Request) {
        self.0.send(request);
    }
}

impl Drop for Rewinder {
    fn drop(&mut self) {
        self.request(Request::Stop);
    }
}
