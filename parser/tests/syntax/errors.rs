//! Refusals: their kind, message and place.

use crate::refuse;
use crate::structure::DUMP;
use hlojit_ir::{DiagnosticKind, Position};

/// Each text has a `^` before the place to blame.
#[track_caller]
fn check(kind: DiagnosticKind, marked: &str, mention: &str) {
    let (before, after) = marked.split_once('^').unwrap();
    let line = before.matches('\n').count() as u32 + 1;
    let column = before.rsplit('\n').next().unwrap().chars().count() as u32 + 1;
    let error = refuse(&format!("{before}{after}"), mention);
    assert_eq!((error.kind, error.position), (kind, Position { line, column }), "{marked}: {error}");
}

#[test]
fn faulty_instructions_are_blamed() {
    for (instruction, mention) in [
        ("y = f32[2] ^subtrac(x, x)", "did you mean `subtract`"),
        ("y = ^F32[2] negate(x)", "did you mean `f32`"),
        ("y = f32[2] negate(^xs)", "no instruction named `xs`"),
        ("y = f32[2] negate(^z) z = f32[2] negate(y)", "defined before this point"),
        ("y = f32[2] negate(^y)", "`y` uses itself"),
        ("^x = f32[2] negate(x)", "`x` is defined twice"),
        ("y = f32[2] negate(^f32[3] x)", "`f32[2]`, not `f32[3]`"),
        ("y = f32[2] add(x ^x)", "expected `,` or `)`"),
        ("y = f32[2] negate(x), ^dimensions={0}", "`negate` has no attribute `dimensions`"),
        ("y = f32[2] negate(x), ^metdata={}", "did you mean `metadata`"),
        ("y = f32[2] ^reverse(x)", "needs the attribute `dimensions`"),
        ("y = f32[2] reverse(x), ^dimensons={0}", "found `dimensons`"),
        ("y = f32[2] reverse(x), dimensions={0}, ^dimensions={0}", "twice"),
        ("y = f32[2] reverse(x), dimensions={0}^0", "the end of the attribute"),
        ("y = f32[2] reverse(x), dimensions={^-1}", "`-1` is out of range"),
        ("y = f32[4] concatenate(x, x), dimensions=^{0,0}", "one axis, found 2"),
        ("y = pred[2] compare(x, x), direction=^LESS", "EQ, NE"),
        ("y = f32[2] reduce-window(x), window={size=1x1 stride=^1}", "has 2 axes"),
        ("y = f32[2] reduce-window(x), window={size=1 ^strides=1}", "did you mean `stride`"),
        ("y = f32[2] convolution(x, x), dim_labels=^b1f_0io->b0f", "lack `0`"),
        ("y = ^f32[2]{1} negate(x)", "layout"),
        ("y = f32[2] ^parameter(0)", "parameter 0 is defined twice"),
        ("y = f32[2] ^parameter(99999999999)", "no parameter 1"),
        ("y = ^constant(1)", "needs a shape"),
        ("y = ^reshape(x)", "cannot infer"),
        ("y = f32[2] ^negate-start(x)", "((operands), result, ...)"),
        ("ROOT y = f32[2] negate(x) ^ROOT z = f32[2] negate(x)", "second ROOT"),
        ("/* é */ y = f32[2] negate(x), metadata={op_name=^\"}", "string is closed"),
        ("y =^\u{a0}f32[2] negate(x)", "U+00A0"),
        ("^/* y", "a comment that never ends"),
    ] {
        check(DiagnosticKind::Invalid, &format!("main {{\n  x = f32[2] parameter(0)\n  {instruction}\n}}"), mention);
    }
}

#[test]
fn faulty_modules_are_blamed() {
    for (text, mention) in [
        ("^ \n", "empty"),
        ("HloModule m^\n", "expected a computation, found the end of the text"),
        ("HloModule m, ^replicas_count=2", "did you mean `replica_count`"),
        ("HloModule m, replica_count=^0", "at least 1"),
        ("f { x = s8[] constant(1)^\n\n", "end of the text"),
        ("f { ^}", "expected an instruction"),
        ("f { x = s8[] call(), to_apply=^f }", "`f` uses itself"),
        ("f { x = s8[] constant(1) } ^f { x = s8[] constant(1) }", "`f` is defined twice"),
        ("ENTRY f { x = s8[] constant(1) }\n^ENTRY g { x = s8[] constant(1) }", "second ENTRY"),
        ("^f () -> u8[] { x = s8[] constant(1) }", "promises `u8[]`, but its root is `s8[]`"),
    ] {
        check(DiagnosticKind::Invalid, text, mention);
    }
}

