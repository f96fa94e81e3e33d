//! Durations and numbers, as users type and read them.

use std::time::{Duration, UNIX_EPOCH};

pub type Nanos = u64;
pub const SECOND: Nanos = 1_000_000_000;
/// Ends the key of a count that was turned into a rate.
pub const PER_SECOND: &str = " per second";
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

pub fn seconds(nanos: Nanos) -> f64 {
    nanos as f64 / 1e9
}

pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// `0.5` is seconds, as in top; `500ms`, `10m` and `1h 30m` carry their unit.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let whole_part = if text.starts_with('.') { "0" } else { "" };
            // To humantime `M` is months, which nobody means here.
            humantime::parse_duration(&format!("{whole_part}{text}").to_lowercase().replace(['µ', 'μ'], "u")).ok()
        }
    };
    match parsed {
        Some(duration) if duration <= LONGEST => Ok(duration),
        Some(_) => Err("the longest duration is 10 years".into()),
        None => Err("expected seconds, such as 0.5, or a number with a unit, such as 500ms".into()),
    }
}

pub const SHORTEST_DELAY: Duration = Duration::from_millis(1);
pub const LONGEST_DELAY: Duration = Duration::from_secs(86_400);

pub fn parse_delay(text: &str) -> Result<Duration, String> {
    let delay = parse_duration(text)?;
    if (SHORTEST_DELAY..=LONGEST_DELAY).contains(&delay) {
        Ok(delay)
    } else {
        Err("a delay lies between 1ms and 24h".into())
    }
}

/// Three significant digits.
fn brief(value: f64) -> String {
    // Each bound is where rounding would add a digit.
    let decimals = match value.abs() {
        ..9.995 => 2,
        9.995..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// `850 ns`, `2.01 ms`, `12.5 s`, `1h 02m`.
pub fn span(nanos: Nanos) -> String {
    let value = nanos as f64;
    let whole = nanos / SECOND;
    match nanos {
        0 => "0".into(),
        1..1_000 => format!("{nanos} ns"),
        1_000..999_500 => format!("{} us", brief(value / 1e3)),
        999_500..999_500_000 => format!("{} ms", brief(value / 1e6)),
        _ if whole < 120 => format!("{} s", brief(value / 1e9)),
        _ if whole < 3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// `320`, `1.10k`, `2.67G`; small fractions keep three digits.
pub fn compact(value: f64) -> String {
    let size = value.abs();
    if size >= 999.5e15 || (size > 0.0 && size < 0.01) {
        return format!("{value:.1e}");
    }
    let prefixes = [(1e15, 'P'), (1e12, 'T'), (1e9, 'G'), (1e6, 'M'), (1e3, 'k')];
    // 999.7 rounds to 1.00k, so a prefix starts just below its unit.
    match prefixes.into_iter().find(|(unit, _)| size >= unit * 0.9995) {
        Some((unit, prefix)) => format!("{}{prefix}", brief(value / unit)),
        None if value.fract() == 0.0 => format!("{value:.0}"),
        None => brief(value),
    }
}

/// `2,000,250,000`; a value below 1000 keeps its fraction.
pub fn grouped(value: f64) -> String {
    if value < 1000.0 {
        return compact(value);
    }
    let digits = format!("{value:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `2026-01-31T12:00:01.002Z`.
pub fn timestamp(unix: Nanos) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_nanos(unix)).to_string()
}

/// Such as `10.0 MiB`, in the units that limits are set in.
pub fn size(bytes: f64) -> String {
    let steps = (bytes.max(1.0).log2() / 10.0).floor().min(4.0);
    format!("{:.1} {}", bytes / 1024f64.powf(steps), ["B", "KiB", "MiB", "GiB", "TiB"][steps as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_as_typed() {
        for text in ["0.5", ".5", "500ms", "500 ms", "0.5s", ".5s", "500MS", "500000µs", " 500000us "] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(500)), "{text}");
        }
        assert_eq!(parse_duration("10M"), Ok(Duration::from_secs(600)));
        for text in ["", "-1", "nan", "inf", "0,5", "1e300", "fast", "0"] {
            assert!(parse_delay(text).is_err(), "{text}");
        }
    }

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!(
            [compact(999.7), compact(999_999.0), compact(320.0), compact(0.25)],
            ["1.00k", "1.00M", "320", "0.25"]
        );
        assert_eq!([span(999_700), span(2_010_000), span(3720 * SECOND)], ["1.00 ms", "2.01 ms", "1h 02m"]);
        assert_eq!(grouped(2_000_250_000.0), "2,000,250,000");
    }
}
