//! The limits of fusion. Their modules are too long or too large for a snapshot, so only parts of the listing are counted.

use super::listings;
use crate::support::module;

/// The steps and kernels of an entry.
fn schedule(entry: &str) -> String {
    listings(&module("", entry), &["kernels"], "")
}

/// The arrays that did not fuse. One whose stage was merged into its reader's is a further output of that.
fn stage_outputs(entry: &str) -> usize {
    let listing = schedule(entry);
    listing.lines().filter(|line| line.starts_with("  stage ")).flat_map(|line| line.split(',')).count()
}

fn kernels(entry: &str) -> usize {
    schedule(entry).lines().filter(|line| line.starts_with("kernel")).count()
}

/// An entry that repeats some instructions, which compute `NEW` from `OLD`. Their other names start with those.
fn chain(shape: &str, link: &str, length: usize) -> String {
    let links = (0..length).map(|i| link.replace("OLD", &format!("x{i}")).replace("NEW", &format!("x{}", i + 1)));
    format!("x0 = {shape} parameter(0)\n{}", Vec::from_iter(links).join("\n"))
}

/// An entry that adds up slices of one array in a balanced tree, which has many nodes but little depth.
fn tree(leaves: usize) -> String {
    let node = |i: usize| match i.checked_sub(leaves) {
        Some(start) => format!("t{i} = slice(x), slice={{[{start}:{}]}}\n", start + 17),
        None => format!("t{i} = add(t{}, t{})\n", 2 * i, 2 * i + 1),
    };
    format!("x = s32[2000] parameter(0)\n{}", String::from_iter((1..2 * leaves).rev().map(node)))
}

#[test]
fn a_deep_chain_is_cut() {
    let link = "NEW = add(OLD, OLD)";
    assert_eq!(stage_outputs(&chain("s32[20]", link, 190)), 1);
    assert_eq!(stage_outputs(&chain("s32[20]", link, 210)), 2);
}

#[test]
fn tangled_coordinates_are_cut() {
    let link = "NEW_turned = transpose(OLD), dimensions={1,0}\n NEW = s32[5,7] reshape(NEW_turned)";
    assert_eq!(stage_outputs(&chain("s32[5,7]", link, 2)), 1);
    assert!(stage_outputs(&chain("s32[5,7]", link, 10)) > 1);
}

#[test]
fn a_stage_of_very_many_nodes_is_cut() {
    assert_eq!(stage_outputs(&tree(100)), 1);
    assert!(stage_outputs(&tree(1510)) > 1);
}

#[test]
fn a_stage_of_many_pads_is_cut() {
    let link = "NEW = pad(OLD, zero), padding=1_0";
    let pads = |length| stage_outputs(&format!("zero = s32[] constant(0)\n{}", chain("s32[20]", link, length)));
    assert_eq!(pads(30), 1);
    assert_eq!(pads(40), 2);
}

#[test]
fn a_kernel_of_many_stages_is_cut() {
    assert_eq!(kernels(&chain("f32[100]", "NEW = tanh(OLD)", 20)), 1);
    assert_eq!(kernels(&chain("f32[100]", "NEW = tanh(OLD)", 30)), 2);
}

#[test]
fn stages_with_rows_too_long_for_the_cache_stay_apart() {
    let link = "curved = tanh(OLD)\n NEW = reverse(curved), dimensions={1}";
    assert_eq!(kernels(&chain("f32[8,60000]", link, 1)), 1);
    assert_eq!(kernels(&chain("f32[8,70000]", link, 1)), 2);
}

#[test]
fn a_long_list_of_steps_is_outlined() {
    let is_outlined = |length| schedule(&chain("s32[16]", "NEW = add(OLD, OLD)", length)).contains("are outlined");
    assert!(!is_outlined(100));
    assert!(is_outlined(1100));
}
