//! Long windows along the lanes. Near a border each place has other taps, so segments would leave one place to a vector.
//!
//! Here a *block* of adjacent places takes every tap that meets the input for any of them, and reads a border from a
//! copy that has zeros around it. A zero adds nothing unless its weight is infinite or NaN. The sum is then NaN, and is
//! taken again without the zeros.

use std::ops::Range;

use super::shape::{ConvolutionShape, LaneAxis, SpatialAxis};
use super::subproducts::Arrays;
use crate::simd::{Kernel, MAX_LANES, Vector};
use crate::thresholds::MAX_CHAIN;

/// The vectors of a block: enough sums to hide the latency of a multiply-add.
const VECTORS: usize = 8;

/// With fewer taps, borders are short, and starting each line of taps would cost too much.
const MIN_TAPS: usize = 20;

/// With fewer places, most of a block would be empty.
const MIN_PLACES: usize = 32;

/// Whether a last spatial axis with the lanes along it runs in blocks.
pub(super) fn is_long(taps: usize, kernel_dilation: usize, places: usize) -> bool {
    taps >= MIN_TAPS && kernel_dilation == 1 && places >= MIN_PLACES
}

/// The number of blocks, if the convolution runs in blocks.
pub(super) fn count<V: Vector>(shape: &ConvolutionShape) -> Option<usize> {
    let last = shape.spatial.last().filter(|_| shape.lanes == LaneAxis::Places)?;
    let lines = shape.rows() / last.output_size * shape.groups.size * shape.filters.size;
    is_long(last.taps, last.kernel_dilation, last.output_size)
        .then(|| lines * last.output_size.div_ceil(VECTORS * V::LANES))
}

/// Some blocks of a convolution, and the kernel that computes them.
pub(super) struct Blocks {
    /// With strides in bytes.
    pub shape: *const ConvolutionShape,
    pub numbers: Range<usize>,
}

impl Kernel for Blocks {
    type Arguments = Self;

    #[inline(always)]
    unsafe fn run<V: Vector>(blocks: &Self, input: *const u8, kernel: *const u8, output: *mut u8) {
        for number in blocks.numbers.clone() {
            // SAFETY: the caller guarantees the shape and its arrays.
            unsafe {
                Block::new(&*blocks.shape, number, VECTORS * V::LANES, Arrays { input, kernel, output }).run::<V>()
            };
        }
    }
}

struct Block<'a> {
    shape: &'a ConvolutionShape,
    last: &'a SpatialAxis,
    outer: &'a [SpatialAxis],
    /// The place on the outer spatial axes, with the first of them as the lowest digit.
    outer_place: usize,
    /// On the last axis.
    places: Range<usize>,
    /// For the block's batch, group and filter. The output is also at its first place.
    arrays: Arrays,
}

/// The input and the weights along the last axis, for one feature and one tap of each outer axis.
#[derive(Clone, Copy)]
struct Line<T> {
    input: *const T,
    first_weight: *const u8,
    weight_step: isize,
}

impl<T: Copy> Line<T> {
    /// The tap must exist.
    #[inline(always)]
    unsafe fn weight(&self, tap: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { *self.first_weight.offset(tap as isize * self.weight_step).cast() }
    }
}

/// Removes the lowest digit of a number, and returns it.
#[inline(always)]
fn take_digit(number: &mut usize, base: usize) -> usize {
    if *number < base {
        return std::mem::take(number);
    }
    let digit = *number % base;
    *number /= base;
    digit
}

