//! Times as people read them: local, and with their zone. CSV and JSON take `units::timestamp`, which is in UTC.

use super::{text::printable, units::Nanos};
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use std::sync::LazyLock;

/// `2026-12-30 03:00:01.002 CET`.
pub const DATE_TIME_MILLIS: &str = "%F %T%.3f %Z";
/// `03:00:01.002 CET`.
pub const TIME_MILLIS: &str = "%T%.3f %Z";

#[derive(Debug, Clone)]
pub struct Zone(pub(super) TimeZone);

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);

    /// That of `TZ` or /etc/localtime, and UTC where neither names one. Unit tests read the same everywhere.
    pub fn local() -> &'static Self {
        static LOCAL: LazyLock<Zone> = LazyLock::new(|| match TimeZone::try_system() {
            Ok(zone) if !cfg!(test) => Zone(zone),
            _ => Zone::UTC,
        });
        &LOCAL
    }

    /// Central European time, which needs no zone file. Its clocks go back on 2026-10-25, and forward on 2026-03-29.
    #[cfg(test)]
    pub fn central_europe() -> Self {
        Self(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    pub(super) fn at(&self, unix: Nanos) -> ZonedDateTime {
        // Every `Nanos` is within the range of a timestamp.
        Timestamp::from_nanosecond(unix.into()).unwrap_or(Timestamp::MAX).to_zoned_datetime(self.0.clone())
    }

    /// By a pattern of `strftime`.
    pub fn format(&self, unix: Nanos, pattern: &'static str) -> String {
        self.at(unix).strftime(pattern).to_string()
    }

    /// `2026-12-30 03:00:01 CET`, which can be typed again as it stands.
    pub fn date_time(&self, unix: Nanos) -> String {
        self.format(unix, "%F %T %Z")
    }

    /// `2026-12-30 03:00:01.002 CET`.
    pub fn date_time_millis(&self, unix: Nanos) -> String {
        self.format(unix, DATE_TIME_MILLIS)
    }

    /// `2026-12-30`.
    pub fn date(&self, unix: Nanos) -> String {
        self.format(unix, "%F")
    }

    /// `03:00:01`, for where the zone stands nearby.
    pub fn time_of_day(&self, unix: Nanos) -> String {
        self.format(unix, "%T")
    }

    /// `03:00:01 CET`.
    pub fn zoned_time_of_day(&self, unix: Nanos) -> String {
        self.format(unix, "%T %Z")
    }

    /// A time that a result stores, by a pattern. Text that is no time stays as it is.
    pub fn restate(&self, stored: &str, pattern: &'static str) -> String {
        parse_timestamp(stored).map_or_else(|| printable(stored).to_string(), |unix| self.format(unix, pattern))
    }

    /// `CET`, or `+04` where the zone has no letters.
    pub fn abbreviation(&self, unix: Nanos) -> String {
        self.format(unix, "%Z")
    }
}

/// Reads back a time that a result stores, which is in RFC 3339.
pub fn parse_timestamp(text: &str) -> Option<Nanos> {
    text.parse::<Timestamp>().ok()?.as_nanosecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_the_zone_that_held_at_that_time() {
        let zone = Zone::central_europe();
        let at = |text| parse_timestamp(text).unwrap();
        assert_eq!(zone.date_time(at("2026-10-25T00:30:00Z")), "2026-10-25 02:30:00 CEST");
        assert_eq!(zone.date_time(at("2026-10-25T01:30:00Z")), "2026-10-25 02:30:00 CET");
        assert_eq!(zone.date_time_millis(at("2026-12-31T23:00:01.0029Z")), "2027-01-01 00:00:01.002 CET");
        assert_eq!(Zone::UTC.date_time_millis(0), "1970-01-01 00:00:00.000 UTC");
        assert_eq!(Zone::UTC.date(Nanos::MAX), "2554-07-21");
    }
}
