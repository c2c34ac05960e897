//! The header's `input_output_alias` and `buffer_donor`.

use crate::error::Parsed;
use crate::locator::Locator;
use crate::token::{integer, list, skip_space, symbol};
use crate::values::choice;
use hlojit_ir::{Alias, Donor, ParameterPart, TuplePath};
use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;

/// `{ {0}: (1, {}, may-alias), {1}: (2, {0}) }`
pub fn aliases<'a>(input: &'a str, locator: &mut Locator<'a>) -> Parsed<'a, Vec<Alias>> {
    let alias = |input: &'a str| {
        let position = locator.locate(skip_space(input));
        let kind = choice(&[false, true], |is_required| if is_required { "must-alias" } else { "may-alias" });
        let kind = opt(preceded(symbol(","), cut(kind)));
        let (rest, (output, (), (), parameter, kind, ())) =
            (path, symbol(":"), symbol("("), parameter_part, kind, symbol(")")).parse(input)?;
        Ok((rest, Alias { output, parameter, is_required: kind.unwrap_or(false), position }))
    };
    list("{", alias, "}")(input)
}

/// `{ (0, {}), (1, {2}) }`
pub fn donors<'a>(input: &'a str, locator: &mut Locator<'a>) -> Parsed<'a, Vec<Donor>> {
    let donor = |input: &'a str| {
        let position = locator.locate(skip_space(input));
        let (rest, ((), parameter, ())) = (symbol("("), parameter_part, symbol(")")).parse(input)?;
        Ok((rest, Donor { parameter, position }))
    };
    list("{", donor, "}")(input)
}

fn parameter_part(input: &str) -> Parsed<'_, ParameterPart> {
    (integer, symbol(","), path).map(|(number, (), path)| ParameterPart { number, path }).parse(input)
}

fn path(input: &str) -> Parsed<'_, TuplePath> {
    list("{", integer::<usize>, "}")(input)
}
