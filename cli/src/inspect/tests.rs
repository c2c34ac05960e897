//! `verify` against compilers with a fault, each made by changing the module on its way to the real one.

use super::{Finding, Subject, compile, probes, verify};
use hlojit::{Array, Options, RunOptions};
use hlojit_ir::op::{BinaryOp, Comparison, Direction, UnaryOp};
use hlojit_ir::{Computation, Module, Op};

const SUBTRACT: Op = Op::Binary(BinaryOp::Subtract);

/// The line of the instruction with this name, which outlasts the renaming that comes with probes.
fn line_of(text: &str, name: &str) -> u32 {
    let definition = format!("{name} = ");
    let is_it = |line: &str| line.trim_start().trim_start_matches("ROOT ").starts_with(&definition);
    text.lines().position(is_it).unwrap() as u32 + 1
}

fn is_probed(computation: &Computation, line: u32) -> bool {
    let is_probe = |op: &Op| matches!(op, Op::CustomCall(call) if &*call.target == probes::TARGET);
    computation.instructions.iter().any(|instruction| instruction.position.line == line && is_probe(&instruction.op))
}

/// Verifies a run in which `victim` is compiled as `wrong`, unless the instruction `shield` has a probe.
fn verify_faulty(text: &str, arguments: &[&[f32]], victim: &str, wrong: Op, shield: Option<&str>) -> Finding {
    let faulty = |module: &Module, options: &Options| {
        let mut module = module.clone();
        for computation in &mut module.computations {
            let is_shielded = shield.is_some_and(|shield| is_probed(computation, line_of(text, shield)));
            let found = computation.instructions.iter_mut().find(|own| own.position.line == line_of(text, victim));
            if let Some(instruction) = found.filter(|_| !is_shielded) {
                instruction.op = wrong.clone();
            }
        }
        compile(&module, options)
    };
    let module = hlojit_parser::parse(text).unwrap();
    let mut interpreter = hlojit_interpreter::Options::default();
    interpreter.replicas = arguments.len();
    let subject = Subject {
        module: &module,
        outlined: &hlojit_partition::outline_shard_maps(&module).unwrap(),
        arguments: &arguments.iter().map(|own| vec![Array::from_slice(&[own.len()], own).unwrap()]).collect(),
        interpreter: &interpreter,
        compiler: &Options::new().replicas(arguments.len()),
        compile: &faulty,
    };
    let executable = faulty(&module, subject.compiler).unwrap();
    let results = executable.run_on_devices(&subject.views(), &RunOptions::new()).unwrap();
    let finding = verify(&subject, &results).unwrap_err();
    assert_eq!(finding.position.unwrap().line, line_of(text, victim), "{finding:?}");
    finding
}

const CHAIN: &str = "HloModule m
    sum {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      ROOT c = f32[] add(a, b)
    }
    ENTRY main {
      x = f32[3] parameter(0)
      curve = f32[3] tanh(x)
      square = f32[3] multiply(x, x)
      mix = f32[3] add(square, x)
      product = f32[3] multiply(mix, curve)
      zero = f32[] constant(0)
      ROOT total = f32[] reduce(product, zero), dimensions={0}, to_apply=sum
    }";

#[test]
fn a_wrong_instruction_is_named_with_the_element_and_both_values() {
    let finding = verify_faulty(CHAIN, &[&[0.0, 2.0, 3.0]], "mix", SUBTRACT, None);
    assert_eq!(finding.message, "`mix` (add) differs from the interpreter at [1]: compiled 2.0, interpreted 6.0");
}

#[test]
fn a_function_that_is_slightly_wrong_is_beyond_its_tolerance() {
    // The two agree in their first five digits here.
    verify_faulty(CHAIN, &[&[0.0, 0.005, 0.0]], "curve", Op::Unary(UnaryOp::Sin), None);
}

