//! Loops whose rows are independent run by groups of rows, and those that only look so do not. All keep their bits.

use crate::support::{combiner, module};
use hlojit::{Array, ErrorKind, Options, RunOptions};
use hlojit_test::{Test, Tolerance, Values, compare};
use std::time::Duration;

/// What the instructions of a body or a condition may use. `ROWS` stands for the number of rows.
const PRELUDE: &str = "
    state = (s32[], f32[ROWS], s32[ROWS], f32[ROWS,3], f32[12,ROWS], f32[12,ROWS]) parameter(0)
    i = get-tuple-element(state), index=0
    x = get-tuple-element(state), index=1
    n = get-tuple-element(state), index=2
    s = get-tuple-element(state), index=3
    xs = get-tuple-element(state), index=4
    ys = get-tuple-element(state), index=5
    origin = s32[] constant(0)
    one = s32[] constant(1)
    trips = s32[] constant(12)
    zero = f32[] constant(0)
    never = pred[] constant(false)
    ones = s32[ROWS] broadcast(one), dimensions={}
    limits = s32[ROWS] broadcast(trips), dimensions={}
    all_i = s32[ROWS] broadcast(i), dimensions={}
    counted = compare(i, trips), direction=LT
    active = compare(n, limits), direction=LT
    any = pred[] reduce(active, never), dimensions={0}, to_apply=or
    following = add(i, one)
    raised = add(n, ones)
    held_n = select(active, raised, n)
    numbers = f32[ROWS] convert(n)
    sum = add(x, numbers)
    held_x = select(active, sum, x)";

const COUNTED: &str = "ROOT more = copy(counted)";
const ANY: &str = "ROOT more = copy(any)";

/// The computations of a loop `name`. `step` defines some of `next_x`, `next_n`, `next_s` and `next_ys`.
fn computations(name: &str, condition: &str, step: &str) -> String {
    let next = |part: &str| if step.contains(&format!("next_{part} =")) { format!("next_{part}") } else { part.into() };
    let next = ["x", "n", "s", "xs", "ys"].map(next).join(", ");
    format!(
        "{name}_more {{ {PRELUDE}\n {condition}\n }}\n{name} {{ {PRELUDE}\n {step}\n ROOT next = tuple(following, {next})\n }}\n"
    )
}

/// A module that runs the loop `main_loop`, and returns its arrays and then `extra`.
fn program(loops: &str, rows: usize, extra: &str) -> String {
    let entry = format!(
        "x = f32[ROWS] parameter(0)
         any_n = s32[ROWS] parameter(1)
         s = f32[ROWS,3] parameter(2)
         xs = f32[12,ROWS] parameter(3)
         origin = s32[] constant(0)
         mask = s32[] constant(15)
         masks = s32[ROWS] broadcast(mask), dimensions={{}}
         n = and(any_n, masks)
         first = tuple(origin, x, n, s, xs, xs)
         last = while(first), condition=main_loop_more, body=main_loop
         last_i = get-tuple-element(last), index=0
         last_x = get-tuple-element(last), index=1
         last_n = get-tuple-element(last), index=2
         last_s = get-tuple-element(last), index=3
         last_ys = get-tuple-element(last), index=5
         ROOT all = tuple(last_x, last_n, last_s, last_ys{extra})"
    );
    let computations = [combiner("or", "pred"), combiner("add", "f32"), loops.into()].concat();
    module(&computations, &entry).replace("ROWS", &rows.to_string())
}

fn simple(condition: &str, step: &str, rows: usize) -> String {
    program(&computations("main_loop", condition, step), rows, "")
}

#[track_caller]
fn assert_bits_as_written(text: &str) {
    let as_written = Test::new(text).options(|options| options.debug("disable=rows")).run();
    compare(&Test::new(text).run(), &as_written, Tolerance::EXACT).unwrap();
}

fn graph(text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    hlojit::compile(text, &Options::new().debug(format!("dump={}", folder.path().display()))).unwrap();
    std::fs::read_to_string(folder.path().join("0/graph.txt")).unwrap()
}

/// Asserts the right results, and whether no loop is left as written.
#[track_caller]
fn check(text: &str, is_by_rows: bool) {
    Test::new(text).values(Values::SmallIntegers).assert_matches_interpreter();
    assert_bits_as_written(text);
    let graph = graph(text);
    assert_eq!(graph.contains("loop-by-rows(") && !graph.contains("= loop("), is_by_rows, "{graph}");
}

const MASKED: &str = "next_x = copy(held_x)\n next_n = copy(held_n)";

#[test]
fn any_number_of_rows_fills_groups() {
    for rows in [17, 64, 100, 259] {
        check(&simple(COUNTED, "next_x = copy(sum)", rows), true);
        check(&simple(ANY, MASKED, rows), true);
    }
}

