//! Times as people type them, and as journalctl takes them.

use super::{
    units::{Nanos, nanos, parse_duration},
    zone::Zone,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{
    Span, Timestamp,
    civil::{Date, DateTime, Time},
    tz::{AmbiguousOffset, Offset, TimeZone},
};
use regex_lite::Regex;
use std::{ops::RangeInclusive, str::FromStr};

const EXAMPLES: &str = "03:00, '2026-12-30 03:00', yesterday, -2h, '10m ago' or 2026-12-30T03:00:00Z";
/// A weekday, a day, a time of day and a zone, any of which may be missing.
const CIVIL: &str = r"(?ix)^
    (?: (?<weekday> mon|tue|wed|thu|fri|sat|sun) [a-z]* ,? \s+ )?
    (?<day> \d{4}-\d\d?-\d\d? | yesterday | today | tomorrow )? [t\s]*
    (?: (?<hour> \d\d? ) (?: : (?<minute> \d\d) (?: : (?<second> \d\d) (?: [.,] (?<fraction> \d{1,9}) )? )? )?
        \s* (?<half> [ap]m \b )? )? \s*
    (?<zone> [+-] \d\d (?: :? \d\d )? | [a-z] [\w/+-]* )? $";
/// `03:00-04:00`, whose end `CIVIL` would take for a zone.
const RANGE: &str = r"(?:^|\s)\d\d?:\d\d-\d\d:\d\d$";
/// It is months to journalctl, and minutes in any other length that pmctop takes.
const CAPITAL_M: &str = r"\d ?M(?:[^A-Za-z]|$)";

#[derive(Debug, Clone, PartialEq)]
enum Day {
    Date(Date),
    FromToday(i8),
}

#[derive(Debug, Clone, PartialEq)]
enum TypedZone {
    Local,
    Other(TimeZone),
    /// Such as `CEST`. Only those of the local zone are known, since they are not unique in the world.
    Abbreviation(String),
}

#[derive(Debug, Clone, PartialEq)]
enum Form {
    Unix(Nanos),
    Ago(Nanos),
    Ahead(Nanos),
    StartOf { day: Day, zone: TypedZone },
    Civil { day: Option<Day>, time: Time, zone: TypedZone },
}

/// It becomes a time only beside the present and a recording, which say what `-2h` and `03:00` mean.
#[derive(Debug, Clone, PartialEq)]
pub struct TypedTime(Form);

/// What a typed time is relative to.
#[derive(Debug, Clone)]
pub struct Reference<'a> {
    pub zone: &'a Zone,
    pub now: Nanos,
    /// From the first sample to the last. A time without a day is the latest such time in here, or else the nearest.
    pub recorded: RangeInclusive<Nanos>,
}

fn unix(timestamp: Timestamp) -> Nanos {
    timestamp.as_nanosecond().clamp(0, Nanos::MAX.into()) as Nanos
}

fn parse_zone(text: &str) -> Option<TypedZone> {
    if ["z", "utc", "gmt"].iter().any(|name| text.eq_ignore_ascii_case(name)) {
        Some(TypedZone::Other(TimeZone::UTC))
    } else if text.starts_with(['+', '-']) {
        let digits = text[1..].replace(':', "");
        let (hours, minutes): (i32, i32) = (digits[..2].parse().ok()?, digits[2..].parse().unwrap_or(0));
        let seconds = (hours * 60 + minutes) * if text.starts_with('-') { -60 } else { 60 };
        Some(TypedZone::Other(TimeZone::fixed(Offset::from_seconds(seconds).ok().filter(|_| minutes < 60)?)))
    } else if text.contains('/') {
        TimeZone::get(text).ok().map(TypedZone::Other)
    } else {
        Some(TypedZone::Abbreviation(text.to_uppercase()))
    }
}

fn parse_day(text: &str) -> Option<Day> {
    if let Some(index) = ["yesterday", "today", "tomorrow"].iter().position(|name| text.eq_ignore_ascii_case(name)) {
        return Some(Day::FromToday(index as i8 - 1));
    }
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok().map(Day::Date)
}

