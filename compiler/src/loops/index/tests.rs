//! Checks the simplifier against enumeration.

use super::*;
use crate::loops::{Expr, Type, fold};

const EXTENTS: [usize; 3] = [7, 12, 4];

/// An index with its true value at every point of the domain.
struct Known {
    index: Index,
    truth: Vec<i64>,
}

fn points() -> impl Iterator<Item = [i64; 3]> {
    let [a, b, c] = EXTENTS.map(|extent| extent as i64);
    (0..a * b * c).map(move |i| [i / (b * c), i / c % b, i % c])
}

fn evaluate(values: &Values, value: Value, variables: &[Value], point: [i64; 3]) -> u64 {
    match values.expr(value) {
        Expr::Constant(bits) => bits,
        Expr::Apply(primitive, operands) => {
            let operands: Vec<_> = operands.iter().map(|&v| evaluate(values, v, variables, point)).collect();
            fold::evaluate(primitive, &operands, Type::I64, Type::I64, values.machine.target)
        }
        _ => point[variables.iter().position(|&variable| variable == value).unwrap()] as u64,
    }
}

fn random_step(rng: &mut fastrand::Rng, indices: &mut Indices, pool: &[Known]) -> Known {
    let (a, b) = (&pool[rng.usize(..pool.len())], &pool[rng.usize(..pool.len())]);
    let n = rng.i64(1..=12);
    let each = |f: &dyn Fn(i64) -> i64| a.truth.iter().map(|&x| f(x)).collect();
    match rng.u8(..5) {
        0 => Known { index: indices.divide(a.index, n), truth: each(&|x| x.div_euclid(n)) },
        1 => Known { index: indices.divide_with_remainder(a.index, n).1, truth: each(&|x| x.rem_euclid(n)) },
        2 => Known { index: indices.clamp(a.index, n as usize), truth: each(&|x| x.clamp(0, n - 1)) },
        _ => {
            let (constant, factor) = (rng.i64(-20..20), rng.i64(-2..=2));
            let truth = a.truth.iter().zip(&b.truth).map(|(x, y)| constant + n * x + factor * y).collect();
            Known { index: indices.combine(constant, [(a.index, n), (b.index, factor)]), truth }
        }
    }
}

#[test]
fn random_expressions_keep_their_values_and_intervals() {
    for seed in 0..150 {
        let (mut rng, mut values, mut indices) = (
            fastrand::Rng::with_seed(seed),
            Values::new(crate::loops::Machine::narrow(hlojit_runtime::Target::host())),
            Indices::default(),
        );
        let variables = EXTENTS.map(|_| values.opaque(Type::I64));
        let mut pool: Vec<_> = (0..3)
            .map(|i| Known {
                index: indices.variable(variables[i], EXTENTS[i]),
                truth: points().map(|point| point[i]).collect(),
            })
            .collect();
        for _ in 0..10 {
            pool.push(random_step(&mut rng, &mut indices, &pool));
        }
        for known in &pool {
            let ((low, high), value) = (indices.interval(known.index), indices.value(&mut values, known.index));
            for (point, &truth) in points().zip(&known.truth) {
                assert!((low..=high).contains(&truth), "seed {seed}");
                assert_eq!(evaluate(&values, value, &variables, point) as i64, truth, "seed {seed}");
            }
        }
    }
}

#[test]
fn splitting_and_joining_cancel() {
    let (mut values, mut indices) =
        (Values::new(crate::loops::Machine::narrow(hlojit_runtime::Target::host())), Indices::default());
    let place = indices.variable(values.opaque(Type::I64), 3 * 5 * 7);
    let coordinates = indices.delinearize(place, &[3, 1, 5, 7]);
    assert_eq!(indices.linearize(&coordinates, &[3, 1, 5, 7]), place);
    assert_eq!(indices.delinearize(place, &[15, 7])[1], coordinates[3]);
}

#[test]
fn division_is_exact_for_the_largest_indices() {
    let (mut values, mut indices) =
        (Values::new(crate::loops::Machine::narrow(hlojit_runtime::Target::host())), Indices::default());
    let variable = values.opaque(Type::I64);
    let index = indices.variable(variable, i64::MAX as usize);
    for divisor in [3, 7, 1_000_003, (1 << 40) + 1] {
        let quotient = indices.divide(index, divisor);
        let quotient = indices.value(&mut values, quotient);
        let last_multiple = (i64::MAX - 1) / divisor * divisor;
        for x in [last_multiple - 1, last_multiple, i64::MAX - 1] {
            assert_eq!(evaluate(&values, quotient, &[variable], [x, 0, 0]) as i64, x / divisor);
        }
    }
}
