//! Errors as people read them: the place, the cause, the offending line and a caret.

use crate::Position;

/// How many characters of the offending line are shown on each side of the column.
const CONTEXT: usize = 60;

/// How many characters of a cause are shown. A cause may quote a name or a shape of any length.
const MAX_CAUSE: usize = 2000;

const ELLIPSIS: &str = "...";

/// Writes `file:LINE:COLUMN: cause` over an excerpt of `text`, or `file: cause` if no place is to blame.
pub fn report(file: &str, text: &str, position: Option<Position>, cause: &str) -> String {
    let cause = first_characters(cause, MAX_CAUSE);
    let Some(position) = position.filter(|position| position.line > 0) else { return format!("{file}: {cause}") };
    let (line, column) = (position.line as usize, position.column as usize);

    let whole = text.lines().nth(line - 1).unwrap_or_default();
    let split = whole.char_indices().nth(column.saturating_sub(1)).map_or(whole.len(), |(offset, _)| offset);
    let (before, after) = whole.split_at(split);
    // Tabs would move the caret, and other control characters would act on the terminal.
    let printable = |text: String| text.replace(char::is_control, " ");
    let before = printable(last_characters(before));
    let after = printable(first_characters(after, CONTEXT));

    let margin = " ".repeat(line.to_string().len());
    let indent = " ".repeat(before.chars().count());
    format!("{file}:{position}: {cause}\n {line} | {before}{after}\n {margin} | {indent}^")
}

fn first_characters(text: &str, count: usize) -> String {
    match text.char_indices().nth(count) {
        Some((end, _)) => format!("{}{ELLIPSIS}", &text[..end]),
        None => text.to_owned(),
    }
}

fn last_characters(text: &str) -> String {
    match text.char_indices().nth_back(CONTEXT) {
        Some((start, _)) => format!("{ELLIPSIS}{}", &text[start..]),
        None => text.to_owned(),
    }
}
