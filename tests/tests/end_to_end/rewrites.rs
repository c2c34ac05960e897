//! Programs that cost less than their text suggests. Each gives the interpreter's bits, and moves few bytes.

use crate::support::{combiner, module};
use hlojit::{Array, ProfileStep};
use hlojit_test::{Test, Values};

/// The bytes of the large array in each program.
const LARGE: u64 = 4 * 4000 * 8;
const TRIPS: u64 = 12;

/// The bytes that the steps of a run read and write, and whether a loop or a branch copies a large array.
fn traffic(text: &str, settings: &str) -> (u64, bool) {
    let folder = tempfile::tempdir().unwrap();
    let settings = format!("dump={},{settings}", folder.path().display());
    let steps = profile(Test::new(text).options(|options| options.debug(&settings)));
    let plan = std::fs::read_to_string(folder.path().join("0/memory.txt")).unwrap();
    let copies = plan.split_once("region1").is_some_and(|(_, inner)| inner.contains(&format!("copy {LARGE} bytes")));
    (steps.iter().map(|step| step.bytes).sum(), copies)
}

/// Asserts that the program moves at most `bytes`, and more than twice as many without `pass`.
#[track_caller]
fn assert_cheap(text: &str, pass: &str, bytes: u64) {
    let text = &text.replace("LARGE", "f32[8,4000]");
    Test::new(text).values(Values::SmallIntegers).assert_matches_interpreter();
    let (moved, copies) = traffic(text, "");
    assert!(moved <= bytes && !copies, "{moved} bytes are moved, with copies: {copies}, by\n{text}");
    assert!(traffic(text, &format!("disable={pass},disable=inlining")).0 > 2 * moved, "nothing is saved in\n{text}");
}

/// What the instructions of a step may use: the counter `i`, and small arrays that depend on it.
const PRELUDE: &str = "
    zero = f32[] constant(0)
    zeros = LARGE broadcast(zero), dimensions={}
    origin = s32[] constant(0)
    one = s32[] constant(1)
    lanes = s32[8] iota(), iota_dimension=0
    all_i = s32[8] broadcast(i), dimensions={}
    places = and(lanes, all_i)
    numbers = f32[8] convert(places)
    values = negate(numbers)
    column = f32[8,1] reshape(values)
    flags = compare(places, lanes), direction=EQ
    mask = pred[8,4000] broadcast(flags), dimensions={0}";

const SCATTER: &str = "update_window_dims={}, inserted_window_dims={1}, scatter_dims_to_operand_dims={1}, \
    input_batching_dims={0}, scatter_indices_batching_dims={0}, index_vector_dim=1, to_apply=add";

/// The computations of a loop `name` whose step computes `next` from `x`.
fn steps(name: &str, step: &str) -> String {
    format!(
        "{name}_more {{
           state = (s32[], LARGE) parameter(0)
           i = get-tuple-element(state), index=0
           limit = s32[] constant({TRIPS})
           ROOT more = compare(i, limit), direction=LT
         }}
         {name} {{
           state = (s32[], LARGE) parameter(0)
           i = get-tuple-element(state), index=0
           x = get-tuple-element(state), index=1
           {PRELUDE}
           {}
           following = add(i, one)
           ROOT result = tuple(following, next)
         }}\n",
        step.replace("SCATTER", SCATTER)
    )
}

/// Instructions that give `result`, the array after the loop `name` from `start`.
fn run(name: &str, start: &str, result: &str) -> String {
    format!(
        "first = tuple(origin, {start})
         last = while(first), condition={name}_more, body={name}
         {result} = get-tuple-element(last), index=1\n"
    )
}

/// A module that repeats a step on an array that starts as a parameter.
fn repeated(computations: &str, step: &str) -> String {
    let entry = format!("x = LARGE parameter(0)\n origin = s32[] constant(0)\n {}", run("step", "x", "y"));
    module(&[&combiner("add", "f32"), computations, &steps("step", step)].concat(), &entry)
}

