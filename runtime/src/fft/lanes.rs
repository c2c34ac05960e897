//! A pass over many short lines, with one in each lane of a vector.

use super::FftShape;
use super::butterflies::{Split, place, radices, root, transform};
use super::pass::Pass;
use super::real::{joined, separated};
use crate::precision::Precision;
use crate::shared::Shared;
use crate::simd::{Float, Lane, MAX_LANES, lane_entry, transpose};
use crate::target::Target;

/// The longest columns. Those of a group then take 128 KiB.
const MAX_LENGTH: usize = 1024;

/// The longest rows, real or complex. Beyond this `rustfft` is as fast, since it need not transpose them.
const MAX_ROW_LENGTH: usize = 256;

/// With fewer rows, a group's memory would be a large part of the array's.
const MIN_ROWS: usize = 64;

/// Fewer columns leave too many lanes empty.
const MIN_COLUMNS: usize = 8;

#[derive(Clone, Copy)]
enum Lines {
    Rows {
        count: usize,
        is_real: bool,
        divisor: Option<f64>,
    },
    /// Of complex matrices whose rows have `stride` elements.
    Columns {
        stride: usize,
        matrices: usize,
    },
}

type Entry = unsafe fn(&LanePass, usize, [Shared<u8>; 3]);

pub(super) struct LanePass {
    entry: Entry,
    width: usize,
    lines: Lines,
    is_inverse: bool,
    /// Of the complex transform, which takes a real row as pairs.
    length: usize,
    radices: Vec<usize>,
    /// Where each frequency ends. A real row has one more.
    places: Vec<u16>,
    /// The roots of the transform, and then those that separate the even and odd elements of a real row.
    roots: Roots,
}

enum Roots {
    Single(Vec<[f32; 2]>),
    Double(Vec<[f64; 2]>),
}

impl LanePass {
    pub fn rows(shape: &FftShape, target: Target) -> Option<Self> {
        let (length, points) = (shape.lengths[shape.lengths.len() - 1], shape.lengths.iter().product::<usize>());
        let count = shape.batch * (points / length);
        if count < MIN_ROWS || length > MAX_ROW_LENGTH || (shape.is_real && !length.is_multiple_of(2)) {
            return None;
        }
        let lines = Lines::Rows { count, is_real: shape.is_real, divisor: shape.is_inverse.then_some(points as f64) };
        Self::new(shape, lines, if shape.is_real { length / 2 } else { length }, target)
    }

    pub fn columns(shape: &FftShape, length: usize, stride: usize, matrices: usize, target: Target) -> Option<Self> {
        if stride < MIN_COLUMNS { None } else { Self::new(shape, Lines::Columns { stride, matrices }, length, target) }
    }

    fn new(shape: &FftShape, lines: Lines, length: usize, target: Target) -> Option<Self> {
        let radices = radices(length).filter(|_| length <= MAX_LENGTH)?;
        let (entry, width) =
            lane_entry!(target, shape.precision, run(pass: &LanePass, group: usize, memory: [Shared<u8>; 3]) -> ())?;
        let places = (0..length).map(|frequency| place(frequency, &radices)).chain([length]);
        let places = places.map(|place| place as u16).collect();
        let separating = if matches!(lines, Lines::Rows { is_real: true, .. }) { length / 2 + 1 } else { 0 };
        let angles = (0..length).map(|k| (k, length)).chain((0..separating).map(|k| (k, 2 * length)));
        let roots = match shape.precision {
            Precision::F32 => Roots::Single(angles.map(|(k, length)| root(k, length)).collect()),
            Precision::F64 => Roots::Double(angles.map(|(k, length)| root(k, length)).collect()),
        };
        Some(Self { entry, width, lines, is_inverse: shape.is_inverse, length, radices, places, roots })
    }

    /// `T` is the type of the pass.
    fn roots<T: Float>(&self) -> &[[T; 2]] {
        let (start, count, bits) = match &self.roots {
            Roots::Single(roots) => (roots.as_ptr().cast(), roots.len(), 32),
            Roots::Double(roots) => (roots.as_ptr().cast(), roots.len(), 64),
        };
        assert_eq!(bits, T::BITS);
        // SAFETY: There is one float of each size.
        unsafe { std::slice::from_raw_parts(start, count) }
    }
}

impl Pass for LanePass {
    fn groups(&self) -> usize {
        match self.lines {
            Lines::Rows { count, .. } => count.div_ceil(self.width),
            Lines::Columns { stride, matrices } => matrices * stride.div_ceil(self.width),
        }
    }

    fn scratch_elements(&self) -> usize {
        // One more leaves room to align them.
        (self.length + 2) * self.width
    }

    unsafe fn run(&self, group: usize, source: Shared<u8>, target: Shared<u8>, scratch: Shared<u8>) {
        // SAFETY: The caller's promise, and the target proves that this processor has the entry's features.
        unsafe { (self.entry)(self, group, [source, target, scratch]) }
    }
}

