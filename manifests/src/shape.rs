//! What a JSON Schema allows in one place, with its references and alternatives flattened.

use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    Digest,
    schema::walk::{self, under},
};

/// Of all the paths that are followed in search of files. A schema that refers to itself has no end of them.
const MAX_PATH_BYTES: usize = 32 << 10;

/// It may allow more than its schema does, never less: the broker validates, and this only picks a type.
pub struct Shape<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
    /// The schema that holds for every value, unless there are several to choose from.
    only: Option<&'a Value>,
    pub kinds: Kinds,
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
        let only = schemas.first().copied().filter(|_| schemas.len() == 1);
        let parts = walk::closure(schemas, |part| {
            walk::target(root, part).into_iter().chain(under(part, &["allOf", "anyOf", "oneOf", "then", "else"]))
        });
        Self { root, kinds: Kinds::of(&parts), parts, only }
    }

    /// The properties of all its alternatives, in the schema's order.
    pub fn properties(&self) -> impl Iterator<Item = (&'a str, Shape<'a>)> {
        self.property_schemas().into_iter().map(|(name, schemas)| (name, Self::any_of(self.root, schemas)))
    }

    /// Each property, with what each alternative says of it.
    pub fn property_schemas(&self) -> IndexMap<&'a str, Vec<&'a Value>> {
        let mut schemas: IndexMap<&str, Vec<&Value>> = IndexMap::new();
        for (name, schema) in self.parts.iter().copied().flat_map(walk::properties) {
            schemas.entry(name).or_default().push(schema);
        }
        schemas
    }

    /// What a key of an object may hold, declared or not. `None` when the schema is silent.
    pub fn property(&self, name: &str) -> Option<Shape<'a>> {
        let schemas: Vec<_> = self.values("properties").filter_map(|all| all.get(name)).collect();
        if schemas.is_empty() { self.other_properties() } else { Some(Self::any_of(self.root, schemas)) }
    }

    fn other_properties(&self) -> Option<Shape<'a>> {
        let schemas: Vec<_> = self.values("additionalProperties").filter(|schema| schema.is_object()).collect();
        (!schemas.is_empty()).then(|| Self::any_of(self.root, schemas))
    }

    /// What any item of an array may be.
    pub fn item(&self) -> Shape<'a> {
        let schemas = self.parts.iter().flat_map(|part| under(part, &["prefixItems", "items"]));
        Self::any_of(self.root, schemas.collect())
    }

    /// The strings in a value that stand where a file belongs, each with its JSON Pointer.
    pub fn files<'v>(&self, value: &'v Value) -> Vec<(String, &'v str)> {
        let mut found = Vec::new();
        self.find_files(value, "", &mut found);
        found
    }

    /// Each place where [`Shape::files`] may find one, as in `"notes"[]."scan"`. Where they are too many to
    /// list, the one entry has the schema's digest, so that it differs whenever they do.
    pub(crate) fn file_places(self) -> Vec<String> {
        let text = self.root.to_string();
        if !text.contains(r#""format":"binary""#) {
            return Vec::new();
        }
        let (mut waiting, mut places, mut bytes) = (vec![(String::new(), self)], Vec::new(), 0);
        while let Some((path, shape)) = waiting.pop() {
            let named = shape.properties().map(|(name, inner)| (format!(".{name:?}"), inner));
            let others = shape.other_properties().map(|inner| (".*".into(), inner));
            let item = Some(("[]".into(), shape.item())).filter(|(_, item)| !item.parts.is_empty());
            for (step, inner) in named.chain(others).chain(item) {
                bytes += path.len() + step.len();
                if bytes > MAX_PATH_BYTES {
                    return vec![format!("any argument (schema {})", Digest::of(text.as_bytes()))];
                }
                waiting.push((format!("{path}{step}"), inner));
            }
            places.extend(shape.kinds.file.then(|| path.trim_start_matches('.').to_owned()));
        }
        places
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
        let certain = self.only.into_iter().flat_map(|schema| walk::certain(self.root, schema));
        certain.flat_map(|part| under(part, &["required"])).any(|required| required == name)
    }

    pub fn choices(&self) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().copied().flat_map(choices)
    }

    /// The outermost value of a keyword such as `description`.
    pub fn annotation(&self, keyword: &str) -> Option<&'a Value> {
        self.values(keyword).next()
    }

    fn values(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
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

    fn of(parts: &[&Value]) -> Self {
        let mut kinds = Self::default();
        for schema in parts {
            let has = |keyword: &str| schema.get(keyword).is_some();
            let narrowed = ["enum", "const", "pattern", "format"].into_iter().any(has);
            let declared = under(schema, &["type"]).filter_map(Value::as_str);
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

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    under(schema, &["enum"]).chain(schema.get("const"))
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
