//! Models of the global heap, by protocol. Each answer is checked as it comes, and the invariants at the end.

mod bitmaps;
mod claims;
mod cursors;
mod driver;
mod leftovers;
mod long_spans;
#[cfg(feature = "checked")]
mod quarantine;
mod reclaiming;
mod resizing;
mod slots;
mod spans;
mod summaries;
