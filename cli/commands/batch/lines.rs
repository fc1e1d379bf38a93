//! Standard input as a stream of bounded lines, read only as fast as they are taken.

use std::io::{self, BufRead, BufReader, Read};

use futures::{Stream, StreamExt, stream};
use switchboard_caps::{Code, Error, Result, settings::Limit};
use tokio::sync::mpsc;

use crate::output::Blocking;

const BUFFER_BYTES: usize = 64 << 10;
/// Room on a line for what surrounds its arguments.
const ENVELOPE_BYTES: u64 = 4 << 10;

pub struct Line {
    pub number: u64,
    pub text: Result<String>,
}

/// Blank lines are left out.
pub fn from_stdin(limit: Limit) -> impl Stream<Item = Line> {
    let (sender, mut receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, Blocking(io::stdin()));
        let mut ready = Vec::new();
        for number in 1.. {
            let read = read_line(&mut reader, &limit);
            let is_last = !matches!(read, Ok(Some(_)));
            let unreadable = |error| Some(Err(Error::new(Code::Usage, format!("cannot read standard input: {error}"))));
            let text = read.unwrap_or_else(unreadable).filter(|text| !text.as_ref().is_ok_and(String::is_empty));
            ready.extend(text.map(|text| Line { number, text }));
            // Lines cross to the other thread together, but never wait for one that has yet to arrive.
            let would_wait = is_last || !reader.buffer().contains(&b'\n');
            if would_wait && sender.blocking_send(std::mem::take(&mut ready)).is_err() || is_last {
                break;
            }
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).flat_map(stream::iter)
}

/// `None` at the end. The inner error spoils this line only.
fn read_line(reader: &mut impl BufRead, limit: &Limit) -> io::Result<Option<Result<String>>> {
    let max_bytes = limit.value() + ENVELOPE_BYTES;
    let mut bytes = Vec::new();
    if reader.by_ref().take(max_bytes).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() as u64 == max_bytes && !bytes.ends_with(b"\n") {
        reader.skip_until(b'\n')?;
        return Ok(Some(Err(limit.exceeded("the line"))));
    }
    let text = str::from_utf8(&bytes).map_err(|_| Error::new(Code::Usage, "the line is not UTF-8 text"));
    Ok(Some(text.map(|text| text.trim_start_matches('\u{feff}').trim().into())))
}
