//! The bounds on the tables of Fourier transforms hold. The counts are global, so this file has one test.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hlojit_runtime::math::Precision;
use hlojit_runtime::{Fft, FftShape, Routine, Tables};
use rustfft::FftPlannerScalar;

struct Measuring;

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: Every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: The caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: The caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

fn assert_within<T>(bound: Tables, shape: &FftShape, make: impl FnOnce() -> T) {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let _plan = make();
    let (kept, peak) = (LIVE.load(Relaxed).saturating_sub(before), PEAK.load(Relaxed) - before);
    assert!(kept <= bound.kept && peak <= bound.kept + bound.temporary, "{shape:?}: {kept}, {peak} > {bound:?}");
}

#[test]
fn planning_stays_within_its_bounds() {
    // Powers, smooth numbers, primes for Rader's algorithm and for Bluestein's, and products of large primes.
    let chosen = [1, 1 << 15, 19_683, 14_641, 30_030, 12_289, 32_749, 32_771, 2 * 10_007, 101 * 103, 23 * 29 * 31];
    let mut random = fastrand::Rng::with_seed(1);
    let lengths = chosen.into_iter().chain((0..12).map(|_| random.usize(2..12_000))).map(|length| vec![length]);
    for lengths in lengths.chain([vec![4_099, 3, 2_000]]) {
        for (precision, is_real) in [(Precision::F32, true), (Precision::F64, false)] {
            let shape = FftShape { precision, is_real, is_inverse: false, batch: 1, lengths: lengths.clone() };
            let fft = Fft::new(&shape, hlojit_runtime::Target::host());
            assert_within(fft.tables(), &shape, || fft.scratch_bytes(1));
            if !is_real {
                // Processors without AVX get plans like these.
                assert_within(fft.tables(), &shape, || FftPlannerScalar::<f64>::new().plan_fft_forward(lengths[0]));
            }
        }
    }
}
