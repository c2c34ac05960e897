//! The description of a batch of matrix products, and its simplest equivalent form.

use crate::precision::Precision;

/// An axis along which independent products are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BatchAxis {
    /// The number of products.
    pub size: usize,
    /// The elements of the left operand from one product to the next.
    pub lhs_stride: usize,
    /// The elements of the right operand from one product to the next.
    pub rhs_stride: usize,
}

/// A batch of products of an `m` by `k` matrix and a `k` by `n` matrix.
///
/// Every size is at least 1. Strides count elements and may be anything, 0 included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MatmulShape {
    /// The type of the operands, the sums and the result.
    pub precision: Precision,
    /// The batch axes, outermost first.
    pub batch: Vec<BatchAxis>,
    /// The rows of the result.
    pub m: usize,
    /// The columns of the result.
    pub n: usize,
    /// The terms of each sum.
    pub k: usize,
    /// The strides of the left operand along `m` and along `k`.
    pub lhs_strides: [usize; 2],
    /// The strides of the right operand along `k` and along `n`.
    pub rhs_strides: [usize; 2],
}

impl MatmulShape {
    /// Merges batch axes with each other and into the matrices, where the strides allow it.
    pub(super) fn simplified(mut self) -> Self {
        assert!(self.products() > 0 && self.m > 0 && self.n > 0 && self.k > 0, "empty product: {self:?}");
        self.batch.retain(|axis| axis.size > 1);
        self.batch.dedup_by(|inner, outer| {
            let continues =
                outer.lhs_stride == inner.size * inner.lhs_stride && outer.rhs_stride == inner.size * inner.rhs_stride;
            if continues {
                *outer = BatchAxis { size: outer.size * inner.size, ..*inner };
            }
            continues
        });
        while let Some(&BatchAxis { size, lhs_stride, rhs_stride }) = self.batch.last() {
            let absorbed =
                (self.m == 1 && lhs_stride == 0 && absorb(&mut self.n, &mut self.rhs_strides[1], size, rhs_stride))
                    || (rhs_stride == 0 && absorb(&mut self.m, &mut self.lhs_strides[0], size, lhs_stride));
            if !absorbed {
                break;
            }
            self.batch.pop();
        }
        self
    }

    /// The number of products.
    pub(super) fn products(&self) -> usize {
        self.batch.iter().map(|axis| axis.size).product()
    }
}

/// Extends an axis by an outer one, if one stride can serve both.
fn absorb(size: &mut usize, stride: &mut usize, outer_size: usize, outer_stride: usize) -> bool {
    if *size == 1 {
        *stride = outer_stride;
    }
    let continues = outer_stride == *size * *stride;
    if continues {
        *size *= outer_size;
    }
    continues
}
