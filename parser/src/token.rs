//! The smallest parsers. Each skips the white space and comments before its token.

use crate::error::{Parsed, Quoted, expected, expected_either, expected_symbol, invalid};
use memchr::memchr2;
use nom::branch::alt;
use nom::combinator::{opt, value, verify};
use nom::{Offset, Parser};
use std::str::FromStr;

/// Names are most of a module's text, and a table tests a byte without branches.
const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

/// The rest of `input`, and the bytes before it that are `wanted`. All bytes beyond ASCII must be judged alike.
#[inline]
pub fn split_while(input: &str, wanted: impl Fn(u8) -> bool) -> (&str, &str) {
    let length = input.bytes().position(|byte| !wanted(byte)).unwrap_or(input.len());
    let (taken, rest) = input.split_at(length);
    (rest, taken)
}

/// Skips white space and comments. A comment that never ends stays, for the next parser to refuse.
#[inline]
pub fn skip_space(input: &str) -> &str {
    let mut rest = input.trim_ascii_start();
    while rest.starts_with('/')
        && let Some(after) = skip_comment(rest)
    {
        rest = after.trim_ascii_start();
    }
    rest
}

fn skip_comment(input: &str) -> Option<&str> {
    match input.strip_prefix("/*") {
        Some(comment) => comment.find("*/").map(|end| &comment[end + 2..]),
        None => input.starts_with("//").then(|| split_while(input, |byte| !matches!(byte, b'\n' | b'\r')).0),
    }
}

/// What follows `text`, if that is the next token.
#[inline]
pub fn after<'a>(input: &'a str, text: &str) -> Option<&'a str> {
    skip_space(input).strip_prefix(text)
}

#[inline]
pub fn symbol<'a>(text: &'static str) -> impl Fn(&'a str) -> Parsed<'a, ()> + Copy {
    move |input| after(input, text).map(|rest| (rest, ())).ok_or_else(|| expected_symbol(input, text))
}

/// An identifier, which messages call `description`.
pub fn word<'a>(description: &'static str) -> impl Fn(&'a str) -> Parsed<'a, &'a str> + Copy {
    move |input| match split_while(skip_space(input), is_name_byte) {
        (rest, word) if word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') => Ok((rest, word)),
        _ => Err(expected(input, description)),
    }
}

/// The name of a module, computation or instruction, without the `%` before it or the `:` after it.
///
/// XLA's lexer takes either mark for a sign of a name, wherever one stands.
pub fn name<'a>(description: &'static str) -> impl Fn(&'a str) -> Parsed<'a, &'a str> + Copy {
    move |input| {
        let (rest, name) = word(description)(after(input, "%").unwrap_or(input))?;
        Ok((rest.strip_prefix(':').unwrap_or(rest), name))
    }
}

/// Whether the next word is `keyword`, which is then skipped.
pub fn marker<'a>(input: &'a str, keyword: &'static str) -> Parsed<'a, bool> {
    opt(verify(word(keyword), |found: &str| found == keyword)).map(|found| found.is_some()).parse(input)
}

pub fn boolean(input: &str) -> Parsed<'_, bool> {
    alt((value(true, symbol("true")), value(false, symbol("false"))))
        .parse(input)
        .map_err(|_| expected_either(input, "true", "false"))
}

/// A decimal integer that fits `T`.
pub fn integer<T: FromStr>(input: &str) -> Parsed<'_, T> {
    let start = skip_space(input);
    let (rest, digits) = split_while(start.strip_prefix('-').unwrap_or(start), |byte| byte.is_ascii_digit());
    if digits.is_empty() {
        return Err(expected(start, "an integer"));
    }
    let text = &start[..start.offset(rest)];
    let number = text.parse().map_err(|_| invalid(start, format!("{} is out of range here", Quoted(text))))?;
    Ok((rest, number))
}

/// The characters of a number of any type, not yet checked.
#[inline]
pub fn numeral(input: &str) -> Parsed<'_, &str> {
    match split_while(skip_space(input), |byte| is_name_byte(byte) || byte == b'+') {
        (_, "") => Err(expected(input, "a number")),
        found => Ok(found),
    }
}

/// What stands between double or single quotes, with its escapes as written.
pub fn string(input: &str) -> Parsed<'_, &str> {
    let start = skip_space(input);
    let Some(&quote @ (b'"' | b'\'')) = start.as_bytes().first() else {
        return Err(expected(start, "a string in quotes"));
    };
    let body = &start[1..];
    let bytes = body.as_bytes();
    let mut next = 0;
    while let Some(distance) = bytes.get(next..).and_then(|unread| memchr2(quote, b'\\', unread)) {
        let found = next + distance;
        if bytes[found] == quote {
            return Ok((&body[found + 1..], &body[..found]));
        }
        next = found + 2;
    }
    Err(invalid(input, "the text ends before this string is closed"))
}

/// What stands between `open`, which must start `input`, and its matching `close`. Strings and comments may hold either.
pub fn bracketed(input: &str, open: u8, close: u8) -> Parsed<'_, &str> {
    let mut depth = 0_usize;
    let mut rest = input;
    loop {
        (rest, _) = split_while(rest, |byte| byte != open && byte != close && byte != b'"' && byte != b'/');
        rest = match rest.as_bytes().first() {
            Some(b'"') => string(rest)?.0,
            Some(b'/') if rest.starts_with("/*") => skip_comment(rest).unwrap_or_default(),
            Some(b'/') => skip_comment(rest).unwrap_or(&rest[1..]),
            Some(&bracket) => {
                depth = if bracket == open { depth + 1 } else { depth - 1 };
                &rest[1..]
            }
            None => break,
        };
        if depth == 0 {
            return Ok((rest, &input[1..input.offset(rest) - 1]));
        }
    }
    Err(invalid(input, format!("the text ends before this `{}` is closed", char::from(open))))
}

/// Items between `open` and `close`, separated by commas. A comma may follow the last.
///
/// Unlike nom's `separated_list0` this never backtracks, so an error points into the faulty item, and it fills any
/// collection, so a short list does not allocate.
#[inline]
pub fn list<'a, T, C: Default + Extend<T>>(
    open: &'static str,
    mut item: impl FnMut(&'a str) -> Parsed<'a, T>,
    close: &'static str,
) -> impl FnMut(&'a str) -> Parsed<'a, C> {
    move |input| {
        let (mut rest, ()) = symbol(open)(input)?;
        let mut items = C::default();
        loop {
            if let Some(rest) = after(rest, close) {
                return Ok((rest, items));
            }
            let (following, found) = item(rest)?;
            items.extend([found]);
            let Some(next) = after(following, ",") else {
                let rest = after(following, close).ok_or_else(|| expected_either(following, ",", close))?;
                return Ok((rest, items));
            };
            rest = next;
        }
    }
}