impl<'a> Block<'a> {
    fn new(shape: &'a ConvolutionShape, mut number: usize, width: usize, mut arrays: Arrays) -> Self {
        let (last, outer) = shape.spatial.split_last().expect("the lanes run along a spatial axis");
        let filter = take_digit(&mut number, shape.filters.size);
        let first = width * take_digit(&mut number, last.output_size.div_ceil(width));
        let outer_place = take_digit(&mut number, outer.iter().map(|axis| axis.output_size).product());
        let group = take_digit(&mut number, shape.groups.size);
        for (index, axis) in [(filter, shape.filters), (group, shape.groups), (number, shape.batch)] {
            arrays.input = arrays.input.wrapping_add(index * axis.strides.input);
            arrays.kernel = arrays.kernel.wrapping_add(index * axis.strides.kernel);
            arrays.output = arrays.output.wrapping_add(index * axis.strides.output);
        }
        let mut digits = outer_place;
        let outer_offsets = outer.iter().map(|axis| take_digit(&mut digits, axis.output_size) * axis.strides.output);
        arrays.output = arrays.output.wrapping_add(outer_offsets.sum::<usize>() + first * last.strides.output);
        Self { shape, last, outer, outer_place, places: first..last.output_size.min(first + width), arrays }
    }

    fn line_count(&self) -> usize {
        self.shape.features.size * self.outer.iter().map(|axis| axis.taps).product::<usize>()
    }

    /// A line, unless it falls on padding or on a hole.
    #[inline(always)]
    fn line<T>(&self, mut number: usize) -> Option<Line<T>> {
        let (mut input, mut kernel, mut places) = (0, 0, self.outer_place);
        for axis in self.outer {
            let (place, tap) = (take_digit(&mut places, axis.output_size), take_digit(&mut number, axis.taps));
            let reach = place as i128 * axis.stride as i128 + tap as i128 * axis.kernel_dilation as i128;
            let mut at = usize::try_from(reach - i128::from(axis.padding)).ok()?;
            if axis.input_dilation > 1 && take_digit(&mut at, axis.input_dilation) != 0 || at >= axis.input_size {
                return None;
            }
            input += at * axis.strides.input;
            kernel += if axis.reversed { axis.taps - 1 - tap } else { tap } * axis.strides.kernel;
        }
        let (features, stride) = (self.shape.features.strides, self.last.strides.kernel);
        let first_weight = if self.last.reversed { (self.last.taps - 1) * stride } else { 0 };
        Some(Line {
            input: self.arrays.input.wrapping_add(input + number * features.input).cast(),
            first_weight: self.arrays.kernel.wrapping_add(kernel + number * features.kernel + first_weight),
            weight_step: if self.last.reversed { -(stride as isize) } else { stride as isize },
        })
    }

    /// The taps that meet the input for any of the places.
    fn taps(&self, places: Range<usize>) -> Range<usize> {
        let padding = i128::from(self.last.padding);
        let bounds =
            [padding - (places.end as i128 - 1), padding + self.last.input_size as i128 - places.start as i128];
        let [low, high] = bounds.map(|bound| bound.clamp(0, self.last.taps as i128) as usize);
        low..high
    }

    /// Where a tap reads at a place, which must be near the input.
    #[inline(always)]
    fn input_place(&self, place: usize, tap: usize) -> isize {
        (place + tap) as isize - self.last.padding as isize
    }

