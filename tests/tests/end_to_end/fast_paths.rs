//! Structures that the compiler recognises and runs another way.

use hlojit_test::{Test, Values, assert_matches_interpreter, literal};

fn search(element: &str, dims: &str, axis: usize, [direction, start]: [&str; 2]) -> String {
    format!(
        "step {{
           best = {element}[] parameter(0)
           best_place = s32[] parameter(1)
           item = {element}[] parameter(2)
           place = s32[] parameter(3)
           better = compare(best, item), direction={direction}
           is_nan = compare(best, best), direction=NE
           wins = or(better, is_nan)
           equal = compare(best, item), direction=EQ
           earlier = compare(best_place, place), direction=LT
           wins_tie = and(equal, earlier)
           keeps = or(wins, wins_tie)
           value = select(wins, best, item)
           at = select(keeps, best_place, place)
           ROOT both = tuple(value, at)
         }}
         ENTRY main {{
           x = {element}[{dims}] parameter(0)
           places = s32[{dims}] iota(), iota_dimension={axis}
           start = {element}[] constant({start})
           zero = s32[] constant(0)
           ROOT found = reduce(x, places, start, zero), dimensions={{{axis}}}, to_apply=step
         }}"
    )
}

#[test]
fn searches_match_the_interpreter() {
    for element in ["bf16", "f32", "f64"] {
        for (dims, axis) in [("5,301", 1), ("33,19", 0), ("20011", 0)] {
            assert_matches_interpreter(&search(element, dims, axis, ["GT", "-inf"]));
            assert_matches_interpreter(&search(element, dims, axis, ["LT", "inf"]));
        }
    }
    assert_matches_interpreter(&search("s16", "7,100", 1, ["GT", "-32768"]));
}

#[test]
fn a_search_finds_the_first_nan_or_else_the_first_extreme() {
    let x = literal(
        "f32[3,8] {{1, inf, nan, 2, nan, 0, 0, 0}, {-1, -0, 0, -3, -3, -3, -3, 0},
                   {-inf, -inf, -inf, -inf, -inf, -inf, -inf, -inf}}",
    );
    let found = Test::new(search("f32", "3,8", 1, ["GT", "-inf"])).arguments([x]).run();
    assert_eq!(found[1], literal("s32[3] {2, 1, 0}"));
}

#[test]
fn a_search_tells_every_pair_of_corner_values_apart() {
    let corners =
        ["-inf", "-3.4028235e38", "-1.0000001", "-1", "-1e-45", "-0", "0", "1e-45", "1", "3.4028235e38", "inf"];
    let pairs = corners.iter().flat_map(|a| corners.map(|b| format!("{{{a}, {a}, {a}, {b}, {a}, {b}, {a}, {a}}}")));
    let x = literal(&format!("f32[121,8] {{{}}}", Vec::from_iter(pairs).join(", ")));
    for (order, sign) in [(["GT", "-inf"], 1.0), (["LT", "inf"], -1.0)] {
        let rows = x.as_slice::<f32>().unwrap().chunks(8);
        let expected = Vec::from_iter(rows.map(|row| if sign * row[3] > sign * row[0] { 3 } else { 0 }));
        let found = Test::new(search("f32", "121,8", 1, order)).arguments([x.clone()]).run();
        assert_eq!(found[1].as_slice::<i32>().unwrap(), expected);
    }
}

#[test]
fn large_transpositions_match_the_interpreter() {
    let cases =
        [("f32[211,173]", "1,0"), ("s64[3,37,11,13]", "0,2,3,1"), ("u32[33,5,67]", "2,1,0"), ("f64[40,700]", "1,0")];
    let narrow = [
        ("u8[211,173]", "1,0"),
        ("bf16[3,37,19,17]", "0,2,3,1"),
        ("s8[33,21,67]", "2,1,0"),
        ("s16[17,3,301,3]", "1,2,3,0"),
    ];
    for (shape, order) in cases.into_iter().chain(narrow) {
        let moved = format!("x = {shape} parameter(0)\n y = transpose(x), dimensions={{{order}}}");
        assert_matches_interpreter(&moved);
        assert_matches_interpreter(&format!("{moved}\n z = multiply(y, y)"));
    }
}

