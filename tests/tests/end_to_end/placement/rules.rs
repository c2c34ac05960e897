//! How a device is chosen.

use super::{X, locations, mixed, place, two_jobs};
use hlojit::DeviceSet;

#[test]
fn a_partial_request_takes_a_match_near_its_operands_or_else_the_first() {
    let text = format!(
        "{X} on /job:b/replica:0/task:0/device:CPU:2
         a = negate(x) on /job:b
         b = negate(a) on /job:a
         c = negate(b) on /cpu:1
         d = negate(c) on /device:CPU:*"
    );
    assert_eq!(locations(&text, &two_jobs()), "x=bcpu2 a=bcpu2 b=acpu0 c=acpu1 d=acpu1");
}

#[test]
fn an_assignment_is_kept_over_a_request() {
    let text = format!("{X}, sharding={{maximal device=3}} on /job:a\n y = negate(x) at 1");
    assert_eq!(locations(&text, &two_jobs()), "x=bcpu2 y=acpu1");
}

#[test]
fn an_instruction_follows_most_of_its_operands_bytes_and_a_parameter_its_first_reader() {
    let text = "small = f32[1] parameter(0) on /cpu:1
                large = f32[9] parameter(1) on /cpu:2
                weights = f32[10] parameter(2)
                negated = negate(weights)
                joined = concatenate(small, large), dimensions={0}
                product = multiply(joined, negated)";
    let expected = "small=cpu1 large=cpu2 weights=cpu2 negated=cpu2 joined=cpu2 product=cpu2";
    assert_eq!(locations(text, &DeviceSet::cpus(3)), expected);
    let placement = place(text, &DeviceSet::cpus(3));
    assert_eq!(Vec::from_iter(placement.transfers().map(|sent| (sent.instruction, sent.bytes))), [("small", 4)]);
}

#[test]
fn colocation_follows_chains_in_both_directions_and_merges_requests() {
    let text = format!(
        "{X} on @c
         a = negate(x) on /job:a
         b = negate(a) on @%x
         c = negate(b) on @d
         d = negate(c) on /job:b"
    );
    assert_eq!(locations(&text, &two_jobs()), "x=bcpu0 a=acpu0 b=bcpu0 c=bcpu0 d=bcpu0");
    let aliased =
        format!("HloModule m, input_output_alias={{ {{}}: (0, {{}}) }}\n {X} on /job:a\n y = negate(x) on /cpu:1");
    assert_eq!(locations(&aliased, &two_jobs()), "x=acpu1 y=acpu1");
}

#[test]
fn a_long_chain_of_colocations_ends_on_one_device() {
    let chain = String::from_iter((1..20_000).map(|i| format!("v{i} = negate(v{}) on @v{}\n", i - 1, i + 1)));
    let text = format!("v0 = f32[] parameter(0) on @v1\n{chain} v20000 = negate(v19999) on /cpu:1");
    assert!(place(&text, &DeviceSet::cpus(2)).instructions().all(|(_, device)| device.ends_with("CPU:1")));
}

#[test]
fn updates_of_an_aliased_parameter_sit_with_it() {
    let body = "state = f32[4] parameter(0) on /cpu:1
                update = f32[4] parameter(1) on /cpu:0
                start = s32[] parameter(2) on /cpu:0
                once = dynamic-update-slice(state, update, start)
                twice = add(update, once)
                ROOT results = tuple(start, twice)";
    let devices = DeviceSet::cpus(2);
    assert!(locations(body, &devices).contains("once=cpu0 twice=cpu0"));
    let header = "HloModule m, input_output_alias={ {1}: (0, {}, may-alias) }";
    assert!(locations(&format!("{header}\n{body}"), &devices).contains("once=cpu1 twice=cpu1"));
}

