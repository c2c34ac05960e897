//! The shapes that each routine takes and returns.

use super::config::Config;
use super::{Fault, Lapack};
use crate::ElementType::{self, C64, C128, F32, F64, S32};
use crate::Shape;

pub(super) struct Signature<'a> {
    pub element: ElementType,
    pub config: Config<'a>,
    pub operands: Vec<&'a Shape>,
}

impl Signature<'_> {
    /// Returns the number of batch axes.
    pub fn check(&self, lapack: Lapack, result: &Shape) -> Result<usize, Fault> {
        let (batch, &[m, n]) = self.axes(lapack.main_operand())?;
        i32::try_from(m.max(n)).map_err(|_| Fault::Size(m.max(n)))?;
        let (operands, mut results) = self.expected(lapack, batch, [m, n], result)?;
        if operands.len() != self.operands.len() {
            return Err(Fault::OperandCount { expected: operands.len(), given: self.operands.len() });
        }
        for (index, (expected, &given)) in operands.into_iter().zip(&self.operands).enumerate() {
            if !is_exactly(given, &expected) {
                return Err(Fault::Operand { index, expected: expected.into(), given: given.clone().into() });
            }
        }
        let expected = if results.len() == 1 { results.remove(0) } else { Shape::Tuple(results) };
        if !is_exactly(result, &expected) {
            return Err(Fault::Result { expected: expected.into(), given: result.clone().into() });
        }
        Ok(batch.len())
    }

    /// The batch axes of an operand, and its last `N`.
    fn axes<const N: usize>(&self, index: usize) -> Result<(&[usize], &[usize; N]), Fault> {
        let array = self.operands.get(index).and_then(|operand| operand.as_array());
        array.and_then(|array| array.dims.split_last_chunk()).ok_or(Fault::Rank { index, rank: N })
    }

    /// The operands and the results.
    fn expected(
        &self,
        lapack: Lapack,
        batch: &[usize],
        [m, n]: [usize; 2],
        result: &Shape,
    ) -> Result<(Vec<Shape>, Vec<Shape>), Fault> {
        let (real, complex) = if matches!(self.element, F32 | C64) { (F32, C64) } else { (F64, C128) };
        let k = m.min(n);
        let off_diagonal = m.saturating_sub(1);
        let typed = |element, dims: &[usize]| Shape::array(element, &[batch, dims].concat());
        let array = |dims: &[usize]| typed(self.element, dims);
        let matrix = || array(&[m, n]);
        let square = || array(&[m, m]);
        let integer = || typed(S32, &[]);
        let eigenvalues = || vec![array(&[m]); if self.element.is_complex() { 1 } else { 2 }];
        let tridiagonal_system = || vec![array(&[m]), array(&[m]), array(&[m]), matrix()];
        Ok(match lapack {
            Lapack::Cholesky { .. } => (vec![square()], vec![square(), integer()]),
            Lapack::Lu => (vec![matrix()], vec![matrix(), typed(S32, &[k]), integer()]),
            Lapack::TriangularSolve(options) => {
                (vec![array(&[if options.left_side { m } else { n }; 2]), matrix()], vec![matrix()])
            }
            Lapack::Qr => (vec![matrix()], vec![matrix(), array(&[k])]),
            Lapack::PivotedQr => (vec![matrix(), typed(S32, &[n])], vec![matrix(), typed(S32, &[n]), array(&[k])]),
            Lapack::HouseholderProduct => {
                let (_, &[reflectors]) = self.axes(1)?;
                if reflectors > n || n > m {
                    return Err(Fault::Reflectors { reflectors, columns: n, rows: m });
                }
                (vec![matrix(), array(&[reflectors])], vec![matrix()])
            }
            Lapack::HouseholderMultiply { left, .. } => {
                let rows = if left { m } else { n };
                let (_, &[_, columns]) = self.axes(0)?;
                let (_, &[reflectors]) = self.axes(1)?;
                if reflectors > rows.min(columns) {
                    return Err(Fault::TooManyReflectors { reflectors, rows, columns });
                }
                (vec![array(&[rows, columns]), array(&[reflectors]), matrix()], vec![matrix()])
            }
            Lapack::Hessenberg { start, end } => {
                if start >= end || end > m {
                    return Err(Fault::Block { low: start + 1, high: end, rows: m });
                }
                (vec![square()], vec![square(), array(&[off_diagonal]), integer()])
            }
            Lapack::Tridiagonalise { .. } => {
                let [diagonal, subdiagonal] = [m, off_diagonal].map(|length| typed(real, &[length]));
                (vec![square()], vec![square(), diagonal, subdiagonal, array(&[off_diagonal]), integer()])
            }
            Lapack::Schur { .. } => {
                (vec![square()], [vec![square(), square()], eigenvalues(), vec![integer(), integer()]].concat())
            }
            Lapack::Svd { vectors } => {
                let thin = [[m, k], [k, n]];
                let full = [[m, m], [n, n]];
                let has = |dims: &[usize; 2]| result.leaves().iter().skip(2).any(|leaf| leaf.dims.ends_with(dims));
                let is_thin = if vectors { self.config.svd_mode()? == 'S' } else { !full.iter().all(has) };
                let [u, vh] = if is_thin { thin } else { full }.map(|dims| array(&dims));
                (vec![matrix()], vec![matrix(), typed(real, &[k]), u, vh, integer()])
            }
            Lapack::Eigh { .. } => (vec![square()], vec![square(), typed(real, &[m]), integer()]),
            Lapack::Eig { .. } => {
                let vectors = typed(complex, &[m, m]);
                (vec![square()], [eigenvalues(), vec![vectors.clone(), vectors, integer()]].concat())
            }
            Lapack::TridiagonalSolve => (tridiagonal_system(), [tridiagonal_system(), vec![integer()]].concat()),
            Lapack::PerturbedTridiagonalSolve => (tridiagonal_system(), vec![matrix()]),
        })
    }
}

/// Equal but for layouts, and without dynamic axes.
fn is_exactly(given: &Shape, expected: &Shape) -> bool {
    given.matches(expected) && given.leaves().iter().all(|leaf| leaf.dynamic_axes == 0)
}