#[test]
fn a_patch_is_combined_in_its_windows() {
    let block = "patch = dynamic-update-slice(zeros, column, origin, i)";
    let scatter = "patch = scatter(zeros, places, values), SCATTER";
    for step in [
        format!("{block}\n next = add(x, patch)"),
        "half = select(mask, x, zeros)\n rest = select(mask, zeros, x)
         written = dynamic-update-slice(half, column, origin, i)\n next = add(rest, written)"
            .into(),
        format!("{scatter}\n next = subtract(x, patch)"),
        format!(
            "{block}\n other = scatter(zeros, places, values), SCATTER\n both = add(patch, other)\n next = add(both, x)"
        ),
        format!(
            "{scatter}\n rate = f32[] convert(i)\n rates = LARGE broadcast(rate), dimensions={{}}
                 scaled = multiply(rates, patch)\n next = subtract(x, scaled)"
        ),
        format!("{block}\n masked = select(mask, patch, zeros)\n next = add(x, masked)"),
        "patch = pad(column, zero), padding=0_0x5_3994\n scaled = multiply(patch, patch)\n next = add(x, scaled)"
            .into(),
        "flat = f32[32000] reshape(zeros)\n patch = dynamic-update-slice(flat, values, i)
         shaped = LARGE reshape(patch)\n next = add(x, shaped)"
            .into(),
        "counter = s32[8,4000] iota(), iota_dimension=1\n chosen = s32[8,4000] broadcast(places), dimensions={0}
         hot = compare(counter, chosen), direction=EQ\n next = select(hot, zeros, x)"
            .into(),
    ] {
        assert_cheap(&repeated("", &step), "sparse", 5 * LARGE);
    }
}

#[test]
fn a_choice_between_updates_is_made_in_their_windows() {
    let block = "written = dynamic-update-slice(x, column, origin, i)";
    for step in [
        format!("{block}\n next = select(mask, written, x)"),
        format!("{block}\n added = scatter(x, places, values), SCATTER\n next = select(mask, added, written)"),
        format!(
            "{block}\n read = dynamic-slice(written, origin, one), dynamic_slice_sizes={{8,1}}
                 again = dynamic-update-slice(written, read, origin, origin)\n next = select(mask, x, again)"
        ),
    ] {
        assert_cheap(&repeated("", &step), "sparse", LARGE);
    }
}

#[test]
fn patches_and_masks_pass_through_inner_loops() {
    let inner = steps("inner", "patch = scatter(zeros, places, values), SCATTER\n next = add(x, patch)");
    assert_cheap(
        &repeated(&inner, &format!("{}next = add(x, total)", run("inner", "zeros", "total"))),
        "sparse",
        8 * LARGE,
    );
    let step = format!("{}next = select(mask, changed, x)", run("inner", "x", "changed"));
    for inner in [
        "next = scatter(x, places, values), SCATTER",
        "read = dynamic-slice(x, origin, one), dynamic_slice_sizes={8,1}\n sum = add(read, column)
         next = dynamic-update-slice(x, sum, origin, i)",
    ] {
        assert_cheap(&repeated(&steps("inner", inner), &step), "sparse", LARGE);
    }
}

#[test]
fn patches_pass_out_of_branches() {
    let arm = |name: &str, result: &str| {
        format!("{name} {{\n i = s32[] parameter(0)\n {PRELUDE}\n ROOT patch = {result}\n}}\n")
    };
    let arms = [
        arm("none", "copy(zeros)"),
        arm("block", "dynamic-update-slice(zeros, column, origin, i)"),
        arm("scattered", &format!("scatter(zeros, places, values), {SCATTER}")),
    ];
    let step = "patch = conditional(i, i, i, i), branch_computations={none, block, scattered}\n next = add(x, patch)";
    assert_cheap(&repeated(&arms.concat(), step), "sparse", 5 * LARGE);
}

#[test]
fn a_negative_zero_survives_only_negative_zeros() {
    let text = repeated("", "patch = dynamic-update-slice(zeros, column, origin, origin)\n next = add(x, patch)");
    let start = Array::from_slice(&[8, 4000], &[-0.0_f32; 32_000]).unwrap();
    let results = Test::new(text.replace("LARGE", "f32[8,4000]")).arguments([start]).run();
    let negative_zeros = results[0].as_slice::<f32>().unwrap().iter().map(|x| x.to_bits() == (-0.0_f32).to_bits());
    // Only the first row's value is `-0` in every step.
    assert_eq!(Vec::from_iter(negative_zeros.enumerate().filter(|found| found.1)), [(0, true)]);
}

