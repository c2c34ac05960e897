//! Finds the first instruction that makes a NaN from operands that have none.
//!
//! JAX marks a failure, such as an index out of bounds, with a `select` that chooses a NaN constant. It also masks
//! elements in that way on purpose. So such a choice is an error only if the results have a NaN that nothing made.

use super::accuracy::is_control;
use super::finding::{Earliest, at_element, gives_floats, is_floating, on_device};
use super::follow::{Compiled, Feed};
use super::{Finding, Lists, Subject, probes};
use hlojit_interpreter::{Error, Event, Observer, Verdict};
use hlojit_ir::{Array, ElementRef, Instruction, Op};
use std::slice;

/// Looks at the arguments, and then at an interpreted run. Returns its results, and a note if they have a NaN.
pub fn check_nans(subject: &Subject<'_>) -> Result<(Lists, Option<Finding>), Finding> {
    check_arguments(subject)?;
    let finder = Finder::new(subject, None);
    let results = hlojit_interpreter::observe(subject.outlined, subject.interpreter, subject.arguments, &finder);
    finder.conclude(results)
}

/// Compiled code rounds differently, so it can overflow or leave a domain where the interpreter has made no NaN.
pub fn check_compiled_nans(subject: &Subject<'_>, compiled: &Lists) -> Result<(), Finding> {
    let Some(place) = describe_nan(compiled) else { return Ok(()) };
    let unexplained = Finding::general(format!("the compiled output has a NaN{place}, but the interpreter's has none"));
    let feed = Feed::new(&probes::sites(subject.module), |_, _| true);
    let finder = Finder::new(subject, Some(&feed));
    match feed.follow(subject, &finder) {
        Ok(ends) => Err(finder.conclude(ends.interpreted).err().unwrap_or(unexplained)),
        Err(obstacle) => Err(unexplained.and(obstacle.message)),
    }
}

fn check_arguments(subject: &Subject<'_>) -> Result<(), Finding> {
    let entry = subject.module.entry_computation();
    let parameters = entry.parameters.iter().map(|&id| &entry[id]);
    let owners = parameters.flat_map(|parameter| std::iter::repeat_n(parameter, parameter.shape.leaves().len()));
    for (number, parameter) in owners.enumerate() {
        for (device, arguments) in subject.arguments.iter().enumerate() {
            let argument = slice::from_ref(&arguments[number]);
            if let Some((_, index)) = nans(argument).next() {
                let place = at_element(argument, 0, index) + &on_device(device, subject.arguments.len());
                let message =
                    format!("argument {number}, for parameter `{}`, already has a NaN{place}", parameter.name);
                return Err(Finding { position: Some(parameter.position), message });
            }
        }
    }
    Ok(())
}

/// The number of the array and the index in it of each NaN.
fn nans(arrays: &[Array]) -> impl Iterator<Item = (usize, usize)> {
    let floating = arrays.iter().enumerate().filter(|(_, array)| is_floating(array.shape().element));
    floating.flat_map(|(number, array)| {
        ElementRef::all(array).enumerate().filter(|(_, value)| value.is_nan()).map(move |(index, _)| (number, index))
    })
}

/// A clause with the place of the first NaN in the results of a run.
fn describe_nan(results: &Lists) -> Option<String> {
    results.iter().enumerate().find_map(|(device, arrays)| {
        let (array, index) = nans(arrays).next()?;
        Some(at_element(arrays, array, index) + &on_device(device, results.len()))
    })
}

struct Finder<'a> {
    /// The compiled values, if they are what is searched.
    feed: Option<&'a Feed>,
    made: Earliest<'a>,
    chosen: Earliest<'a>,
}

impl<'a> Finder<'a> {
    fn new(subject: &Subject<'a>, feed: Option<&'a Feed>) -> Self {
        Self { feed, made: Earliest::new(subject), chosen: Earliest::new(subject) }
    }

    fn conclude(self, results: Result<Lists, Error>) -> Result<(Lists, Option<Finding>), Finding> {
        if let Some(finding) = self.made.into_finding() {
            return Err(finding);
        }
        let results = results?;
        let Some(place) = describe_nan(&results) else { return Ok((results, None)) };
        match self.chosen.into_finding() {
            Some(finding) => Err(finding.and(format_args!("the output has a NaN{place}"))),
            None => Ok((results, Some(Finding::general(format!("the output has a NaN{place}, from a constant"))))),
        }
    }

