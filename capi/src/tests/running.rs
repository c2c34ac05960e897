use super::*;
use crate::options::*;
use std::thread;

const NEGATE: &str = "x = s32[2] parameter(0)\n y = s32[2] negate(x)";

fn on_two_replicas(text: &str) -> Box<Executable> {
    let mut options = hlojit_options_new();
    hlojit_options_set_replicas(Some(&mut options), 2);
    compile(text, Some(&options)).unwrap()
}

#[test]
fn threads_share_an_executable() {
    let negate = &*compile(NEGATE, None).unwrap();
    thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for round in 0..200 {
                    let (x, mut y) = ([thread, round], [0; 2]);
                    run(negate, &[buffers(&[argument(&x)], &[result(&mut y)])], None).unwrap();
                    assert_eq!(y, [-thread, -round]);
                }
            });
        }
    });
}

#[test]
fn each_device_has_its_own_lists() {
    let swap = on_two_replicas(
        "x = s32[2] parameter(0)\n y = s32[2] collective-permute(x), source_target_pairs={{0,1},{1,0}}",
    );
    let (x, mut y) = ([[1, 2], [3, 4]], [[0; 2]; 2]);
    let arguments = x.each_ref().map(|x| [argument(x)]);
    let results = y.each_mut().map(|y| [result(y)]);
    let first = || buffers(&arguments[0], &results[0]);

    assert_misuse(run(&swap, &[first()], None), "expected buffers for each of 2 device(s), but got 1");
    let shared = run(&swap, &[first(), first()], None).unwrap_err();
    assert!(shared.message.contains("overlaps result 0 of device"), "{shared:?}");
    run(&swap, &[first(), buffers(&arguments[1], &results[1])], None).unwrap();
    assert_eq!(y, [[3, 4], [1, 2]]);
}

#[test]
fn buffers_that_do_not_fit_are_refused_before_anything_is_written() {
    let negate = compile(NEGATE, None).unwrap();
    let (x, mut y) = ([1, 2, 3], [7; 3]);
    let (x_at, y_at) = (x.as_ptr(), y.as_mut_ptr());
    let with = |from: *const i32, size, to: *mut i32| {
        let arguments = [Argument { data: from.cast(), size }];
        run(&negate, &[buffers(&arguments, &[ResultBuffer { data: to.cast(), size: 8 }])], None)
    };
    let too_long = "argument 0 of device 0 is s32[2], which takes 8 bytes, but its buffer has 12";
    assert_misuse(with(x_at, 12, y_at), too_long);
    assert_misuse(with(ptr::null(), 8, y_at), "argument 0 of device 0 is NULL");
    assert_misuse(with(x_at, 8, ptr::null_mut()), "result 0 of device 0 is NULL");
    let failed_mmap = ptr::without_provenance_mut(usize::MAX);
    assert_misuse(with(x_at, 8, failed_mmap), "result 0 of device 0 reaches past the end of memory");
    let misaligned = "0 of device 0: s32 data must start at a multiple of 4 bytes";
    assert_misuse(with(x_at.wrapping_byte_add(1), 8, y_at), &format!("argument {misaligned}"));
    assert_misuse(with(x_at, 8, y_at.wrapping_byte_add(2)), &format!("result {misaligned}"));

    let (arguments, results) = ([argument(&x[..2])], [result(&mut y[..2])]);
    assert_misuse(run(&negate, &[buffers(&[], &results)], None), "expected 1 argument(s) for device 0, but got 0");
    assert_misuse(run(&negate, &[buffers(&arguments, &[])], None), "expected 1 result(s) for device 0, but got 0");
    let no_list = Buffers { results: ptr::null(), ..buffers(&arguments, &results) };
    assert_misuse(run(&negate, &[no_list], None), "`results` is NULL");
    // SAFETY: null is refused.
    let without_devices = |executable| outcome(unsafe { hlojit_run(executable, ptr::null(), 1, None) });
    assert_misuse(without_devices(Some(&negate)), "`devices` is NULL");
    assert_misuse(without_devices(None), "`executable` is NULL");
    assert_eq!(y, [7; 3]);
}

#[test]
fn exactly_the_placements_in_which_a_result_overlaps_are_refused() {
    let text = "
        a = s8[4] parameter(0)
        b = s8[1] parameter(1)
        half = s8[2] slice(a), slice={[0:2]}
        y = (s8[2], s8[1]) tuple(half, s8[1] negate(b))";
    let executable = compile(text, None).unwrap();
    let sizes = [4, 1, 2, 1];
    let mut memory = [0_i8; 12];
    let base = memory.as_mut_ptr();
    for placement in 0..8_usize.pow(4) {
        let starts: [usize; 4] = std::array::from_fn(|buffer| placement >> (3 * buffer) & 7);
        let meet = |i: usize, j: usize| starts[i] < starts[j] + sizes[j] && starts[j] < starts[i] + sizes[i];
        let overlaps = (2..4).any(|result| (0..result).any(|other| meet(result, other)));
        let arguments = [0, 1].map(|i| Argument { data: base.wrapping_add(starts[i]).cast(), size: sizes[i] });
        let results = [2, 3].map(|i| ResultBuffer { data: base.wrapping_add(starts[i]).cast(), size: sizes[i] });
        assert_eq!(run(&executable, &[buffers(&arguments, &results)], None).is_err(), overlaps, "{starts:?}");
    }
}

