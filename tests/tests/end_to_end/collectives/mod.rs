//! Collectives between devices.

mod messages;

use hlojit_test::{Test, literal};

/// Lengths that go through a mailbox, and that are read in place.
const LENGTHS: [usize; 3] = [0, 5, 700];

fn module(element: &str, body: &str) -> String {
    format!(
        "HloModule m
         minus {{ a = {element}[] parameter(0)  b = {element}[] parameter(1)  ROOT c = {element}[] subtract(a, b) }}
         ENTRY e {{ {body} }}"
    )
}

/// Checks a body in which `T` is an element type and `N` a length.
fn check(replicas: usize, partitions: usize, body: &str) {
    for (element, length) in ["s8", "f32", "c64"].into_iter().flat_map(|element| LENGTHS.map(|n| (element, n))) {
        let body = body.replace("T[", &format!("{element}[")).replace('N', &length.to_string());
        Test::new(module(element, &body)).replicas(replicas).partitions(partitions).assert_matches_interpreter();
    }
}

/// The messages of the compiled and the interpreted run of a module without parameters.
fn errors(replicas: usize, text: &str) -> [String; 2] {
    let compiled = Test::new(text).replicas(replicas).try_run().unwrap_err();
    let mut options = hlojit_interpreter::Options::default();
    options.replicas = replicas;
    let module = hlojit_parser::parse(text).unwrap();
    let interpreted = hlojit_interpreter::run(&module, &options, &vec![Vec::new(); replicas]).unwrap_err();
    [compiled.to_string(), interpreted.to_string()]
}

