//! Sets of devices that are requested like one.

use super::{annotated, assert_fails, assert_gives, locations, place};
use hlojit::{DeviceSet, ErrorKind, Options, PlacementFault};

fn devices() -> DeviceSet {
    DeviceSet::cpus(4).composite("pair", ["/cpu:1", "/cpu:2"]).composite("one", ["/cpu:3"])
}

const X: &str = "x = s32[] parameter(0) on pair";

#[test]
fn copies_read_their_own_operands_and_share_those_from_outside() {
    let text = format!("{X}\n k = s32[] parameter(1) on /cpu:0\n y = multiply(x, k) on pair");
    assert_eq!(locations(&text, &devices()), "x/R0=cpu1 x/R1=cpu2 k=cpu0 y/R0=cpu1 y/R1=cpu2 y/Packed=cpu1");
    let placement = place(&text, &devices());
    assert_eq!(Vec::from_iter(placement.signature().parameters().iter().map(|p| p.name())), ["x/R0", "x/R1", "k"]);
    assert_gives(&text, &devices(), &[2, 3, 10], &[20, 30]);
}

#[test]
fn with_one_member_an_instruction_keeps_its_name() {
    let text = "x = s32[] parameter(0) on one\n y = negate(x) on /cpu:0";
    assert_eq!(locations(text, &devices()), "x=cpu3 y=cpu0");
    assert_gives(text, &devices(), &[2], &[-2]);
}

#[test]
fn a_member_reads_its_copy_and_unused_copies_go() {
    let text = format!("{X}\n y = negate(x) on pair\n z = add(y, y) on /cpu:2");
    assert_eq!(locations(&text, &devices()), "x/R0=cpu1 x/R1=cpu2 y/R1=cpu2 z=cpu2");
    assert_gives(&text, &devices(), &[2, 3], &[-6]);
}

#[test]
fn copies_with_effects_or_control_dependencies_stay() {
    let text = "first = s32[] constant(1) on /cpu:0
                log = () custom-call(), custom_call_target=\"log\", custom_call_has_side_effect=true on pair
                y = s32[] constant(2), control-predecessors={first} on pair
                z = s32[] constant(3), control-predecessors={y} on /cpu:3";
    assert_eq!(locations(text, &devices()), "first=cpu0 log/R0=cpu1 log/R1=cpu2 y/R0=cpu1 y/R1=cpu2 z=cpu3");
    let placement = place(text, &devices());
    let signals = placement.transfers().map(|sent| (sent.instruction, sent.bytes));
    assert_eq!(Vec::from_iter(signals), [("first", 0), ("first", 0), ("y/R0", 0), ("y/R1", 0)]);
}

#[test]
fn a_reader_without_a_request_is_copied_too_but_its_other_operands_are_not() {
    let text = format!("{X}\n k = s32[] parameter(1)\n y = add(x, k)\n ROOT results = tuple(y, k)");
    assert_eq!(
        locations(&text, &devices()),
        "x/R0=cpu1 x/R1=cpu2 k=cpu1 y/R0=cpu1 y/R1=cpu2 y/Packed=cpu1 results=cpu1"
    );
    assert_gives(&text, &devices(), &[2, 3, 10], &[12, 13, 10]);
}

fn calling(parameter: &str, request: &str) -> String {
    format!(
        "difference {{
           both = {parameter} parameter(0)
           a = get-tuple-element(both), index=0
           b = get-tuple-element(both), index=1
           ROOT c = subtract(a, b)
         }}
         ENTRY main {{
           {X}
           y = s32[] call(x), to_apply=difference{request}
         }}"
    )
}

#[test]
fn a_call_takes_all_copies_as_a_tuple() {
    let text = calling("(s32[], s32[])", " on /cpu:0");
    assert_eq!(locations(&text, &devices()), "x/R0=cpu1 x/R1=cpu2 x/Packed=cpu0 y=cpu0");
    assert_gives(&text, &devices(), &[7, 3], &[4]);
    assert_gives(&calling("(s32[], s32[])", ""), &devices(), &[7, 3], &[4]);

    let unplaced = hlojit::compile(&annotated(&text), &Options::new()).unwrap_err();
    assert_eq!((unplaced.kind(), unplaced.line()), (ErrorKind::InvalidModule, Some(9)));
}

#[test]
fn any_other_reader_outside_is_an_error() {
    let mentions = ["`y` (line 2)", "`x` (line 1) on the composite `pair`"];
    assert_fails(&format!("{X}\n y = negate(x) on /cpu:0"), &devices(), PlacementFault::OutsideConsumer, &mentions);
    let too_many = calling("(s32[], s32[], s32[])", " on /cpu:0");
    assert_fails(&too_many, &devices(), PlacementFault::OutsideConsumer, &["takes (s32[], s32[], s32[])"]);
}

#[test]
fn several_composites_share_a_module() {
    let devices = devices().composite("/device:COMPOSITE:0", ["/cpu:3", "/cpu:2", "/cpu:1"]);
    let text = format!(
        "{X}
         w = s32[] parameter(1) on /device:COMPOSITE:0
         y = multiply(x, w) on pair
         z = negate(w)
         ROOT results = tuple(y, z) on /cpu:0"
    );
    assert_gives(&text, &devices, &[2, 3, 1, 10, 100], &[200, 30, -1, -10, -100]);
    let outside = text.replace("negate(w)", "negate(x) on /device:COMPOSITE:0");
    assert_fails(&outside, &devices, PlacementFault::OutsideConsumer, &["`z` (line 4)"]);
}

#[test]
fn a_group_that_a_late_member_brings_onto_a_composite_takes_its_early_readers_along() {
    let text = "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }
                p = s32[] parameter(0)
                negated = negate(p)
                z = s32[] parameter(1) on pair
                sum = add(negated, z)";
    assert_gives(text, &devices(), &[1, 2, 10, 20], &[9, 18]);
}

#[test]
fn a_result_takes_one_copy_only_if_it_requests_that_member() {
    for (request, expected) in [("/cpu:2", &[3][..]), ("/job:localhost", &[2, 3]), ("/cpu:0", &[2, 3])] {
        assert_gives(&format!("{X}\n ROOT results = tuple(x) on {request}"), &devices(), &[2, 3], expected);
    }
}

#[test]
fn a_member_waits_only_for_its_own_copy() {
    let text = "y = s32[] constant(2) on pair\n z = s32[] constant(3), control-predecessors={y} on /cpu:2";
    assert_eq!(locations(text, &devices()), "y/R1=cpu2 z=cpu2");
}
