//! Reads the events of a training's entities.

use super::path_reader::{ALL_TIMES, PathReader, Sink};
use crate::pg::errors::Result;
use crate::pg::job::Job;
use crate::related::{Loader, Unsorted};
use crate::runtime::Phase;

struct Training<'a> {
    loader: &'a mut Loader,
    job: &'a Job,
    rows: u64,
}

impl Sink for Training<'_> {
    #[inline]
    fn events(&mut self) -> &mut Unsorted {
        self.loader.events()
    }

    fn tend(&mut self) -> Result<()> {
        self.rows += self.loader.events().unsettled().len() as u64;
        self.job.control.report(Phase::ReadingRows, self.rows, None);
        self.job.poll();
        let loader = &mut *self.loader;
        loader.settle();
        if loader.is_due() { self.job.run(|control| loader.tend(control)) } else { Ok(()) }
    }
}

/// Reads every path for the loader's entities: one by one if they are few and have an index, and otherwise in one scan.
pub fn load(loader: &mut Loader, job: &Job) -> Result<()> {
    let mut sink = Training { loader, job, rows: 0 };
    while let Some(path) = sink.loader.path() {
        let mut reader = PathReader::open(path)?;
        let [one, all] = reader.estimates();
        if sink.loader.entities() as f64 * one.cost < all.cost {
            let mut entity = 0;
            while entity < sink.loader.entities() {
                reader.read(Some((&Vec::from(sink.loader.key(entity)), ALL_TIMES)), &mut sink)?;
                entity += 1;
            }
        } else {
            reader.read(None, &mut sink)?;
        }
        job.run(|control| sink.loader.finish_path(control))?;
    }
    Ok(())
}