#[test]
fn a_transposition_of_widened_elements_reads_the_narrow_ones() {
    assert_matches_interpreter(
        "x = u8[211,173] parameter(0)\n y = u32[211,173] convert(x)\n z = transpose(y), dimensions={1,0}",
    );
}

#[test]
fn short_loops_run_as_often_as_written() {
    for (first, limit) in [(0, 5), (3, 4), (4, 4), (7, 2), (-3, -1), (-2, 3), (0, 9)] {
        assert_matches_interpreter(&format!(
            "more {{
               state = (s32[], u32[40]) parameter(0)
               i = get-tuple-element(state), index=0
               limit = s32[] constant({limit})
               ROOT more = compare(i, limit), direction=LT
             }}
             step {{
               state = (s32[], u32[40]) parameter(0)
               i = get-tuple-element(state), index=0
               x = get-tuple-element(state), index=1
               one = s32[] constant(1)
               next = add(i, one)
               doubled = add(x, x)
               ROOT result = tuple(next, doubled)
             }}
             ENTRY main {{
               x = u32[40] parameter(0)
               first = s32[] constant({first})
               start = tuple(first, x)
               ROOT end = while(start), condition=more, body=step
             }}"
        ));
    }
}

#[test]
fn indices_stay_exact_when_their_terms_overflow() {
    let text = "at = s64[] parameter(0)
        line = s64[25769803776] iota(), iota_dimension=0
        x = s64[3,4294967296,2] reshape(line)
        y = transpose(x), dimensions={1,0,2}
        z = s64[3,4294967296,2] reshape(y)
        w = transpose(z), dimensions={1,0,2}
        flat = s64[25769803776] reshape(w)
        one = dynamic-slice(flat, at), dynamic_slice_sizes={1}";
    let source = |place: i64| (place / 2 % 3 * (1 << 32) + place / 6) * 2 + place % 2;
    for place in [7, 12_345_678_901, 25_769_803_770] {
        let expected = literal(&format!("s64[1] {{{}}}", source(source(place))));
        Test::new(text).arguments([literal(&format!("s64[] {place}"))]).assert_results(&[expected]);
    }
}

#[test]
fn products_of_narrow_integers_are_exact_at_the_limits_of_floats() {
    let cases =
        [("s8", "-128", 1024), ("s8", "-127", 1043), ("u8", "255", 256), ("u8", "255", 259), ("s16", "-32767", 9)];
    for (element, extreme, depth) in cases {
        for result in ["s32", element] {
            let shape = format!("{element}[4,{depth}]");
            let text = format!(
                "x = {shape} parameter(0)
                 y = {result}[4,4] dot(x, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}}"
            );
            Test::new(&text).values(Values::Extreme).assert_matches_interpreter();
            let row = format!("{{{}}}", vec![extreme; depth].join(","));
            let extremes = literal(&format!("{shape} {{{row},{row},{row},{row}}}"));
            Test::new(text).arguments([extremes]).assert_matches_interpreter();
        }
    }
}

#[test]
fn many_long_parts_of_a_concatenation_need_no_scratch() {
    for parts in [6, 70] {
        let parameters = String::from_iter((0..parts).map(|i| format!("x{i} = f32[20001] parameter({i})\n")));
        let names = Vec::from_iter((0..parts).map(|i| format!("x{i}"))).join(", ");
        let text = format!("{parameters} all = concatenate({names}), dimensions={{0}}\n y = tanh(all)\n z = add(y, y)");
        assert!(Test::new(text).compile().unwrap().scratch_bytes() < 1 << 16);
    }
}
