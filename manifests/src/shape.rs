//! What a JSON Schema allows in one place, with its references and alternatives flattened.

use std::collections::HashSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::Value;

/// It may allow more than its schema does, never less: the broker validates, and this only picks a type.
pub struct Shape<'a> {
    root: &'a Value,
    parts: Vec<Part<'a>>,
    pub kinds: Kinds,
}

#[derive(Clone, Copy)]
struct Part<'a> {
    schema: &'a Value,
    /// Whether it holds for every value, and not only for one alternative.
    certain: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds {
    /// Any string at all.
    pub text: bool,
    /// Strings of a pattern, a format or a list.
    pub some_text: bool,
    pub file: bool,
    pub integer: bool,
    pub decimal: bool,
    pub boolean: bool,
    pub null: bool,
    pub object: bool,
    pub array: bool,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self::any_of(root, vec![root])
    }

    fn any_of(root: &'a Value, schemas: Vec<&'a Value>) -> Self {
        let certain = schemas.len() == 1;
        let mut waiting: Vec<_> = schemas.into_iter().rev().map(|schema| Part { schema, certain }).collect();
        let (mut parts, mut seen) = (Vec::new(), HashSet::new());
        while let Some(part @ Part { schema, certain }) = waiting.pop() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            parts.push(part);
            let branches = ["else", "then"].into_iter().filter_map(|key| schema.get(key));
            let alternatives = branches.chain(list(schema, "oneOf").rev()).chain(list(schema, "anyOf").rev());
            waiting.extend(alternatives.map(|schema| Part { schema, certain: false }));
            let conditions = list(schema, "allOf").rev().chain(referent(root, schema));
            waiting.extend(conditions.map(|schema| Part { schema, certain }));
        }
        Self { root, kinds: Kinds::of(&parts), parts }
    }

    /// The properties of all its alternatives, in the schema's order.
    pub fn properties(&self) -> impl Iterator<Item = (&'a str, Shape<'a>)> {
        self.property_schemas().into_iter().map(|(name, schemas)| (name, Self::any_of(self.root, schemas)))
    }

    /// Each property, with what each alternative says of it.
    pub fn property_schemas(&self) -> IndexMap<&'a str, Vec<&'a Value>> {
        let mut schemas: IndexMap<&str, Vec<&Value>> = IndexMap::new();
        for (name, schema) in self.values("properties").filter_map(Value::as_object).flatten() {
            schemas.entry(name).or_default().push(schema);
        }
        schemas
    }

    /// What a key of an object may hold, declared or not. `None` when the schema is silent.
    pub fn property(&self, name: &str) -> Option<Shape<'a>> {
        let mut schemas: Vec<_> = self.values("properties").filter_map(|all| all.get(name)).collect();
        if schemas.is_empty() {
            schemas.extend(self.values("additionalProperties").filter(|schema| schema.is_object()));
        }
        (!schemas.is_empty()).then(|| Self::any_of(self.root, schemas))
    }

    /// What any item of an array may be.
    pub fn item(&self) -> Shape<'a> {
        let schemas = self.values("prefixItems").chain(self.values("items")).flat_map(one_or_many);
        Self::any_of(self.root, schemas.collect())
    }

    /// The strings in a value that stand where a file belongs, each with its JSON Pointer.
    pub fn files<'v>(&self, value: &'v Value) -> Vec<(String, &'v str)> {
        let mut found = Vec::new();
        self.find_files(value, "", &mut found);
        found
    }

    fn find_files<'v>(&self, value: &'v Value, pointer: &str, found: &mut Vec<(String, &'v str)>) {
        match value {
            Value::String(text) if self.kinds.file => found.push((pointer.into(), text)),
            Value::Array(items) => {
                let shape = self.item();
                for (index, item) in items.iter().enumerate() {
                    shape.find_files(item, &format!("{pointer}/{index}"), found);
                }
            }
            Value::Object(entries) => {
                for (key, value) in entries {
                    if let Some(shape) = self.property(key) {
                        let key = key.replace('~', "~0").replace('/', "~1");
                        shape.find_files(value, &format!("{pointer}/{key}"), found);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn requires(&self, name: &str) -> bool {
        let certain = self.parts.iter().filter(|part| part.certain);
        certain.flat_map(|part| list(part.schema, "required")).any(|required| required == name)
    }

    pub fn choices(&self) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().flat_map(|part| choices(part.schema))
    }

    /// The outermost value of a keyword such as `description`.
    pub fn annotation(&self, keyword: &str) -> Option<&'a Value> {
        self.values(keyword).next()
    }

    fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.schema.get(keyword))
    }
}

impl Kinds {
    const ANY: Self = Self {
        text: true,
        some_text: false,
        file: false,
        integer: true,
        decimal: true,
        boolean: true,
        null: true,
        object: true,
        array: true,
    };

    fn of(parts: &[Part]) -> Self {
        let mut kinds = Self::default();
        for Part { schema, .. } in parts {
            let has = |keyword: &str| schema.get(keyword).is_some();
            let narrowed = ["enum", "const", "pattern", "format"].into_iter().any(has);
            let declared = schema.get("type").into_iter().flat_map(one_or_many).filter_map(Value::as_str);
            for name in declared.chain(choices(schema).map(type_name)) {
                match name {
                    "string" if narrowed => kinds.some_text = true,
                    "string" => kinds.text = true,
                    "integer" => kinds.integer = true,
                    "number" => kinds.decimal = true,
                    "boolean" => kinds.boolean = true,
                    "object" => kinds.object = true,
                    "array" => kinds.array = true,
                    _ => kinds.null = true,
                }
            }
            kinds.file |= schema["format"] == "binary";
            kinds.object |= !has("type") && has("properties");
            kinds.array |= !has("type") && has("items");
        }
        if kinds.without_null() == Self::default() { Self::ANY } else { kinds }
    }

    pub fn string(self) -> bool {
        self.text || self.some_text || self.file
    }

    pub fn number(self) -> bool {
        self.integer || self.decimal
    }

    pub fn is_switch(self) -> bool {
        self.without_null() == Self { boolean: true, ..Self::default() }
    }

    pub fn is_any(self) -> bool {
        self == Self::ANY
    }

    pub fn is_list(self) -> bool {
        self.without_null() == Self { array: true, ..Self::default() }
    }

    /// Whether a JSON value, given as its text, is of an allowed kind.
    pub fn allows(self, json: &str) -> bool {
        match json.as_bytes().first() {
            Some(b'"') => self.string(),
            Some(b'{') => self.object,
            Some(b'[') => self.array,
            Some(b't' | b'f') => self.boolean,
            Some(b'n') => self.null,
            _ => self.number(),
        }
    }

    fn without_null(self) -> Self {
        Self { null: false, ..self }
    }
}

/// Only references within the schema are followed.
fn referent<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    let fragment = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_decode_str(fragment).decode_utf8().ok()?)
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    list(schema, "enum").chain(schema.get("const"))
}

fn list<'a>(schema: &'a Value, keyword: &str) -> std::slice::Iter<'a, Value> {
    schema.get(keyword).and_then(Value::as_array).map_or(&[][..], Vec::as_slice).iter()
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn type_name(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