fn assert_fails(replicas: usize, text: &str, expected: &str) {
    for message in errors(replicas, text) {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn reductions_combine_in_group_order() {
    check(
        3,
        1,
        "x = T[N,3] parameter(0)  y = T[2,6,2] parameter(1)
         parts = (T[N,1], T[2,2,2]) reduce-scatter(x, y), replica_groups={{2,0,1}}, dimensions={1}, to_apply=minus
         start = T[N,3] all-reduce-start(x), replica_groups={{2,0},{1}}, to_apply=minus
         done = T[N,3] all-reduce-done(start)
         r = tuple(parts, done, x)",
    );
}

#[test]
fn a_generic_combiner_reduces_operands_of_several_types() {
    let text = "HloModule m
        plus { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
        ENTRY e {
          x = f32[3] parameter(0)  y = s16[6] parameter(1)  z = bf16[9] parameter(2)  p = pred[3] parameter(3)
          a = (f32[3], s16[6], bf16[9], pred[3]) all-reduce(x, y, z, p), replica_groups={}, to_apply=plus
          b = (f32[1], s16[2]) reduce-scatter(x, y), replica_groups={}, dimensions={0}, to_apply=plus
          ROOT r = tuple(a, b)
        }";
    Test::new(text).replicas(3).assert_matches_interpreter();
}

#[test]
fn gathers_and_exchanges_work_along_any_axis() {
    check(
        4,
        1,
        "x = T[N,2,2] parameter(0)  y = pred[1,3,1] parameter(1)  z = T[N,2,2] parameter(2)
         a = (T[N,2,4], pred[1,3,2]) all-gather(x, y), replica_groups={{3,0},{1,2}}, dimensions={2}
         start = (T[N,2,2], T[N,8,2]) all-gather-start(x), replica_groups={}, dimensions={1}
         b = T[N,8,2] all-gather-done(start)
         c = T[N,2,2] all-to-all(x), replica_groups={{3,0},{1,2}}, dimensions={1}
         d = (T[N,2,2], T[N,2,2]) all-to-all(x, z), replica_groups={{2,0},{1,3}}
         r = tuple(a, b, c, d)",
    );
}

#[test]
fn devices_without_a_source_get_zeros() {
    check(
        5,
        1,
        "x = T[2,N] parameter(0)
         a = T[2,N] collective-permute(x), source_target_pairs={{0,2},{2,1},{3,3}}
         start = (T[2,N], T[2,N], u32[], u32[]) collective-permute-start(x), source_target_pairs={{1,1}}
         b = T[2,N] collective-permute-done(start)
         c = T[2,N] collective-broadcast(x), replica_groups={{3,0,1},{4}}
         r = tuple(a, b, c)",
    );
}

#[test]
fn groups_form_in_four_ways() {
    check(
        2,
        3,
        "x = T[1,N] parameter(0)
         a = T[2,N] all-gather(x), replica_groups={{1,0}}, dimensions={0}
         b = T[6,N] all-gather(x), replica_groups={{1,0}}, dimensions={0}, channel_id=1
         c = T[2,N] all-gather(x), replica_groups={{5,0},{1,3},{2,4}}, dimensions={0}, channel_id=2,
           use_global_device_ids=true
         d = T[1,N] collective-permute(x), source_target_pairs={{0,1},{1,2}}, channel_id=3
         r = tuple(a, b, c, d)",
    );
}

#[test]
fn large_arrays_are_shared_out_in_windows() {
    let body = "x = f64[40002] parameter(0)
        part = f64[20001] reduce-scatter(x), replica_groups={}, dimensions={0}, to_apply=minus
        whole = f64[40002] all-gather(part), replica_groups={}, dimensions={0}
        r = f64[40002] all-to-all(whole), replica_groups={}, dimensions={0}";
    Test::new(module("f64", body)).replicas(2).assert_matches_interpreter();
}

fn ragged(operands: &str, groups: &str, [sources, sizes, targets]: [&str; 3]) -> String {
    format!(
        "{operands}
         sources = s32[4] constant({sources})  sizes = s32[4] constant({sizes})  targets = s32[4] constant({targets})
         r = ragged-all-to-all(x, y, sources, sizes, targets, sizes), replica_groups={groups}"
    )
}

#[test]
fn ragged_rows_overlay_the_output() {
    let updates = ["{0, 3, -9, 1}", "{2, 1, 0, 3}", "{3, 0, 99, 1}"];
    check(3, 1, &ragged("x = T[4,N] parameter(0)  y = T[5,N] parameter(1)", "{{2,0},{1}}", updates));
}

#[test]
fn ragged_rows_outside_an_array_are_an_error() {
    let operands = "x = f32[4] iota(), iota_dimension=0  y = f32[5] iota(), iota_dimension=0";
    let (zeros, ones) = ("{0, 0, 0, 0}", "{1, 1, 1, 1}");
    for (updates, expected) in [
        (["{0, 0, 0, 4}", ones, zeros], "1 rows from row 4"),
        ([zeros, ones, "{0, -1, 0, 0}"], "1 rows from row -1"),
        ([zeros, "{1, -2, 1, 1}", zeros], "-2 rows from row 0"),
    ] {
        assert_fails(2, &module("f32", &ragged(operands, "{}", updates)), expected);
    }
}

/// Replica 0 sums its id with the others, which run `other`.
fn branches(other: &str) -> String {
    one_each(["r = u32[] all-reduce(x), replica_groups={}, to_apply=plus", other])
}

/// Replica 0 runs the first body on its id `x`, and the others the second.
fn one_each([first, other]: [&str; 2]) -> String {
    format!(
        "HloModule m
         plus {{ a = u32[] parameter(0)  b = u32[] parameter(1)  ROOT c = u32[] add(a, b) }}
         sum {{ a = u32[] parameter(0)  b = u32[] parameter(1)  ROOT c = u32[] add(a, b) }}
         first {{ x = u32[] parameter(0)  {first} }}
         other {{ x = u32[] parameter(0)  {other} }}
         ENTRY e {{
           id = u32[] replica-id()
           ROOT r = u32[] conditional(s32[] convert(id), id, id), branch_computations={{first, other}}
         }}"
    )
}

#[test]
fn like_instructions_in_two_branches_meet() {
    let test = Test::new(branches("r = u32[] all-reduce(x), replica_groups={{0,1,2}}, to_apply=sum")).replicas(3);
    test.assert_device_results(&[(); 3].map(|()| [literal("u32[] 3")]));
    test.assert_matches_interpreter();
}

#[test]
fn unlike_instructions_deadlock() {
    assert_fails(2, &branches("r = u32[] collective-broadcast(x), replica_groups={}"), "deadlock");
    let longer = "v = u32[2] broadcast(x), dimensions={}
        s = u32[2] all-reduce(v), replica_groups={}, to_apply=sum
        r = u32[] reduce(s, x), dimensions={0}, to_apply=sum";
    assert_fails(2, &branches(longer), "deadlock");
}

#[test]
fn channels_keep_collectives_apart() {
    let bodies =
        [1, 2].map(|id| format!("y = u32[] all-reduce(x), channel_id={id}, replica_groups={{}}, to_apply=sum"));
    assert_fails(2, &one_each([&bodies[0], &bodies[1]]), "deadlock");
}

#[test]
fn other_spellings_of_one_collective_meet() {
    let sums = [
        "y = u32[] all-reduce(x), replica_groups={}, to_apply=sum",
        "s = u32[] all-reduce-start(x), replica_groups={{0,1}}, to_apply=sum\n y = u32[] all-reduce-done(s)",
    ];
    let swaps = [
        "y = u32[] collective-permute(x), source_target_pairs={{0,1},{1,0}}",
        "y = u32[] collective-permute(x), source_target_pairs={{1,0},{0,1}}",
    ];
    for (bodies, expected) in [(sums, [1, 1]), (swaps, [1, 0])] {
        let test = Test::new(one_each(bodies)).replicas(2);
        test.assert_device_results(&expected.map(|number| [literal(&format!("u32[] {number}"))]));
        test.assert_matches_interpreter();
    }
}

#[test]
fn an_asynchronous_all_to_all_joins_its_parts_along_another_axis() {
    let text = |config: &str| {
        format!(
            r#"x = s32[2,2] add(s32[2,2] constant({{{{0, 1}}, {{2, 3}}}}),
                 s32[2,2] broadcast(s32[] convert(u32[] multiply(u32[] replica-id(), u32[] constant(10)))))
               a = s32[1,4] custom-call(x), custom_call_target="all-to-all-start",
                 frontend_attributes={{async_collective_config={{"replica_groups": [[0, 1]], {config}}}}}
               r = s32[1,4] custom-call(a), custom_call_target="all-to-all-done""#
        )
    };
    let test = Test::new(text(r#""split_dimension": 0, "concat_dimension": 1, "split_count": 2"#)).replicas(2);
    let results = test.compile().unwrap().run_on_devices(&[[], []], &hlojit::RunOptions::new()).unwrap();
    assert_eq!(results, [[literal("s32[1,4] {{0, 1, 10, 11}}")], [literal("s32[1,4] {{2, 3, 12, 13}}")]]);
    for (config, mention) in [
        (r#""split_dimension": 0, "split_count": 2"#, "needs `concat_dimension`"),
        (r#""split_dimension": -1"#, "malformed"),
        (r#""split_dimension": 0, "concat_dimension": 2, "split_count": 2"#, "does not fit"),
        (r#""split_dimension": 0, "concat_dimension": 1, "split_count": 0"#, "does not fit"),
        (r#""split_dimension": 1, "concat_dimension": 0, "split_count": 2"#, "the result is s32[4,1]"),
    ] {
        let error = Test::new(text(config)).replicas(2).compile().unwrap_err();
        assert!(error.line() == Some(3) && error.message().contains(mention), "{error}");
    }
}
