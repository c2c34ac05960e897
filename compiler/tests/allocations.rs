//! Runs into the caller's buffers allocate nothing, on any thread, and failed runs leak nothing. The counts are
//! global, so this file has one test.

use hlojit::{ArrayMut, ArrayRef, Options, RunOptions};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promises are the ones that this needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(address, layout) }
    }
}

const SUM_OF_SQUARES: &str = "HloModule sum_of_squares
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
ENTRY main {
  x = f32[3] parameter(0)
  squares = f32[3] multiply(x, x)
  ROOT total = f32[3] all-reduce(squares), replica_groups={}, to_apply=add
}";

/// The fewest allocations in a batch of calls. The first call allocates, and so may the test runner as it starts.
fn allocations_in(mut call: impl FnMut()) -> usize {
    let batch = |_| {
        let before = ALLOCATIONS.load(Ordering::Relaxed);
        (0..100).for_each(|_| call());
        ALLOCATIONS.load(Ordering::Relaxed) - before
    };
    (0..3).map(batch).min().unwrap()
}

#[test]
fn runs_neither_allocate_nor_leak() {
    running_into_buffers_allocates_nothing();
    failures_leak_nothing();
    executables_share_their_memory();
}

fn executables_share_their_memory() {
    const LENGTH: usize = 1 << 18;
    let run = |length: usize| {
        let text = format!(
            "x = s32[] parameter(0)
             a = s32[{length}] broadcast(x), dimensions={{}}
             b = s32[{length}] custom-call(a), custom_call_target=\"copy\""
        );
        let options = Options::new().custom_call("copy", |_, from, to| Ok(to[0].copy_from_bytes(from[0].bytes())?));
        let executable = hlojit::compile(&text, &options).unwrap();
        assert!(executable.scratch_bytes() >= 4 * LENGTH);
        assert_eq!(executable.run(&[ArrayRef::scalar(&7)]).unwrap()[0].as_slice::<i32>().unwrap()[length - 1], 7);
        executable
    };
    let _first = run(LENGTH + 1);
    let before = LIVE_BYTES.load(Ordering::Relaxed);
    let _others: Vec<_> = (2..12).map(|extra| run(LENGTH + extra)).collect();
    let grown = LIVE_BYTES.load(Ordering::Relaxed).saturating_sub(before);
    assert!(grown < 4 * LENGTH, "ten more executables hold {grown} bytes");
}

fn failures_leak_nothing() {
    const DEVICES: usize = 6;
    let further = "total = f32[3] all-reduce(squares), replica_groups={}, to_apply=add
        all = f32[18] all-gather(total), replica_groups={}, dimensions={0}
        ROOT part = f32[3] reduce-scatter(all),";
    let text = SUM_OF_SQUARES
        .replace("ROOT total = f32[3] all-reduce(squares),", further)
        .replace("add\n}", "add, dimensions={0}\n}");
    let executable = hlojit::compile(&text, &Options::new().replicas(DEVICES)).unwrap();
    let arguments = [[ArrayRef::new(&[3], &[1.0_f32, 2.0, 3.0]).unwrap()]; DEVICES];
    let live_after_failures = |_| {
        for transfer in 0..3 * DEVICES {
            executable.run_on_devices(&arguments, &RunOptions::new().fail_transfer(transfer)).unwrap_err();
        }
        LIVE_BYTES.load(Ordering::Relaxed)
    };
    let [_, second, third] = std::array::from_fn(live_after_failures);
    assert!(third <= second, "{second} bytes grew to {third}");
    assert_eq!(
        executable.run_on_devices(&arguments, &RunOptions::new()).unwrap()[5][0].as_slice::<f32>().unwrap(),
        [36.0, 144.0, 324.0]
    );
}

fn running_into_buffers_allocates_nothing() {
    let arguments = [ArrayRef::new(&[3], &[1.0_f32, 2.0, 3.0]).unwrap()];
    let mut totals = [[0.0_f32; 3]; 2];

    let single = hlojit::compile(SUM_OF_SQUARES, &Options::new()).unwrap();
    let mut results = [ArrayMut::new(&[3], &mut totals[0]).unwrap()];
    assert_eq!(allocations_in(|| single.run_into(&arguments, &mut results).unwrap()), 0);
    assert_eq!(totals[0], [1.0, 4.0, 9.0]);

    let text = "x = f32[3] parameter(0)\ny = f32[3] custom-call(x), custom_call_target=\"copy\"";
    let options = Options::new().custom_call("copy", |_, from, to| Ok(to[0].copy_from_bytes(from[0].bytes())?));
    let copy = hlojit::compile(text, &options).unwrap();
    let mut results = [ArrayMut::new(&[3], &mut totals[0]).unwrap()];
    assert_eq!(allocations_in(|| copy.run_into(&arguments, &mut results).unwrap()), 0);
    assert_eq!(totals[0], [1.0, 2.0, 3.0]);

    let pair = hlojit::compile(SUM_OF_SQUARES, &Options::new().replicas(2)).unwrap();
    let mut results = totals.each_mut().map(|total| [ArrayMut::new(&[3], total).unwrap()]);
    assert_eq!(
        allocations_in(|| pair.run_on_devices_into(&[arguments; 2], &mut results, &RunOptions::new()).unwrap()),
        0
    );
    assert_eq!(totals, [[2.0, 8.0, 18.0]; 2]);
}
