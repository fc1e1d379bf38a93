//! Reads the fields of a JSON object one by one, so that a fault in one does not hide the next.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Problems, suggest::unknown};

pub(crate) struct Fields<'a> {
    object: &'a Map<String, Value>,
    path: String,
    /// Every key that was asked for. Any other is unknown.
    known: Vec<&'static str>,
    problems: &'a mut Problems,
}

/// Reads one kind of object. It gives `None` only after it has reported a problem.
pub(crate) type Reader<T> = fn(&mut Fields) -> Option<T>;

impl<'a> Fields<'a> {
    pub(crate) fn read<T>(value: &'a Value, path: String, problems: &'a mut Problems, reader: Reader<T>) -> Option<T> {
        let Some(object) = value.as_object() else {
            problems.add(path, "expected an object, in braces");
            return None;
        };
        let mut fields = Self { object, path, known: Vec::new(), problems };
        let read = reader(&mut fields);
        fields.known.sort_unstable();
        fields.known.dedup();
        for key in object.keys() {
            if !fields.known.contains(&key.as_str()) && !fields.problems.is_full() {
                fields.problem(key, unknown("field", key, fields.known.iter().copied()));
            }
        }
        read
    }

    pub(crate) fn problem(&mut self, key: &str, message: impl Into<String>) {
        self.problems.add(self.path_of(key), message);
    }

    pub(crate) fn has(&mut self, key: &'static str) -> bool {
        self.get(key).is_some()
    }

    /// Reports a field that is missing or is an empty list.
    pub(crate) fn require(&mut self, key: &'static str) {
        match self.get(key) {
            None => self.problem(key, "this field is required"),
            Some(Value::Array(items)) if items.is_empty() => self.problem(key, "this list needs at least one entry"),
            Some(_) => {}
        }
    }

    pub(crate) fn required<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.require(key);
        self.optional(key)
    }

    pub(crate) fn optional<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        let value = self.get(key)?;
        self.typed(key, value)
    }

    pub(crate) fn or_default<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> T {
        self.optional(key).unwrap_or_default()
    }

    /// The entries of a list that are sound.
    pub(crate) fn list<T: DeserializeOwned, C: FromIterator<T>>(&mut self, key: &'static str) -> C {
        self.items(key).filter_map(|(key, value)| self.typed(&key, value)).collect()
    }

    pub(crate) fn object<T>(&mut self, key: &'static str, reader: Reader<T>) -> Option<T> {
        let value = self.get(key)?;
        self.nested(key, value, reader)
    }

    /// A list of objects.
    pub(crate) fn objects<T>(&mut self, key: &'static str, reader: Reader<T>) -> Vec<T> {
        self.items(key).filter_map(|(key, value)| self.nested(&key, value, reader)).collect()
    }

    /// An object of objects, each under a name of the author's choice.
    pub(crate) fn named<T, C: FromIterator<(String, T)>>(&mut self, key: &'static str, reader: Reader<T>) -> C {
        let value = self.get(key);
        if value.is_some_and(|value| !value.is_object()) {
            self.problem(key, "expected an object, in braces, with an entry for each name");
        }
        let entries = value.and_then(Value::as_object).into_iter().flatten();
        entries
            .filter_map(|(name, value)| Some((name.clone(), self.nested(&format!("{key}.{name}"), value, reader)?)))
            .collect()
    }

    fn get(&mut self, key: &'static str) -> Option<&'a Value> {
        self.known.push(key);
        self.object.get(key)
    }

    fn items(&mut self, key: &'static str) -> impl Iterator<Item = (String, &'a Value)> + use<'a> {
        let value = self.get(key);
        if value.is_some_and(|value| !value.is_array()) {
            self.problem(key, "expected a list, in square brackets");
        }
        let items = value.and_then(Value::as_array).into_iter().flatten();
        items.enumerate().map(move |(index, item)| (format!("{key}[{index}]"), item))
    }

    fn nested<T>(&mut self, key: &str, value: &Value, reader: Reader<T>) -> Option<T> {
        Fields::read(value, self.path_of(key), self.problems, reader)
    }

    fn typed<T: DeserializeOwned>(&mut self, key: &str, value: &Value) -> Option<T> {
        T::deserialize(value).map_err(|error| self.problem(key, error.to_string())).ok()
    }

    fn path_of(&self, key: &str) -> String {
        let dot = if self.path.is_empty() || key.is_empty() { "" } else { "." };
        format!("{}{dot}{key}", self.path)
    }
}
