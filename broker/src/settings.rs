//! `settings.json`: the settings that differ from their defaults, as the operator typed them.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use switchboard_caps::{Result, settings::Settings};

use crate::home::{Home, damaged, read_json, write_json};

pub struct SettingsFile {
    path: PathBuf,
    current: Mutex<Arc<Settings>>,
}

impl SettingsFile {
    pub fn open(home: &Home) -> Result<Self> {
        let file = Self { path: home.file("settings.json"), current: Mutex::default() };
        *file.current.lock() = file.interpret(&read_json(&file.path)?.unwrap_or_default())?.into();
        Ok(file)
    }

    pub fn current(&self) -> Arc<Settings> {
        Arc::clone(&self.current.lock())
    }

    /// `None` brings the default back.
    pub fn set(&self, key: &str, value: Option<&str>) -> Result<()> {
        let mut entries: Map<String, Value> = read_json(&self.path)?.unwrap_or_default();
        let mut trial = Settings::default();
        match value {
            Some(value) => trial.set(key, value).map(|()| entries.insert(key.into(), value.trim().into()))?,
            None => trial.get(key).map(|_| entries.shift_remove(key))?,
        };
        let settings = self.interpret(&entries)?;
        write_json(&self.path, &entries)?;
        *self.current.lock() = settings.into();
        Ok(())
    }

    fn interpret(&self, entries: &Map<String, Value>) -> Result<Settings> {
        let mut settings = Settings::default();
        for (key, value) in entries {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            settings.set(key, &text).map_err(|error| damaged(&self.path, error))?;
        }
        Ok(settings)
    }
}