fn parse_civil(text: &str) -> Result<Form> {
    let expected = || anyhow!("expected a time such as {EXAMPLES}");
    ensure!(
        !Regex::new(RANGE)?.is_match(text),
        "that is two times, or a time and its zone: give one time, or put a space before the zone"
    );
    let parts = Regex::new(CIVIL)?.captures(text).ok_or_else(expected)?;
    let part = |name| parts.name(name).map(|found| found.as_str());
    let number = |name| part(name).and_then(|digits| digits.parse::<i8>().ok());
    // A number alone could be an hour, a day or some seconds.
    let has_time = part("minute").or(part("half")).is_some();
    ensure!(has_time || (part("day").is_some() && part("hour").is_none()), expected());

    let day = part("day").map(|day| parse_day(day).with_context(|| format!("there is no day {day}"))).transpose()?;
    if let Some(weekday) = part("weekday") {
        let Some(Day::Date(date)) = day else { bail!("a weekday needs its date, as in 'Wed 2026-12-30 03:00'") };
        let is_right = date.strftime("%a").to_string().eq_ignore_ascii_case(weekday);
        ensure!(is_right, "{date} is a {}", date.strftime("%A"));
    }
    let mut hour = number("hour").unwrap_or(0);
    if let Some(half) = part("half") {
        ensure!((1..=12).contains(&hour), "with am or pm, the hour lies between 1 and 12");
        hour = hour % 12 + if half.eq_ignore_ascii_case("pm") { 12 } else { 0 };
    }
    let fraction = format!("{:0<9}", part("fraction").unwrap_or_default()).parse()?;
    let time = Time::new(hour, number("minute").unwrap_or(0), number("second").unwrap_or(0), fraction)
        .map_err(|_| anyhow!("a time of day lies between 00:00 and 23:59:59"))?;
    let zone = match part("zone") {
        Some(name) if parse_day(name).is_some() => bail!("the day comes first, as in '{name} 03:00'"),
        Some(name) => parse_zone(name).with_context(|| format!("there is no time zone {name}"))?,
        None => TypedZone::Local,
    };
    Ok(match day {
        Some(day) if !has_time => Form::StartOf { day, zone },
        _ => Form::Civil { day, time, zone },
    })
}

impl FromStr for TypedTime {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ").replace('\u{2212}', "-");
        let lower = text.to_lowercase();
        let length = |rest| {
            ensure!(!Regex::new(CAPITAL_M)?.is_match(&text), "M could be minutes or months: write min or months");
            parse_duration(rest).map(nanos).map_err(|_| anyhow!("expected a time such as {EXAMPLES}"))
        };
        Ok(Self(if lower == "now" {
            Form::Ago(0)
        } else if let Some(rest) = lower.strip_prefix('-').or(lower.strip_suffix("ago")) {
            Form::Ago(length(rest)?)
        } else if let Some(rest) = lower.strip_prefix('+').or(lower.strip_suffix("left")) {
            Form::Ahead(length(rest)?)
        } else if let Some(seconds) = lower.strip_prefix('@') {
            let since_1970 = format!("{seconds}s").parse::<jiff::SignedDuration>().ok();
            let time = since_1970.and_then(|since| since.as_nanos().try_into().ok());
            Form::Unix(time.context("expected seconds since 1970 after the @")?)
        } else {
            parse_civil(&text)?
        }))
    }
}

impl Day {
    fn date(&self, zone: &Zone, now: Nanos) -> Date {
        match self {
            Self::Date(date) => *date,
            Self::FromToday(days) => zone.at(now).date().saturating_add(Span::new().days(*days)),
        }
    }
}

impl TypedZone {
    fn rules(&self, local: &Zone) -> Zone {
        if let Self::Other(zone) = self { Zone(zone.clone()) } else { local.clone() }
    }

    fn resolve(&self, civil: DateTime, local: &Zone) -> Result<Nanos> {
        let zone = self.rules(local);
        let readings = zone.0.to_ambiguous_timestamp(civil);
        let (earlier, later) = (unix(readings.earlier()?), unix(readings.later()?));
        let typed = civil.strftime(if civil.second() == 0 { "%F %R" } else { "%F %T" });
        if let AmbiguousOffset::Gap { .. } = readings.offset() {
            bail!("there was no {typed}, because the clocks went forward: '{}' follows it", zone.date_time(later));
        }
        if let Self::Abbreviation(name) = self {
            let meant = [earlier, later].into_iter().find(|&time| zone.abbreviation(time) == *name);
            let own = zone.abbreviation(later);
            return meant.with_context(|| {
                format!("the local zone at {typed} is {own}: give {name} as an offset, such as +02:00")
            });
        }
        let [first, second] = [earlier, later].map(|time| zone.format(time, "%:z"));
        ensure!(
            earlier == later,
            "{typed} came twice, because the clocks went back: say '{typed} {first}' for the first, or '{typed} {second}'"
        );
        Ok(earlier)
    }
}

