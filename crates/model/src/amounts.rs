//! Sizes and times, as people write them.

use bytesize::ByteSize;

/// Bytes.
pub fn size(text: &str) -> Result<u64, String> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    let size = text.parse::<ByteSize>().ok().filter(|_| has_unit);
    size.map(|size| size.as_u64())
        .ok_or_else(|| "a size is a number with a unit, such as 500MB or 4GiB".into())
}

pub fn seconds(text: &str) -> Result<f64, String> {
    let seconds = text
        .parse::<jiff::SignedDuration>()
        .map(|time| time.as_secs_f64())
        .ok()
        .or_else(|| text.parse().ok());
    seconds
        .filter(|seconds| seconds.is_finite() && *seconds > 0.0)
        .ok_or_else(|| "a time is such as 90s, 10m or 1h30m".into())
}
