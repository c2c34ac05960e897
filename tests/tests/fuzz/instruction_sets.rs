//! Runs a sample on several instruction sets, with its arguments and results beside guard pages.

use crate::generator::Sample;
use fastrand::Rng;
use hlojit::Array;
use hlojit_runtime::{InstructionSet, Target};
use hlojit_test::{GuardPage, Test, Tolerance, compare};
use std::{env, fmt};

/// One way to run a module.
#[derive(Clone, Copy)]
pub struct Variant {
    instruction_set: InstructionSet,
    guard: GuardPage,
}

impl Variant {
    /// One for each instruction set of this processor, in an order that depends on the seed.
    pub fn all(seed: u64) -> Vec<Self> {
        let mut rng = Rng::with_seed(seed);
        let is_present = |&set: &InstructionSet| Target::host().capped(set).instruction_set() == set;
        // Tails are at the end of an array, and only reversed or shifted reads come near its start.
        let variant = |instruction_set| {
            let guard = if rng.u8(..4) == 0 { GuardPage::Before } else { GuardPage::After };
            Self { instruction_set, guard }
        };
        let mut variants: Vec<_> = InstructionSet::ALL.into_iter().filter(is_present).map(variant).collect();
        rng.shuffle(&mut variants);
        variants
    }

    /// Those that have a fused multiply-add, and so share the formulas of mathematical functions.
    pub fn with_fma(seed: u64) -> Vec<Self> {
        Self::all(seed).into_iter().filter(|variant| variant.instruction_set != InstructionSet::Baseline).collect()
    }

    pub fn test(self, text: &str) -> Test {
        let inherited = env::var("HLOJIT_DEBUG").unwrap_or_default();
        let settings = format!("{inherited},isa={}", self.instruction_set.name());
        Test::new(text).guard_page(self.guard).options(|options| options.debug(settings))
    }

    /// Says which variant `error` is about.
    pub fn blame(self, error: impl fmt::Display) -> String {
        format!("with {self}: {error}")
    }

    /// Succeeds if `test`, which is of this variant, gives exactly `expected`.
    pub fn check(self, test: &Test, expected: &[Array]) -> Result<(), String> {
        let results = test.try_run().map_err(|error| self.blame(error))?;
        compare(&results[0], expected, Tolerance::EXACT).map_err(|failure| self.blame(failure))
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "isa={} and GuardPage::{:?}", self.instruction_set.name(), self.guard)
    }
}

/// Every variant must give the interpreter's bits. The first also runs on several threads, folded and in place.
pub fn match_the_interpreter(sample: &Sample, variants: &[Variant]) -> Result<(), String> {
    agree(sample, variants, |test| test.run_against_interpreter().map_err(|failure| failure.to_string()))
}

/// Every variant must give the bits of the first, which runs on several threads.
pub fn match_each_other(sample: &Sample, variants: &[Variant]) -> Result<(), String> {
    agree(sample, variants, |test| test.options(|options| options.threads(3)).try_run().map_err(|e| e.to_string()))
}

fn agree(
    sample: &Sample,
    variants: &[Variant],
    run_first: fn(Test) -> Result<Vec<Vec<Array>>, String>,
) -> Result<(), String> {
    let Some((first, others)) = variants.split_first() else { return Ok(()) };
    let text = sample.text();
    let test = |variant: &Variant| variant.test(&text).arguments(sample.arguments());
    let expected = run_first(test(first)).map_err(|report| first.blame(report))?.remove(0);
    let outcome = others.iter().try_for_each(|other| other.check(&test(other), &expected));
    outcome.map_err(|report| format!("{report}\nThe expected results are those of {first}."))
}
