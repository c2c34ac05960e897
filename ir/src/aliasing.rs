//! Which arguments a caller may give up, and which results may take their memory.

use crate::{ArrayShape, Computation, Position, Shape};
use std::collections::{HashMap, VecDeque};

/// The way to a part of a shape: an index for each tuple around it.
pub type TuplePath = Vec<usize>;

/// An array among the entry's parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ParameterPart {
    /// The number of the parameter.
    pub number: usize,
    /// Where the array is in the parameter.
    pub path: TuplePath,
}

/// An entry of `input_output_alias`: a part of the result that may take the memory of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alias {
    /// Where the array is in the result.
    pub output: TuplePath,
    /// The array whose memory it may take.
    pub parameter: ParameterPart,
    /// Whether the text says `must-alias`. Only printing looks at this, since no result depends on it.
    pub is_required: bool,
    /// Where the entry starts in the text.
    pub position: Position,
}

/// An entry of `buffer_donor`: a parameter whose memory any result may take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Donor {
    /// The array that is given up.
    pub parameter: ParameterPart,
    /// Where the entry starts in the text.
    pub position: Position,
}

/// What a module's header says of memory that parameters and results share.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aliasing {
    /// `input_output_alias`.
    pub aliases: Vec<Alias>,
    /// `buffer_donor`.
    pub donors: Vec<Donor>,
}

/// An argument that a caller may give up. Places count the arrays of the entry, depth first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Donation {
    /// Its place among the arguments.
    pub argument: usize,
    /// The place of the result that may take its memory, which has as many bytes. A donor may find none.
    pub result: Option<usize>,
}

impl Aliasing {
    /// The aliases for these places of arguments and results of `entry`.
    pub fn of_places(entry: &Computation, places: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let parameters = parameter_arrays(entry);
        let results = arrays(&entry[entry.root].shape);
        let alias = |(argument, result): (usize, usize)| Alias {
            output: results[result].0.clone(),
            parameter: parameters[argument].0.clone(),
            is_required: false,
            position: entry.position,
        };
        Self { aliases: places.into_iter().map(alias).collect(), donors: Vec::new() }
    }

    /// The aliases and then the donors of a verified module with this `entry`.
    ///
    /// A donor is paired with the first free result of its type and shape, or else of its size.
    pub fn donations(&self, entry: &Computation) -> Vec<Donation> {
        if *self == Self::default() {
            return Vec::new();
        }
        let parameters = parameter_arrays(entry);
        let results = arrays(&entry[entry.root].shape);
        let arguments: HashMap<_, _> = parameters.iter().map(|(part, _)| part).zip(0..).collect();
        let outputs: HashMap<_, _> = results.iter().map(|(path, _)| path).zip(0..).collect();
        let aliased = self.aliases.iter().map(|alias| (&alias.parameter, Some(outputs[&alias.output])));
        let all = aliased.chain(self.donors.iter().map(|donor| (&donor.parameter, None)));
        let mut donations: Vec<_> = all.map(|(part, result)| Donation { argument: arguments[part], result }).collect();

        let parameters: Vec<_> = parameters.iter().map(|&(_, shape)| shape).collect();
        let results: Vec<_> = results.iter().map(|&(_, shape)| shape).collect();
        pair_donors(&mut donations, &parameters, &results, |shape| (shape.element, shape.dims.clone()));
        pair_donors(&mut donations, &parameters, &results, ArrayShape::byte_size);
        donations
    }
}

/// Gives each donation without a result the first free one that has the same `key`.
fn pair_donors<K: std::hash::Hash + Eq>(
    donations: &mut [Donation],
    parameters: &[&ArrayShape],
    results: &[&ArrayShape],
    key: impl Fn(&ArrayShape) -> K,
) {
    let mut is_taken = vec![false; results.len()];
    donations.iter().filter_map(|donation| donation.result).for_each(|result| is_taken[result] = true);
    let mut free = HashMap::<K, VecDeque<usize>>::new();
    for result in (0..results.len()).filter(|&result| !is_taken[result]) {
        free.entry(key(results[result])).or_default().push_back(result);
    }
    for donation in donations.iter_mut().filter(|donation| donation.result.is_none()) {
        donation.result = free.get_mut(&key(parameters[donation.argument])).and_then(VecDeque::pop_front);
    }
}

fn parameter_arrays(entry: &Computation) -> Vec<(ParameterPart, &ArrayShape)> {
    let parts = entry.parameters.iter().enumerate().flat_map(|(number, &id)| {
        arrays(&entry[id].shape).into_iter().map(move |(path, shape)| (ParameterPart { number, path }, shape))
    });
    parts.collect()
}

/// What [`Shape::leaves`] gives, with the path to each.
fn arrays(shape: &Shape) -> Vec<(TuplePath, &ArrayShape)> {
    fn visit<'a>(shape: &'a Shape, path: &mut TuplePath, found: &mut Vec<(TuplePath, &'a ArrayShape)>) {
        match shape {
            Shape::Array(array) => found.push((path.clone(), array)),
            Shape::Tuple(parts) => {
                for (index, part) in parts.iter().enumerate() {
                    path.push(index);
                    visit(part, path, found);
                    path.pop();
                }
            }
            Shape::Token => {}
        }
    }
    let mut found = Vec::new();
    visit(shape, &mut TuplePath::new(), &mut found);
    found
}
