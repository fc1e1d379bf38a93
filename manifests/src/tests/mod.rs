//! Tests of the crate through its public interface.

mod manifest;
mod network;
mod rights;
mod schema;

use serde_json::{Value, json};

use crate::{Config, Manifest, Problems};

/// A manifest with these fields, beside a name and a version.
fn parse(fields: Value) -> Result<Manifest, Problems> {
    let mut manifest = json!({ "name": "notes", "version": "1.0.0" });
    manifest.as_object_mut().unwrap().extend(config(fields));
    Manifest::parse(manifest.to_string().as_bytes())
}

#[track_caller]
fn valid(fields: Value) -> Manifest {
    parse(fields).unwrap()
}

#[track_caller]
fn invalid(fields: Value, expected: &str) {
    let problems = parse(fields).unwrap_err().to_string();
    assert!(problems.contains(expected), "expected {expected:?} in:\n{problems}");
}

fn config(object: Value) -> Config {
    serde_json::from_value(object).unwrap()
}

/// Uses every field.
fn full() -> Value {
    json!({
        "$schema": "./manifest.schema.json",
        "name": "notes",
        "version": "1.0.0",
        "description": "Read and add notes",
        "platforms": ["darwin", "linux"],
        "capabilities": ["fetch", "secrets", "storage"],
        "network": ["notes.example", "localhost:8123", "{config.server}"],
        "readRequests": ["POST https://api.notes.example/books/*/search"],
        "credentials": [
            { "hosts": ["api.notes.example"], "header": "Authorization", "value": "Bearer {token}" },
            { "hosts": ["cdn.notes.example"], "query": "key", "value": "{key}", "optional": true },
            { "hosts": ["{config.server}"], "basic": { "username": "{config.user}", "password": "{password}" } },
            { "hosts": ["sync.notes.example"], "oauth2": {
                "authorizationUrl": "https://notes.example/authorize", "tokenUrl": "https://notes.example/token",
                "clientId": "app", "clientSecret": "{client_secret}", "scopes": ["read"],
                "params": { "access_type": "offline" }, "redirectPort": 8976,
            } },
        ],
        "secrets": {
            "token": { "description": "A personal token", "url": "https://notes.example/tokens" },
            "signing": { "description": "Signs notes" },
        },
        "main": "./lib/main.js",
        "config": { "type": "object", "properties": { "server": { "type": "string" }, "user": { "type": "string" } } },
        "commands": {
            "find": {
                "description": "Find notes",
                "write": false,
                "input": { "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] },
                "output": { "type": "array" },
                "positional": ["text"],
                "timeout": "1m 30s",
                "examples": ["milk"],
            },
            "add": { "receipt": ["id"] },
        },
    })
}