#[test]
fn only_the_parts_that_are_read_are_computed() {
    for part in [
        "slice(curved), slice={[2:3],[10:50:2]}",
        "dynamic-slice(curved, i, i), dynamic_slice_sizes={2,30}",
        "gather(curved, i), offset_dims={0}, collapsed_slice_dims={1}, start_index_map={1}, index_vector_dim=0, slice_sizes={8,1}",
        "dynamic-slice(totals, i), dynamic_slice_sizes={20}",
    ] {
        let entry = format!(
            "x = LARGE parameter(0)
             i = s32[] parameter(1)
             zero = f32[] constant(0)
             raised = exponential(x)
             curved = floor(raised)
             totals = reduce(curved, zero), dimensions={{0}}, to_apply=add
             part = {part}"
        );
        assert_cheap(&module(&combiner("add", "f32"), &entry), "parts", LARGE / 20);
    }
}

#[test]
fn work_sinks_to_where_it_is_needed() {
    let step = "scale = LARGE broadcast(numbers), dimensions={0}\n count = f32[8,4000] iota(), iota_dimension=1
                next = multiply(scale, count)";
    assert_cheap(&repeated("", step), "sinking", 2 * LARGE);

    let arms = "rare {\n x = LARGE parameter(0)\n ROOT y = slice(x), slice={[0:1],[0:1]}\n}
                usual {\n x = f32[1,1] parameter(0)\n ROOT y = negate(x)\n}";
    let entry = "x = LARGE parameter(0)\n y = f32[1,1] parameter(1)\n reversed = reverse(x), dimensions={1}
                 costly = sort(reversed), dimensions={1}, to_apply=less\n never = compare(y, y), direction=NE
                 flag = pred[] reshape(never)
                 z = conditional(flag, costly, y), true_computation=rare, false_computation=usual";
    let less = "less {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = compare(a, b), direction=LT\n}\n";
    assert_cheap(&module(&[less, arms].concat(), entry), "sinking", LARGE / 20);
}

/// Asserts that a program gives the interpreter's results, and returns the steps of a run on moderate values.
#[track_caller]
fn checked_steps(entry: &str, values: Values) -> Vec<ProfileStep> {
    let test = Test::new(module(&[combiner("add", "f32"), combiner("maximum", "f32")].concat(), entry));
    test.clone().values(values).assert_matches_interpreter();
    profile(test)
}

fn profile(test: Test) -> Vec<ProfileStep> {
    let executable = test.options(|options| options.constant_folding(true).profiling(true)).compile().unwrap();
    let parameters = executable.signature().parameters().iter();
    let arguments: Vec<_> = parameters.map(|parameter| Values::Moderate.array(parameter.shape(), 1)).collect();
    executable.run(&Vec::from_iter(arguments.iter().map(Array::view))).unwrap();
    executable.last_profile().unwrap().steps
}

#[test]
fn repeated_elements_are_reduced_and_multiplied_once() {
    let repeated = "x = f32[30] parameter(0)\n start = f32[] parameter(1)\n w = f32[30,20] parameter(2)
                    rows = f32[500,30] broadcast(x), dimensions={1}";
    for op in ["add", "maximum"] {
        for axes in ["0", "1", "0,1"] {
            let entry = format!("{repeated}\n y = reduce(rows, start), dimensions={{{axes}}}, to_apply={op}");
            assert!(checked_steps(&entry, Values::SmallIntegers).iter().all(|step| step.flops < 1000), "{entry}");
        }
    }
    let product = "y = f32[500,20] dot(rows, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
    let steps = checked_steps(&format!("{repeated}\n {product}"), Values::SmallIntegers);
    assert!(steps.iter().any(|step| step.name == "matmul" && step.bytes < 3000));
}

