//! Random modules, valid, placed and damaged.
//!
//! Each test tries a few seeds. `HLOJIT_FUZZ_SECONDS` makes it go on for that long instead, from the seed in
//! `HLOJIT_FUZZ_SEED`. With `--nocapture`, the last seed that is printed is the one to blame for a crash.

mod campaign;
mod generator;
mod mutator;
mod placer;

use generator::Sample;
use hlojit::{ErrorKind, Module};
use hlojit_test::{Test, Tolerance, Values, compare};

/// The sizes of arrays, from those in registers to those that take several tiles and threads.
const SCALES: [usize; 12] = [20, 100, 600, 4000, 20, 100, 600, 4000, 100, 600, 4000, 70_000];

/// A damaged module runs only if no array in its text can be larger than this.
const MAX_RUN_ELEMENTS: u64 = 1 << 16;

#[test]
fn valid_modules_match_the_interpreter() {
    campaign::run(60, |seed| match_the_interpreter(Sample::generate(seed, SCALES[seed as usize % SCALES.len()])));
}

#[test]
fn sparse_updates_match_the_interpreter() {
    campaign::run(60, |seed| match_the_interpreter(Sample::generate_sparse(seed)));
}

#[test]
fn updates_in_place_match_the_interpreter() {
    campaign::run(60, |seed| {
        let scale = SCALES[seed as usize / 2 % SCALES.len()];
        let sample = if seed % 2 == 0 { Sample::generate(seed, scale) } else { Sample::generate_sparse(seed) };
        match_the_interpreter(sample.with_aliases(seed))
    });
}

fn match_the_interpreter(sample: Sample) -> Result<(), String> {
    let check = |sample: &Sample| {
        let test = Test::new(sample.text()).arguments(sample.arguments());
        test.check_against_interpreter().map_err(|failure| failure.to_string())
    };
    check(&sample).map_err(|report| {
        let smallest = sample.shrink(|smaller| check(smaller).is_err());
        format!("{}\n{}", check(&smallest).err().unwrap_or(report), smallest.text())
    })
}

#[test]
fn placed_modules_match_their_unplaced_runs() {
    campaign::run(60, |seed| {
        let sample = Sample::generate(seed, SCALES[seed as usize % 4]);
        let printed = Module::parse(&sample.text()).map_err(|error| error.to_string())?.to_string();
        let (text, devices) = placer::scatter(&printed, &mut fastrand::Rng::with_seed(seed));
        let test = Test::new(&text).arguments(sample.arguments());
        let (unplaced, placed) = (test.run(), test.options(|options| options.devices(devices)).try_run());
        let report = |error: &dyn std::fmt::Display| format!("{error}\n{text}");
        let placed = placed.map_err(|error| report(&error))?.remove(0);
        compare(&placed, &unplaced, Tolerance::EXACT).map_err(|error| report(&error))
    });
}

#[test]
fn damaged_modules_give_a_result_or_an_error() {
    const MUTANTS: usize = 20;
    campaign::run(15, |seed| {
        let (text, mut rng) = (Sample::generate(seed, 40).with_aliases(seed).text(), fastrand::Rng::with_seed(seed));
        (0..MUTANTS).try_for_each(|_| {
            let mutant = mutator::mutate(&text, &mut rng);
            survive(&mutant).map_err(|report| format!("{report}\n{mutant}"))
        })
    });
}

fn survive(text: &str) -> Result<(), String> {
    let outcome = match Module::parse(text) {
        Ok(module) => {
            let printed = module.to_string();
            if !Module::parse(&printed).is_ok_and(|again| again.to_string() == printed) {
                return Err("the module does not survive printing and parsing".into());
            }
            let test = Test::new(text).values(Values::Extreme);
            if is_quick(&printed) { test.try_run().map(drop) } else { test.compile().map(drop) }
        }
        Err(error) => Err(error),
    };
    match outcome {
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.to_string()),
        _ => Ok(()),
    }
}

/// Whether a printed module has no loop, which may have become endless, and no large array or window.
fn is_quick(text: &str) -> bool {
    let product = |list: &str| {
        let numbers = list.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse::<u64>().ok());
        numbers.fold(1, |product: u64, size| product.saturating_mul(size.max(1)))
    };
    let lists = |open, close| text.split(open).skip(1).filter_map(move |rest: &str| rest.split(close).next());
    let mut sizes = lists("[", ']').chain(lists("window={size=", ' '));
    !text.contains(" while(") && sizes.all(|list| product(list) <= MAX_RUN_ELEMENTS)
}
