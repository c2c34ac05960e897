//! `ragged-all-to-all`, whose routes are data.

use super::Groups;
use super::shuffle::{FixedRoutes, Pattern, exchange};
use crate::shared::Shared;
use crate::site::Site;
use crate::sync::Arc;
use crate::transport::{Piece, Routes};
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
        let RaggedShape { input_rows, output_rows, row_bytes, updates } = self.shape;
        let (device, buffers) = (call.device, Shared::each(call.buffers));
        let group = self.groups.containing(device.rank());
        let gather = FixedRoutes { pattern: &Pattern::Gather, group, bytes: updates * size_of::<Update>() };
        // SAFETY: The caller gives buffers of these sizes. The output and the scratch memory overlap no other.
        let (input, background, own_updates, output, table) = unsafe {
            (
                buffers[0].cast().slice(0..input_rows * row_bytes),
                buffers[1].cast().slice(0..output_rows * row_bytes),
                buffers[2].cast().slice(0..gather.bytes),
                buffers[3].cast().slice_mut(0..output_rows * row_bytes),
                Shared::new(call.scratch).cast().slice_mut(0..gather.output_bytes()),
            )
        };
        parallel::copy(device.workers(), output, background);
        if updates == 0 {
            return Ok(());
        }

        // With everyone's updates, all members know the same routes and find the same fault in them.
        exchange(device, &self.site, group, &gather, own_updates, table)?;
        // SAFETY: The gather has filled the whole table.
        let table = bytemuck::cast_slice(unsafe { table.assume_init_ref() });
        self.check(group, table)?;

        let routes = RaggedRoutes { table, members: group.len(), per_pair: updates / group.len(), row_bytes };
        exchange(device, &self.site, group, &routes, input, output)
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
