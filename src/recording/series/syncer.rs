//! Gets what was written onto the disk, so that a crash of the machine does not lose it. A slow disk delays no sample.

use std::{
    fs::File,
    io,
    sync::{Arc, Weak, mpsc},
    thread,
    time::Duration,
};

/// With a short delay, one sync serves many samples.
const PAUSE: Duration = Duration::from_secs(1);

/// It holds no file open while it waits, since a deleted file would keep its room on the disk.
pub struct Syncer(mpsc::Sender<Weak<File>>);

impl Syncer {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel::<Weak<File>>();
        thread::Builder::new().name("pmctop-sync".into()).spawn(move || {
            while let Ok(first) = receiver.recv() {
                if let Some(file) = receiver.try_iter().last().unwrap_or(first).upgrade() {
                    // A disk that fails here fails a later write too, and that is reported.
                    let _ = file.sync_data();
                }
                thread::sleep(PAUSE);
            }
        })?;
        Ok(Self(sender))
    }

    /// Only the latest file is synced. Whoever closes one syncs it.
    pub fn sync_soon(&self, file: &Arc<File>) {
        let _ = self.0.send(Arc::downgrade(file));
    }
}
