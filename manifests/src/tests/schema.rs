//! Schemas: validation, defaults, masking, and the ones that are refused.

use serde_json::{Map, Value, json};

use super::{invalid, valid};
use crate::Schema;

fn schema(json: Value) -> Schema {
    serde_json::from_value(json).unwrap()
}

fn with_input(input: Value) -> Value {
    json!({ "commands": { "run": { "input": input } } })
}

#[test]
fn a_misspelt_name_is_refused_unless_others_are_allowed() {
    let listed =
        json!({ "properties": { "limit": {} }, "allOf": [{ "properties": { "cursor": {} } }], "required": ["id"] });
    schema(listed.clone()).validate(&json!({ "limit": 1, "cursor": "a", "id": 1 })).unwrap();
    let misspelt = json!({ "limt": 1, "id": 1 });
    let refusal = schema(listed.clone()).validate(&misspelt).unwrap_err();
    assert_eq!(refusal.to_string(), "unknown property `limt`; did you mean `limit`?");

    let mut open = listed;
    open["additionalProperties"] = json!(true);
    schema(open).validate(&misspelt).unwrap();
    schema(json!({ "type": "object" })).validate(&misspelt).unwrap();
    Schema::default().validate(&misspelt).unwrap_err();
}

#[test]
fn a_refusal_names_the_field_and_never_the_value() {
    let schema = schema(json!({ "properties": { "pin": { "properties": { "code": { "type": "integer" } } } } }));
    let refusal = schema.validate(&json!({ "pin": { "code": "hunter2" } })).unwrap_err().to_string();
    assert!(refusal.starts_with("pin.code: ") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn defaults_fill_only_what_is_left_out() {
    let schema = schema(json!({
        "properties": { "a": { "default": 1 }, "b": { "default": 2 }, "c": { "$ref": "#/$defs/c" }, "d": { "default": null } },
        "anyOf": [{ "properties": { "e": { "default": 5 } } }],
        "$defs": { "c": { "default": 3 } },
    }));
    let mut value = json!({ "b": null });
    schema.fill_defaults(&mut value);
    assert_eq!(value, json!({ "a": 1, "b": null, "c": 3 }));
    assert_eq!(schema.property_names(), ["a", "b", "c", "d", "e"]);
}

#[test]
fn write_only_values_are_masked_wherever_they_are() {
    let schema = schema(json!({
        "properties": {
            "user": {},
            "password": { "anyOf": [{ "$ref": "#/$defs/a%20secret" }, { "type": "null" }] },
            "children": { "items": { "$ref": "#" } },
            "headers": { "properties": { "accept": {} }, "additionalProperties": { "writeOnly": true } },
        },
        "$defs": { "a secret": { "writeOnly": true } },
    }));
    let with = |secret: Value| {
        let headers = json!({ "accept": "text", "key": secret });
        json!({ "user": "me", "password": secret, "children": [{ "password": secret, "headers": headers }] })
    };
    let mut value = with(json!({ "deep": "hunter2" }));
    schema.mask_write_only(&mut value);
    assert_eq!(value, with(json!("***")));
}

#[test]
fn a_schema_must_be_sound_and_whole() {
    valid(with_input(
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "properties": { "next": { "$ref": "#" } } }),
    ));
    for (input, expected) in [
        (json!({ "properties": { "a": { "type": "text" } } }), "commands.run.input.properties.a.type: not a valid"),
        (json!({ "properties": { "a": { "pattern": "(" } } }), "not a valid JSON Schema"),
        (json!({ "type": "string" }), "the schema of an object"),
        (json!({ "$ref": "https://schemas.example/a.json" }), "must point into the same schema"),
        (json!({ "$ref": "file:///schema.json" }), "must point into the same schema"),
        (json!({ "$ref": "#/$defs/missing" }), "must point into the same schema"),
        (json!({ "allOf": [{ "$ref": "#" }] }), "leads back to itself"),
    ] {
        invalid(with_input(input), expected);
    }
}

#[test]
fn references_cannot_multiply_or_nest_without_bound() {
    let chain = |length: usize, width: usize| {
        let link = |n: usize| json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", n + 1) }); width] });
        let mut links: Map<_, _> = (0..length).map(|n| (n.to_string(), link(n))).collect();
        links.insert(length.to_string(), json!({ "type": "object" }));
        with_input(json!({ "$ref": "#/$defs/0", "$defs": links }))
    };
    valid(chain(8, 2));
    invalid(chain(40, 2), "simplify its alternatives");
    valid(chain(190, 1)).commands["run"].input.validate(&json!({})).unwrap();
    invalid(chain(5000, 1), "parts deep");
}

#[test]
fn patterns_may_look_around_but_not_backtrack_without_end() {
    let matches = |pattern: &str, text: &str| {
        schema(json!({ "properties": { "a": { "pattern": pattern } } })).validate(&json!({ "a": text })).is_ok()
    };
    assert!(matches(r"^(?!\.)[a-z.]+$", "a.b") && !matches(r"^(?!\.)[a-z.]+$", ".ab"));
    for explosive in ["^(a+)+$", r"^((?=a)a+)+\1$"] {
        assert!(!matches(explosive, &("a".repeat(200) + "!")));
    }
}
