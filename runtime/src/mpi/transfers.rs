//! The transfers of the collectives, as letters.
//!
//! In a collective each member writes to every member, if only an empty letter. So nobody leaves before all have
//! come, as on threads, and a member that comes to a different operation is waited for until that is a deadlock.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::mailbox::{Awaited, Mailbox};
use super::packet::{Address, digest};
use crate::Failure;
use crate::shared::Shared;
use crate::transport::backlog::channel_capacity;
use crate::transport::{Communicator, Meeting, Message, Reduction, Routes};

/// Up to this many bytes in all, it is quicker for each member to reduce everything than to exchange letters twice.
const REDUNDANT_BYTES: usize = 16 << 10;

/// A receiver sends this many receipts for as many messages as a channel holds. A sender learns of room only through
/// them, so it may go past the channel's capacity by one such part, and never waits where a thread would not.
const RECEIPTS_PER_CAPACITY: usize = 8;

/// A device that only sends keeps packets moving this often, since the watching thread alone would fall behind.
const SENDS_PER_POLL: usize = 64;

impl Communicator for Mailbox {
    /// Letters end with the round of their run, so there is nothing to forget.
    fn begin_run(&self) {}

    unsafe fn reduce(
        &self,
        meeting: Meeting<'_>,
        reduction: Reduction,
        input: *const u8,
        output: *mut u8,
    ) -> Result<(), Failure> {
        let Meeting { site, group, .. } = meeting;
        let Reduction { elements, element_size, scatters, .. } = reduction;
        let subject = digest((site.id, group, elements, element_size, scatters));
        let (this, members) = (self.place_in(group), group.len());
        let is_sliced = !scatters && reduction.bytes() > REDUNDANT_BYTES / members;
        // The bytes of the result that a member computes.
        let part = |member: usize| {
            let slice = elements * member / members..elements * (member + 1) / members;
            let Range { start, end } = if is_sliced { slice } else { reduction.share(member, members) };
            start * element_size..end * element_size
        };

        for (member, &rank) in group.iter().enumerate() {
            // SAFETY: The input holds every part, and is not written before the letters are made.
            self.post(rank, subject, &[unsafe { Shared::new(input).slice(part(member)) }]);
        }
        let own = part(this);
        let letters = self.collect(Awaited::Data(site), subject, group.iter().map(|&rank| (rank, own.len())))?;
        let operands = letters.iter().map(|letter| letter.payload().as_ptr());
        let result = output.wrapping_add(if is_sliced { own.start } else { 0 });
        // SAFETY: The letters are aligned, and they and the output at `result` hold this member's part.
        unsafe { reduction.fold(result, operands, 0..own.len() / element_size) };
        if !is_sliced {
            return Ok(());
        }
        drop(letters);

        let others = || group.iter().copied().enumerate().filter(|&(member, _)| member != this);
        for (_, rank) in others() {
            // SAFETY: The output holds the whole result, and this part has just been written.
            self.post(rank, subject, &[unsafe { Shared::new(output).slice(own.clone()) }]);
        }
        let letters =
            self.collect(Awaited::Data(site), subject, others().map(|(member, rank)| (rank, part(member).len())))?;
        for ((member, _), letter) in others().zip(letters) {
            // SAFETY: The output holds every part, and nothing else uses it.
            unsafe { Shared::new(output).cast::<MaybeUninit<u8>>().slice_mut(part(member)) }
                .write_copy_of_slice(letter.payload());
        }
        Ok(())
    }

    fn exchange(
        &self,
        meeting: Meeting<'_>,
        routes: &dyn Routes,
        input: &[MaybeUninit<u8>],
        output: &mut [MaybeUninit<u8>],
    ) -> Result<(), Failure> {
        let Meeting { site, group, .. } = meeting;
        let subject = digest((site.id, group, input.len(), output.len()));
        let this = self.place_in(group);

        let mut parts = Vec::new();
        for (receiver, &rank) in group.iter().enumerate() {
            parts.clear();
            routes.pieces(this, receiver, &mut |piece| {
                // SAFETY: The program has computed what it sends.
                parts.push(unsafe { input[piece.source..][..piece.bytes].assume_init_ref() });
            });
            self.post(rank, subject, &parts);
        }
        let expect = |(sender, &rank)| {
            let mut bytes = 0;
            routes.pieces(sender, this, &mut |piece| bytes += piece.bytes);
            (rank, bytes)
        };
        let letters = self.collect(Awaited::Data(site), subject, group.iter().enumerate().map(expect))?;
        for (sender, letter) in letters.iter().enumerate() {
            let mut unread = letter.payload();
            routes.pieces(sender, this, &mut |piece| {
                let (data, rest) = unread.split_at(piece.bytes);
                output[piece.target..][..piece.bytes].write_copy_of_slice(data);
                unread = rest;
            });
        }
        Ok(())
    }

    fn send(&self, message: Message<'_>, input: &[MaybeUninit<u8>]) -> Result<(), Failure> {
        let Message { site, peer, bytes } = message;
        let address = Address { from: self.rank, to: peer, subject: digest(site.id), bytes };
        let capacity = channel_capacity(bytes);
        let number = self.share.job.office().round().count_sent(address);
        if number.is_multiple_of(SENDS_PER_POLL) {
            self.share.job.office().poll();
        }
        if number > capacity && is_receipted(number - capacity, bytes) {
            self.collect(Awaited::Room(site, capacity), digest(address), [(peer, 0)].into_iter())?;
        }
        // SAFETY: The program has computed what it sends.
        self.post(peer, address.subject, &[unsafe { input.assume_init_ref() }]);
        Ok(())
    }

    fn receive(&self, message: Message<'_>, output: &mut [MaybeUninit<u8>]) -> Result<(), Failure> {
        let Message { site, peer, bytes } = message;
        let address = Address { from: peer, to: self.rank, subject: digest(site.id), bytes };
        let letters = self.collect(Awaited::Data(site), address.subject, [(peer, bytes)].into_iter())?;
        output.write_copy_of_slice(letters[0].payload());
        let number = self.share.job.office().round().count_received(address);
        if is_receipted(number, bytes) {
            self.post(peer, digest(address), &[]);
        }
        Ok(())
    }
}

/// Whether the message with this number in its channel, counting from 1, is answered with a receipt.
fn is_receipted(number: usize, bytes: usize) -> bool {
    number.is_multiple_of(channel_capacity(bytes) / RECEIPTS_PER_CAPACITY)
}

impl Mailbox {
    fn place_in(&self, group: &[usize]) -> usize {
        group.iter().position(|&rank| rank == self.rank).expect("a device belongs to its group")
    }
}
