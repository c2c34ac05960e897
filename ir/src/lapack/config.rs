//! The options of a call.

use super::Fault;

/// A `backend_config` such as `{side = 76 : ui8, left = true}`.
#[derive(Clone, Copy)]
pub(super) struct Config<'a>(pub &'a str);

impl Config<'_> {
    fn read<T>(
        self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Option<T>,
        expected: impl FnOnce() -> String,
    ) -> Result<T, Fault> {
        let mut entries = self.0.split(['"', '{', '}', ',']).filter_map(|entry| entry.split_once('='));
        let value = entries.find(|(name, _)| name.trim() == key).and_then(|(_, value)| value.split(':').next());
        let given = value.map_or("missing", str::trim);
        parse(given).ok_or_else(|| Fault::Config { key, expected: expected(), given: given.to_owned() })
    }

    pub fn letter(self, key: &'static str, letters: &[char]) -> Result<char, Fault> {
        let parse = |text: &str| text.parse::<u8>().ok().map(char::from).filter(|letter| letters.contains(letter));
        self.read(key, parse, || format!("the code of one of {letters:?}"))
    }

    /// Whether the option is the first of two letters.
    pub fn choice(self, key: &'static str, letters: &[char; 2]) -> Result<bool, Fault> {
        Ok(self.letter(key, letters)? == letters[0])
    }

    pub fn flag(self, key: &'static str) -> Result<bool, Fault> {
        self.read(key, |text| text.parse().ok(), || "true or false".into())
    }

    pub fn row(self, key: &'static str) -> Result<usize, Fault> {
        self.read(key, |text| text.parse().ok().filter(|&row| row > 0), || "a row, counted from 1".into())
    }

    pub fn svd_mode(self) -> Result<char, Fault> {
        self.letter("mode", &['A', 'S', 'N'])
    }
}