/// Has the contract of [`Pass::run`].
#[inline(always)]
unsafe fn run<V: Lane>(pass: &LanePass, group: usize, [source, target, scratch]: [Shared<u8>; 3]) {
    let length = pass.length;
    let (source, target) = (source.cast::<V::Element>(), target.cast::<V::Element>());
    let (roots, separating) = pass.roots::<V::Element>().split_at(length);
    // SAFETY: The caller guarantees the scratch memory, and no number in it is read before it is written.
    let line =
        unsafe { scratch.skip(scratch.at(0).align_offset(size_of::<V>())).cast::<Split<V>>().slice_mut(0..length + 1) };
    // SAFETY: The group's lines lie within both arrays, and belong to it.
    unsafe {
        match pass.lines {
            Lines::Columns { stride, .. } => {
                let groups_per_matrix = stride.div_ceil(V::LANES);
                let first = group % groups_per_matrix * V::LANES;
                let parts = 2 * V::LANES.min(stride - first);
                let corner = group / groups_per_matrix * length * stride + first;
                for (row, number) in line[..length].iter_mut().enumerate() {
                    let from = source.at(2 * (corner + row * stride));
                    let second =
                        if parts > V::LANES { V::load_first(from.add(V::LANES), parts - V::LANES) } else { V::zero() };
                    // This mixes the lanes up, and the same step puts them back.
                    let (re, im) = V::swap_blocks(V::load_first(from, parts), second, 1);
                    *number = if pass.is_inverse { Split { re, im }.swapped() } else { Split { re, im } };
                }
                transform(&mut line[..length], &pass.radices, roots);
                for (row, &place) in pass.places[..length].iter().enumerate() {
                    let number = line[usize::from(place)];
                    let Split { re, im } = if pass.is_inverse { number.swapped() } else { number };
                    let (first, second) = V::swap_blocks(re, im, 1);
                    let to = target.at(2 * (corner + row * stride));
                    first.store_first(to, parts);
                    if parts > V::LANES {
                        second.store_first(to.add(V::LANES), parts - V::LANES);
                    }
                }
            }
            Lines::Rows { count, is_real, divisor } => {
                let first = group * V::LANES;
                let count = V::LANES.min(count - first);
                let read = length + usize::from(is_real && pass.is_inverse);
                let written = length + usize::from(is_real && !pass.is_inverse);
                load_rows(&mut line[..read], source.at(2 * first * read), count, pass.is_inverse);
                if read > length {
                    join(line, separating);
                }
                transform(&mut line[..length], &pass.radices, roots);
                if written > length {
                    separate(line, &pass.places, separating);
                }
                store_rows(line, &pass.places[..written], target.at(2 * first * written), count, divisor);
            }
        }
    }
}

/// Turns the spectrum of a real row's pairs into that of the row.
#[inline(always)]
fn separate<V: Lane>(line: &mut [Split<V>], places: &[u16], roots: &[[V::Element; 2]]) {
    let length = line.len() - 1;
    let Split { re, im } = line[0];
    line[0] = Split { re: re + im, im: V::zero() };
    line[length] = Split { re: re - im, im: V::zero() };
    for (k, &root) in roots.iter().enumerate().skip(1) {
        let (own, mirror) = (usize::from(places[k]), usize::from(places[length - k]));
        [line[own], line[mirror]] = separated(line[own], line[mirror], Split::splat(root));
    }
}

/// The reverse of [`separate`], times two, on numbers in their order whose parts are swapped.
#[inline(always)]
fn join<V: Lane>(line: &mut [Split<V>], roots: &[[V::Element; 2]]) {
    let length = line.len() - 1;
    // A frequency that is its own mirror image has no imaginary part in a real signal.
    let (first, last) = (line[0].swapped().re, line[length].swapped().re);
    line[0] = Split { re: first + last, im: first - last }.swapped();
    for (k, &root) in roots.iter().enumerate().skip(1) {
        let [own, mirror] = joined(line[k].swapped(), line[length - k].swapped(), Split::splat(root));
        (line[k], line[length - k]) = (own.swapped(), mirror.swapped());
    }
}

/// Gives each of the first `count` lanes a row. The rows follow each other from `from` on.
#[inline(always)]
unsafe fn load_rows<V: Lane>(line: &mut [Split<V>], from: *const V::Element, count: usize, swaps: bool) {
    let stride = 2 * line.len();
    for (number, piece) in line.chunks_mut(V::LANES / 2).enumerate() {
        let mut square = [V::zero(); MAX_LANES];
        for (row, vector) in square[..V::LANES].iter_mut().enumerate() {
            // SAFETY: The caller guarantees the rows. Spare lanes repeat the last one.
            *vector =
                unsafe { V::load_first(from.add(row.min(count - 1) * stride + number * V::LANES), 2 * piece.len()) };
        }
        transpose(&mut square);
        for k in 0..V::LANES / 2 {
            let number = Split { re: square[2 * k], im: square[2 * k + 1] };
            if let Some(place) = piece.get_mut(k) {
                *place = if swaps { number.swapped() } else { number };
            }
        }
    }
}

/// The reverse of [`load_rows`], from `places`. An inverse transform has a divisor, and its parts swapped.
#[inline(always)]
unsafe fn store_rows<V: Lane>(
    line: &[Split<V>],
    places: &[u16],
    to: *mut V::Element,
    count: usize,
    divisor: Option<f64>,
) {
    let stride = 2 * places.len();
    for (number, piece) in places.chunks(V::LANES / 2).enumerate() {
        let mut square = [V::zero(); MAX_LANES];
        for k in 0..V::LANES / 2 {
            let Split { re, im } = line[usize::from(piece[k.min(piece.len() - 1)])];
            (square[2 * k], square[2 * k + 1]) = match divisor {
                Some(divisor) => (im / V::constant(divisor), re / V::constant(divisor)),
                None => (re, im),
            };
        }
        transpose(&mut square);
        for (row, &vector) in square[..V::LANES].iter().enumerate() {
            if row < count {
                // SAFETY: The caller guarantees the rows.
                unsafe { vector.store_first(to.add(row * stride + number * V::LANES), 2 * piece.len()) };
            }
        }
    }
}
