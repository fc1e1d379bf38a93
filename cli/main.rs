//! The executable. It is a crate of its own so that the program is linked for speed, and the CLI built for size.

fn main() -> std::process::ExitCode {
    switchboard_cli::run()
}
