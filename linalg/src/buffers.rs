//! Turns the bytes of a batch into the typed slices of one matrix.

use std::iter::Zip;
use std::slice::{Iter, IterMut};

use bytemuck::Pod;

/// Hands out the inputs and the outputs of one matrix, each in the order that its [`Op`](crate::Op) lists.
pub(crate) struct Buffers<'a, 'b> {
    /// The matrix's place in the batch.
    pub index: usize,
    /// Each with the bytes that one matrix takes in it.
    pub inputs: Zip<Iter<'a, &'a [u8]>, Iter<'a, usize>>,
    pub outputs: Zip<IterMut<'a, &'b mut [u8]>, Iter<'a, usize>>,
}

impl<'a> Buffers<'a, '_> {
    pub fn input<T: Pod>(&mut self) -> &'a [T] {
        let (buffer, &bytes) = self.inputs.next().expect("the op lists this input");
        // An empty buffer need not be aligned.
        if bytes == 0 { &[] } else { bytemuck::cast_slice(&buffer[self.index * bytes..][..bytes]) }
    }

    pub fn output<T: Pod>(&mut self) -> &'a mut [T] {
        let (buffer, &bytes) = self.outputs.next().expect("the op lists this output");
        if bytes == 0 { &mut [] } else { bytemuck::cast_slice_mut(&mut buffer[self.index * bytes..][..bytes]) }
    }

    /// The next output, as a copy of the next input.
    pub fn copy<T: Pod>(&mut self) -> &'a mut [T] {
        let output = self.output();
        output.copy_from_slice(self.input());
        output
    }

    /// Writes `info` to the next output.
    pub fn report(&mut self, info: i32) {
        self.output()[0] = info;
    }
}
