//! `rng`.

use super::{outfed, three_times};
use hlojit::Array;
use hlojit_test::{Test, Tolerance, assert_close};
use std::collections::HashSet;

#[test]
fn draws_differ_by_instruction_iteration_replica_and_seed_but_not_by_threads() {
    let text = three_times(
        "a = s64[] constant(-4000000000000)
        b = s64[] constant(4000000000000)
        x = s64[50] rng(a, b), distribution=rng_uniform
        y = s64[50] rng(a, b), distribution=rng_uniform
        state = u64[2] rng-get-and-update-state(), delta=7
        all = (s64[50], s64[50], u64[2]) tuple(x, y, state)
        u = token[] outfeed(all, t)",
    );
    let draws = |seed, threads| outfed(&text, seed, threads, Default::default()).concat();
    let (first, second) = (draws(1, 1), draws(2, 1));
    assert_eq!(first, draws(1, 3));
    assert_eq!(first.iter().chain(&second).map(Array::bytes).collect::<HashSet<_>>().len(), 2 * 2 * 3 * 3);
}

fn draw(element: &str, distribution: &str, a: f64, b: f64) -> Test {
    Test::new(format!(
        "a = {element}[] constant({a})
        b = {element}[] constant({b})
        x = {element}[40,100] rng(a, b), distribution=rng_{distribution}
        y = f64[40,100] convert(x)"
    ))
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn uniform_numbers_fill_a_half_open_interval() {
    let floats = [("bf16", 1.0, 2.0, 1.5), ("f32", -3e38, 3e38, 0.0), ("f64", -1.0, 3.0, 1.0)];
    for (element, a, b, middle) in floats.into_iter().chain([("s8", -128.0, 127.0, -1.0), ("u4", 2.0, 5.0, 3.0)]) {
        let test = draw(element, "uniform", a, b);
        let values = test.run()[0].to_vec::<f64>().unwrap();
        assert!(values.iter().all(|value| (a..b).contains(value)), "{element}");
        assert!((mean(values.into_iter()) - middle).abs() < 0.02 * (b - a), "{element}");
        test.tolerance(Tolerance::relative(1e-3)).assert_matches_interpreter();
    }
    let from_empty_interval = draw("s32", "uniform", 5.0, 2.0).run();
    assert_close(&from_empty_interval, &[Array::from_slice(&[40, 100], &[5.0; 4000]).unwrap()], Tolerance::EXACT);
}

#[test]
fn normal_numbers_have_their_mean_and_deviation() {
    for element in ["f16", "f32", "f64"] {
        let test = draw(element, "normal", 20.0, 2.0);
        let values = test.run()[0].to_vec::<f64>().unwrap();
        let moment = |power| mean(values.iter().map(|value| ((value - 20.0) / 2.0).powi(power)));
        assert!(moment(1).abs() < 0.06 && (moment(2) - 1.0).abs() < 0.1 && (moment(4) - 3.0).abs() < 0.6, "{element}");
        test.tolerance(Tolerance::relative(2e-3)).assert_matches_interpreter();
    }
}