/// The condition is then a reduction of blocks and one of the rest.
#[test]
fn threads_share_many_rows_that_end_at_different_times() {
    let text = simple(ANY, MASKED, 16_411);
    check(&text.replace("[12,", "[1,"), true);
}

#[test]
fn a_row_may_move_and_sum_its_own_elements() {
    let step = "
        head = f32[ROWS,1] slice(s), slice={[0:ROWS], [0:1]}
        tail = f32[ROWS,2] slice(s), slice={[0:ROWS], [1:3]}
        turned = f32[ROWS,3] concatenate(tail, head), dimensions={1}
        padded = f32[ROWS,3] pad(tail, zero), padding=0_0x0_0_1
        mixed = subtract(turned, padded)
        column = f32[ROWS,1] reshape(x)
        next_s = dynamic-update-slice(mixed, column, origin, one)
        next_x = f32[ROWS] reduce(s, zero), dimensions={1}, to_apply=add";
    check(&simple(COUNTED, step, 70), true);
}

#[test]
fn a_scan_reads_and_stacks_slices_in_either_direction() {
    for index in ["copy(i)", "subtract(trips, following)"] {
        let step = format!(
            "at = {index}
             slice = f32[1,ROWS] dynamic-slice(xs, at, origin), dynamic_slice_sizes={{1,ROWS}}
             input = f32[ROWS] reshape(slice)
             next_x = add(x, input)
             output = f32[1,ROWS] reshape(next_x)
             next_ys = dynamic-update-slice(ys, output, at, origin)"
        );
        check(&program(&computations("main_loop", COUNTED, &step), 150, ", last_i"), true);
        // The slices that are not written keep their first values.
        check(&simple(COUNTED, &step.replace(index, "add(i, i)"), 150), false);
    }
}

#[test]
fn each_row_may_gather_at_its_own_index() {
    let step = "
        found = f32[ROWS] gather(xs, n), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0},
            operand_batching_dims={1}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,1}
        next_x = add(x, found)
        next_n = subtract(n, ones)";
    check(&simple(COUNTED, step, 90), true);
}

#[test]
fn loops_nest() {
    let outer = "
        start = subtract(n, all_i)
        first = tuple(origin, x, start, s, xs, ys)
        last = while(first), condition=inner_more, body=inner
        inner_x = get-tuple-element(last), index=1
        next_x = select(active, inner_x, x)
        next_n = copy(held_n)";
    for [outer_condition, inner_condition] in [[ANY, ANY], [ANY, COUNTED], [COUNTED, ANY], [COUNTED, COUNTED]] {
        let loops = computations("inner", inner_condition, MASKED) + &computations("main_loop", outer_condition, outer);
        check(&program(&loops, 50, ""), true);
    }
}

/// A counted loop around one that may make no trip. `rest` reads its `inner_x`.
fn around_uncounted(rest: &str) -> String {
    let outer = format!(
        "slice = f32[1,ROWS] dynamic-slice(xs, i, origin), dynamic_slice_sizes={{1,ROWS}}
         input = f32[ROWS] reshape(slice)
         start = subtract(trips, i)
         input_n = s32[ROWS] convert(input)
         first = tuple(start, x, input_n, s, xs, ys)
         last = while(first), condition=inner_more, body=inner
         inner_x = get-tuple-element(last), index=1
         {rest}"
    );
    let loops = computations("inner", COUNTED, "next_x = copy(sum)") + &computations("main_loop", COUNTED, &outer);
    program(&loops, 50, "")
}

#[test]
fn what_an_inner_loop_reads_may_be_read_after_it() {
    check(&around_uncounted("next_x = add(inner_x, input)"), true);
}

#[test]
fn a_step_that_may_do_nothing_does_not_pass_over_the_state() {
    for rest in ["next_x = copy(inner_x)", "next_x = reverse(inner_x), dimensions={0}"] {
        assert!(!graph(&around_uncounted(rest)).contains("loop-by-rows("), "{rest}");
    }
}

/// A program of `loops` counted loops in a row, each of which applies `step` to its `x` of type `ty`.
fn in_sequence(ty: &str, step: &str, trips: usize, loops: usize) -> String {
    let state = format!(
        "state = (s32[], {ty}) parameter(0)
         i = get-tuple-element(state), index=0
         x = get-tuple-element(state), index=1"
    );
    let computations = format!(
        "more {{ {state}\n trips = s32[] constant({trips})\n ROOT more = compare(i, trips), direction=LT\n }}
         body {{ {state}\n one = s32[] constant(1)\n j = add(i, one)\n {step}\n ROOT next = tuple(j, y)\n }}\n"
    );
    let mut entry = format!("x0 = {ty} parameter(0)\n origin = s32[] constant(0)");
    for number in 1..=loops {
        entry += &format!(
            "\n first{number} = tuple(origin, x{})
             last{number} = while(first{number}), condition=more, body=body
             x{number} = get-tuple-element(last{number}), index=1",
            number - 1
        );
    }
    module(&computations, &format!("{entry}\n ROOT result = copy(x{loops})"))
}

