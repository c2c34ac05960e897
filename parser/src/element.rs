//! One element of a literal, from decimal text to bits.

use crate::error::{Failure, Outcome, Parsed, Quoted, expected, expected_either, invalid, unsupported};
use crate::token::{numeral, symbol};
use hlojit_ir::{ElementKind, ElementType, FloatFormat, Specials};
use nom::Parser;
use nom::sequence::delimited;
use std::cmp::Ordering;
use std::num::IntErrorKind;

/// Enough digits to write exactly any value halfway between two floats of 16 bits or fewer.
const EXACT_DIGITS: usize = 120;

/// Appends the bytes of one element.
pub fn element<'a>(input: &'a str, element_type: ElementType, bytes: &mut Vec<u8>) -> Parsed<'a, ()> {
    let width = element_type.bits();
    let (rest, bits) = match element_type.kind() {
        ElementKind::Pred => predicate(input)?,
        ElementKind::Signed => integer(input, element_type, -(1 << (width - 1)))?,
        ElementKind::Unsigned => integer(input, element_type, 0)?,
        ElementKind::Float(format) => float(input, element_type, format)?,
        ElementKind::Complex(part) => {
            let (rest, ()) = symbol("(")(input)?;
            let (rest, ()) = element(rest, part, bytes)?;
            return delimited(symbol(","), |rest| element(rest, part, bytes), symbol(")")).parse(rest);
        }
    };
    if bytes.try_reserve(element_type.size()).is_err() {
        return Err(unsupported(input, format!("out of memory after {} bytes of a constant", bytes.len())));
    }
    bytes.extend_from_slice(&bits.to_le_bytes()[..element_type.size()]);
    Ok((rest, ()))
}

fn predicate(input: &str) -> Parsed<'_, u64> {
    match numeral(input) {
        Ok((rest, "true" | "1")) => Ok((rest, 1)),
        Ok((rest, "false" | "0")) => Ok((rest, 0)),
        _ => Err(expected_either(input, "true", "false")),
    }
}

fn integer(input: &str, element_type: ElementType, least: i128) -> Parsed<'_, u64> {
    let (rest, text) = numeral(input)?;
    let mask = u64::MAX >> (64 - element_type.bits());
    match text.parse::<i128>() {
        Ok(value) if (least..=least + i128::from(mask)).contains(&value) => Ok((rest, value as u64 & mask)),
        Err(error) if *error.kind() == IntErrorKind::InvalidDigit => Err(expected(text, "an integer")),
        _ => Err(out_of_range(text, element_type)),
    }
}

fn float(input: &str, element_type: ElementType, format: FloatFormat) -> Parsed<'_, u64> {
    let (rest, text) = numeral(input)?;
    let rounded = match element_type {
        ElementType::F32 => text.parse().map(|value: f32| (u64::from(value.to_bits()), value.is_finite())),
        ElementType::F64 => text.parse().map(|value: f64| (value.to_bits(), value.is_finite())),
        _ => text.parse().map(|value| {
            let bits = round_once(text, value, format);
            (bits, value.is_finite() && format.decode(bits).is_finite())
        }),
    };
    let (bits, is_finite) = rounded.map_err(|_| expected(text, "a number"))?;
    if is_finite {
        return Ok((rest, bits));
    }
    if text.contains(|character: char| character.is_ascii_digit()) {
        return Err(out_of_range(text, element_type));
    }
    if text.ends_with("nan") && rest.starts_with('(') {
        let (rest, payload) = delimited(symbol("("), numeral, symbol(")")).parse(rest)?;
        return Ok((rest, with_payload(bits, payload, element_type, format)?));
    }
    Ok((rest, bits))
}

/// Replaces the fraction of `nan` with a hexadecimal `payload`.
fn with_payload(nan: u64, payload: &str, element_type: ElementType, format: FloatFormat) -> Outcome<'_, u64> {
    let mask = (1 << format.mantissa_bits) - 1;
    let fraction = payload.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    match (fraction, format.specials) {
        (Some(fraction), Specials::Ieee) if (1..=mask).contains(&fraction) => Ok(nan & !mask | fraction),
        _ => Err(invalid(payload, format!("{element_type} has no NaN with the payload {}", Quoted(payload)))),
    }
}

/// Rounds `text` to a narrow format, given the `nearest` double.
///
/// Rounding that double again is wrong only if it lies halfway between two narrow values while the text does not.
fn round_once(text: &str, nearest: f64, format: FloatFormat) -> u64 {
    let (smaller, larger) = (nearest.abs().next_down().copysign(nearest), nearest.abs().next_up().copysign(nearest));
    let has_few_bits = nearest.is_normal() && nearest.to_bits().trailing_zeros() >= 32;
    if !has_few_bits || format.encode(smaller) == format.encode(larger) {
        return format.encode(nearest);
    }
    format.encode(match compare_close_magnitudes(text, &format!("{nearest:.EXACT_DIGITS$e}")) {
        Ordering::Less => smaller,
        Ordering::Equal => nearest,
        Ordering::Greater => larger,
    })
}

/// Compares the magnitudes of two decimals that round to the same double.
fn compare_close_magnitudes(text: &str, exact: &str) -> Ordering {
    let significant_digits = |number: &str| {
        let digits: String =
            number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let (text, exact) = (significant_digits(text), significant_digits(exact));
    // The exponents differ only if the text is just below a power of ten.
    if exact == "1" && text.starts_with('9') { Ordering::Less } else { text.cmp(&exact) }
}

fn out_of_range(text: &str, element_type: ElementType) -> Failure<'_> {
    invalid(text, format!("{} is out of range for {element_type}", Quoted(text)))
}
