//! Points in time as people type them.

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{Date, DateTime, Time},
};
use switchboard_caps::{Code, Error, Result};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// A day stands for its start. Whatever has no offset is in the zone of `now`.
pub fn moment(text: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    parse(text.trim(), now).ok_or_else(|| {
        let forms = "2h, 3 days ago, yesterday, monday, 14:30, 2027-01-31 or 2027-01-31T14:30";
        Error::new(Code::Usage, format!("{text:?} is not a time")).hint(format!("write it as {forms}"))
    })
}

/// The start of a day and the start of the next.
pub fn whole_day(text: &str, now: &ZonedDateTime) -> Result<(Timestamp, Timestamp)> {
    let bounds = day(text.trim(), now.date())
        .and_then(|day| Some((local(day.into(), now)?, local(day.tomorrow().ok()?.into(), now)?)));
    bounds.ok_or_else(|| {
        Error::new(Code::Usage, format!("{text:?} is not a day")).hint("write today, yesterday, monday or 2027-01-31")
    })
}

fn parse(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if text.eq_ignore_ascii_case("now") {
        return Some(now.timestamp());
    }
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    if let Some(time) = clock(text) {
        let day = if time <= now.time() { now.date() } else { now.date().yesterday().ok()? };
        return local(day.to_datetime(time), now);
    }
    let (date, time) = text.split_once(' ').map_or((text, Some(Time::MIN)), |(date, time)| (date, clock(time)));
    if let (Some(day), Some(time)) = (day(date, now.date()), time) {
        return local(day.to_datetime(time), now);
    }
    if let Ok(date_and_time) = text.parse() {
        return local(date_and_time, now);
    }
    let span: Span = text.parse().ok()?;
    Some(now.checked_sub(span.abs()).ok()?.timestamp())
}

/// A weekday is its latest one, which may be today.
fn day(text: &str, today: Date) -> Option<Date> {
    let text = text.to_lowercase();
    let days_ago = match text.as_str() {
        "today" => 0,
        "yesterday" => 1,
        name => match WEEKDAYS.iter().position(|weekday| *weekday == name || weekday[..3] == *name) {
            Some(weekday) => (i64::from(today.weekday().to_monday_zero_offset()) - weekday as i64).rem_euclid(7),
            None => return Date::strptime("%Y-%m-%d", name).ok(),
        },
    };
    today.checked_sub(Span::new().days(days_ago)).ok()
}

fn clock(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"].into_iter().find_map(|format| Time::strptime(format, text.trim()).ok())
}

fn local(time: DateTime, now: &ZonedDateTime) -> Option<Timestamp> {
    now.time_zone().to_timestamp(time).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Monday, the day after the clocks went forward.
    fn now() -> ZonedDateTime {
        let paris = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        "2027-03-29T10:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(paris)
    }

    #[test]
    fn times_are_read_in_the_local_zone() {
        for (typed, meant) in [
            ("now", "2027-03-29T10:00:00Z"),
            ("2h", "2027-03-29T08:00:00Z"),
            ("90m", "2027-03-29T08:30:00Z"),
            ("2 hours ago", "2027-03-29T08:00:00Z"),
            ("2d", "2027-03-27T11:00:00Z"),
            ("Today", "2027-03-28T22:00:00Z"),
            ("yesterday", "2027-03-27T23:00:00Z"),
            ("yesterday 14:30", "2027-03-28T12:30:00Z"),
            ("fri", "2027-03-25T23:00:00Z"),
            ("9:30", "2027-03-29T07:30:00Z"),
            ("9am", "2027-03-29T07:00:00Z"),
            ("14:30:00", "2027-03-28T12:30:00Z"),
            ("2027-01-31", "2027-01-30T23:00:00Z"),
            ("2027-01-31 14:30", "2027-01-31T13:30:00Z"),
            ("2027-01-31T14:30", "2027-01-31T13:30:00Z"),
            ("2027-01-31T14:30:00-05:00", "2027-01-31T19:30:00Z"),
        ] {
            assert_eq!(moment(typed, &now()).unwrap().to_string(), meant, "{typed}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for typed in ["", "5", "01/02/2027", "2027-02-30", "soon"] {
            assert!(moment(typed, &now()).is_err(), "{typed}");
        }
    }

    #[test]
    fn a_day_may_have_23_hours() {
        let (start, end) = whole_day("yesterday", &now()).unwrap();
        assert_eq!(end.as_second() - start.as_second(), 23 * 3600);
    }
}
