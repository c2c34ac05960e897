//! The layouts of calls of jaxlib's kernels.

use crate::support::one_op;
use hlojit::ErrorKind;
use hlojit_test::{Test, Tolerance};

fn call(target: &str, result: &str, operands: &[&str], constraints: Option<&str>) -> Test {
    let constraints = constraints.map(|shapes| format!(", operand_layout_constraints={{{shapes}}}"));
    let attributes = format!(", custom_call_target=\"{target}\"{}", constraints.unwrap_or_default());
    Test::new(one_op(result, "custom-call", operands, &attributes)).tolerance(Tolerance::new(1e-5, 1e-5))
}

fn assert_refused(test: &Test, kind: ErrorKind, complaint: &str) {
    let error = test.compile().unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.message().contains(complaint), "{error}");
}

#[test]
fn an_elementwise_kernel_takes_any_layout_that_its_result_has() {
    for target in ["cpu_lgamma_ffi", "cpu_digamma_ffi"] {
        let gamma = |result, constraint| call(target, result, &["f32[2,3]"], constraint);
        gamma("f32[2,3]{0,1}", Some("f32[2,3]{0,1}")).assert_matches_interpreter();
        gamma("f32[2,3]{0,1}", None).assert_matches_interpreter();
        for (result, constraint, kind, complaint) in [
            ("f32[2,3]", Some("f32[2,3]{0,1}"), ErrorKind::Unsupported, "{1,0}, for operand 0, not with {0,1}"),
            ("f32[2,3]{0,1}", Some("f32[2,3]{1,0}"), ErrorKind::Unsupported, "{0,1}, for operand 0, not with {1,0}"),
            ("f32[2,3]", Some("f32[3,2]{1,0}"), ErrorKind::InvalidModule, "list the shapes of its operands"),
        ] {
            assert_refused(&gamma(result, constraint), kind, complaint);
        }
    }
}

#[test]
fn the_sparse_product_takes_rows() {
    let product = |result: &str, dense: &str| {
        let constraints = format!("f32[4]{{0}}, s32[3]{{0}}, s32[4]{{0}}, f32[5,3]{dense}");
        let operands = ["f32[4]", "s32[3]", "s32[4]", "f32[5,3]"];
        call("cpu_csr_sparse_dense_ffi", &format!("f32[2,3]{result}"), &operands, Some(&constraints))
    };
    product("{1,0}", "{1,0}").assert_matches_interpreter();
    assert_refused(&product("{1,0}", "{0,1}"), ErrorKind::Unsupported, "for operand 3");
    assert_refused(&product("{0,1}", "{1,0}"), ErrorKind::Unsupported, "for result 0");
}

#[test]
fn without_constraints_the_layout_of_a_result_does_not_count() {
    let results = "(f32[1,3]{0,1}, f32[1], f32[1,1]{0,1}, f32[3,3]{0,1}, s32[])";
    let attributes = r#", custom_call_target="lapack_sgesdd_ffi", backend_config={mode = 65 : ui8}"#;
    let test = Test::new(one_op(results, "custom-call", &["f32[1,3]"], attributes));
    assert_refused(&test, ErrorKind::Unsupported, "takes result 3 as {0,1}");
}
