//! What `plugin from-openapi` makes of a description, what it lists, and what it refuses.

use std::fs;

use serde_json::{Map, Value, json};

use crate::harness::Board;

fn spec(paths: Value) -> Value {
    let servers = json!([{ "url": "https://api.pets.example/v1" }]);
    json!({ "openapi": "3.1.0", "info": { "title": "Pets" }, "servers": servers, "paths": paths })
}

/// The manifest of the plugin, now in the folder `pets`, and what it leaves out.
fn generate(board: &Board, spec: impl ToString, flags: &str) -> (Value, String) {
    let _ = fs::remove_dir_all(board.path("pets"));
    board.write("spec", spec.to_string());
    let made = board.sh(&format!("plugin from-openapi spec pets --json {flags}")).json();
    (
        serde_json::from_slice(&fs::read(board.path("pets/manifest.json")).unwrap()).unwrap(),
        made["omissions"].to_string(),
    )
}

fn keys(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn commands_are_named_for_their_operations_whatever_the_tags() {
    let board = Board::new();
    let spec = spec(json!({
        "/pets": {
            "get": { "operationId": "pets/listAll", "tags": ["Pets"] },
            "post": { "tags": ["Pets"] },
            "options": { "operationId": "列表" },
        },
        "/pets/{petId}": { "head": {}, "delete": { "operationId": "pets_list_all", "tags": ["Admin"] } },
    }));
    let (manifest, _) = generate(&board, &spec, "");
    let commands = &manifest["commands"];
    assert_eq!(
        keys(commands),
        ["pets-list-all", "post-pets", "options-pets", "head-pets-by-pet-id", "pets-list-all-2"]
    );
    let writes: Vec<_> = keys(commands).into_iter().map(|name| commands[name]["write"] == true).collect();
    assert_eq!(writes, [false, true, true, false, true]);
    assert_eq!(manifest["network"], json!(["api.pets.example"]));
    board.sh("plugin check pets").fails(0, "passes 1 test");

    assert_eq!(keys(&generate(&board, &spec, "--tag admin").0["commands"]), ["pets-list-all-2"]);
    board.sh("plugin from-openapi spec other --tag Admn").fails(2, "did you mean `Admin`?");
}

#[test]
fn security_schemes_become_credentials_for_the_hosts_that_ask() {
    let board = Board::new();
    let mut spec = spec(json!({
        "/pets": { "get": {} },
        "/status": { "get": { "security": [], "servers": [{ "url": "https://status.example" }] } },
    }));
    let flow = json!({ "authorizationUrl": "https://pets.example/in", "tokenUrl": "https://id.pets.example/token" });
    spec["components"]["securitySchemes"] = json!({
        "login": { "type": "oauth2", "flows": { "authorizationCode": flow } },
        "token": { "type": "http", "scheme": "Bearer" },
        "basic": { "type": "http", "scheme": "basic" },
        "key": { "type": "apiKey", "in": "query", "name": "api_key" },
        "cert": { "type": "mutualTLS" },
    });
    spec["security"] = json!([{ "cert": [] }, { "login": ["read"] }, { "token": [] }, { "basic": [], "key": [] }]);
    let credential = |mut fields: Value| {
        (fields["hosts"], fields["optional"]) = (json!(["api.pets.example"]), json!(true));
        fields
    };

    let (manifest, omissions) = generate(&board, &spec, "");
    assert_eq!(manifest["network"], json!(["api.pets.example", "status.example"]));
    assert_eq!(
        manifest["credentials"],
        json!([credential(json!({ "header": "Authorization", "value": "Bearer {token}" }))])
    );
    assert!(omissions.contains("`mutualTLS` is not supported") && omissions.contains("basic + key"), "{omissions}");

    let basic = credential(json!({ "basic": { "username": "{username}", "password": "{password}" } }));
    let key = credential(json!({ "query": "api_key", "value": "{token}" }));
    assert_eq!(generate(&board, &spec, "--auth basic").0["credentials"], json!([basic, key]));
    let (manifest, _) = generate(&board, &spec, "--auth login");
    assert_eq!(manifest["credentials"][0]["oauth2"]["scopes"], json!(["read"]));
    assert_eq!(manifest["network"][2], "id.pets.example");
    board.sh("plugin check pets").ok();
    assert_eq!(generate(&board, &spec, "--auth none").0["capabilities"], json!(["fetch"]));
    board.sh("plugin from-openapi spec other --auth cert").fails(2, "not supported");
    board.sh("plugin from-openapi spec other --auth tokn").fails(2, "login, token, basic, key, cert, bearer or none");
}

#[test]
fn what_cannot_be_expressed_is_listed_and_the_rest_is_made() {
    let board = Board::new();
    let body = |schema| json!({ "required": true, "content": { "application/json": { "schema": schema } } });
    let odd = json!({ "properties": { "a": { "$ref": "other.yaml#/A" }, "b": { "pattern": "(", "not": {} } } });
    let mut spec = spec(json!({
        "/a": { "get": { "requestBody": body(json!({})) }, "trace": {}, "post": { "requestBody": body(odd) } },
        "/b": { "get": { "parameters": [{ "$ref": "#/nowhere" }] }, "put": { "parameters": [{ "$ref": "#/loop" }] } },
        "@other.example/c": { "get": {} },
        "/d\"\u{2028}*/`${1}`</script>": { "get": { "operationId": "quoted", "summary": "*/ throw 1" } },
    }));
    (spec["loop"], spec["webhooks"]) = (json!({ "$ref": "#/loop" }), json!({ "newPet": {} }));
    let (manifest, omissions) = generate(&board, &spec, "");
    assert_eq!(keys(&manifest["commands"]), ["post-a", "quoted"]);
    let readme = fs::read_to_string(board.path("pets/README.md")).unwrap();
    for listed in [
        "cannot have a body",
        "TRACE /a",
        "in another file",
        "a pattern",
        "`not`",
        "at nothing",
        "circle",
        "newPet",
        "GET @",
    ] {
        assert!(omissions.contains(listed) && readme.contains(listed), "{listed}: {omissions}");
    }
    board.sh("plugin check pets").ok();
    board.sh("plugin from-openapi spec again").fails(0, "no command, because `fetch` cannot send TRACE: TRACE /a");
}

#[test]
fn yaml_as_people_save_it_gives_the_same_plugin_as_json() {
    let board = Board::new();
    let yaml = "\u{feff}# Pets
openapi: 3.1
info: {title: Pets}
servers:
- url: https://api.pets.example/v1/
x-query: &query {in: query, name: other}
paths:
  /pets:
    get:
      responses: {200: {}}
      parameters:
      - <<: *query
        name: country
        schema: {enum: [no, 2024-01-01], maximum: 100000000000000000000}
";
    let schema = json!({ "enum": ["no", "2024-01-01"], "maximum": 1e20 });
    let json =
        spec(json!({ "/pets": { "get": { "parameters": [{ "in": "query", "name": "country", "schema": schema }] } } }));
    assert_eq!(generate(&board, yaml.replace('\n', "\r\n"), ""), generate(&board, format!("\u{feff}{json:#}"), ""));
}

#[test]
fn a_bad_description_is_refused_and_nothing_is_written() {
    let board = Board::new();
    let aliases = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let bomb = format!("a0: &a0 {}\n{}", "x".repeat(10_000), aliases.collect::<String>());
    for (text, message) in [
        ("", "no `openapi` field"),
        ("{\n\"openapi\": ", "line 2"),
        ("openapi: 3.0.0\npaths: [\n", "not valid YAML"),
        ("openapi: 3.0.0\npaths: {}\npaths: {}", "given twice"),
        ("swagger: '2.0'", "Swagger 2"),
        ("openapi: 3.10.0", "only 3.0 and 3.1"),
        ("openapi: 3.0.0\npaths: 7", "no operation"),
        ("openapi: 3.0.0\nservers: [{url: 'ftp://pets.example'}]", "give --server"),
        (&bomb, "aliases repeat too much"),
    ] {
        board.write("spec", text);
        board.sh("plugin from-openapi spec pets").fails(2, message);
    }
    board.sh("plugin from-openapi missing pets").fails(2, "there is no file");
    assert!(!board.path("pets").exists());

    board.write("spec", spec(json!({ "/pets": { "get": {} } })).to_string());
    let mine = board.write("pets/README.md", "mine");
    board.sh("plugin from-openapi spec pets").fails(2, "already there");
    assert!(fs::read_to_string(mine).unwrap() == "mine" && !board.path("pets/manifest.json").exists());
}

#[test]
fn schemas_that_multiply_are_cut_short() {
    let board = Board::new();
    let level = |number: usize| json!({ "$ref": format!("#/levels/{number}") });
    let fields = |number: usize| (0..10).map(|field| (format!("f{field}"), level(number + 1))).collect::<Map<_, _>>();
    let body = json!({ "content": { "application/json": { "schema": level(0) } } });
    let mut spec = spec(json!({ "/pets": { "post": { "requestBody": body } } }));
    spec["levels"] = (0..50).map(|number| json!({ "type": "object", "properties": fields(number) })).collect();
    let (manifest, omissions) = generate(&board, &spec, "");
    assert_eq!(keys(&manifest["commands"]["post-pets"]["input"]["properties"]).len(), 10);
    assert!(omissions.contains("deeply nested") && manifest.to_string().len() < 256 << 10);
}

#[test]
fn help_for_a_thousand_commands_is_short_and_narrows_by_tag() {
    let board = Board::new();
    let path =
        |number| (format!("/things/n{number}"), json!({ "get": { "tags": [format!("shelf{:03}", number / 5)] } }));
    generate(&board, spec((0..1000).map(path).collect()), "");
    board.sh("install ./pets --yes").ok();
    let help = board.sh("pets --help");
    assert!(help.ok().lines().count() < 150 && help.ok().contains("of 1000. To narrow"), "{help:?}");
    assert_eq!(board.sh("pets --help shelf042 --json").lines().len(), 5);
}