#[test]
fn a_product_with_one_hot_rows_is_a_look_up_unless_the_table_is_not_finite() {
    for (element, values) in [("s32", Values::Extreme), ("f32", Values::Moderate), ("f32", Values::Extreme)] {
        let entry = format!(
            "rows = s32[200] parameter(0)
             table = {element}[300,10] parameter(1)
             counter = s32[200,300] iota(), iota_dimension=1
             chosen = s32[200,300] broadcast(rows), dimensions={{0}}
             hot = compare(chosen, counter), direction=EQ
             weights = {element}[200,300] convert(hot)
             y = {element}[200,10] dot(weights, table), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        );
        assert!(checked_steps(&entry, values).iter().map(|step| step.bytes).sum::<u64>() < 60_000, "{entry}");
    }
}

#[test]
fn long_concatenations_match_the_interpreter() {
    let mut growing = "c0 = s32[3,7] parameter(0)\n".to_owned();
    let mut blocks = "x = s32[2,2] parameter(0)\n zero = s32[] constant(0)\n".to_owned();
    for i in 0..60 {
        growing += &format!(
            "p{i} = s32[3,{}] parameter({})\n c{} = concatenate(c{i}, p{i}), dimensions={{1}}\n",
            1 + i * i,
            i + 1,
            i + 1
        );
        blocks += &format!("p{i} = pad(x, zero), padding=0_0x{}_{}\n", 2 * i, 118 - 2 * i);
    }
    blocks += &format!("all = concatenate({}), dimensions={{0}}", crate::support::operands(60));
    for entry in [growing, blocks] {
        let test = Test::new(module("", &entry));
        test.assert_matches_interpreter();
        assert!(test.compile().unwrap().scratch_bytes() < 2000);
    }
}

#[test]
fn a_patch_within_a_block_is_a_patch() {
    for inner in ["dynamic-update-slice(half, column, origin, i)", "scatter(half, places, values), SCATTER"] {
        let step = format!(
            "half = f32[8,2000] broadcast(zero), dimensions={{}}\n inner = {inner}
             patch = dynamic-update-slice(zeros, inner, i, i)\n next = add(x, patch)"
        );
        assert_cheap(&repeated("", &step), "sparse", 5 * LARGE);
    }
}

#[test]
fn an_empty_result_may_stand_beside_an_update() {
    let entry = "x = f32[1000] parameter(0)\n i = s32[] parameter(1)\n value = f32[1] parameter(2)
                 written = dynamic-update-slice(x, value, i)\n nothing = slice(x), slice={[0:0]}
                 both = tuple(written, nothing)";
    Test::new(module("", entry)).assert_matches_interpreter();
}

#[test]
fn an_element_of_a_sum_has_one_value_in_all_windows() {
    let entry = "x = f32[300,256] parameter(0)\n zero = f32[] constant(0)
                 totals = reduce(x, zero), dimensions={0}, to_apply=add
                 one = slice(totals), slice={[5:6]}\n many = slice(totals), slice={[0:32]}\n both = tuple(one, many)";
    let results = Test::new(module(&combiner("add", "f32"), entry)).values(Values::Moderate).run();
    assert_eq!(results[0].as_slice::<f32>().unwrap(), &results[1].as_slice::<f32>().unwrap()[5..6]);
}

#[test]
fn a_negative_zero_that_a_mask_keeps_through_a_branch_is_still_added_to() {
    let arm = |name: &str, start: &str| {
        format!(
            "{name} {{\n state = (s32[], LARGE) parameter(0)\n i = get-tuple-element(state), index=0
             x = get-tuple-element(state), index=1\n {PRELUDE}
             ones = f32[8,1] constant({{{{1}},{{1}},{{1}},{{1}},{{1}},{{1}},{{1}},{{1}}}})
             patch = dynamic-update-slice(zeros, ones, origin, {start})\n ROOT sum = add(x, patch)\n}}\n"
        )
    };
    let entry = format!(
        "given = LARGE parameter(0)\n i = s32[] parameter(1)\n {PRELUDE}
         patch = dynamic-update-slice(zeros, column, origin, i)\n settled = add(given, patch)
         minus = f32[1,1] constant({{{{-0}}}})\n far = s32[] constant(77)
         x = dynamic-update-slice(settled, minus, far, far)\n state = tuple(i, x)
         changed = conditional(i, state, state), branch_computations={{first, second}}
         chosen = select(mask, changed, x)\n y = add(chosen, patch)"
    );
    let text = module(&[arm("first", "i"), arm("second", "one")].concat(), &entry).replace("LARGE", "f32[8,4000]");
    let given = Array::from_slice(&[8, 4000], &[1.0_f32; 32_000]).unwrap();
    let results = Test::new(text).arguments([given, Array::from_slice(&[], &[1_i32]).unwrap()]).run();
    assert_eq!(results[0].as_slice::<f32>().unwrap()[7 * 4000 + 77].to_bits(), 0);
}

