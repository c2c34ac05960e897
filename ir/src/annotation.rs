//! Attributes that are kept as text, and how to read them.

use crate::Instruction;

/// An attribute that does not change what is computed, such as `metadata` or `sharding`, kept as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annotation {
    /// What precedes the equals sign.
    pub name: Box<str>,
    /// What follows it.
    pub value: Box<str>,
}

/// The value of the annotation with this name, as written.
pub(crate) fn find<'a>(annotations: &'a [Annotation], name: &str) -> Option<&'a str> {
    annotations.iter().find(|annotation| &*annotation.name == name).map(|annotation| &*annotation.value)
}

impl Instruction {
    /// The value of an annotation, as written.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        find(&self.annotations, name)
    }

    /// An entry of `frontend_attributes`, without its quotes and escapes.
    pub fn frontend_attribute(&self, name: &str) -> Option<String> {
        field(self.annotation("frontend_attributes")?, name).map(unescaped_text)
    }
}

/// The value of `name`, as written, in a record such as `{a="x", b={1,2} c=3}`.
pub fn field<'a>(record: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = record.trim_start().strip_prefix('{')?;
    loop {
        let (key, after) = rest.trim_start_matches(is_separator).split_once('=')?;
        let after = after.trim_start();
        let (value, after) = after.split_at(value_length(after));
        if key.split(is_separator).rfind(|word| !word.is_empty()) == Some(name) {
            return Some(value);
        }
        rest = after;
    }
}

fn is_separator(character: char) -> bool {
    character == ',' || character.is_whitespace()
}

/// The bytes up to the first separator or closing bracket that is outside strings and brackets.
fn value_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut is_escaped = false;
    for (at, character) in text.char_indices() {
        match (character, quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', Some(_)) => is_escaped = true,
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            ('"' | '\'', None) => quote = Some(character),
            ('{' | '[' | '(', None) => depth += 1,
            ('}' | ']' | ')', None) if depth > 0 => depth -= 1,
            _ if depth == 0 && (character == '}' || is_separator(character)) => return at,
            _ => {}
        }
    }
    text.len()
}

/// Like [`unescaped`], for a value that is meant to be text.
pub fn unescaped_text(written: &str) -> String {
    String::from_utf8_lossy(&unescaped(written)).into_owned()
}

/// The bytes that a quoted string with C's escapes stands for. Any other text, such as `{...}`, stands for itself.
pub fn unescaped(written: &str) -> Vec<u8> {
    let ([b'"', body @ .., b'"'] | [b'\'', body @ .., b'\'']) = written.as_bytes() else {
        return written.into();
    };
    let (mut rest, mut bytes) = (body, Vec::new());
    while let Some((byte, after)) = next_byte(rest) {
        bytes.push(byte);
        rest = after;
    }
    bytes
}

fn next_byte(text: &[u8]) -> Option<(u8, &[u8])> {
    Some(match text {
        [] => return None,
        [b'\\', b'0'..=b'7', ..] => number(&text[1..], 8, 3),
        [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(&text[2..], 16, 2),
        [b'\\', b'n', rest @ ..] => (b'\n', rest),
        [b'\\', b'r', rest @ ..] => (b'\r', rest),
        [b'\\', b't', rest @ ..] => (b'\t', rest),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
    })
}

fn number(text: &[u8], radix: u32, most_digits: usize) -> (u8, &[u8]) {
    let digits = text.iter().take(most_digits).map_while(|&digit| char::from(digit).to_digit(radix));
    let (value, length) = digits.fold((0, 0), |(value, length), digit| (value * radix + digit, length + 1));
    (value as u8, &text[length..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_outside_strings_and_brackets() {
        let record = r#"{a="b=\"1\", c=2" flag b={c=3, d=[4]}, c = 5}"#;
        let found = ["a", "b", "c", "d", "flag"].map(|name| field(record, name));
        assert_eq!(found, [Some(r#""b=\"1\", c=2""#), Some("{c=3, d=[4]}"), Some("5"), None, None]);
    }

    #[test]
    fn strings_are_unescaped_and_objects_kept() {
        assert_eq!(unescaped(r#""a\"\\\n\0017\377\x41""#), b"a\"\\\n\x017\xffA");
        assert_eq!(unescaped(r#"{"a": "\n"}"#), br#"{"a": "\n"}"#);
    }
}
