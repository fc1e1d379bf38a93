//! When a busy server's answer to a read is worth waiting out.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use reqwest::{Response, header::RETRY_AFTER};

const MAX_RETRIES: u32 = 3;
/// What a wait must leave of the call's time, for the request itself.
const TIME_TO_ANSWER: Duration = Duration::from_secs(1);

/// How long to wait before sending a read again, if its `retries` and the call's time allow it.
pub fn retry_after(response: &Response, retries: u32, deadline: Instant) -> Option<Duration> {
    if !matches!(response.status().as_u16(), 429 | 503) || retries >= MAX_RETRIES {
        return None;
    }
    let wait = parse(response.headers().get(RETRY_AFTER)?.to_str().ok()?, Timestamp::now())?;
    (wait.saturating_add(TIME_TO_ANSWER) < deadline.saturating_duration_since(Instant::now())).then_some(wait)
}

/// Seconds, which some services give with a fraction, or a date.
fn parse(text: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(now.duration_until(date).try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_or_a_date() {
        let wait = |text| parse(text, "2026-10-21T07:27:30Z".parse().unwrap()).map(|wait| wait.as_millis());
        assert_eq!((wait("2"), wait("0.25")), (Some(2000), Some(250)));
        assert_eq!(wait("Wed, 21 Oct 2026 07:28:00 GMT"), Some(30_000));
        assert_eq!(wait("Wed, 21 Oct 2026 07:00:00 GMT"), Some(0));
        assert_eq!([wait("-1"), wait("NaN"), wait("1e99"), wait("soon")], [None; 4]);
    }
}