impl TypedTime {
    /// A time without a day gets the one around `near` that gives it the lowest `rank`.
    fn resolve_near(
        &self,
        reference: &Reference,
        near: Nanos,
        rank: impl Fn(Nanos) -> (Nanos, Nanos),
    ) -> Result<Nanos> {
        let (day, time, zone) = match &self.0 {
            Form::Unix(time) => return Ok(*time),
            Form::Ago(length) => return Ok(reference.now.saturating_sub(*length)),
            Form::Ahead(length) => return Ok(reference.now.saturating_add(*length)),
            Form::StartOf { day, zone: zone @ TypedZone::Abbreviation(_) } => (Some(day), Time::midnight(), zone),
            // Some zones skip or repeat midnight, and their day still has one first moment.
            Form::StartOf { day, zone } => {
                let rules = zone.rules(reference.zone);
                let midnight = day.date(&rules, reference.now).to_datetime(Time::midnight());
                return Ok(unix(rules.0.to_timestamp(midnight)?));
            }
            Form::Civil { day, time, zone } => (day.as_ref(), *time, zone),
        };
        let rules = zone.rules(reference.zone);
        let date = match day {
            Some(day) => day.date(&rules, reference.now),
            None => {
                let rank_of = |date: &Date| rules.0.to_timestamp(date.to_datetime(time)).ok().map(unix).map(&rank);
                let dates = [-1, 0, 1].map(|days| Day::FromToday(days).date(&rules, near));
                dates.into_iter().min_by_key(rank_of).unwrap_or_default()
            }
        };
        zone.resolve(date.to_datetime(time), reference.zone)
    }

    /// An error says why the time is not one moment, as in an hour that daylight saving repeats or skips.
    pub fn resolve(&self, reference: &Reference) -> Result<Nanos> {
        let (first, last) = (*reference.recorded.start(), *reference.recorded.end());
        let distance = |time: Nanos| first.saturating_sub(time).max(time.saturating_sub(last));
        self.resolve_near(reference, last, |time| (distance(time), Nanos::MAX - time))
    }
}

