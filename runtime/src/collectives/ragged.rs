//! `ragged-all-to-all`, whose routes are data.

use std::slice;

use super::Groups;
use super::shuffle::{FixedRoutes, Pattern, exchange};
use crate::site::Site;
use crate::sync::Arc;
use crate::transport::{Exchange, Piece, Routes};
use crate::{Call, Failure, Routine, parallel};

/// The first row in the sender's input, the number of rows, and the first row in the receiver's output.
type Update = [i64; 3];

/// The sizes of a [`RaggedAllToAll`].
#[derive(Clone, Copy, Debug)]
pub struct RaggedShape {
    /// The number of rows in the input.
    pub input_rows: usize,
    /// The number of rows in the output.
    pub output_rows: usize,
    /// The size of a row.
    pub row_bytes: usize,
    /// The number of updates that each member sends, of which every member gets an equal share.
    pub updates: usize,
}

/// Lays runs of rows from the members' inputs over a copy of each member's background.
///
/// The buffers are `[input, background, updates, output]`. An update is three `i64`: the first row in
/// the input, the number of rows, and the first row in the receiver's output. The run fails if one
/// leaves either array.
#[derive(Debug)]
pub struct RaggedAllToAll {
    site: Arc<Site>,
    groups: Groups,
    shape: RaggedShape,
}

impl RaggedAllToAll {
    /// Plans the movement within each of `groups`, which list ranks in member order.
    ///
    /// # Panics
    ///
    /// Unless the groups together hold each rank from 0 to the greatest exactly once.
    pub fn new(site: Site, groups: &[Vec<usize>], shape: RaggedShape) -> Self {
        Self { site: Arc::new(site), groups: Groups::new(groups), shape }
    }

    fn check(&self, group: &[usize], updates: &[Update]) -> Result<(), Failure> {
        for (index, &[source, count, target]) in updates.iter().enumerate() {
            for (first, rows) in [(source, self.shape.input_rows), (target, self.shape.output_rows)] {
                let fits = first >= 0 && count > 0 && first as u64 + count as u64 <= rows as u64;
                if count != 0 && !fits {
                    let device = group[index / self.shape.updates];
                    return Err(Failure::RaggedRows { device, site: Site::clone(&self.site), first, count, rows });
                }
            }
        }
        Ok(())
    }
}

impl Routine for RaggedAllToAll {
    fn scratch_bytes(&self, _threads: usize) -> usize {
        self.groups.largest() * self.shape.updates * size_of::<Update>()
    }

    unsafe fn run(&self, call: Call<'_>) -> Result<(), Failure> {
        let Call { device, buffers, scratch, .. } = call;
        let (input, background, own_updates, output) = (buffers[0], buffers[1], buffers[2], buffers[3]);
        let RaggedShape { input_rows, output_rows, row_bytes, updates } = self.shape;
        let (input_bytes, output_bytes) = (input_rows * row_bytes, output_rows * row_bytes);
        // SAFETY: The caller gives two disjoint buffers of this size.
        unsafe { parallel::copy(device.workers(), output, background, output_bytes) };
        if updates == 0 {
            return Ok(());
        }

        // With everyone's updates, all members know the same routes and find the same fault in them.
        let group = self.groups.containing(device.rank());
        let gather = FixedRoutes { pattern: &Pattern::Gather, group, bytes: updates * size_of::<Update>() };
        // SAFETY: The scratch memory is aligned and has room for what the exchange fills it with.
        let table = unsafe {
            exchange(device, &self.site, group, gather.exchange(), own_updates, scratch)?;
            slice::from_raw_parts(scratch.cast::<Update>(), group.len() * updates)
        };
        self.check(group, table)?;

        let routes = RaggedRoutes { table, members: group.len(), per_pair: updates / group.len(), row_bytes };
        let rows = Exchange { routes: &routes, input_bytes, output_bytes };
        // SAFETY: The caller gives buffers of these sizes, and every piece was checked against them.
        unsafe { exchange(device, &self.site, group, rows, input, output) }
    }
}

struct RaggedRoutes<'a> {
    /// By sender and then by receiver.
    table: &'a [Update],
    members: usize,
    per_pair: usize,
    row_bytes: usize,
}

impl Routes for RaggedRoutes<'_> {
    fn pieces(&self, sender: usize, receiver: usize, visit: &mut dyn FnMut(Piece)) {
        let updates = &self.table[(sender * self.members + receiver) * self.per_pair..][..self.per_pair];
        // The offsets of an update without rows may be anything.
        for update in updates.iter().filter(|&&[_, count, _]| count != 0) {
            let [source, bytes, target] = update.map(|rows| rows as usize * self.row_bytes);
            visit(Piece { source, target, bytes });
        }
    }
}