#[test]
fn a_donated_state_is_not_copied_for_a_loop_that_may_make_no_trip() {
    let counted = in_sequence("f32[64]", "y = multiply(x, x)", 100, 1);
    let uncounted = counted.replace("origin = s32[] constant(0)", "origin = s32[] parameter(1)");
    let donating =
        |text: &str| text.replace("HloModule m", "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }");
    assert!(graph(&uncounted).contains("loop-by-rows("));
    assert!(graph(&donating(&counted)).contains("loop-by-rows("));
    assert!(!graph(&donating(&uncounted)).contains("loop-by-rows("));
}

#[test]
fn a_few_updates_of_one_column_do_not_copy_the_others() {
    let step = "origin = s32[] constant(0)
        column = f32[64,1] slice(x), slice={[0:64], [0:1]}
        square = multiply(column, column)
        y = dynamic-update-slice(x, square, origin, origin)";
    for (trips, is_by_rows) in [(12, false), (100, true)] {
        assert_eq!(graph(&in_sequence("f32[64,16]", step, trips, 1)).contains("loop-by-rows("), is_by_rows);
    }
}

#[test]
fn loops_that_would_be_slower_stay_as_written() {
    let bytes = in_sequence("u8[4096]", "square = multiply(x, x)\n y = add(square, x)", 100, 1);
    let columns = "a = tanh(x)\n b = tanh(a)\n c = tanh(b)\n y = reverse(c), dimensions={1}";
    let formulas = in_sequence("f32[256,16]", columns, 100, 1);
    for text in [bytes, formulas] {
        assert!(!graph(&text).contains("loop-by-rows("), "{text}");
    }
}

#[test]
fn a_program_has_a_budget_for_its_loops_by_rows() {
    let squares = String::from_iter((1..=250).map(|n| format!("p{n} = multiply(p{0}, p{0})\n", n - 1)));
    let step = format!("p0 = copy(x)\n {squares} y = copy(p250)");
    let graph = graph(&in_sequence("f32[256]", &step, 100, 20));
    assert!(graph.contains("loop-by-rows(") && graph.contains("= loop("));
}

#[test]
fn rows_that_read_each_other_stay_in_step() {
    check(&simple(COUNTED, "next_x = reverse(sum), dimensions={0}", 50), false);
    let first = "head = f32[1] slice(x), slice={[0:1]}
        scalar = f32[] reshape(head)
        heads = f32[ROWS] broadcast(scalar), dimensions={}
        next_x = add(sum, heads)";
    check(&simple(COUNTED, first, 50), false);
}

#[test]
fn a_group_stops_early_only_if_nothing_could_tell() {
    check(&simple(ANY, "next_x = copy(sum)\n next_n = copy(held_n)", 200), false);
    check(&program(&computations("main_loop", ANY, MASKED), 200, ", last_i"), false);
    // Some rows are not asked.
    let part = "some = pred[3] slice(active), slice={[0:3]}
        ROOT more = pred[] reduce(some, never), dimensions={0}, to_apply=or";
    check(&simple(part, MASKED, 200), false);
    // The rows that are held are not those that are done.
    let other = "low = compare(n, all_i), direction=GT\n next_x = select(low, sum, x)\n next_n = copy(held_n)";
    check(&simple(ANY, other, 200), false);
    // A limit on the iterations is the same for every group.
    check(&simple("early = compare(i, one), direction=LE\n ROOT more = and(any, early)", MASKED, 200), true);
}

#[test]
fn mathematical_functions_keep_their_bits() {
    let step = "
        time = f32[] convert(i)
        force = cosine(time)
        forces = f32[ROWS] broadcast(force), dimensions={}
        pull = tanh(sum)
        swing = sine(pull)
        next_x = add(swing, forces)";
    assert_bits_as_written(&simple(COUNTED, step, 300));
}

#[test]
fn an_endless_loop_times_out() {
    let text = simple(ANY, "next_x = copy(held_x)\n next_n = select(active, ones, n)", 20_000);
    for threads in [1, 3] {
        let executable = hlojit::compile(&text, &Options::new().threads(threads)).unwrap();
        assert!(executable.has_control_flow());
        let arguments = Vec::from_iter(executable.signature().parameters().iter().map(|one| Array::zeros(one.shape())));
        let arguments = Vec::from_iter(arguments.iter().map(Array::view));
        let options = RunOptions::new().timeout(Duration::from_millis(20));
        assert_eq!(executable.run_with(&arguments, &options).unwrap_err().kind(), ErrorKind::TimedOut);
    }
}
