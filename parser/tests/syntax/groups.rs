//! The notations of replica groups.

use crate::{refuse, root};
use hlojit_ir::Op;

fn module(groups: &str) -> String {
    format!("x = f32[] parameter(0)\ny = f32[] collective-broadcast(x), replica_groups={groups}, metadata={{}}")
}

#[test]
fn every_notation_expands_to_lists() {
    for (text, expected) in [
        ("{}", "[]"),
        ("{ {3, 1}, {0,2} }", "[[3, 1], [0, 2]]"),
        ("[2,2]<=[4]", "[[0, 1], [2, 3]]"),
        ("[3, 2] <= [2, 3] T(1, 0)", "[[0, 3], [1, 4], [2, 5]]"),
        ("[2,4]<=[2,2,2]T(2,0,1)", "[[0, 2, 4, 6], [1, 3, 5, 7]]"),
        ("mesh[\"a\"=2,'b'=3] {'a'}", "[[0, 3], [1, 4], [2, 5]]"),
        ("mesh['a'=2,'b'=3] {'b','a'}", "[[0, 3, 1, 4, 2, 5]]"),
        ("mesh['a'=2,'b'=3], device_ids=([3,2]T(1,0)) {'b'}", "[[0, 2, 4], [1, 3, 5]]"),
        ("mesh['a'=2,'b'=2], device_ids=(3,0,1,2) {'a'}", "[[3, 1], [0, 2]]"),
        ("mesh['a'=8] {'a':(2)2}", "[[0, 2], [1, 3], [4, 6], [5, 7]]"),
        ("mesh['a'=8] {'a':(4)2,'a':(1)2}", "[[0, 4, 1, 5], [2, 6, 3, 7]]"),
    ] {
        let Op::Collective(collective) = root(&module(text)).op else { panic!("{text}") };
        assert_eq!(format!("{:?}", collective.groups), expected, "{text}");
    }
}

#[test]
fn inconsistent_and_huge_groups_are_refused() {
    for (text, mention) in [
        ("[2,2]<=[5]", "need 4 devices, but are given 5"),
        ("[2,0]<=[0]", "at least 1"),
        ("[2,2]<=[2,2]T(1,1)", "each of the 2 axes once"),
        ("[4294967296,4294967296]<=[4294967296,4294967296]", "MiB"),
        ("mesh['a'=1000000,'b'=1000000] {'a'}", "MiB"),
        ("mesh['a'=2,'a'=2] {'a'}", "two axes named `a`"),
        ("mesh['data'=2] {'date'}", "did you mean `data`"),
        ("mesh['a'=4] {'a','a'}", "overlap"),
        ("mesh['a'=4] {'a':(1)3}", "divide 4"),
        ("mesh['a'=4], device_ids=(0,1) {'a'}", "need 4 devices, but are given 2"),
        ("{{0,-1}}", "`-1` is out of range"),
    ] {
        refuse(&module(text), mention);
    }
}
