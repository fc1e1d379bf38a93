//! YAML read as JSON: keys are text, `<<` merges, and aliases cannot multiply a small file.

use std::{cell::Cell, fmt};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// How many times its own size aliases may make a file, beyond [`FREE_BYTES`].
const MAX_GROWTH: usize = 8;
const FREE_BYTES: usize = 8 << 20;
/// What a value costs beside its text.
const VALUE_BYTES: usize = 8;

pub(crate) fn parse(text: &str) -> Result<Value, yaml_serde::Error> {
    let room = Cell::new(FREE_BYTES + MAX_GROWTH * text.len());
    Reader { room: &room }.deserialize(yaml_serde::Deserializer::from_str(text))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    room: &'a Cell<usize>,
}

impl Reader<'_> {
    fn spend<E: Error>(self, bytes: usize) -> Result<(), E> {
        let left = self.room.get().checked_sub(bytes);
        left.map(|left| self.room.set(left)).ok_or_else(|| E::custom("its aliases repeat too much: use `$ref`"))
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($type:ty as $kept:ty)),*) => {
        $(fn $visit<E>(self, value: $type) -> Result<Value, E> {
            Ok((value as $kept).into())
        })*
    };
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold, with no tag")
    }

    scalars!(visit_bool(bool as bool), visit_i64(i64 as i64), visit_u64(u64 as u64), visit_f64(f64 as f64));
    scalars!(visit_i128(i128 as f64), visit_u128(u128 as f64));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            self.spend(key.len())?;
            if object.contains_key(&key) {
                return Err(A::Error::custom(format!("the key {key:?} is given twice")));
            }
            object.insert(key, entries.next_value_seed(self)?);
        }
        let merged = match object.shift_remove("<<") {
            Some(Value::Array(sources)) => sources,
            source => source.into_iter().collect(),
        };
        for source in merged {
            let Value::Object(source) = source else { return Err(A::Error::custom("`<<` merges only mappings")) };
            for (key, value) in source {
                object.entry(key).or_insert(value);
            }
        }
        Ok(object.into())
    }
}