#[test]
fn a_fault_that_needs_fusion_is_found_with_what_fuses() {
    // A probe at `curve`, which may round, hides the fault even from the first followed run.
    for (shield, line) in [("square", 10), ("curve", 9)] {
        let Finding { message, .. } = verify_faulty(CHAIN, &[&[0.0, 2.0, 3.0]], "mix", SUBTRACT, Some(shield));
        assert!(message.contains(&format!("only when `{shield}` (line {line}) is fused")), "{message}");
    }
}

#[test]
fn a_sum_and_a_factorisation_are_judged() {
    let text = |operation: &str| {
        format!(
            "x = f32[4] parameter(0)
             a = f32[2,2] reshape(x)
             t = f32[2,2] transpose(a), dimensions={{1,0}}
             y = f32[2,2] {operation}"
        )
    };
    let matrix: &[f32] = &[4.0, 1.0, 2.0, 3.0];
    let dot = text("dot(a, t), lhs_contracting_dims={1}, rhs_contracting_dims={0}");
    verify_faulty(&dot, &[matrix], "y", Op::Binary(BinaryOp::Multiply), None);
    verify_faulty(&text("cholesky(a), lower=true"), &[matrix], "y", Op::Cholesky { lower: false }, None);
}

#[test]
fn the_search_descends_into_loops_branches_and_calls_on_every_replica() {
    let text = "HloModule m
        sum {
          a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT c = f32[] add(a, b)
        }
        fused {
          f = f32[1] parameter(0)
          ROOT double = f32[1] add(f, f)
        }
        late {
          l = f32[1] parameter(0)
          ROOT kernel = f32[1] fusion(l), kind=kLoop, calls=fused
        }
        early {
          ROOT e = f32[1] parameter(0)
        }
        body {
          state = (s32[], f32[1]) parameter(0)
          i = s32[] get-tuple-element(state), index=0
          v = f32[1] get-tuple-element(state), index=1
          one = s32[] constant(1)
          is_late = pred[] compare(i, one), direction=GT
          choice = f32[1] conditional(is_late, v, v), true_computation=late, false_computation=early
          next = s32[] add(i, one)
          ROOT new = (s32[], f32[1]) tuple(next, choice)
        }
        test {
          s = (s32[], f32[1]) parameter(0)
          j = s32[] get-tuple-element(s), index=0
          limit = s32[] constant(5)
          ROOT goes_on = pred[] compare(j, limit), direction=LT
        }
        ENTRY main {
          x = f32[1] parameter(0)
          zero = s32[] constant(0)
          start = (s32[], f32[1]) tuple(zero, x)
          loop = (s32[], f32[1]) while(start), condition=test, body=body
          last = f32[1] get-tuple-element(loop), index=1
          ROOT all = f32[1] all-reduce(last), to_apply=sum
        }";
    let finding = verify_faulty(text, &[&[0.0], &[1.5], &[2.0]], "double", SUBTRACT, None);
    assert_eq!(
        finding.message,
        "`double` (add) differs from the interpreter at [0]: compiled 0.0, interpreted 3.0, on device 1, within \
         `kernel` (line 13), in branch 0 of `choice` (line 24), in iteration 2 of `loop` (line 38)"
    );
    // The loop ends at once, so compiled code skips probes that the interpreter waits for.
    let greater = Op::Compare(Comparison { direction: Direction::Gt, total_order: false });
    let finding = verify_faulty(text, &[&[1.0], &[1.0]], "goes_on", greater, Some("j"));
    assert!(finding.message.contains("in the test before iteration 0 of `loop`"), "{finding:?}");
}

#[test]
fn the_search_descends_into_a_region() {
    let text = include_str!("../../tests/program/data/region.hlo");
    let Finding { message, .. } = verify_faulty(text, &[&[0.0, 0.0, 0.0, 2.0]], "double", SUBTRACT, None);
    assert!(message.contains("at [1]: compiled 0.0, interpreted 4.0"), "{message}");
    assert!(message.ends_with("on device 1 of the mesh of `region` (line 12)"), "{message}");
}
