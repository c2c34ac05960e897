//! Each way in which placement fails.

use super::{X, assert_fails, mixed, two_jobs};
use hlojit::PlacementFault::*;
use hlojit::{DeviceSet, DeviceType};

#[test]
fn a_set_needs_devices() {
    for devices in [DeviceSet::cpus(0), DeviceSet::named([""; 0])] {
        assert_fails(X, &devices, NoDevices, &["no devices"]);
    }
}

#[test]
fn a_set_must_make_sense() {
    let faults = [
        (DeviceSet::named(["cpu0"]), "malformed device `cpu0`"),
        (DeviceSet::named(["/job:a"]), "needs a type and a number"),
        (DeviceSet::named(["/gpu:0"]), "unknown device type GPU"),
        (DeviceSet::named(["/cpu:0", "/task:0/device:CPU:0"]), "not unique"),
        (DeviceSet::cpus(usize::MAX), "over the limit"),
        (two_jobs().composite("c", ["/cpu:0"]), "member /cpu:0, which is not unique"),
        (two_jobs().composite("c", ["/cpu:5"]), "unknown member /cpu:5"),
        (two_jobs().composite("c", ["/cpu:1", "/cpu:1"]), "twice"),
        (two_jobs().composite("c", [""; 0]), "no members"),
        (two_jobs().composite("/job:a", ["/cpu:1"]), "a name of its own"),
        (two_jobs().composite("c", ["/cpu:1"]).composite("c", ["/cpu:2"]), "a name of its own"),
    ];
    for (devices, mention) in faults {
        assert_fails(X, &devices, InvalidDevices, &[mention]);
    }
}

#[test]
fn a_malformed_request_is_an_error_even_under_soft_placement() {
    for request in ["cpu", "/", "/cpu", "/cpu:one", "/job:", "/task:-1", "/cpu:0/cpu:1", "/cpu:0/", "@"] {
        let devices = two_jobs().soft_placement(true);
        assert_fails(&format!("{X} on {request}"), &devices, MalformedRequest, &["`x` (line 1)", request]);
    }
}

#[test]
fn a_request_needs_a_device_that_exists_and_can_run_the_op() {
    let mentions = ["`y` (line 2)", "/job:c", "/job:a/replica:0/task:0/device:CPU:0"];
    assert_fails(&format!("{X}\n y = abs(x) on /job:c"), &two_jobs(), UnsatisfiedRequest, &mentions);
    assert_fails(&format!("{X}\n y = abs(x) on /fast:0"), &mixed(), UnsatisfiedRequest, &["cannot run `abs`"]);
    let devices = mixed().composite("pair", ["/cpu:0", "/fast:0"]);
    assert_fails(&format!("{X}\n y = abs(x) on pair"), &devices, UnsatisfiedRequest, &["composite `pair`"]);
}

#[test]
fn an_assigned_device_must_be_known_unique_and_fit_even_under_soft_placement() {
    let devices = mixed().soft_placement(true);
    assert_fails(&format!("{X} at 5"), &devices, UnknownAssignment, &["`x` (line 1)", "device 5"]);
    assert_fails(&format!("{X} at -1"), &devices, UnknownAssignment, &["device -1"]);
    let tuple = format!("{X}\n y = tuple(x, x), sharding={{{{maximal device=0}}, {{maximal device=1}}}}");
    assert_fails(&tuple, &devices, AmbiguousAssignment, &["`y` (line 2)", "0 and 1"]);
    assert_fails(&format!("{X}\n y = abs(x) at 2"), &devices, UnfitAssignment, &["`y` (line 2)", "FAST:0", "`abs`"]);
}

#[test]
fn some_device_must_support_each_op() {
    let devices = DeviceSet::named(["/fast:0"]).device_type(DeviceType::new("fast", 1).custom_calls(["other"]));
    assert_fails(
        &format!("{X}\n y = abs(x)"),
        &devices.clone().soft_placement(true),
        UnsupportedOp,
        &["`y` (line 2)", "`abs`"],
    );
    let call = format!("{X}\n y = f32[] custom-call(), custom_call_target=\"twist\"");
    for devices in [devices, DeviceSet::cpus(1)] {
        assert_fails(&call, &devices, UnsupportedOp, &["\"twist\""]);
    }
}

#[test]
fn colocation_needs_an_instruction_of_the_entry() {
    assert_fails(&format!("{X} on @ghost"), &two_jobs(), MissingColocation, &["`x` (line 1)", "`ghost`"]);
}

const ALIASED: &str = "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }";

#[test]
fn two_instructions_may_be_unable_to_sit_together() {
    let mentions = ["`y` (line 3) and `x` (line 2) cannot sit together", "/job:a", "/job:b"];
    assert_fails(
        &format!("{ALIASED}\n{X} on /job:a\n y = abs(x) on /job:b"),
        &two_jobs(),
        ConflictingColocation,
        &mentions,
    );
    let assigned = format!("{X} at 0\n y = abs(x), sharding={{maximal device=1}} on @x");
    assert_fails(&assigned, &two_jobs(), ConflictingColocation, &["`x`", "`y`", "assigned"]);
    let types = format!("{X}\n y = abs(x) on @z\n z = f32[] custom-call(), custom_call_target=\"twist\"");
    assert_fails(&types, &mixed(), ConflictingColocation, &["`z` (line 3) and `y` (line 2)", "\"twist\", `abs`"]);
}

#[test]
fn a_merged_request_must_match_a_device_of_the_groups_type() {
    let mentions = ["`x` (line 1) sits with `y` (line 2)", "/device:FAST:0"];
    assert_fails(&format!("{X} on /fast:0\n y = abs(x) on @x"), &mixed(), ConflictingType, &mentions);
    let absent = format!("{ALIASED}\n{X} on /job:a\n y = abs(x) on /cpu:2");
    assert_fails(&absent, &two_jobs(), UnsatisfiedRequest, &["merged request is /job:a/device:CPU:2"]);
}

#[test]
fn collectives_and_dynamic_arrays_that_would_cross_are_refused() {
    let collective = format!("{X} on /job:b\n y = f32[4] collective-permute(x), source_target_pairs={{}}");
    assert_fails(&collective, &two_jobs(), Unsupported, &["`y` (line 2)"]);
    let dynamic = "x = f32[<=4] parameter(0) on /cpu:1\n y = f32[<=4] negate(x) on /cpu:2";
    assert_fails(dynamic, &two_jobs(), Unsupported, &["dynamic axis"]);
}
