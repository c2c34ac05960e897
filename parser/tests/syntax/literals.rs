//! The values of constants.

use crate::{refuse, root};
use hlojit_ir::{ElementKind, ElementType, Op};

#[track_caller]
fn bytes(shape: &str, literal: &str) -> Vec<Vec<u8>> {
    match root(&format!("c = {shape} constant({literal})")).op {
        Op::Constant(Some(arrays)) => arrays.iter().map(|array| array.bytes().to_vec()).collect(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn bits(element: &str, literal: &str) -> u64 {
    bytes(&format!("{element}[]"), literal)[0].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[test]
fn integers_reach_their_bounds_and_no_further() {
    for element in ElementType::ALL.iter().filter(|element| element.is_integer()) {
        let count = 1_i128 << element.bits();
        let least = if element.kind() == ElementKind::Signed { -count / 2 } else { 0 };
        for value in [least, 0, 1, least + count - 1] {
            assert_eq!(i128::from(bits(element.name(), &value.to_string())), value.rem_euclid(count));
        }
        for value in [least - 1, least + count] {
            refuse(&format!("c = {element}[] constant({value})"), &format!("`{value}` is out of range"));
        }
    }
}

#[test]
fn special_floats_keep_their_bits() {
    for (element, literal, expected) in [
        ("f32", "-0", 0x8000_0000),
        ("f32", "-inf", 0xff80_0000),
        ("f32", "nan", 0x7fc0_0000),
        ("f32", "-nan", 0xffc0_0000),
        ("f32", "nan(0x1)", 0x7f80_0001),
        ("f32", "1e-45", 1),
        ("f32", "3.40282347e+38", 0x7f7f_ffff),
        ("f64", "-nan(0x123)", 0xfff0_0000_0000_0123),
        ("f16", "-0.0", 0x8000),
        ("f16", "nan(0x3ff)", 0x7fff),
        ("bf16", "3.39e+38", 0x7f7f),
        ("bf16", "-nan", 0xffc0),
        ("f8e4m3fn", "448", 0x7e),
        ("f8e5m2fnuz", "nan", 0x80),
        ("c64", "(1, -inf)", 0xff80_0000_3f80_0000),
    ] {
        assert_eq!(bits(element, literal), expected, "{element} {literal}");
    }
}

/// Every text here is the same double as a tie, so rounding through a double would get half of them wrong.
#[test]
fn decimals_round_once() {
    for (element, below, tie, above, lower, even) in [
        ("f16", "1.00048828124999999999999", "1.00048828125", "1.00048828125000000000001", 0x3c00, 0x3c00),
        ("f16", "-1.00146484374999999999999", "-100146484375e-11", "-1.00146484375000000000001", 0xbc01, 0xbc02),
        ("bf16", "256.9999999999999999999", "0257.00", "2.5700000000000000000001E2", 0x4380, 0x4380),
        ("f32", "16777216.99999999999999", "16777217", "16777217.00000000000001", 0x4b80_0000, 0x4b80_0000),
        ("f8e5m2", "10.99999999999999999999", "11", "11.00000000000000000001", 0x49, 0x4a),
    ] {
        assert_eq!([below, tie, above].map(|text| bits(element, text)), [lower, even, lower + 1], "{element} {tie}");
    }
    assert_eq!(bits("f16", "65519.9999999999999999"), 0x7bff);
}

#[test]
fn arrays_are_row_major_whatever_their_layout() {
    assert_eq!(bytes("u8[2,1,2]{0,1,2}", "{ /*i0=0*/ {{1, 2}}, {{3 4}} }"), [[1, 2, 3, 4]]);
    assert_eq!(bytes("u8[2,0]", "{{}, {}}"), [[]]);
    assert_eq!(bytes("(s8[], ((), pred[3]))", "(-1, ((), {true, 0, 1}))"), [vec![255], vec![1, 0, 1]]);
}

#[test]
fn a_literal_may_be_left_out() {
    for text in ["c = f32[1000000000] constant({...})", "c = (s8[], f32[9]) constant((1, {...}))"] {
        assert_eq!(root(text).op, Op::Constant(None));
    }
}

#[test]
fn malformed_literals_are_refused() {
    for (shape, literal, mention) in [
        ("f32[1000000000000]", "{1}", "needs 1000000000000 entries, found 1"),
        ("f32[2,1]", "{{1}, {2, 3}}", "axis 1"),
        ("f32[2]", "{1, 2", "expected `}`"),
        ("f32[2]", "1", "expected `{`"),
        ("f32[]", "1e39", "`1e39` is out of range for f32"),
        ("f16[]", "65520", "out of range for f16"),
        ("f8e4m3fn[]", "500", "out of range"),
        ("f32[]", "1.2.3", "expected a number"),
        ("f32[]", "nan(0x0)", "payload"),
        ("f16[]", "nan(0x400)", "payload"),
        ("s32[]", "1.5", "expected an integer, found `1.5`"),
        ("pred[]", "2", "`true` or `false`"),
        ("(s8[], s8[])", "(1)", "expected `,`"),
        ("token[]", "1", "token"),
    ] {
        refuse(&format!("c = {shape} constant({literal})"), mention);
    }
}
