//! `completions`: a short script for each shell, which asks this program at each Tab.
//!
//! So completions follow installs and updates, and no plugin's text ever becomes part of a script.

mod candidates;

use clap::{Args, ValueEnum};
use switchboard_caps::Result;

use crate::output;

#[derive(Args)]
pub struct Command {
    #[arg(required_unless_present = "line")]
    shell: Option<Shell>,
    /// Print the words that can finish this command line.
    #[arg(long, hide = true, allow_hyphen_values = true)]
    line: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// bash breaks a word at `@` and `:`, and replaces only the last piece.
const BASH: &str = r#"# In ~/.bashrc: eval "$(switchboard completions bash)"
_switchboard() {
  local line=${COMP_LINE:0:COMP_POINT} candidate
  local word=${line##* }
  COMPREPLY=()
  for candidate in $(switchboard completions --line "$line" 2>/dev/null); do
    COMPREPLY+=("${candidate:${#word}-${#2}}")
  done
}
complete -o default -F _switchboard switchboard"#;

const ZSH: &str = r#"# In ~/.zshrc, after compinit: eval "$(switchboard completions zsh)"
_switchboard() {
  local -a candidates
  candidates=(${(f)"$(switchboard completions --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  compadd -a candidates || _files
}
compdef _switchboard switchboard"#;

const FISH: &str = r#"# In ~/.config/fish/config.fish: switchboard completions fish | source
function __switchboard_candidates
    switchboard completions --line (commandline -cp | string collect) 2>/dev/null
end
complete -c switchboard -f -n '__switchboard_candidates | string length -q' -a '(__switchboard_candidates)'"#;

pub async fn run(Command { shell, line }: Command) -> Result<()> {
    match (line, shell) {
        (Some(line), _) => candidates::for_line(&line).await.iter().for_each(output::line),
        (None, Some(Shell::Zsh)) => output::line(ZSH),
        (None, Some(Shell::Fish)) => output::line(FISH),
        (None, _) => output::line(BASH),
    }
    Ok(())
}
