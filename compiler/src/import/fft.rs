//! Fourier transforms, which the runtime computes.

use super::complex::packed_type;
use super::{Imported, Importer, Tree};
use crate::graph::{LibraryCall, Operation, precision};
use hlojit_ir::op::FftKind;
use hlojit_ir::{Diagnostic, Instruction};
use hlojit_runtime::FftShape;

/// The longest transform along one axis. Its tables, which are made at compile time, take gigabytes.
const MAX_FFT_LENGTH: usize = 1 << 27;

impl Importer<'_> {
    pub(super) fn fft(
        &mut self,
        instruction: &Instruction,
        kind: FftKind,
        lengths: &[usize],
        operand: &Tree,
    ) -> Imported<Tree> {
        let shape = instruction.shape.leaves()[0];
        let (element, dims) = packed_type(shape);
        if dims.contains(&0) || lengths.contains(&0) {
            return Ok(self.zeros(&instruction.shape));
        }
        if let Some(length) = lengths.iter().find(|&&length| length > MAX_FFT_LENGTH) {
            let message = format!("`{}` has length {length}, and the limit is {MAX_FFT_LENGTH}", instruction.name);
            return Err(Diagnostic::unsupported(instruction.position, message));
        }
        let transform = FftShape {
            precision: precision(element),
            is_real: matches!(kind, FftKind::RealForward | FftKind::RealInverse),
            is_inverse: matches!(kind, FftKind::Inverse | FftKind::RealInverse),
            batch: shape.dims[..shape.rank() - lengths.len()].iter().product(),
            lengths: lengths.to_vec(),
        };
        let call = LibraryCall::of("fft", Operation::Fft(transform));
        let input = self.packed(operand);
        let output = self.builder.library(call.into(), &[input], &[(element, dims)])[0];
        Ok(self.unpacked(output, shape))
    }
}
