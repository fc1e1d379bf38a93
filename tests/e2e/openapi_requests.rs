//! What the commands of a plugin from `plugin from-openapi` send to a real server, and make of its answers.

use std::fs;

use serde_json::{Value, json};

use crate::{
    harness::{Board, CANARY},
    servers::{Seen, Server, reply},
};

const SPEC: &str = r##"
openapi: 3.0.3
info: { title: Pets, version: 1 }
security: [{ key: [] }]
paths:
  /pets/{name}/toys:
    parameters:
      - { name: name, in: path, required: true, schema: { type: string } }
    get:
      operationId: listToys
      parameters:
        - { name: q, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, default: 20 } }
        - { name: since, in: query, schema: { type: integer, format: int64 } }
        - { name: X-Note, in: header, schema: { type: string } }
        - { name: X-Version, in: header, required: true, schema: { type: string, default: "2" } }
        - { name: x-api-key, in: header, required: true, schema: { type: string } }
        - { name: taste, in: cookie, schema: { type: string } }
  /styles/{simple}/{label}/{matrix}:
    get:
      operationId: styles
      parameters:
        - { name: simple, in: path, schema: &list { type: array, items: { type: string } } }
        - { name: label, in: path, style: label, explode: true, schema: *list }
        - { name: matrix, in: path, style: matrix, schema: *list }
        - { name: each, in: query, schema: *list }
        - { name: comma, in: query, explode: false, schema: *list }
        - { name: pipe, in: query, style: pipeDelimited, schema: *list }
        - { name: deep, in: query, style: deepObject, schema: { type: object } }
        - { name: filter, in: query, content: { application/json: { schema: { type: object } } } }
  /pets/{name}:
    patch:
      operationId: updatePet
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Pet" } } }
  /form:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded: { schema: { properties: { text: { type: string }, tags: *list } } }
  /photos:
    post:
      requestBody:
        content:
          multipart/form-data:
            schema: { properties: { caption: { type: string }, photo: { type: string, format: binary } } }
    put:
      requestBody: { required: true, content: { image/*: {} } }
  /messages:
    post:
      requestBody:
        content:
          application/json: { schema: { properties: { text: { type: string } } } }
          multipart/form-data: { schema: { properties: { file: { contentMediaType: image/png } } } }
  /batch:
    post:
      requestBody: { content: { application/json: { schema: *list } } }
  /answers/{kind}:
    get: { operationId: answer }
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Api-Key }
  schemas:
    Pet:
      allOf:
        - { type: object, required: [id], properties: { name: { type: string } } }
        - properties:
            id: { type: integer, readOnly: true }
            private: { type: boolean, default: false }
            age: { type: integer, nullable: true, minimum: 0, exclusiveMinimum: true }
            note: { type: string, format: binary }
            parent: { $ref: "#/components/schemas/Pet" }
"##;

fn pets() -> (Board, Server) {
    let server = Server::http(|seen: &Seen| {
        let json = [("content-type", "application/json; charset=utf-8")];
        match seen.path.strip_prefix("/v1/answers/").unwrap_or_default() {
            "big" => reply(200, &json, r#"[9007199254740993, 5, 0.12345678901234567, "\" 9007199254740993"]"#),
            "text" => reply(200, &[("content-type", "text/plain")], "héllo"),
            "image" => reply(200, &[("content-type", "image/png")], vec![0x89, 0xff, 0]),
            "" => reply(200, &json, r#"{"ok":true}"#),
            "204" => reply(204, &[], ""),
            status => reply(status.parse().unwrap(), &[], "because"),
        }
    });
    let board = Board::new();
    board.write("pets.yaml", SPEC);
    board.run(&["plugin", "from-openapi", "pets.yaml", "pets", "--server", &server.url("/v1/")]).ok();
    board.sh("install ./pets --yes").ok();
    board.set_secret("pets", "token", CANARY);
    (board, server)
}

#[test]
fn a_parameter_cannot_change_the_route_or_add_another() {
    let (board, server) = pets();
    for (name, segment) in [
        ("a/b", "a%2Fb"),
        ("a?x=1#y", "a%3Fx%3D1%23y"),
        ("%2e%2e", "%252e%252e"),
        ("..a", "..a"),
        ("é \\{name}$&", "%C3%A9%20%5C%7Bname%7D%24%26"),
    ] {
        board.run(&["pets", "list-toys", name]).ok();
        let seen = server.last();
        assert_eq!((seen.path, seen.query), (format!("/v1/pets/{segment}/toys"), String::new()));
    }
    board.sh("pets list-toys rex --q 'a&limit=1 +#' --x-note 'a, b' --taste 'x; admin=1'").ok();
    let seen = server.last();
    assert_eq!(seen.query, "q=a%26limit%3D1%20%2B%23");
    let headers = ["x-note", "cookie", "x-version", "x-api-key"].map(|name| seen.header(name).unwrap());
    assert_eq!(headers, ["a, b", "taste=x%3B%20admin%3D1", "2", CANARY]);

    let sent = server.seen().len();
    for name in ["..", ".", "", "/", "../admin", "a/../../b", "a\\..", "..;x"] {
        board.run(&["pets", "list-toys", name]).fails(2, "name cannot be empty");
    }
    board.run(&["pets", "list-toys", "rex", "--x-note", "a\r\nX-Admin: 1"]).fails(2, "X-Note is a header");
    assert_eq!(server.seen().len(), sent);
}

#[test]
fn each_style_is_written_as_openapi_defines_it() {
    let (board, server) = pets();
    let list = json!(["a", "b,c"]);
    let mut args = json!({ "deep": { "x": 1, "y": { "z": true } }, "filter": { "a": 1 } });
    for name in ["simple", "label", "matrix", "each", "comma", "pipe"] {
        args[name] = list.clone();
    }
    board.run(&["pets", "styles", "--args", &args.to_string()]).ok();
    assert_eq!(server.last().path, "/v1/styles/a,b%2Cc/.a.b%2Cc/;matrix=a,b%2Cc");
    assert_eq!(
        server.last().query,
        "deep%5Bx%5D=1&deep%5By%5D%5Bz%5D=true&filter=%7B%22a%22%3A1%7D&each=a&each=b%2Cc&comma=a,b%2Cc&pipe=a%7Cb%2Cc"
    );
}

#[test]
fn an_update_sends_only_the_fields_that_were_given() {
    let (board, server) = pets();
    let sent = |line: &str| {
        board.sh(line).ok();
        serde_json::from_slice::<Value>(&server.last().body).unwrap()
    };
    assert_eq!(sent("pets update-pet rex"), json!({}));
    assert_eq!(sent("pets update-pet rex --field-name 007 --age null"), json!({ "name": "007", "age": null }));
    assert_eq!(server.requests().pop().unwrap(), "PATCH /v1/pets/rex");
    assert_eq!(sent(r#"pets update-pet rex --parent '{"age":9}'"#), json!({ "parent": { "age": 9 } }));
    assert_eq!(sent("pets update-pet rex --note pets.yaml"), json!({ "note": "pets.yaml" }));
    assert_eq!(sent("pets post-batch --body a --body b"), json!(["a", "b"]));
    board.sh("pets update-pet rex --age 0").fails(2, "age");
    board.sh("pets update-pet rex --id 1").fails(2, "--id");

    board.sh("policy readonly pets").ok();
    board.sh("pets list-toys rex").ok();
    assert_eq!(board.sh("pets update-pet rex").status, 3);
}

#[test]
fn forms_and_files_are_sent_as_the_description_asks() {
    let (board, server) = pets();
    board.sh("pets post-form --text 'a&b=c' --tags x --tags y").ok();
    assert_eq!(server.last().body, "text=a%26b%3Dc&tags=x&tags=y");
    assert_eq!(server.last().header("content-type"), Some("application/x-www-form-urlencoded"));

    board.write("rex.png", b"\x89PNG\xff");
    board.sh("pets put-photos --body rex.png").ok();
    assert_eq!((&*server.last().body, server.last().header("content-type")), (&b"\x89PNG\xff"[..], Some("image/png")));
    board.sh("pets post-photos --caption Rex --photo rex.png").ok();
    for part in [&b"name=\"caption\"\r\n\r\nRex\r\n"[..], b"filename=\"rex.png\"", b"\r\n\x89PNG\xff\r\n"] {
        assert!(memchr::memmem::find(&server.last().body, part).is_some(), "{:?}", server.last());
    }

    board.sh("pets post-messages --text hello").ok();
    assert_eq!(server.last().body, r#"{"text":"hello"}"#);
    board.sh("pets post-messages --text hello --file rex.png").ok();
    assert!(server.last().header("content-type").unwrap().starts_with("multipart/form-data; boundary="));
}

#[test]
fn no_digit_of_a_large_integer_is_lost() {
    let (board, server) = pets();
    board.sh("pets list-toys rex --since 9007199254740993").ok();
    assert_eq!(server.last().query, "since=9007199254740993");
    board.sh("pets list-toys rex --since soon").fails(2, "since");
    board.sh("pets update-pet rex --age 9007199254740993").fails(2, "too large to send exactly");
    let answer = board.sh("pets answer big").json();
    assert_eq!(answer, json!(["9007199254740993", 5, 0.123_456_789_012_345_66, "\" 9007199254740993"]));
}

#[test]
fn answers_become_results_files_and_errors() {
    let (board, _server) = pets();
    assert_eq!(board.sh("pets answer text").ok(), "héllo");
    assert_eq!(board.sh("pets answer 204").json(), json!({ "status": 204 }));
    let saved = board.sh("pets answer image").json();
    assert_eq!(fs::read(saved["path"].as_str().unwrap()).unwrap(), [0x89, 0xff, 0]);
    board.sh("pets answer 401").fails(4, "switchboard secrets set pets token");
    for (status, code) in [(404, "not_found"), (422, "invalid_arguments"), (429, "rate_limited"), (500, "failed")] {
        let error = board.sh(&format!("pets answer {status} --json")).error();
        assert_eq!(error["code"], code);
        assert_eq!(error["message"], format!("the service answered {status}: because"));
    }
}

#[test]
fn the_operator_names_a_server_that_the_description_leaves_open() {
    let (board, server) = (Board::new(), Server::http(|_: &Seen| reply(204, &[], "")));
    let servers = json!([{ "url": "https://{tenant}.localhost/v2", "variables": { "tenant": { "default": "demo" } } }]);
    let spec = json!({ "openapi": "3.1.0", "servers": servers, "paths": { "/me": { "get": {} } } });
    board.write("crm.json", spec.to_string());
    board.sh("plugin from-openapi crm.json crm").ok();
    board.sh("plugin check crm --strict").ok();
    board.sh("install ./crm --yes").ok();
    board.sh("crm get-me").fails(4, "switchboard config set crm server");
    for base in ["/", "/mounted/v3"] {
        board.run(&["config", "set", "crm", "server", &server.url(base)]).ok();
        board.sh("crm get-me").ok();
    }
    assert_eq!(server.requests(), ["GET /v2/me", "GET /mounted/v3/me"]);
}
