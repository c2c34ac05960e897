//! Aliases and donors must name arrays of the entry, each at most once.

use crate::{Aliasing, ArrayShape, Computation, Diagnostic, ParameterPart, Position, Shape};
use std::collections::HashSet;

pub(super) fn verify_aliasing(aliasing: &Aliasing, entry: &Computation) -> Result<(), Diagnostic> {
    let (mut parameters, mut outputs) = (HashSet::new(), HashSet::new());
    let mut give_up = |part: &ParameterPart, position: Position| {
        let refuse = |reason: String| Diagnostic::invalid(position, reason);
        let name = format!("parameter {}", part.number);
        let id = entry.parameters.get(part.number).ok_or_else(|| refuse(format!("the entry has no {name}")))?;
        let array = array_at(&entry[*id].shape, &part.path, &name).map_err(refuse)?;
        if !parameters.insert(part.clone()) {
            return Err(refuse(format!("{} is donated twice", describe(&name, &part.path))));
        }
        Ok(array)
    };
    for alias in &aliasing.aliases {
        let refuse = |reason: String| Diagnostic::invalid(alias.position, reason);
        let parameter = give_up(&alias.parameter, alias.position)?;
        let output = array_at(&entry[entry.root].shape, &alias.output, "the result").map_err(refuse)?;
        if !outputs.insert(&alias.output) {
            return Err(refuse(format!("{} has two aliases", describe("the result", &alias.output))));
        }
        if parameter.byte_size() != output.byte_size() {
            return Err(refuse(format!(
                "a result of {output} cannot alias a parameter of {parameter}: the sizes differ"
            )));
        }
    }
    aliasing.donors.iter().try_for_each(|donor| give_up(&donor.parameter, donor.position).map(drop))
}

fn array_at<'a>(whole: &'a Shape, path: &[usize], name: &str) -> Result<&'a ArrayShape, String> {
    let part = path.iter().try_fold(whole, |shape, &index| match shape {
        Shape::Tuple(parts) => parts.get(index),
        Shape::Array(_) | Shape::Token => None,
    });
    let part = part.ok_or_else(|| format!("there is no {}, whose shape is {whole}", describe(name, path)))?;
    part.as_array().ok_or_else(|| format!("only arrays share memory, but {} is {part}", describe(name, path)))
}

fn describe(name: &str, path: &[usize]) -> String {
    let indices: Vec<_> = path.iter().map(usize::to_string).collect();
    if path.is_empty() { name.to_owned() } else { format!("part {{{}}} of {name}", indices.join(",")) }
}