#[test]
fn the_highest_priority_wins_among_the_types_that_all_members_support() {
    assert_eq!(locations(&format!("{X}\n y = negate(x)"), &mixed()), "x=fast0 y=fast0");
    assert_eq!(locations(&format!("{X}\n y = negate(x) on /device:*:1"), &mixed()), "x=fast1 y=fast1");
    assert_eq!(locations(&format!("{X}\n y = negate(x) on @z\n z = abs(y)"), &mixed()), "x=cpu0 y=cpu0 z=cpu0");
    assert_eq!(
        locations(&format!("{X} on /cpu:1\n y = negate(x) on @z\n z = add(y, y)"), &mixed()),
        "x=cpu1 y=fast0 z=fast0"
    );
}

#[test]
fn an_instruction_follows_its_operands_only_where_it_can_run() {
    let text = format!(
        "{X} on /fast:1
         a = negate(x)
         b = abs(a)
         c = negate(b)
         d = f32[4] custom-call(c), custom_call_target=\"twist\""
    );
    assert_eq!(locations(&text, &mixed()), "x=fast1 a=fast1 b=cpu0 c=cpu0 d=odd0");
}

#[test]
fn a_call_needs_support_for_the_ops_in_it() {
    for (op, expected) in [("negate", "x=fast1 y=fast1"), ("abs", "x=fast1 y=cpu0")] {
        let text = format!("f {{ {X}\n y = {op}(x) }}\n ENTRY main {{ {X} on /fast:1\n y = call(x), to_apply=f }}");
        assert_eq!(locations(&text, &mixed()), expected);
    }
}

#[test]
fn soft_placement_falls_back_as_little_as_it_must() {
    let soft = two_jobs().soft_placement(true);
    assert_eq!(locations(&format!("{X} on /job:b/gpu:7"), &soft), "x=bcpu0");
    assert_eq!(locations(&format!("{X} on /job:b/task:5/cpu:0"), &soft), "x=bcpu0");
    assert_eq!(locations(&format!("{X} on /cpu:1\n y = negate(x) on /job:c"), &soft), "x=acpu1 y=acpu1");

    let soft = mixed().composite("pair", ["/fast:0", "/fast:1"]).soft_placement(true);
    assert_eq!(locations(&format!("{X} on /cpu:1\n y = abs(x) on /fast:0"), &soft), "x=cpu1 y=cpu1");
    assert_eq!(locations(&format!("{X} on /cpu:1\n y = abs(x) on pair"), &soft), "x=cpu1 y=cpu1");
    assert_eq!(locations(&format!("{X} on /fast:0\n y = abs(x) on @x"), &soft), "x=cpu0 y=cpu0");
}

#[test]
fn only_what_is_needed_crosses_and_only_once() {
    let text = format!(
        "{X} on /cpu:0
         pair = tuple(x, x) on /cpu:0
         first = get-tuple-element(pair), index=0 on /cpu:1
         one = f32[] constant(1)
         ones = f32[4] broadcast(one)
         near = add(x, ones) on /cpu:0
         far = add(first, ones) on /cpu:1
         again = add(first, far) on /cpu:1
         unused = negate(near) on /cpu:1
         ROOT results = tuple(near, again)"
    );
    let placement = place(&text, &DeviceSet::cpus(2));
    let transfers = Vec::from_iter(placement.transfers());
    let [sent] = transfers[..] else { panic!("{transfers:?}") };
    assert_eq!((sent.instruction, sent.bytes), ("first", 16));
    assert!(sent.from.ends_with("CPU:0") && sent.to.ends_with("CPU:1"));
}

#[test]
fn a_broadcast_is_made_where_it_is_read() {
    let text =
        format!("{X} on /cpu:0\n s = f32[] parameter(1) on /cpu:1\n wide = f32[4] broadcast(s)\n y = add(wide, x)");
    assert_eq!(locations(&text, &DeviceSet::cpus(2)), "x=cpu0 s=cpu1 wide=cpu0 y=cpu0");
}

#[test]
fn aliased_parameters_that_only_trade_places_stay_apart() {
    let text = format!(
        "HloModule m, input_output_alias={{ {{0}}: (0, {{}}), {{1}}: (1, {{}}) }}
         {X} on /cpu:0
         y = f32[4] parameter(1) on /cpu:1
         swapped = tuple(y, x)"
    );
    assert!(locations(&text, &DeviceSet::cpus(2)).starts_with("x=cpu0 y=cpu1"));
}
