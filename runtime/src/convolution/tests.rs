use fastrand::Rng;

use super::segments::{Progression, segments};
use super::*;
use crate::Device;
use crate::precision::Precision;
use crate::target::InstructionSet;

/// So small that convolutions of a few thousand terms are blocked, packed, sliced and threaded.
const TINY: Tuning = Tuning { block_bytes: 2048, depth: 2, task_cycles: 10 };

/// The elements after a buffer that must not change.
const GUARD: usize = 64;

fn random_axis(rng: &mut Rng) -> SpatialAxis {
    let mut distance = || [1, 1, 1, 2, 3, 4][rng.usize(..6)];
    SpatialAxis {
        stride: distance(),
        input_dilation: distance(),
        kernel_dilation: distance(),
        input_size: rng.usize(1..8),
        taps: rng.usize(1..5),
        output_size: rng.usize(1..8),
        padding: rng.i64(-2..5),
        reversed: rng.bool(),
        strides: Strides::default(),
    }
}

fn input_place(axis: &SpatialAxis, place: usize, tap: usize) -> Option<usize> {
    let dilated = usize::try_from((place * axis.stride + tap * axis.kernel_dilation) as i64 - axis.padding).ok()?;
    Some(dilated / axis.input_dilation).filter(|&at| at < axis.input_size && at * axis.input_dilation == dilated)
}

/// Lays out axes in a random order, with `innermost` first if there is one, and returns the elements.
fn lay_out(mut axes: Vec<(usize, &mut usize)>, innermost: Option<usize>, rng: &mut Rng) -> usize {
    axes.swap(0, innermost.unwrap_or(0));
    rng.shuffle(&mut axes[usize::from(innermost.is_some())..]);
    axes.into_iter().fold(1, |elements, (size, stride)| {
        *stride = elements;
        elements * size
    })
}

/// A shape, and the elements of its three arrays.
fn random_shape(rng: &mut Rng) -> (ConvolutionShape, [usize; 3]) {
    let lanes =
        [LaneAxis::Filters, LaneAxis::Filters, LaneAxis::Groups, LaneAxis::Places, LaneAxis::Features][rng.usize(..5)];
    let rank = rng.usize(usize::from(lanes == LaneAxis::Places)..3);
    let mut spatial: Vec<_> = (0..rank).map(|_| random_axis(rng)).collect();
    let [mut batch, mut features, mut groups, mut filters] =
        [4, 6, 2, 2].map(|most| SharedAxis { size: rng.usize(1..=most), strides: Strides::default() });
    let wide = [rng.usize(1..20), rng.usize(1..80), 16 * rng.usize(1..5)][rng.usize(..3)];
    // In each array, the spatial axes come after three others.
    let innermost = match lanes {
        LaneAxis::Filters => {
            filters.size = wide;
            [None, None, Some(2)]
        }
        LaneAxis::Groups => {
            groups.size = wide;
            [Some(1); 3]
        }
        LaneAxis::Features => {
            features.size = wide;
            [Some(2), Some(0), None]
        }
        LaneAxis::Places => {
            let last = &mut spatial[rank - 1];
            *last = SpatialAxis { stride: 1, input_dilation: 1, input_size: wide + 2, output_size: wide, ..*last };
            if wide >= 32 && rng.bool() {
                *last = SpatialAxis { taps: rng.usize(20..24), kernel_dilation: 1, padding: rng.i64(-2..30), ..*last };
                (batch.size, features.size) = (1, features.size.min(2));
            }
            [Some(rank + 2), None, Some(rank + 2)]
        }
    };
    let shared = [&mut batch, &mut groups, &mut features].map(|axis| (axis.size, &mut axis.strides.input));
    let places = spatial.iter_mut().map(|axis| (axis.input_size, &mut axis.strides.input));
    let input = lay_out(shared.into_iter().chain(places).collect(), innermost[0], rng);
    let shared = [&mut features, &mut groups, &mut filters].map(|axis| (axis.size, &mut axis.strides.kernel));
    let places = spatial.iter_mut().map(|axis| (axis.taps, &mut axis.strides.kernel));
    let kernel = lay_out(shared.into_iter().chain(places).collect(), innermost[1], rng);
    let shared = [&mut batch, &mut groups, &mut filters].map(|axis| (axis.size, &mut axis.strides.output));
    let places = spatial.iter_mut().map(|axis| (axis.output_size, &mut axis.strides.output));
    let output = lay_out(shared.into_iter().chain(places).collect(), innermost[2], rng);
    let precision = if rng.bool() { Precision::F32 } else { Precision::F64 };
    (ConvolutionShape { precision, batch, features, groups, filters, spatial, lanes }, [input, kernel, output])
}

fn naive(shape: &ConvolutionShape, [input, kernel]: &[Vec<f32>; 2], outputs: usize) -> Vec<f64> {
    let shared = [shape.batch, shape.features, shape.groups, shape.filters].map(|SharedAxis { size, strides }| {
        (0..size).map(|index| [strides.input, strides.kernel, strides.output].map(|stride| index * stride)).collect()
    });
    let spatial = shape.spatial.iter().map(|axis| {
        let term = |(place, tap)| {
            let weight = if axis.reversed { axis.taps - 1 - tap } else { tap };
            let Strides { input, kernel, output } = axis.strides;
            Some([input_place(axis, place, tap)? * input, weight * kernel, place * output])
        };
        (0..axis.output_size).flat_map(|place| (0..axis.taps).map(move |tap| (place, tap))).filter_map(term).collect()
    });
    let terms = shared.into_iter().chain(spatial).fold(vec![[0; 3]], |outer, inner: Vec<[usize; 3]>| {
        outer.iter().flat_map(|a| inner.iter().map(|b| [a[0] + b[0], a[1] + b[1], a[2] + b[2]])).collect()
    });
    let mut sums = vec![0.0; outputs];
    for [value, weight, sum] in terms {
        sums[sum] += f64::from(input[value]) * f64::from(kernel[weight]);
    }
    sums
}