#[test]
fn empty_arrays_may_be_null() {
    let executable = compile("x = c128[0] parameter(0)\n y = c128[0] negate(x)", None).unwrap();
    let arguments = [Argument { data: ptr::null(), size: 0 }];
    let results = [ResultBuffer { data: ptr::null_mut(), size: 0 }];
    assert_eq!(run(&executable, &[buffers(&arguments, &results)], None), Ok(()));
}

#[test]
fn a_pred_must_be_0_or_1() {
    let not = compile("x = pred[2] parameter(0)\n y = pred[2] not(x)", None).unwrap();
    let (x, mut y) = ([1_u8, 2], [0_u8; 2]);
    let message = "argument 0 of device 0: element 1 is the byte 0x02, which is not a valid pred";
    assert_misuse(run(&not, &[buffers(&[argument(&x)], &[result(&mut y)])], None), message);
}

#[test]
fn an_endless_run_is_timed_out_or_cancelled_and_the_executable_lives_on() {
    let text = "
        same { ROOT flag = pred[] parameter(0) }
        holds { ROOT flag = pred[] parameter(0) }
        ENTRY main { x = pred[] parameter(0) ROOT y = pred[] while(x), condition=holds, body=same }";
    let executable = compile(text, None).unwrap();
    let spin = |forever: bool, options: &RunOptions| {
        let (x, mut y) = ([forever], [true]);
        let outcome = run(&executable, &[buffers(&[argument(&x)], &[result(&mut y)])], Some(options));
        outcome.map(|()| y[0]).map_err(|failure| failure.kind)
    };
    let mut options = hlojit_run_options_new();
    hlojit_run_options_set_timeout(Some(&mut options), 5);
    assert_eq!(spin(true, &options), Err(ErrorKind::TimedOut));
    hlojit_run_options_set_timeout(Some(&mut options), u64::MAX);
    assert_eq!(spin(false, &options), Ok(false));

    let cancellation = hlojit_cancellation_new();
    hlojit_run_options_set_cancellation(Some(&mut options), Some(&cancellation));
    thread::scope(|scope| {
        let running = scope.spawn(|| spin(true, &options));
        hlojit_cancel(Some(&cancellation));
        assert_eq!(running.join().unwrap(), Err(ErrorKind::Cancelled));
    });
    assert_eq!(spin(false, &hlojit_run_options_new()), Ok(false));
}

#[test]
fn the_seed_decides_the_random_numbers() {
    let executable = compile("y = f32[4] rng(f32[] constant(0), f32[] constant(1)), distribution=rng_uniform", None);
    let executable = executable.unwrap();
    let draw = |seed| {
        let (mut options, mut y) = (hlojit_run_options_new(), [0.0_f32; 4]);
        hlojit_run_options_set_seed(Some(&mut options), seed);
        run(&executable, &[buffers(&[], &[result(&mut y)])], Some(&options)).unwrap();
        y
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn an_aliased_argument_may_have_the_buffer_of_its_result() {
    let text = "HloModule m, input_output_alias={ {1}: (0, {}) }
        x = s32[40] parameter(0)
        y = s32[40] parameter(1)
        sum = add(x, y)
        mirrored = s32[40] reverse(sum), dimensions={0}
        ROOT results = tuple(y, RESULT)";
    let start: [i32; 40] = std::array::from_fn(|place| place as i32);
    for (root, expected) in [("sum", start.map(|x| x + 1)), ("mirrored", start.map(|x| 40 - x))] {
        let step = compile(text.replace("RESULT", root), None).unwrap();
        let aliased = [0, 1, 2].map(|parameter| crate::signature::hlojit_aliased_result(Some(&step), parameter));
        assert_eq!(aliased, [1, usize::MAX, usize::MAX]);

        let (mut state, ones, mut other) = (start, [1; 40], [0; 40]);
        let results = [result(&mut other), result(&mut state)];
        let of = |result: &ResultBuffer| Argument { data: result.data, size: result.size };
        let with = |arguments: [Argument; 2]| run(&step, &[buffers(&arguments, &results)], None);
        for refused in [[of(&results[0]), argument(&ones)], [of(&results[1]), of(&results[1])]] {
            assert!(with(refused).unwrap_err().message.contains("overlaps"));
        }
        with([of(&results[1]), argument(&ones)]).unwrap();
        assert_eq!((state, other), (expected, ones));
    }
}