    /// Returns whether the instruction has made a NaN.
    fn examine(&self, event: &Event<'_>, results: &[Array]) -> Result<bool, Error> {
        let Some(first) = nans(results).next() else { return Ok(false) };
        let op = &event.instruction.op;
        if *op == Op::Select {
            self.chosen.offer(event, || format!("chooses a NaN constant{}", at_element(results, first.0, first.1)));
            return Ok(false);
        }
        let operands = event.operands()?;
        let is_elementwise =
            is_elementwise(op) && operands.iter().all(|own| own.shape().dims == results[0].shape().dims);
        let made = match op {
            _ if is_elementwise => {
                nans(results).find(|&(_, index)| !operands.iter().any(|own| ElementRef::at(own, index).is_nan()))
            }
            // The NaN may be one that another device has chosen.
            Op::Collective(_) | Op::CollectiveStart(_) if self.chosen.is_found() => None,
            _ => nans(&operands).next().is_none().then_some(first),
        };
        let Some((array, index)) = made else { return Ok(false) };
        let origin = describe_operands(event, &operands, is_elementwise.then_some(index));
        self.made.offer(event, || format!("makes a NaN{}{origin}", at_element(results, array, index)));
        Ok(true)
    }
}

impl Observer for Finder<'_> {
    fn wants(&self, instruction: &Instruction) -> bool {
        self.feed.is_some() || is_suspect(instruction)
    }

    fn observe(&self, event: &Event<'_>) -> Result<Verdict, Error> {
        let compiled = match self.feed.map(|feed| feed.take(event)) {
            None | Some(Compiled::Unprobed) => None,
            Some(Compiled::Value(arrays)) => Some(arrays),
            Some(Compiled::Absent) => return Ok(Verdict::Stop),
        };
        if is_suspect(event.instruction) && self.examine(event, compiled.as_ref().unwrap_or(&event.results))? {
            return Ok(Verdict::Stop);
        }
        Ok(compiled.map_or(Verdict::Keep, Verdict::Replace))
    }
}

/// Whether the instruction can make or choose a NaN. The rest pass on values from elsewhere.
fn is_suspect(instruction: &Instruction) -> bool {
    let computes = match &instruction.op {
        Op::Select | Op::Iota { .. } | Op::Rng(_) | Op::CustomCall(_) => true,
        Op::Dot(_) | Op::RaggedDot(_) | Op::ScaledDot(_) | Op::Convolution(_) => true,
        Op::Fft { .. } | Op::Cholesky { .. } | Op::TriangularSolve(_) | Op::BatchNorm { .. } | Op::Bitcast => true,
        op => is_elementwise(op) || !is_control(op) && op.computations().next().is_some(),
    };
    computes && gives_floats(instruction)
}

fn is_elementwise(op: &Op) -> bool {
    matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Map { .. })
        || matches!(op, Op::Convert | Op::BitcastConvert | Op::StochasticConvert | Op::ReducePrecision { .. })
}

/// A clause with the operands' elements at `index`. Without one, the first infinity of each operand is the best clue.
fn describe_operands(event: &Event<'_>, operands: &[Array], index: Option<usize>) -> String {
    let instructions = event.instruction.operands.iter().map(|&operand| &event.computation[operand]);
    let names = instructions.flat_map(|operand| std::iter::repeat_n(&operand.name, operand.shape.leaves().len()));
    let clues = names.zip(operands).filter_map(|(name, operand)| {
        let own_index = index.or_else(|| ElementRef::all(operand).position(|value| !value.is_finite()))?;
        let place = if index.is_some() { String::new() } else { at_element(slice::from_ref(operand), 0, own_index) };
        Some(format!("`{name}` = {}{place}", ElementRef::at(operand, own_index)))
    });
    let clues = Vec::from_iter(clues);
    if clues.is_empty() { String::new() } else { format!(" from {}", clues.join(" and ")) }
}
