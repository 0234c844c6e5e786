//! A call from start to end: lanes with one key combine, pass the gates, visit the table, and attend to it if need be.

use core::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::gate::{Gates, Pass, Phase};
use super::key::{self, Hash};
use super::policy;
use super::rebuild::{self, Memory, Reason};
use super::table::Table;
use super::visit::{Action, Outcome, Request, visit};
use super::work::Word;
use crate::abi::{Census, MapHeader, SlotShape};
use crate::hardware::{self, Cell, Combine, Lanes, Op, WARP, parking};
use crate::simt::failure::OutOfMemory;

/// Returns the bits of the value that the key had. For a removal they are zeros.
///
/// # Safety
/// The map is valid, its slots are those of `K` and `V`, and its tables are from that memory.
#[inline(always)]
pub unsafe fn call<K: Pod, V>(
    header: MapHeader,
    key: K,
    action: Action,
    value: u64,
    memory: impl Memory,
) -> Result<Option<u64>, OutOfMemory> {
    // SAFETY: by the contract. All accesses to the header are atomic.
    let (gates, shape) = (unsafe { Gates::of(header) }, SlotShape::of::<K, V>());
    let mut request = Request { shape, key, hash: Hash::of(shape, |index| key::word(&key, index)), action, value };
    // Lanes from different calls may be here together. No address has bits that high.
    let batch = Lanes::batch();
    let lanes = batch.matching_wide(header.address | u64::from(action.number()) << 60);

    // Of the lanes with one key, the last acts for all, as if they had come one after another.
    let peers = if action.inserts() { peers(lanes, &request) } else { Lanes(1 << hardware::lane()) };
    let has_peers = action.inserts() && lanes.ballot(peers.count() > 1).count() != 0;
    if has_peers {
        request.value = scan(lanes, peers, &request);
    }
    // SAFETY: by the contract.
    let (mut outcome, mut old) = unsafe { serve::<K, V>(lanes, gates, request, peers.through_me() == peers, memory) };
    if has_peers {
        let any_has = |wanted| lanes.ballot(outcome == wanted) & peers != Lanes(0);
        let (is_present, lacks_room, earlier) =
            (any_has(Outcome::Present), any_has(Outcome::NoRoom), peers.before_me());
        let before = lanes.shuffle_wide(request.value, earlier.last());
        old = lanes.shuffle_wide(old, peers.last());
        if earlier.count() != 0 {
            old = if is_present { combine(&request, old, before) } else { before };
        }
        if lacks_room {
            outcome = Outcome::NoRoom;
        } else if is_present || earlier.count() != 0 {
            outcome = Outcome::Present;
        }
    }
    batch.sync();
    match outcome {
        // Relaxed: the lanes have acquired it from the gate that they found shut.
        Outcome::NoRoom => Err(OutOfMemory { size: Word::Refused.of(gates).load(Relaxed) as usize }),
        _ => Ok(matches!(outcome, Outcome::Present | Outcome::Removed).then_some(old)),
    }
}

/// Collective: the lanes that have the caller's key.
#[inline(always)]
fn peers<K: Pod>(lanes: Lanes, request: &Request<K>) -> Lanes {
    let alike = lanes.matching(request.hash.home());
    if lanes.ballot(alike.count() > 1).count() == 0 {
        return alike;
    }
    (0..request.shape.key_words())
        .fold(alike, |peers, index| peers & lanes.matching_wide(key::word(&request.key, index)))
}

/// What a key's value is after the request's action with the `later` one.
#[inline(always)]
fn combine<K>(request: &Request<K>, earlier: u64, later: u64) -> u64 {
    let apply = |op: Op| match request.shape.value_bytes {
        4 => (earlier as u32).combine(op, later as u32).into(),
        _ => earlier.combine(op, later),
    };
    if let Action::Update(op) = request.action { apply(op) } else { earlier }
}

/// Collective: combines the values of the `peers` up to and with the caller.
#[inline(always)]
fn scan<K>(lanes: Lanes, peers: Lanes, request: &Request<K>) -> u64 {
    let (mut value, mut source) = (request.value, peers.before_me().last());
    while lanes.ballot(source < WARP).count() != 0 {
        // The second is the peer twice as far back.
        let (earlier, further) = (lanes.shuffle_wide(value, source), lanes.shuffle(source, source));
        if source < WARP {
            (value, source) = (combine(request, earlier, value), further);
        }
    }
    value
}

/// Collective: carries out the request of each lane that `is_pending`. Returns the outcome and the old value. Only a
/// map that is shut has no room.
///
/// # Safety
/// As for [`call`].
#[inline(always)]
unsafe fn serve<K: Pod, V>(
    lanes: Lanes,
    gates: Gates,
    mut request: Request<K>,
    mut is_pending: bool,
    memory: impl Memory,
) -> (Outcome, u64) {
    let mut answer = (Outcome::Absent, 0);
    loop {
        let pass = gates.enter(lanes);
        let (mut added, mut reason) = (Census::zeroed(), Some(Reason::Waiting));
        if pass.admits() {
            // Otherwise the compiler would make a copy of the visit for each case.
            let is_shut = Pass(hardware::afresh(pass.0 as u32).into()).phase() == Phase::Shut;
            // SAFETY: by the contract, and the lanes are inside.
            let (outcome, visit) = unsafe { visit(lanes, pass.table(), is_shut, &request, is_pending) };
            if is_pending {
                answer = (outcome, visit.old);
            }
            is_pending = outcome == Outcome::NoRoom && !is_shut;
            (added, reason) = sum_up(lanes, request.action, outcome, visit.bucket, is_pending);
        }
        gates.leave(lanes, added);
        let Some(reason) = reason else { return answer };
        let MapHeader { address, hint } = gates.header();
        let (seen, mut words) = (pass.table(), (request.hash, request.value, answer.1));
        // SAFETY: by the contract, and the lanes have left.
        let attend = || unsafe { attend::<K, V>(lanes, address, hint, seen, reason, memory) };
        parking(&mut request.key, || parking(&mut words, attend));
        (request.hash, request.value, answer.1) = words;
        if lanes.ballot(is_pending).count() == 0 {
            return answer;
        }
    }
}

/// Collective: what the lanes' visits add to the census, and why they must attend to the table, if they must.
#[inline(always)]
fn sum_up(lanes: Lanes, action: Action, outcome: Outcome, bucket: u32, needs_room: bool) -> (Census, Option<Reason>) {
    let count = |vote: bool| lanes.ballot(vote).count();
    if let Action::Remove = action {
        return (Census { used: 0, removed: count(outcome == Outcome::Removed) }, None);
    } else if !action.inserts() {
        return (Census::zeroed(), None);
    }
    let (used, revived) = (count(outcome == Outcome::Inserted), count(outcome == Outcome::Revived));
    let is_watched = count(outcome == Outcome::Inserted && policy::is_watched(bucket)) != 0;
    let reason = if count(needs_room) != 0 { Some(Reason::NoRoom) } else { is_watched.then_some(Reason::Watching) };
    (Census { used, removed: revived.wrapping_neg() }, reason)
}

/// The one copy of [`rebuild::attend`] for a kind of map. The header comes in two parts, so that it is passed in
/// registers.
///
/// # Safety
/// As for that, and for [`call`].
#[cold]
#[inline(never)]
unsafe fn attend<K, V>(lanes: Lanes, address: u64, hint: u64, seen: Table, reason: Reason, memory: impl Memory) {
    // SAFETY: by the contract.
    unsafe {
        rebuild::attend(lanes, Gates::of(MapHeader { address, hint }), SlotShape::of::<K, V>(), seen, reason, memory)
    }
}
