//! Questions for the person at the terminal.

use std::{
    io::{self, BufRead, BufReader, IsTerminal, Read},
    os::fd::AsFd,
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices},
};

use super::{Blocking, to_stderr};

/// Input that follows a line's end within this many milliseconds is more of the same paste.
const PASTE_GAP: u8 = 100;
const MAX_ANSWER_BYTES: u64 = 1024;

/// Whether there is someone to ask, who sees the question and types the answer.
pub fn is_attended() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    to_stderr(&format!("{question} [y/N] "));
    let mut answer = String::new();
    let read = BufReader::new(Blocking(io::stdin()).take(MAX_ANSWER_BYTES)).read_line(&mut answer);
    read.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Reads a value without showing it, up to one byte past `max_bytes`. `None` after Ctrl-C.
///
/// The terminal's own line editing is off, because it cuts a line at 1,024 bytes on macOS and 4,096 on Linux.
pub fn hidden(prompt: &str, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    let stdin = io::stdin();
    let usual = termios::tcgetattr(&stdin)?;
    let mut raw = usual.clone();
    raw.local_flags.remove(LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG | LocalFlags::IEXTEN);
    raw.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
    raw.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
    termios::tcsetattr(&stdin, SetArg::TCSANOW, &raw)?;
    to_stderr(prompt);
    let typed = read_keys(&stdin, max_bytes);
    // What is left of a paste must not reach the shell.
    termios::tcsetattr(&stdin, SetArg::TCSAFLUSH, &usual)?;
    to_stderr("\n");
    typed
}

fn read_keys(stdin: &io::Stdin, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
    const CTRL_C: u8 = 3;
    const CTRL_D: u8 = 4;
    const BACKSPACE: u8 = 8;
    const CTRL_U: u8 = 21;
    const DELETE: u8 = 127;

    let (mut value, mut keys) = (Vec::new(), [0; 4096]);
    loop {
        let count = Blocking(stdin).read(&mut keys)?;
        if count == 0 {
            return Ok(None);
        }
        for &key in &keys[..count] {
            match key {
                CTRL_C => return Ok(None),
                CTRL_D => return Ok(Some(value)),
                CTRL_U => value.clear(),
                BACKSPACE | DELETE => while value.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
                key if value.len() <= max_bytes => value.push(key),
                _ => {}
            }
        }
        if keys[count - 1] == b'\n' && poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], PASTE_GAP)? == 0 {
            return Ok(Some(value));
        }
    }
}
