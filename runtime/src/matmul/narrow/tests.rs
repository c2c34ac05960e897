use fastrand::Rng;

use super::*;
use crate::Device;
use crate::matmul::Matmul;
use crate::matmul::tests::{Case, TINY, dense, random_shape, run_on_bytes};

/// The bytes of a number that the type holds. NaN, which stands for what is never read, may become anything.
fn encode(value: f64, storage: Storage) -> Vec<u8> {
    let bits = (value as f32).to_bits();
    match storage {
        Storage::F32 => bits.to_ne_bytes().into(),
        Storage::Bf16 => ((bits >> 16) as u16).to_ne_bytes().into(),
        Storage::F16 if value == 0.0 => vec![0; 2],
        Storage::F16 => {
            let magnitude = ((bits & 0x7fff_ffff) >> 13) - ((127 - 15) << 10);
            (((bits >> 16) & 0x8000 | magnitude.min(0x7fff)) as u16).to_ne_bytes().into()
        }
        Storage::S16 => (value as i16).to_ne_bytes().into(),
        Storage::S8 | Storage::U8 => vec![value as i16 as u8],
    }
}

/// A whole number. Extremes are common, since they are what saturates, and float sums stay exact.
fn random_number(storage: Storage, has_integer_sums: bool, rng: &mut Rng) -> f64 {
    let [low, high] = match storage {
        Storage::S16 if has_integer_sums => [i16::MIN, i16::MAX],
        Storage::U8 => [0, 255],
        _ => [-128, 127],
    };
    [low, high, rng.i16(low..=high), rng.i16(low..=high)][rng.usize(..4)].into()
}

/// The product on each instruction set and each unit that can compute it.
fn every_routine(shape: &MatmulShape, types: NarrowTypes, tuning: Tuning) -> Vec<Matmul> {
    let shape = shape.clone().simplified();
    let targets = Target::each_instruction_set().filter(|_| !types.has_integer_sums);
    let widening =
        |target| with_vector(target, Precision::F32, Widening { shape: &shape, operands: types.operands, tuning });
    let plans = targets.map(widening);
    #[cfg(target_arch = "x86_64")]
    let plans =
        plans.chain(dots::Unit::available(types, Target::host()).map(|unit| unit.plan(&shape, types.operands, tuning)));
    plans.map(|plan| Matmul::planned(&shape, plan, types.has_integer_sums, Target::host())).collect()
}

fn run(case: &Case, types: NarrowTypes, matmul: &Matmul, device: &Device) -> Vec<u32> {
    let bytes = |values: &[f64], storage| values.iter().flat_map(|&value| encode(value, storage)).collect::<Vec<_>>();
    let operands = [bytes(&case.lhs, types.operands[0]), bytes(&case.rhs, types.operands[1])];
    let out = run_on_bytes(matmul, &operands, device, 4);
    out.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}

fn check_random(storages: &[Storage], has_integer_sums: bool) {
    let mut rng = Rng::with_seed(3);
    let devices = [1, 7].map(Device::standalone);
    for operands in storages.iter().flat_map(|&lhs| storages.iter().map(move |&rhs| [lhs, rhs])) {
        let types = NarrowTypes { operands, has_integer_sums };
        for (most, batch_axes) in [([20, 80, 20], 0), ([8, 20, 150], 0), ([1, 70, 70], 0), ([60, 2, 40], 1)] {
            let shape = random_shape(most.map(|most| rng.usize(1..=most)), batch_axes, &mut rng);
            let mut case = Case::new(MatmulShape { precision: Precision::F32, ..shape }, &mut rng);
            for (values, storage) in [&mut case.lhs, &mut case.rhs].into_iter().zip(operands) {
                let read = values.iter_mut().filter(|value| !value.is_nan());
                read.for_each(|value| *value = random_number(storage, has_integer_sums, &mut rng));
            }
            let bits = |sum: f64| if has_integer_sums { sum as i64 as u32 } else { (sum as f32 + 0.0).to_bits() };
            let expected: Vec<_> = case.naive().into_iter().map(bits).collect();
            for (tuning, device) in [Tuning::new(Target::host().caches), TINY].into_iter().zip(&devices) {
                for matmul in every_routine(&case.shape, types, tuning) {
                    assert!(run(&case, types, &matmul, device) == expected, "{types:?} {:?} {matmul:?}", case.shape);
                }
            }
        }
    }
}

#[test]
fn integer_sums_are_exact_and_wrap() {
    check_random(&[Storage::S8, Storage::U8, Storage::S16], true);
}

#[test]
fn operands_are_widened() {
    check_random(&[Storage::Bf16, Storage::S8, Storage::U8], false);
    check_random(&[Storage::F32, Storage::F16, Storage::S16], false);
}

#[test]
fn special_f16_are_widened() {
    let widened = [0x0001, 0x83ff, 0x0400, 0x7bff, 0xfc00, 0x8000].map(F16::widen);
    let least = 1.0 / 16_777_216.0;
    assert_eq!(widened, [least, -1023.0 * least, 1024.0 * least, 65504.0, f32::NEG_INFINITY, -0.0].map(f32::to_bits));
    assert!(f32::from_bits(F16::widen(0x7c01)).is_nan());
}

const BF16: NarrowTypes = NarrowTypes { operands: [Storage::Bf16; 2], has_integer_sums: false };

#[test]
fn subnormal_factors_and_sums_are_kept() {
    let power = |exponent: i32| (0..exponent.abs()).fold(1.0, |x, _| if exponent < 0 { x / 2.0 } else { x * 2.0 });
    let device = Device::standalone(1);
    for [lhs, rhs] in [[-56, -56], [-56, -57], [-60, -70], [-126, 40], [40, -126], [-126, 13], [-126, 14]] {
        // The two products differ by that of the last places of the factors.
        let lhs = vec![power(lhs) * 129.0 / 128.0, -power(lhs) * 130.0 / 128.0];
        let rhs = vec![power(rhs) * 129.0 / 128.0, power(rhs)];
        let plain = Case { shape: dense(1, 1, 2), lhs, rhs };
        let subnormal = Case { shape: dense(1, 1, 2), lhs: vec![power(-130), 0.0], rhs: vec![power(100), 1.0] };
        for case in [plain, subnormal] {
            let expected = (case.naive()[0] as f32).to_bits();
            assert_ne!(expected, 0);
            for matmul in every_routine(&case.shape, BF16, TINY) {
                assert_eq!(run(&case, BF16, &matmul, &device), [expected], "{:?} {:?}", case.lhs, case.rhs);
            }
        }
    }
}

/// Threads cut the blocks differently, so the kernel that a tiny number calls for must round as the usual one does.
#[test]
fn a_tiny_number_changes_no_other_row() {
    let mut case = Case::new(dense(14, 40, 61), &mut Rng::with_seed(4));
    let devices = [1, 7].map(Device::standalone);
    for matmul in every_routine(&case.shape.clone(), BF16, TINY) {
        case.lhs[0] = 1.0;
        let usual = run(&case, BF16, &matmul, &devices[0]);
        case.lhs[0] = 1e-39;
        let [one_thread, many] = devices.each_ref().map(|device| run(&case, BF16, &matmul, device));
        assert!(one_thread == many && one_thread[40..] == usual[40..]);
    }
}