fn run(routine: &Convolution, operands: &[Vec<f32>; 2], outputs: usize, device: &Device) -> Vec<f64> {
    match routine.plan.shape.precision {
        Precision::F32 => run_as::<f32>(routine, operands, outputs, device),
        Precision::F64 => run_as::<f64>(routine, operands, outputs, device),
    }
}

fn run_as<T: From<f32> + Into<f64> + Copy>(
    routine: &Convolution,
    operands: &[Vec<f32>; 2],
    outputs: usize,
    device: &Device,
) -> Vec<f64> {
    let buffer = |values: &[f32]| values.iter().chain(&[f32::NAN; GUARD]).map(|&x| T::from(x)).collect::<Vec<_>>();
    let scratch = routine.scratch_bytes(device.workers().count()) / size_of::<T>();
    let [output, scratch] = [routine.slices() * outputs, scratch].map(|length| buffer(&vec![f32::NAN; length]));
    let mut memory = [buffer(&operands[0]), buffer(&operands[1]), output, scratch];
    let [buffers @ .., scratch] = memory.each_mut().map(|values| values.as_mut_ptr().cast());
    // SAFETY: the buffers have the sizes that the routine asks for, and it relies on no alignment of the scratch.
    unsafe { routine.run(Call { device, buffers: &buffers, scratch, callback: None }) }.unwrap();
    assert!(memory.iter().flat_map(|values| &values[values.len() - GUARD..]).all(|&guard| guard.into().is_nan()));
    let sum = |index: usize| (0..routine.slices()).map(|slice| memory[2][slice * outputs + index].into()).sum();
    (0..outputs).map(sum).collect()
}

#[test]
fn every_instruction_set_matches_the_definition_with_the_same_bits_on_any_threads() {
    let mut rng = Rng::with_seed(1);
    let devices = [1, 2, 7].map(Device::standalone);
    for _ in 0..150 {
        let (shape, [input, kernel, outputs]) = random_shape(&mut rng);
        let operands = [input, kernel].map(|length| (0..length).map(|_| rng.f32() - 0.5).collect());
        let expected = naive(&shape, &operands, outputs);
        let tolerance = if shape.precision == Precision::F32 { 1e-5 } else { 1e-13 };
        for target in Target::each_instruction_set() {
            let tuning = if rng.usize(..4) == 0 { Tuning::new(target.caches) } else { TINY };
            let routine = Convolution::with(shape.clone(), target, tuning);
            let actual = run(&routine, &operands, outputs, &devices[0]);
            assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < tolerance), "{target:?} {shape:?}");
            let device = &devices[rng.usize(1..3)];
            assert!(run(&routine, &operands, outputs, device) == actual, "{device:?} {target:?} {shape:?}");
        }
    }
}

#[test]
fn a_short_sum_within_one_lane_has_the_same_bits_at_every_width() {
    let mut rng = Rng::with_seed(4);
    let device = Device::standalone(1);
    for _ in 0..100 {
        let (shape, [input, kernel, outputs]) = random_shape(&mut rng);
        if shape.lanes == LaneAxis::Features || shape.spatial.last().is_some_and(|axis| axis.taps >= 20) {
            continue;
        }
        let operands = [input, kernel].map(|length| (0..length).map(|_| rng.f32() - 0.5).collect());
        // The baseline rounds each product.
        let fused =
            Target::each_instruction_set().filter(|target| target.instruction_set() != InstructionSet::Baseline);
        let sums = Vec::from_iter(
            fused.map(|target| run(&Convolution::new(shape.clone(), target), &operands, outputs, &device)),
        );
        assert!(sums.windows(2).all(|pair| pair[0] == pair[1]), "{shape:?}");
    }
}

#[test]
fn segments_list_each_place_once_with_the_taps_that_meet_the_input() {
    let mut rng = Rng::with_seed(2);
    let numbers = |Progression { first, step, count }| (0..count).map(move |index| (index, first + index * step));
    for _ in 0..3000 {
        let axis = random_axis(&mut rng);
        let mut actual = Vec::new();
        for segment in segments(&axis) {
            for (index, place) in numbers(segment.places) {
                let first = segment.first_input + index * segment.input_per_place;
                let reads = numbers(segment.taps).map(|(index, tap)| (tap, first + index * segment.input_per_tap));
                actual.push((place, reads.collect::<Vec<_>>()));
            }
        }
        actual.sort();
        let reads = |place| (0..axis.taps).filter_map(|tap| Some((tap, input_place(&axis, place, tap)?))).collect();
        assert_eq!(actual, Vec::from_iter((0..axis.output_size).map(|place| (place, reads(place)))), "{axis:?}");
    }
}

#[test]
fn a_long_axis_has_one_segment_for_its_interior() {
    let (size, base) = (1 << 40, random_axis(&mut Rng::with_seed(3)));
    let window = SpatialAxis { taps: 3, stride: 1, padding: 1, input_dilation: 1, kernel_dilation: 1, ..base };
    let found = segments(&SpatialAxis { input_size: size, output_size: size, ..window });
    assert_eq!(Vec::from_iter(found.iter().map(|segment| segment.places.count)), [1, size - 2, 1]);
}
