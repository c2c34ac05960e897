//! Instructions on named devices.

mod composites;
mod errors;
mod rules;
mod running;

use hlojit::{ArrayRef, DeviceSet, DeviceType, Module, Options, Placement, PlacementFault};

/// Expands `on DEVICE` and `at N` at the end of a line to a request and an assignment.
fn annotated(text: &str) -> String {
    let expand = |line: &str| match (line.split_once(" on "), line.split_once(" at ")) {
        (Some((start, device)), _) => format!("{start}, frontend_attributes={{device=\"{device}\"}}\n"),
        (_, Some((start, number))) => format!("{start}, sharding={{maximal device={number}}}\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(expand).collect()
}

fn try_place(text: &str, devices: &DeviceSet) -> Result<Placement, hlojit::Error> {
    Module::parse(&annotated(text))?
        .place(&Options::new().devices(devices.clone()).custom_call("log", |_, _, _| Ok(())))
}

#[track_caller]
fn place(text: &str, devices: &DeviceSet) -> Placement {
    try_place(text, devices).unwrap_or_else(|error| panic!("{error}"))
}

/// Each instruction as `name=cpu0`, with its job first unless that is the default.
#[track_caller]
fn locations(text: &str, devices: &DeviceSet) -> String {
    let short = |device: &str| {
        let device = device.replace("/replica:0/task:0/device:", " ").replace("/job:localhost ", "");
        device.replace("/job:", "").replace([':', ' '], "").to_lowercase()
    };
    Vec::from_iter(place(text, devices).instructions().map(|(name, device)| format!("{name}={}", short(device))))
        .join(" ")
}

#[track_caller]
fn assert_fails(text: &str, devices: &DeviceSet, fault: PlacementFault, mentions: &[&str]) {
    let error = try_place(text, devices).unwrap_err();
    assert_eq!(error.placement_fault(), Some(fault), "{error}");
    assert!(mentions.iter().all(|mention| error.message().contains(mention)), "{error}");
    assert_eq!(error.line().is_some(), !matches!(fault, PlacementFault::NoDevices | PlacementFault::InvalidDevices));
}

fn run(text: &str, options: &Options, arguments: &[i32]) -> Result<Vec<i32>, hlojit::Error> {
    let results =
        hlojit::compile(&annotated(text), options)?.run(&Vec::from_iter(arguments.iter().map(ArrayRef::scalar)))?;
    Ok(results.iter().flat_map(|result| result.to_vec::<i32>().unwrap()).collect())
}

#[track_caller]
fn assert_gives(text: &str, devices: &DeviceSet, arguments: &[i32], expected: &[i32]) {
    assert_eq!(run(text, &Options::new().devices(devices.clone()), arguments).unwrap(), expected);
}

/// Two CPUs, two devices that are preferred for `add` and `negate`, and a last resort for `add` and a custom call.
fn mixed() -> DeviceSet {
    DeviceSet::named(["/cpu:0", "/cpu:1", "/fast:0", "/fast:1", "/odd:0"])
        .device_type(DeviceType::new("FAST", 10).ops(["add", "negate", "call"]))
        .device_type(DeviceType::new("odd", -1).ops(["add"]).custom_calls(["twist"]))
}

fn two_jobs() -> DeviceSet {
    DeviceSet::named(["/job:a/cpu:0", "/job:a/cpu:1", "/job:b/cpu:0", "/job:b/cpu:2"])
}

const X: &str = "x = f32[4] parameter(0)";
