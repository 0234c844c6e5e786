//! The OS thread that works through the CPU device's queue, so that launches do not block.

use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};

use super::runner::Runner;
use crate::report::{Error, Result};

type Job = Box<dyn FnOnce(&mut Runner) -> Result<()> + Send>;

pub struct Worker {
    jobs: Option<mpsc::Sender<Job>>,
    thread: Option<JoinHandle<()>>,
    /// Why a job failed. Like a fault on a GPU, that is final: lists may have been left unmerged.
    broken: Arc<OnceLock<String>>,
}

impl Worker {
    pub fn start(seed: Option<u64>) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let broken = Arc::new(OnceLock::new());
        let cause = broken.clone();
        let thread = thread::Builder::new().name("devalloc".into()).spawn(move || {
            let mut runner = Runner::new(seed);
            for job in queue {
                if cause.get().is_none()
                    && let Err(error) = job(&mut runner)
                {
                    cause.get_or_init(|| error.to_string());
                }
            }
        });
        let cure = "Raise the limit on threads, or use fewer devices at a time";
        let thread =
            thread.map_err(|error| Error::System(format!("cannot start the CPU device's thread: {error}. {cure}")))?;
        Ok(Self { jobs: Some(jobs), thread: Some(thread), broken })
    }

    pub fn submit(&self, job: impl FnOnce(&mut Runner) -> Result<()> + Send + 'static) {
        // If the thread is gone, `finish` says so.
        let _ = self.jobs.as_ref().map(|jobs| jobs.send(Box::new(job)));
    }

    /// Waits for the jobs submitted so far.
    pub fn finish(&self) -> Result<()> {
        let (sender, done) = mpsc::channel();
        self.submit(move |_| {
            // The receiver waits below.
            let _ = sender.send(());
            Ok(())
        });
        done.recv().map_err(|_| {
            let cause = self.broken.get().map_or("its thread panicked", String::as_str);
            Error::System(format!("the CPU device has stopped: {cause}. Open a new one"))
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.jobs = None;
        // A panic there has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