#[test]
fn a_loop_is_undone_for_as_many_trips_as_its_signed_counter_makes() {
    let computations = "
        more {\n state = (s8[], pred[], f32[4000]) parameter(0)\n ROOT flag = get-tuple-element(state), index=1\n}
        step {
          state = (s8[], pred[], f32[4000]) parameter(0)
          i = get-tuple-element(state), index=0
          x = get-tuple-element(state), index=2
          one = s8[] constant(1)
          limit = s8[] constant(LIMIT)
          following = add(i, one)
          flag = compare(following, limit), direction=LT
          read = slice(x), slice={[3:4]}
          value = negate(read)
          next = dynamic-update-slice(x, value, i)
          ROOT result = tuple(following, flag, next)
        }\n";
    let entry = "x = f32[4000] parameter(0)\n start = s8[] constant(START)\n always = pred[] constant(true)
                 first = tuple(start, always, x)\n last = while(first), condition=more, body=step
                 changed = get-tuple-element(last), index=2\n head = slice(x), slice={[9:10]}\n one = f32[] reshape(head)
                 never = compare(one, one), direction=NE\n mask = pred[4000] broadcast(never), dimensions={}
                 y = select(mask, changed, x)";
    for (start, limit) in [("100", "-120"), ("-10", "10")] {
        let text = module(computations, entry).replace("START", start).replace("LIMIT", limit);
        Test::new(text).values(Values::Moderate).assert_matches_interpreter();
    }
}

#[test]
fn repeated_and_outside_rows_of_a_patch_meet_as_in_the_whole_array() {
    let entry = "x = f32[400,6] parameter(0)\n rows = f32[7,6] parameter(1)\n zero = f32[] constant(0)
                 zeros = f32[400,6] broadcast(zero), dimensions={}
                 places = s32[7] constant({-1, 0, 399, 400, 5, 0, 399})
                 patch = scatter(zeros, places, rows), update_window_dims={1}, inserted_window_dims={0},
                   scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
                 moved = f32[6,400] transpose(patch), dimensions={1,0}
                 other = f32[6,400] parameter(2)\n y = add(x, patch)\n z = add(other, moved)\n both = tuple(y, z)";
    Test::new(module(&combiner("add", "f32"), entry)).values(Values::Moderate).assert_matches_interpreter();
}

#[test]
fn an_array_that_a_loop_writes_whole_is_not_filled_first() {
    let is_filled = |rows: u64, place: &str, slice: &str| {
        let step = format!(
            "last = s32[] constant({})
             back = subtract(last, i)
             fresh = f32[1,8] reshape(values)
             earlier = f32[1,8] dynamic-slice(x, back, origin), dynamic_slice_sizes={{1,8}}
             mixed = add(fresh, earlier)
             next = dynamic-update-slice(x, {slice}, {place}, origin)",
            rows - 1
        );
        let entry =
            format!("origin = s32[] constant(0)\n start = LARGE parameter(0)\n {}", run("step", "start", "end"));
        let text = module(&steps("step", &step), &entry)
            .replace(&format!("constant({TRIPS})"), "constant(100)")
            .replace("LARGE", &format!("f32[{rows},8]"));
        Test::new(&text).options(|options| options.debug("disable=rows")).assert_matches_interpreter();
        let folder = tempfile::tempdir().unwrap();
        hlojit::compile(&text, &hlojit::Options::new().debug(format!("dump={},disable=rows", folder.path().display())))
            .unwrap();
        !std::fs::read_to_string(folder.path().join("0/graph.txt")).unwrap().contains("unwritten")
    };
    assert!(!is_filled(100, "i", "fresh") && !is_filled(100, "back", "fresh"));
    assert!(is_filled(101, "i", "fresh") && is_filled(100, "one", "fresh") && is_filled(100, "i", "mixed"));
}
