//! A generated module with its arguments, and how to make a failing one small.

use super::{Value, list, tuple_shape};
use fastrand::Rng;
use hlojit::Array;
use std::collections::HashSet;

/// An instruction or a computation.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    pub text: String,
}

#[derive(Clone)]
pub struct Sample {
    pub(super) computations: Vec<Definition>,
    /// The instructions of the entry, apart from its parameters and its root.
    pub(super) instructions: Vec<Definition>,
    pub(super) parameters: Vec<(Value, Array)>,
    /// The arrays of the entry, in order.
    pub(super) values: Vec<Value>,
    pub(super) results: Vec<Value>,
    /// Chooses the aliases in the header, if there are to be any.
    pub(super) alias_seed: Option<u64>,
}

impl Sample {
    /// The module, without what the results do not need.
    pub fn text(&self) -> String {
        let needed = self.needed_names();
        let keep = |definitions: &[Definition]| -> String {
            let kept = definitions.iter().filter(|definition| needed.contains(definition.name.as_str()));
            kept.map(|definition| definition.text.as_str()).collect()
        };
        let parameters = self.parameters.iter().map(|(value, _)| value);
        let parameters: Vec<_> = parameters.filter(|value| needed.contains(value.name.as_str())).collect();
        let aliasing = self.alias_seed.map(|seed| self.aliasing(&parameters, seed)).unwrap_or_default();
        let mut text = format!("HloModule fuzz{aliasing}\n{}ENTRY main {{\n", keep(&self.computations));
        for (number, value) in parameters.iter().enumerate() {
            text += &format!("  {value} = {} parameter({number})\n", value.shape());
        }
        let (shape, results) = (tuple_shape(&self.results), list(&self.results));
        text + &format!("{}  ROOT results = {shape} tuple({results})\n}}\n", keep(&self.instructions))
    }

    /// The same module with some more results of the parameters' sizes, and with aliases and donors for most of those.
    pub fn with_aliases(mut self, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        for (parameter, _) in &self.parameters {
            let alike = self.values.iter().chain([parameter]).filter(|value| value.bytes() == parameter.bytes());
            let alike: Vec<_> = alike.cloned().collect();
            if rng.bool() {
                self.results.insert(rng.usize(..=self.results.len()), alike[rng.usize(..alike.len())].clone());
            }
        }
        Self { alias_seed: Some(seed), ..self }
    }

    fn aliasing(&self, parameters: &[&Value], seed: u64) -> String {
        let (mut rng, mut free) = (Rng::with_seed(seed), Vec::from_iter(0..self.results.len()));
        let (mut aliases, mut donors) = (Vec::new(), Vec::new());
        let mut numbers = Vec::from_iter(0..parameters.len());
        rng.shuffle(&mut numbers);
        rng.shuffle(&mut free);
        for number in numbers {
            let fitting = free.iter().position(|&result| self.results[result].bytes() == parameters[number].bytes());
            match (rng.u8(..8), fitting) {
                (0, _) => donors.push(format!("({number}, {{}})")),
                (2.., Some(place)) => aliases.push(format!("{{{}}}: ({number}, {{}})", free.swap_remove(place))),
                _ => {}
            }
        }
        format!(", input_output_alias={{{}}}, buffer_donor={{{}}}", list(aliases), list(donors))
    }

    pub fn arguments(&self) -> Vec<Array> {
        let needed = self.needed_names();
        let parameters = self.parameters.iter().filter(|(value, _)| needed.contains(value.name.as_str()));
        parameters.map(|(_, array)| array.clone()).collect()
    }

    fn needed_names(&self) -> HashSet<&str> {
        let mut needed: HashSet<_> = self.results.iter().map(|result| result.name.as_str()).collect();
        for definition in self.computations.iter().chain(&self.instructions).rev() {
            if needed.contains(definition.name.as_str()) {
                needed.extend(definition.text.split(|c: char| !c.is_ascii_alphanumeric()));
            }
        }
        needed
    }

    /// A sample with fewer or earlier results that still `fails`.
    pub fn shrink(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        for place in (0..self.results.len()).rev() {
            let mut smaller = self.clone();
            smaller.results.remove(place);
            if fails(&smaller) {
                self = smaller;
            }
        }
        if self.results.len() > 1 {
            return self;
        }
        let needed = self.needed_names();
        let earlier = self.values.iter().filter(|value| needed.contains(value.name.as_str()));
        let smaller = earlier.map(|value| Self { results: vec![value.clone()], ..self.clone() }).find(fails);
        smaller.unwrap_or(self)
    }
}
