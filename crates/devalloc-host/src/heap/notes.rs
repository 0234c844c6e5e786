//! Checked mode's notes on blocks, and the leak report that they give.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use devalloc::__internal::{CHECKED, FileName, Life, Note, Use};

use super::Snapshot;
use crate::Site;
use crate::backend::Backend;
use crate::error::Digits;

/// The live blocks that one line allocated.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Leak {
    /// The line. `None` for collections such as `Vec`, which hide their caller, and for every block
    /// without the `checked` feature.
    pub site: Option<Site>,
    /// How many blocks there are.
    pub blocks: u64,
    /// The bytes that were asked for; without `checked`, the bytes that the blocks take up.
    pub bytes: u64,
}

/// A block that has a note.
#[derive(Clone, Copy)]
pub(super) struct Noted {
    pub address: u64,
    /// The bytes of its slot or run.
    pub room: u64,
    pub note: Note,
    file: FileName,
}

impl Noted {
    pub fn site(&self, backend: &dyn Backend) -> Option<Site> {
        Site::read(backend, self.file.address(), self.file.bytes(), self.note.line())
            .filter(|site| !site.is_in("src/front/allocator.rs"))
    }
}

impl Snapshot {
    /// The blocks that start in a slab, by address. There are none without the `checked` feature.
    pub(super) fn noted(&self, slab: u32) -> impl Iterator<Item = Noted> {
        let geometry = self.geometry();
        let (room, places) = match self.usage(slab) {
            Use::Slots { class, .. } if CHECKED && class.0 < geometry.classes => {
                (class.size().into(), self.class(class).slots)
            }
            Use::Run { slabs } if CHECKED => (geometry.bytes(slabs), 1),
            _ => (0, 0),
        };
        (0..u64::from(places)).filter_map(move |place| {
            let position = geometry.note(slab, (place * room) as u32);
            let (note, file) = (Note(self.wide(position)), FileName(self.wide(position + 2)));
            (note.life() != Life::None).then(|| Noted {
                address: geometry.address(slab) + place * room,
                room,
                note,
                file,
            })
        })
    }

    /// How many of the blocks that start in a slab are freed, but wait in quarantine.
    pub(super) fn quarantined(&self, slab: u32) -> u32 {
        self.noted(slab).filter(|block| block.note.life() == Life::Quarantined).count() as u32
    }

    pub(super) fn leaks(&self, backend: &dyn Backend) -> Vec<Leak> {
        if !CHECKED {
            let stats = self.stats();
            let all = Leak { site: None, blocks: stats.live_blocks, bytes: stats.live_bytes };
            return Vec::from_iter((all.blocks > 0).then_some(all));
        }
        // Each module has its own copy of a file's name, and each copy is read once.
        let (mut sites, mut totals) = (BTreeMap::new(), BTreeMap::<_, (u64, u64)>::new());
        for block in (0..self.recorded).flat_map(|slab| self.noted(slab)) {
            if block.note.life() == Life::Live {
                let site = sites.entry((block.file, block.note.line())).or_insert_with(|| block.site(backend));
                let (blocks, bytes) = totals.entry(site.clone()).or_default();
                (*blocks, *bytes) = (*blocks + 1, *bytes + block.note.size());
            }
        }
        let mut leaks: Vec<_> =
            totals.into_iter().map(|(site, (blocks, bytes))| Leak { site, blocks, bytes }).collect();
        leaks.sort_by_key(|leak| Reverse(leak.bytes));
        leaks
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.blocks == 1 { "" } else { "s" };
        write!(f, "{} bytes in {} block{plural}, {}", Digits(self.bytes), Digits(self.blocks), Origin(&self.site))
    }
}

/// Says where a block was allocated.
pub(super) struct Origin<'a>(pub &'a Option<Site>);

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(site) => write!(f, "allocated at {site}"),
            None if CHECKED => write!(f, "allocated by a collection such as `Vec`"),
            None => write!(f, "allocated at lines that only the `checked` feature records"),
        }
    }
}
