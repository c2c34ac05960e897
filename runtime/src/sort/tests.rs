use super::*;
use crate::{Call, Device, KernelFn, Routine};

/// Every method, on both sides of its limits, and rows that workers share.
const SIZES: [(usize, u32); 7] = [(1, 1), (5, 10), (3, 11), (20, 399), (17, 1200), (2, 9000), (2, 33_001)];

fn random_words(rows: Rows, seed: u64, mask: u32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..rows.count * rows.length()).map(|_| random.u32(..) & mask).collect()
}

fn run(routine: &dyn Routine, inputs: &[&[u32]], count: usize, threads: usize, callback: Option<KernelFn>) -> Vec<u32> {
    #[derive(Clone)]
    #[repr(align(64))]
    struct Line([u8; 64]);
    let bytes = routine.scratch_bytes(threads);
    let mut scratch = vec![Line([0xAB; 64]); bytes.div_ceil(64) + 1];
    let mut output = vec![u32::MAX; count];
    let inputs = inputs.iter().map(|input| input.as_ptr().cast_mut());
    let buffers: Vec<*mut u8> = inputs.chain([output.as_mut_ptr()]).map(|pointer| pointer.cast()).collect();
    let device = Device::standalone(threads);
    let call = Call { device: &device, buffers: &buffers, scratch: scratch.as_mut_ptr().cast(), callback };
    // SAFETY: Each test passes the arrays that its routine was planned for.
    unsafe { routine.run(call) }.unwrap();
    assert_eq!(scratch[scratch.len() - 1].0, [0xAB; 64], "wrote past the scratch memory");
    output
}

/// The first `k` positions of each row in the stable order.
fn expected<Key: Ord>(rows: Rows, k: usize, key: impl Fn(usize) -> Key) -> Vec<u32> {
    let sorted_row = |row| {
        let mut positions = Vec::from_iter(0..rows.length);
        positions.sort_by_cached_key(|&position| key(rows.range(row).start + position as usize));
        positions.into_iter().take(k)
    };
    (0..rows.count).flat_map(sorted_row).collect()
}

#[test]
fn keys_sort_stably_on_any_number_of_workers() {
    for rows in SIZES.map(|(count, length)| Rows { count, length }) {
        let (high, low) = (random_words(rows, 1, 0x8000_0003), random_words(rows, 2, 0xC010_0801));
        let by_one = expected(rows, rows.length(), |at| low[at]);
        let by_two = expected(rows, rows.length(), |at| (high[at], low[at]));
        let constant = vec![7; low.len()];
        for threads in [1, 3] {
            assert!(run(&SortByKeys(rows), &[&low], low.len(), threads, None) == by_one, "{rows:?}");
            assert!(run(&SortByKeys(rows), &[&constant, &high, &low], low.len(), threads, None) == by_two, "{rows:?}");
        }
    }
}

#[test]
fn long_rows_sort_stably_by_one_word_with_any_number_of_digits() {
    let rows = Rows { count: 2, length: 33_001 };
    for mask in [0, 0x8000_0003, 0xC01F_FFFF, 0xC010_0801, 0x003F_FFFF, u32::MAX] {
        let words = random_words(rows, 4, mask);
        let order = expected(rows, rows.length(), |at| words[at]);
        for threads in [1, 3] {
            assert!(run(&SortByWord::new(rows).unwrap(), &[&words], words.len(), threads, None) == order, "{mask:x}");
        }
    }
}

unsafe extern "C" fn ascending(buffers: *const *mut u8, answer: *mut u8, a: usize, b: usize) {
    // SAFETY: The first buffer holds words, and the sort passes offsets within it.
    unsafe {
        let words = (*buffers).cast::<u32>();
        *answer = u8::from(*words.add(a) < *words.add(b));
    }
}

unsafe extern "C" fn erratic(_: *const *mut u8, answer: *mut u8, a: usize, b: usize) {
    // SAFETY: The sort passes a byte for the answer.
    unsafe { *answer = ((a * 31 + b * 17).count_ones() % 2) as u8 };
}

#[test]
fn a_comparator_sorts_stably() {
    for rows in SIZES.map(|(count, length)| Rows { count, length }) {
        let words = random_words(rows, 3, 0xFF);
        let positions = run(&SortByComparator(rows), &[&words], words.len(), 3, Some(ascending));
        assert!(positions == expected(rows, rows.length(), |at| words[at]), "{rows:?}");
    }
}

#[test]
fn a_comparator_that_is_no_order_gives_one_permutation() {
    let rows = Rows { count: 1, length: 33_001 };
    let [mut alone, shared] = [1, 3].map(|threads| run(&SortByComparator(rows), &[], 33_001, threads, Some(erratic)));
    assert!(alone == shared);
    alone.sort_unstable();
    assert!(alone.into_iter().eq(0..rows.length));
}

#[test]
fn selection_agrees_with_a_stable_sort() {
    let rows = Rows { count: 9, length: 2001 };
    let falling = (0..9 * 2001).rev().collect();
    for words in [random_words(rows, 4, u32::MAX), random_words(rows, 5, 7), falling] {
        for k in [1, 40, 2001] {
            let positions = run(&TopK { rows, k, width: KeyWidth::U32 }, &[&words], rows.count * k, 3, None);
            assert!(positions == expected(rows, k, |at| words[at]), "k = {k}");
        }
    }
}

#[test]
fn selection_compares_both_halves_of_wide_keys() {
    let (rows, k) = (Rows { count: 9, length: 2001 }, 40);
    let halves = random_words(rows, 6, 0x8000_0001).into_iter().zip(random_words(rows, 7, 0x8000_00FF));
    let keys = Vec::from_iter(halves.map(|(high, low)| u64::from(high) << 32 | u64::from(low)));
    let routine = TopK { rows, k, width: KeyWidth::U64 };
    let positions = run(&routine, &[bytemuck::cast_slice(&keys)], rows.count * k, 3, None);
    assert!(positions == expected(rows, k, |at| keys[at]));
}
