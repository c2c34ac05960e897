//! Which elements a sliding window covers.

use crate::error::Result;
use crate::index::View;
use crate::tensor::reserve;
use hlojit_ir::op::WindowAxis;

/// A place where a window meets an element of the operand, and not padding or a hole left by dilation.
#[derive(Clone, Copy)]
pub struct Tap {
    /// The row-major offset within the window.
    pub window: usize,
    /// The offset within the operand.
    pub operand: usize,
}

/// The taps of the window that gives the result at `index`, in row-major order.
pub fn taps(window: &[WindowAxis], operand: &View, index: &[usize]) -> Result<Vec<Tap>> {
    let mut taps = vec![Tap { window: 0, operand: operand.start }];
    for (axis, window) in window.iter().enumerate() {
        let along = axis_taps(window, operand.dims[axis], index[axis]);
        let mut extended = reserve(taps.len().saturating_mul(along.clone().count()))?;
        for outer in taps {
            extended.extend(along.clone().map(|inner| Tap {
                window: outer.window.wrapping_mul(window.size).wrapping_add(inner.window),
                operand: outer.operand + inner.operand * operand.strides[axis],
            }));
        }
        taps = extended;
    }
    Ok(taps)
}

fn axis_taps(window: &WindowAxis, size: usize, index: usize) -> impl Iterator<Item = Tap> + Clone {
    let step = window.window_dilation as i128;
    let dilation = window.base_dilation as i128;
    // Places count along the dilated operand, from its first element.
    let origin = index as i128 * window.stride as i128 - i128::from(window.low);
    let taps_before = |place: i128| ((place - origin + step - 1) / step).clamp(0, window.size as i128);
    (taps_before(0)..taps_before((size as i128 - 1) * dilation + 1)).filter_map(move |tap| {
        let place = origin + tap * step;
        (place % dilation == 0).then_some(Tap { window: tap as usize, operand: (place / dilation) as usize })
    })
}
