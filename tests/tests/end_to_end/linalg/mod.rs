//! Factorisations and solvers.

mod elimination;
mod generators;
mod iterations;
mod matrix;
mod reflectors;
mod support;

use crate::support::parameters;
use hlojit::ErrorKind;
use hlojit_test::{Test, Tolerance, assert_close, literal};

fn module(operands: &[&str], root: &str) -> Test {
    Test::new(format!("HloModule m\nENTRY e {{\n{}ROOT r = {root}\n}}", parameters(operands)))
}

#[test]
fn the_cholesky_op_gives_a_triangle_or_nothing_but_nan() {
    for element in ["bf16", "f16", "f32", "f64"] {
        let shape = format!("{element}[2,2,2]");
        for (lower, factor) in [(true, "{{2, 0}, {1, 3}}"), (false, "{{2, 1}, {0, 3}}")] {
            module(&[&shape], &format!("{shape} cholesky(p0), lower={lower}"))
                .arguments([literal(&(shape.clone() + " {{{4, 2}, {2, 10}}, {{1, 2}, {2, 1}}}"))])
                .assert_results(&[literal(&format!("{shape} {{{factor}, {{{{nan, nan}}, {{nan, nan}}}}}}"))]);
        }
    }
}

#[test]
fn the_triangular_solve_op_takes_narrow_complex_and_empty_arrays() {
    for (element, rows) in [("f16", 2), ("c64", 2), ("f32", 0)] {
        let (a, b) = (format!("{element}[2,3,3]"), format!("{element}[2,{rows},3]"));
        module(&[&a, &b], &format!("{b} triangular-solve(p0, p1), unit_diagonal=true, transpose_a=ADJOINT"))
            .tolerance(Tolerance::new(1e-3, 1e-3))
            .assert_matches_interpreter();
    }
}

#[test]
fn a_batch_has_the_same_bits_on_any_number_of_threads() {
    let root = r#"(f32[99,9,9]{1,2,0}, f32[99,9], s32[99]) custom-call(p0), custom_call_target="lapack_ssyevd_ffi",
        operand_layout_constraints={f32[99,9,9]{1,2,0}}, backend_config="{mode = 86 : ui8, uplo = 76 : ui8}""#;
    let [one, several] = [1, 3].map(|count| module(&["f32[99,9,9]"], root).options(|o| o.threads(count)).run());
    assert_close(&several, &one, Tolerance::EXACT);
}

#[test]
fn empty_matrices_succeed() {
    let root = r#"(f32[2,0,3], s32[2,0], s32[2]) custom-call(p0), custom_call_target="lapack_sgetrf_ffi""#;
    module(&["f32[2,0,3]"], root).assert_matches_interpreter();
}

#[test]
fn calls_that_do_not_fit_their_target_are_refused() {
    for (operand, result, name, complaint) in [
        ("f32[3]", "(f32[3], s32[3], s32[])", "sgetrf", "at least 2 axes"),
        ("f64[3,3]", "(f32[3,3], s32[3], s32[])", "sgetrf", "operand 0 to be f32[3,3], but it is f64[3,3]"),
        ("f32[3,3]", "(f32[3,3], s32[2], s32[])", "sgetrf", "returns (f32[3,3], s32[3], s32[])"),
        ("f32[3,3]", "(f32[3,3], s32[])", "spotrf", "needs `uplo`"),
        ("f32[3,3]", "f32[3,3]", "sorgqr", "needs operand 1"),
        ("f32[3,3]", "f32[3,3]", "sormqr", "needs `left` in its backend_config to be true or false"),
        ("f32[3,3]", "(f32[3,3], f32[2], s32[])", "sgehrd", "needs `low`"),
    ] {
        let root = format!("{result} custom-call(p0), custom_call_target=\"lapack_{name}_ffi\"");
        let error = module(&[operand], &root).compile().unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::InvalidModule, Some(4)));
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[test]
fn layouts_under_which_xla_would_rearrange_the_matrices_are_refused() {
    let call = |result: &str, constraint: Option<&str>| {
        let constraint = constraint.map(|layout| format!(", operand_layout_constraints={{f32[2,1,3,3]{layout}}}"));
        let shape = format!("(f32[2,1,3,3]{result}, s32[2,1,3], s32[2,1])");
        let target = r#"custom_call_target="lapack_sgetrf_ffi""#;
        module(&["f32[2,1,3,3]"], &format!("{shape} custom-call(p0), {target}{}", constraint.unwrap_or_default()))
    };
    // An axis of one element may stand anywhere.
    call("{1,2,3,0}", Some("{2,3,0,1}")).tolerance(Tolerance::new(1e-4, 1e-4)).assert_matches_interpreter();
    for (result, constraint, complaint) in [
        ("{2,3,1,0}", Some("{3,2,1,0}"), "{2,3,1,0}, for operand 0, not with {3,2,1,0}"),
        ("{2,3,1,0}", Some("{0,2,3,1}"), "for operand 0"),
        ("", Some("{2,3,1,0}"), "for result 0, not with {3,2,1,0}"),
        ("{2,3,1,0}", None, "needs operand_layout_constraints"),
    ] {
        let error = call(result, constraint).compile().unwrap_err();
        assert_eq!((error.kind(), error.line()), (ErrorKind::Unsupported, Some(4)));
        assert!(error.message().contains(complaint), "{error}");
    }
}
