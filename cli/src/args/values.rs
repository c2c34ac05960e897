//! The values of flags that have a syntax of their own.

use std::time::Duration;

/// `/cpu:0, /cpu:1`
pub fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}

/// `pair=/cpu:0,/cpu:1`
pub fn composite(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, members) = text.split_once('=').ok_or("expected a name and its members, as in pair=/cpu:0,/cpu:1")?;
    Ok((name.trim().into(), names(members)))
}

/// `30` or `0.5`
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a positive number of seconds, such as 30 or 0.5")
}

/// A number of bytes, such as `4096`, `512M` or `1.5GiB`.
pub fn size(text: &str) -> Result<usize, parse_size::Error> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text)?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}
