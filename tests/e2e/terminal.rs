//! A command run at a pseudo-terminal, as a person would run it.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Stdio},
};

use nix::{
    fcntl::{FcntlArg, FdFlag, OFlag, fcntl},
    pty::{Winsize, openpty},
};

use crate::harness::{Board, Run, eventually};

pub const COLUMNS: usize = 140;

pub struct Terminal {
    child: Child,
    keyboard: File,
    /// Held so that what the command wrote outlives it.
    _device: File,
    screen: Vec<u8>,
}

impl Terminal {
    /// Splits `line` as a shell would.
    pub fn start(board: &Board, line: &str) -> Self {
        let size = Winsize { ws_row: 40, ws_col: COLUMNS as u16, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let device = || Stdio::from(pty.slave.try_clone().unwrap());
        let mut command = board.command(&[]);
        command.args(shlex::split(line).unwrap()).stdin(device()).stdout(device()).stderr(device());
        Self {
            child: command.spawn().unwrap(),
            keyboard: pty.master.into(),
            _device: pty.slave.into(),
            screen: Vec::new(),
        }
    }

    /// All that it has shown so far, with plain newlines.
    pub fn screen(&mut self) -> String {
        let _would_block = self.keyboard.read_to_end(&mut self.screen);
        String::from_utf8_lossy(&self.screen).replace("\r\n", "\n")
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        eventually(&format!("the terminal shows {text:?}"), || self.screen().contains(text));
        self
    }

    pub fn type_keys(&mut self, keys: &str) -> &mut Self {
        let mut left = keys.as_bytes();
        eventually("the keys are taken", || {
            left = &left[self.keyboard.write(left).unwrap_or(0)..];
            left.is_empty()
        });
        self
    }

    /// Waits for it to end. The screen stands for both of its outputs.
    pub fn finish(&mut self) -> Run {
        eventually("the command ends", || {
            self.screen();
            self.child.try_wait().unwrap().is_some()
        });
        Run { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout: self.screen(), stderr: self.screen() }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