    #[inline(always)]
    unsafe fn run<V: Vector>(&self) {
        let taps = self.taps(self.places.clone());
        let mut totals = [V::zero(); VECTORS];
        let mut padded = [V::Element::default(); VECTORS * MAX_LANES + MAX_CHAIN];
        let mut has_padding = false;
        // SAFETY: a span is read in place only if it lies in the input, and otherwise only its part there is copied.
        // The taps and the places exist.
        unsafe {
            for number in 0..self.line_count() {
                let Some(line) = self.line::<V::Element>(number) else { continue };
                for first in taps.clone().step_by(MAX_CHAIN) {
                    let chain = first..taps.end.min(first + MAX_CHAIN);
                    let start = self.input_place(self.places.start, first);
                    let span = VECTORS * V::LANES + chain.len() - 1;
                    let inside = start.max(0)..(start + span as isize).min(self.last.input_size as isize);
                    let input = if inside.len() == span {
                        line.input.offset(start)
                    } else {
                        has_padding = true;
                        padded[..span].fill(V::Element::default());
                        let copy = &mut padded[(inside.start - start) as usize..][..inside.len()];
                        copy.as_mut_ptr().copy_from_nonoverlapping(line.input.offset(inside.start), copy.len());
                        padded.as_ptr()
                    };
                    let sums = sum_taps::<V>(input, &line, chain);
                    for vector in 0..VECTORS {
                        totals[vector] = totals[vector] + sums[vector];
                    }
                }
            }
            let output = std::slice::from_raw_parts_mut(self.arrays.output.cast::<V::Element>(), self.places.len());
            for (vector, &total) in totals.iter().enumerate() {
                if let Some(count @ 1..) = output.len().checked_sub(vector * V::LANES) {
                    total.store_masked(output.as_mut_ptr().add(vector * V::LANES), V::mask(count.min(V::LANES)));
                }
            }
            if has_padding {
                for (sum, place) in output.iter_mut().zip(self.places.clone()) {
                    if Into::<f64>::into(*sum).is_nan() {
                        *sum = self.sum_without_padding::<V>(place);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn sum_without_padding<V: Vector>(&self, place: usize) -> V::Element {
        let taps = self.taps(place..place + 1);
        let mut total = V::Element::default();
        for number in 0..self.line_count() {
            let Some(line) = self.line::<V::Element>(number) else { continue };
            for first in taps.clone().step_by(MAX_CHAIN) {
                let mut sum = V::Element::default();
                for tap in first..taps.end.min(first + MAX_CHAIN) {
                    // SAFETY: the tap meets the input.
                    sum = sum + unsafe { *line.input.offset(self.input_place(place, tap)) * line.weight(tap) };
                }
                total = total + sum;
                if Into::<f64>::into(total).is_nan() {
                    return total;
                }
            }
        }
        total
    }
}

/// The sums of a block over some taps. `input` is what the first of them reads, and must be valid for them all.
#[inline(always)]
unsafe fn sum_taps<V: Vector>(
    mut input: *const V::Element,
    line: &Line<V::Element>,
    mut taps: Range<usize>,
) -> [V; VECTORS] {
    let mut sums = [V::zero(); VECTORS];
    // SAFETY: the caller's promise. The input moves along with the taps.
    unsafe {
        add_spaced_taps::<V, 4>(&mut sums, &mut input, line, &mut taps);
        add_spaced_taps::<V, 2>(&mut sums, &mut input, line, &mut taps);
        for (index, tap) in taps.enumerate() {
            add_taps::<V, 1>(&mut sums, input.add(index), line, tap);
        }
    }
    sums
}

/// Takes `COUNT` vectors of taps from the front of `taps`, for as long as there are that many.
#[inline(always)]
unsafe fn add_spaced_taps<V: Vector, const COUNT: usize>(
    sums: &mut [V; VECTORS],
    input: &mut *const V::Element,
    line: &Line<V::Element>,
    taps: &mut Range<usize>,
) {
    while taps.len() >= COUNT * V::LANES {
        for lane in 0..V::LANES {
            // SAFETY: these are among the taps, for which the caller guarantees the input.
            unsafe { add_taps::<V, COUNT>(sums, input.add(lane), line, taps.start + lane) };
        }
        *input = input.wrapping_add(COUNT * V::LANES);
        taps.start += COUNT * V::LANES;
    }
}

/// Adds `COUNT` taps that are a vector apart. The optimiser shares their loads, most of which straddle two cache lines.
#[inline(always)]
unsafe fn add_taps<V: Vector, const COUNT: usize>(
    sums: &mut [V; VECTORS],
    input: *const V::Element,
    line: &Line<V::Element>,
    first: usize,
) {
    // SAFETY: the caller guarantees the taps, and what they read.
    unsafe {
        let mut weights = [V::zero(); COUNT];
        for (index, weight) in weights.iter_mut().enumerate() {
            *weight = V::splat(line.weight(first + index * V::LANES));
        }
        for (vector, sum) in sums.iter_mut().enumerate() {
            for (index, &weight) in weights.iter().enumerate() {
                *sum = V::load(input.add((vector + index) * V::LANES)).mul_add(weight, *sum);
            }
        }
    }
}