#[test]
fn valid_text_that_cannot_run_is_unsupported() {
    for (text, mention) in [
        ("^module @jit_f attributes {} {}", "StableHLO"),
        ("^module {\n func.func @main() {}\n}", "StableHLO"),
        ("x = f32[^?] parameter(0)", "unbounded"),
        ("x = ^s1[] parameter(0)", "`s1`"),
        ("x = f32[] ^dot-general()", "`dot-general`"),
        ("x = f32[] collective-broadcast(), has_dynamic_root=^true", "`has_dynamic_root`"),
    ] {
        check(DiagnosticKind::Unsupported, text, mention);
    }
}

#[test]
fn nesting_and_rank_are_bounded() {
    let times = 1000;
    refuse(&format!("x = {}", "(".repeat(times)), "nesting");
    refuse(&format!("x = {}", "negate(".repeat(times)), "nesting");
    refuse(&format!("{}{}", "x = call(), to_apply={".repeat(times), "}".repeat(times)), "nesting");
    refuse(&format!("x = f32[{}1] constant({})", "1,".repeat(times), "{".repeat(times)), "1001 axes");
    let wrappers: String = (0..times).map(|index| format!("t{} = tuple(t{index})\n", index + 1)).collect();
    refuse(&format!("t0 = f32[] parameter(0)\n{wrappers}"), "nest");
}

#[test]
fn inferred_shapes_cannot_exhaust_memory() {
    let copies = |name| vec![name; 10_000].join(",");
    refuse(&format!("x = f32[] parameter(0) y = tuple({}) z = tuple({})", copies("x"), copies("y")), "MiB");
}

#[test]
fn huge_tokens_make_short_messages() {
    let (letters, digits) = ("a".repeat(100_000), "9".repeat(100_000));
    for text in [
        format!("x = f32[] {letters}()"),
        format!("x = f32[] negate({letters})"),
        format!("x = f32[{digits}] parameter(0)"),
        format!("x = s8[] constant({digits})"),
        format!("x = s8[] constant({letters})"),
        format!("x = s8[] parameter(0), {letters}=1"),
    ] {
        assert!(refuse(&text, "...").message.len() < 200);
    }
}

#[test]
fn a_text_cut_short_is_refused() {
    let entry = DUMP.find("ENTRY").unwrap();
    for end in (entry + 1..DUMP.trim_end().len()).filter(|&end| DUMP.is_char_boundary(end)) {
        assert!(hlojit_parser::parse(&DUMP[..end]).is_err(), "{}", &DUMP[..end]);
    }
}

#[test]
fn faulty_aliases_are_blamed() {
    for (header, mention) in [
        ("input_output_alias={ {0}: (0, {0}), ^{1}: (2, {}) }", "the entry has no parameter 2"),
        ("input_output_alias={ ^{0}: (0, {2}) }", "no part {2} of parameter 0"),
        ("input_output_alias={ ^{0,0}: (1, {}) }", "no part {0,0} of the result"),
        ("input_output_alias={ ^{}: (1, {}) }", "only arrays share memory"),
        ("input_output_alias={ ^{0}: (0, {1}) }", "the sizes differ"),
        ("input_output_alias={ {0}: (1, {}), ^{1}: (1, {}) }", "parameter 1 is donated twice"),
        ("input_output_alias={ {0}: (1, {}), ^{0}: (0, {0}) }", "part {0} of the result has two aliases"),
        ("input_output_alias={ {0}: (1, {}) }, buffer_donor={ ^(1, {}) }", "donated twice"),
        ("input_output_alias={ {0}: (1, {}, ^can-alias) }", "may-alias"),
        ("input_output_alias={ {0}: ^1 }", "expected `(`"),
        ("buffer_donor={ ^(0, {}) }", "only arrays share memory"),
    ] {
        let body = "p = (f32[2], f32[3]) parameter(0)\n x = f32[2] parameter(1)\n y = tuple(x, x)";
        check(DiagnosticKind::Invalid, &format!("\nHloModule m, {header}\n{body}"), mention);
    }
}
