//! The file that has launchd or systemd start the daemon at login.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use switchboard_broker::home::{Home, io_error, replace_file};
use switchboard_caps::{Code, Error, Result};

use super::operators_lock;

const LABEL: &str = "switchboard";
/// What a service manager would not otherwise pass on. Proxy variables are left out, since they may hold passwords.
const KEPT_VARIABLES: [&str; 4] =
    ["SWITCHBOARD_SOCKET", "SWITCHBOARD_SECRETS_BACKEND", "SWITCHBOARD_PORT", "SSL_CERT_FILE"];
const ON_MAC: bool = cfg!(target_os = "macos");

pub struct Service {
    home: Home,
    pub file: PathBuf,
}

impl Service {
    pub fn locate() -> Result<Self> {
        let home = Home::locate()?;
        operators_lock(&home)?;
        let user = env::home_dir().ok_or_else(|| Error::new(Code::Usage, "HOME is not set"))?;
        let config = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
        let file = match ON_MAC {
            true => user.join(format!("Library/LaunchAgents/{LABEL}.plist")),
            false => config.unwrap_or_else(|| user.join(".config")).join(format!("systemd/user/{LABEL}.service")),
        };
        Ok(Self { home, file })
    }

    /// Writes the file, and gives the command that starts the service now.
    pub fn install(&self) -> Result<String> {
        let program = env::current_exe().map_err(io_error("find", "this program".as_ref()))?;
        let mut variables = vec![("SWITCHBOARD_HOME", text(self.home.dir())?)];
        variables.extend(KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))));
        let content = match ON_MAC {
            true => launchd_agent(&text(&program)?, &variables, &text(&self.home.file("daemon.log"))?),
            false => systemd_unit(&text(&program)?, &variables),
        };
        self.file.parent().map_or(Ok(()), fs::create_dir_all).map_err(io_error("create", &self.file))?;
        replace_file(&self.file, content.as_bytes())?;
        let file = text(&self.file)?;
        Ok(match ON_MAC {
            true => format!("launchctl bootstrap gui/$(id -u) {}", shlex::try_quote(&file).unwrap_or_default()),
            false => format!("systemctl --user daemon-reload && systemctl --user enable --now {LABEL}"),
        })
    }

    /// Removes the file, and gives the command that stops the service now. `None` if there was none.
    pub fn uninstall(&self) -> Result<Option<String>> {
        if !self.file.exists() {
            return Ok(None);
        }
        fs::remove_file(&self.file).map_err(io_error("remove", &self.file))?;
        // What `systemctl enable` made, and can no longer undo without the unit.
        let _ = fs::remove_file(self.file.with_file_name(format!("default.target.wants/{LABEL}.service")));
        Ok(Some(match ON_MAC {
            true => format!("launchctl bootout gui/$(id -u)/{LABEL}"),
            false => format!("systemctl --user stop {LABEL} && systemctl --user daemon-reload"),
        }))
    }
}

fn text(path: &Path) -> Result<String> {
    let unfit = || Error::new(Code::Usage, format!("{} cannot be written in a service's file", path.display()));
    path.to_str().filter(|text| !text.contains(char::is_control)).map(String::from).ok_or_else(unfit)
}

fn systemd_unit(program: &str, variables: &[(&str, String)]) -> String {
    let quote = |text: &str| {
        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%").replace('\n', "\\n"))
    };
    let environment: String =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}")))).collect();
    // `mixed` signals the daemon alone, so that its workers can finish their calls.
    format!(
        "[Unit]\nDescription=Switchboard\n\n[Service]\nExecStart={} daemon run\n{environment}\
         Restart=on-failure\nRestartSec=2\nKillMode=mixed\n\n[Install]\nWantedBy=default.target\n",
        quote(program)
    )
}

fn launchd_agent(program: &str, variables: &[(&str, String)], log: &str) -> String {
    let string = |text: &str| {
        format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    };
    let environment: String =
        variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
    let (program, log) = (string(program), string(log));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{program}<string>daemon</string><string>run</string></array>
  <key>EnvironmentVariables</key><dict>{environment}</dict>
  <key>StandardErrorPath</key>{log}
  <key>ProcessType</key><string>Interactive</string>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
</dict>
</plist>
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_text_in_both_forms() {
        let variables = [("SWITCHBOARD_HOME", r#"/a "b" 100%h & <c>"#.to_owned())];
        let unit = systemd_unit("/my tools/switchboard", &variables);
        assert!(unit.contains("ExecStart=\"/my tools/switchboard\" daemon run\n"));
        assert!(unit.contains(r#"Environment="SWITCHBOARD_HOME=/a \"b\" 100%%h & <c>""#));
        let agent = launchd_agent("/bin/switchboard", &variables, "/log");
        assert!(agent.contains(r#"<string>/a "b" 100%h &amp; &lt;c&gt;</string>"#));
    }
}