/// What `--from` and `--to` choose. Without a day, `to` is the first such time from `from` on.
pub fn resolve_range(
    from: Option<&TypedTime>,
    to: Option<&TypedTime>,
    reference: &Reference,
) -> Result<RangeInclusive<Nanos>> {
    let start = from.map(|from| from.resolve(reference).context("--from")).transpose()?;
    let end = match (start, to) {
        (Some(start), Some(to)) => to.resolve_near(reference, start, |time| (start.saturating_sub(time), time)),
        (None, Some(to)) => to.resolve(reference),
        (_, None) => Ok(Nanos::MAX),
    };
    let (start, end) = (start.unwrap_or(0), end.context("--to")?);
    let zone = reference.zone;
    ensure!(start <= end, "--to ({}) is before --from ({})", zone.date_time(end), zone.date_time(start));
    Ok(start..=end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{units::timestamp, zone::parse_timestamp};

    const NOW: &str = "2026-12-31T08:00:00Z";
    const WEEK: [&str; 2] = ["2026-12-24T08:00:00Z", NOW];

    fn reference<'a>(zone: &'a Zone, recorded: [&str; 2]) -> Reference<'a> {
        let [first, last, now] = [recorded[0], recorded[1], NOW].map(|text| parse_timestamp(text).unwrap());
        Reference { zone, now, recorded: first..=last }
    }

    /// In UTC, or the message.
    fn meaning(text: &str, recorded: [&str; 2]) -> String {
        let zone = Zone::central_europe();
        let time = text.parse::<TypedTime>().and_then(|typed| typed.resolve(&reference(&zone, recorded)));
        time.map_or_else(|error| error.to_string(), |time| timestamp(time).replace(".000", ""))
    }

    #[test]
    fn times_as_typed() {
        let forms: [(&str, &[&str]); 8] = [
            ("2026-12-31T02:00:00Z", &["03:00", "3:00", " 03:00:00 ", "3am", "3:00 AM", "today 03:00", "02:00 UTC"]),
            (
                "2026-12-30T14:30:00Z",
                &["15:30", "3:30pm", "Yesterday\u{a0}15:30", "15:30 CET", "14:30Z", "@1798641000"],
            ),
            ("2026-12-30T02:00:00Z", &["2026-12-30 03:00", "2026-12-30T03:00", "Wed 2026-12-30 03:00:00 CET"]),
            ("2026-12-30T02:00:00Z", &["2026-12-30t02:00:00z", "2026-12-29T21:00:00-05:00", "2026-12-30 07:30 +0530"]),
            ("2026-12-30T02:00:00.250Z", &["2026-12-30T02:00:00.25Z", "2026-12-30 03:00:00,250", "@1798596000.25"]),
            ("2026-12-29T23:00:00Z", &["yesterday", "2026-12-30", "yesterday 12am"]),
            (
                "2026-12-31T06:00:00Z",
                &["-2h", "\u{2212}2h", "2h ago", "2 hours ago", "-1h 60min", "120 MIN AGO", "-7200"],
            ),
            (NOW, &["now", "+0s"]),
        ];
        for (expected, texts) in forms {
            for text in texts {
                assert_eq!(meaning(text, WEEK), expected, "{text}");
            }
        }
    }

    #[test]
    fn what_is_no_time_gets_its_reason() {
        for text in ["", "3", "2h", "soon", "ago", "-", "-fast", "12/30/2026", "03:00 03:20", "2026-12-30 3", "am"] {
            assert!(meaning(text, WEEK).starts_with("expected a time such as 03:00"), "{text}");
        }
        assert_eq!(meaning("2026-02-30", WEEK), "there is no day 2026-02-30");
        assert_eq!(meaning("25:00", WEEK), "a time of day lies between 00:00 and 23:59:59");
        assert_eq!(meaning("Mon 2026-12-30", WEEK), "2026-12-30 is a Wednesday");
        assert_eq!(meaning("03:00 Mars/Olympus", WEEK), "there is no time zone Mars/Olympus");
        assert!(meaning("03:00 PST", WEEK).contains("is CET: give PST as an offset"));
    }

    #[test]
    fn what_has_two_meanings_is_refused() {
        for text in ["-1M", "2M ago", "-1M 2d"] {
            assert!(meaning(text, WEEK).starts_with("M could be minutes or months"), "{text}");
        }
        for text in ["03:00-04:00", "yesterday 3:00-03:20"] {
            assert!(meaning(text, WEEK).starts_with("that is two times"), "{text}");
        }
        for text in ["03:00 -04:00", "2026-12-31T03:00-04:00", "2026-12-31 03:00:00-04:00", "-60m"] {
            assert_eq!(meaning(text, WEEK), "2026-12-31T07:00:00Z", "{text}");
        }
        assert_eq!(meaning("04:00 yesterday", WEEK), "the day comes first, as in 'yesterday 03:00'");
    }

    #[test]
    fn a_day_has_one_start_where_midnight_is_skipped_or_repeated() {
        let havana = Zone(TimeZone::posix("CST5CDT,M3.2.0/0,M11.1.0/1").unwrap());
        let start = |day: &str| day.parse::<TypedTime>().unwrap().resolve(&reference(&havana, WEEK)).unwrap();
        assert_eq!(havana.date_time(start("2026-03-08")), "2026-03-08 01:00:00 CDT");
        assert_eq!(havana.date_time(start("2026-11-01")), "2026-11-01 00:00:00 CDT");
    }

    #[test]
    fn a_time_without_a_day_is_in_the_recording_or_next_to_it() {
        let night = ["2026-12-01T21:00:00Z", "2026-12-02T05:00:00Z"];
        assert_eq!(meaning("23:00", night), "2026-12-01T22:00:00Z");
        assert_eq!(meaning("03:00", night), "2026-12-02T02:00:00Z");
        assert_eq!(meaning("21:30", night), "2026-12-01T20:30:00Z");
        assert_eq!(meaning("06:30", night), "2026-12-02T05:30:00Z");
    }

    #[test]
    fn an_hour_that_is_repeated_or_skipped_gets_a_message() {
        let night = ["2026-10-24T20:00:00Z", "2026-10-25T06:00:00Z"];
        assert_eq!(
            meaning("02:30", night),
            "2026-10-25 02:30 came twice, because the clocks went back: \
             say '2026-10-25 02:30 +02:00' for the first, or '2026-10-25 02:30 +01:00'"
        );
        assert_eq!(meaning("2026-10-25 02:30 +02:00", night), "2026-10-25T00:30:00Z");
        assert_eq!(meaning("02:30 cest", night), "2026-10-25T00:30:00Z");
        assert_eq!(meaning("02:30 CET", night), "2026-10-25T01:30:00Z");
        assert!(meaning("2026-03-29 02:30", night).starts_with("there was no 2026-03-29 02:30, because the clocks"));
    }

    #[test]
    fn a_range_ends_after_it_begins() {
        let zone = Zone::central_europe();
        let range = |from: &str, to: &str| {
            let range = resolve_range(Some(&from.parse()?), Some(&to.parse()?), &reference(&zone, WEEK))?;
            anyhow::Ok([*range.start(), *range.end()].map(|time| zone.format(time, "%d %R")))
        };
        assert_eq!(range("23:50", "00:10").unwrap(), ["30 23:50", "31 00:10"]);
        assert_eq!(range("08:50", "09:10").unwrap(), ["31 08:50", "31 09:10"]);
        assert_eq!(range("2026-12-25 03:00", "03:20").unwrap(), ["25 03:00", "25 03:20"]);
        assert!(range("-1h", "-2h").unwrap_err().to_string().contains("is before --from"));
    }
}
