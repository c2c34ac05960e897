//! A small module for every opcode, element type and custom call, run as `docs/operations.md` says that it runs.

use hlojit::ElementType;
use hlojit_ir::op::{BinaryOp, UnaryOp};
use hlojit_test::{Test, Tolerance, literal};
use std::collections::BTreeSet;

const MANUAL: &str = include_str!("operations.md");

/// What every case may use. The case's last instruction is the root.
const PRELUDE: &str = "
    add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    less { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = pred[] compare(a, b), direction=LT }
    double { a = f32[4] parameter(0) ROOT b = f32[4] add(a, a) }
    halve { a = s32[] parameter(0) ROOT b = s32[] divide(a, s32[] constant(2)) }
    is_large { a = s32[] parameter(0) ROOT b = pred[] compare(a, s32[] constant(9)), direction=GT }
    step { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = (f32[], f32[]) tuple(b, f32[] subtract(a, b)) }
    ENTRY main {
      x = f32[4] constant({0.5, -0.25, 0.75, 1.5})
      y = f32[4] constant({2, 3, -1, 0.5})
      m = f32[2,2] constant({{4, 1}, {1, 3}})
      v = f32[2] constant({1, 2})
      i = s32[4] constant({7, -2, 1, 90})
      j = s32[4] constant({2, 3, 0, 1})
      s = f32[] constant(2)
      n = s32[] constant(3)
      t = token[] after-all()
";

/// One case to a paragraph. Each covers the opcodes that it holds.
const CASES: &str = include_str!("operations.txt");

fn module(body: &str) -> String {
    format!("{PRELUDE}{body}\n}}")
}

/// The names in the first column of a section's table, each with whether it runs compiled and interpreted.
fn table(section: &str) -> Vec<(&'static str, [bool; 2])> {
    let section = MANUAL.split("\n## ").find(|text| text.starts_with(section)).expect("the section exists");
    let rows = section.lines().filter(|line| line.starts_with("| `")).flat_map(|row| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let runs = [cells[2] == "yes", cells[3] == "yes"];
        cells[1].split('`').skip(1).step_by(2).map(move |name| (name, runs))
    });
    rows.collect()
}

fn cases() -> impl Iterator<Item = String> {
    use {BinaryOp::*, UnaryOp::*};
    let unary = UnaryOp::ALL.iter().map(|op| {
        let operand = if matches!(op, Clz | Not | Popcnt) { "i" } else { "x" };
        format!("r = {}({operand})", op.name())
    });
    let binary = BinaryOp::ALL.iter().map(|op| {
        let on_integers = matches!(op, And | Or | Xor | MulHi | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical);
        format!("r = {}({})", op.name(), if on_integers { "i, j" } else { "x, y" })
    });
    unary.chain(binary).chain(CASES.split("\n\n").map(String::from))
}

/// What is wrong with the claim that the case runs compiled and interpreted as `runs` says, if anything.
fn check(body: &str, runs: [bool; 2]) -> Result<(), String> {
    let text = module(body);
    let parsed = hlojit_parser::parse(&text).map_err(|error| error.message)?;
    let printed = parsed.to_string();
    if hlojit_parser::parse(&printed).map_err(|error| error.message)?.to_string() != printed {
        return Err("printing it twice changes it".into());
    }
    let test = Test::new(text).tolerance(Tolerance::new(1e-5, 1e-5));
    if runs == [true; 2] {
        return test.check_against_interpreter().map_err(|failure| failure.to_string());
    }
    let interpreted = hlojit_interpreter::run(&parsed, &hlojit_interpreter::Options::default(), &[Vec::new()]);
    let found = [test.try_run().is_ok(), interpreted.is_ok()];
    if found == runs { Ok(()) } else { Err(format!("the manual says {runs:?}, but it is {found:?}")) }
}

/// Checks each name of a table with the first case that holds its `marker`.
fn check_table(section: &str, marker: fn(&str) -> String) {
    let cases: Vec<_> = cases().collect();
    let fault = |(name, runs)| {
        let case = cases.iter().find(|case| case.contains(&marker(name)));
        let outcome = case.map_or(Err("has no case".into()), |case| check(case, runs));
        outcome.err().map(|fault| format!("{name}: {fault}"))
    };
    let faults: Vec<_> = table(section).into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn opcodes_run_as_the_manual_says() {
    check_table("Opcodes", |name| format!(" {name}("));
}

#[test]
fn custom_calls_run_as_the_manual_says() {
    check_table("Custom calls", |name| format!("\"{name}\""));
}

#[test]
fn the_manual_lists_every_opcode_that_has_a_case() {
    let listed: BTreeSet<_> = table("Opcodes").into_iter().map(|(name, _)| name).collect();
    for case in cases() {
        let parsed = hlojit_parser::parse(&module(&case)).unwrap_or_else(|error| panic!("{case}: {}", error.message));
        for instruction in &parsed.entry_computation().instructions {
            assert!(listed.contains(instruction.op.opcode()), "{} is not listed", instruction.op.opcode());
        }
    }
}

#[test]
fn element_types_run_as_the_manual_says() {
    let types = table("Element types");
    let all: BTreeSet<_> = ElementType::ALL.iter().map(|element| element.name()).collect();
    assert_eq!(types.iter().map(|&(name, _)| name).collect::<BTreeSet<_>>(), all);
    for (name, runs) in types {
        assert_eq!(runs, [true; 2]);
        let text = format!("a = {name}[19] parameter(0)\nb = {name}[19] parameter(1)\nr = {name}[19] add(a, b)");
        Test::new(text).assert_matches_interpreter();
    }
}

#[test]
fn scan_shuffle_and_scaled_dot_give_their_defined_values() {
    let scan = "(f32[4], f32[]) scan(y, s), dimensions={0}, num_carries=1, to_apply=step";
    let cases: [(String, &[&str]); 4] = [
        (scan.into(), &["f32[4] {2, 0, 3, -4}", "f32[] 4.5"]),
        (format!("{scan}, is_reverse=true"), &["f32[4] {2.5, 0.5, -1.5, 2}", "f32[] -0.5"]),
        ("s32[4] shuffle(j), dimensions={0}, mode=rotate, shifts={-3}".into(), &["s32[4] {3, 0, 1, 2}"]),
        ("f32[] scaled-dot(x, y, v, s), lhs_contracting_dims={0}, rhs_contracting_dims={0}".into(), &["f32[] 0.5"]),
    ];
    for (body, expected) in cases {
        let test = Test::new(module(&format!("r = {body}")));
        test.assert_results(&Vec::from_iter(expected.iter().map(|text| literal(text))));
        test.assert_matches_interpreter();
    }
}

#[test]
fn misused_opcodes_are_refused() {
    for (body, reason) in [
        ("a = ((f32[4]), f32[4], s32[]) negate-start(x)  r = f32[4] abs-done(a)", "cannot finish"),
        ("r = f32[4] shuffle(x), dimensions={0}, mode=rotate, shifts={1,2}", "2 shifts"),
        ("r = f32[] scaled-dot(v, v, x, s), lhs_contracting_dims={0}, rhs_contracting_dims={0}", "equal blocks"),
        ("r = pred[] scan(x, s), dimensions={0}, num_carries=1, to_apply=less", "does not end with the carries"),
    ] {
        let message = hlojit_parser::parse(&module(body)).unwrap_err().message;
        assert!(message.contains(reason), "{message}");
    }
}
