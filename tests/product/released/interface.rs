//! Routes, parameters, fields, enum values and flags are only ever added.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fixture::read;
use crate::harness::{Server, panicle, run, text};

/// An OpenAPI document as lines that can be compared. The names of schemas do not show in them.
#[derive(Default)]
struct Api {
    routes: BTreeSet<String>,
    /// Such as `post /api/v1/reports 201 application/json .crashes[].verdict = "known"`.
    offers: BTreeSet<String>,
    /// Each route, with a parameter or a top-level field that a request must have.
    demands: BTreeSet<(String, String)>,
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of an array, or a lone value.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}

/// A schema and all that it refers to or is made of.
fn parts<'a>(document: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str();
    let target = target.map(|target| document.pointer(&target[1..]).unwrap());
    let members = ["allOf", "oneOf", "anyOf"].map(|key| items(&schema[key]));
    let inner = members.into_iter().flatten().chain(target);
    let inner = inner.flat_map(|inner| parts(document, inner));
    inner.chain([schema]).collect()
}

impl Api {
    fn of(document: &Value) -> Self {
        let mut api = Self::default();
        for (path, operations) in entries(&document["paths"]) {
            for (method, operation) in entries(operations) {
                api.add_route(document, format!("{method} {path}"), operation);
            }
        }
        api
    }

    fn add_route(&mut self, document: &Value, route: String, operation: &Value) {
        for parameter in items(&operation["parameters"]) {
            let name = format!("{} {}", text(&parameter["in"]), text(&parameter["name"]));
            self.add_schema(document, format!("{route} {name}"), &parameter["schema"]);
            if parameter["required"] == true {
                self.demands.insert((route.clone(), name));
            }
        }
        for (media_type, body) in entries(&operation["requestBody"]["content"]) {
            let place = format!("{route} request {media_type} ");
            self.add_schema(document, place, &body["schema"]);
            for part in parts(document, &body["schema"]) {
                let fields = items(&part["required"]).iter();
                let demands = fields.map(|field| (route.clone(), field.to_string()));
                self.demands.extend(demands);
            }
        }
        for (status, response) in entries(&operation["responses"]) {
            self.offers.insert(format!("{route} {status}"));
            for (media_type, body) in entries(&response["content"]) {
                let place = format!("{route} {status} {media_type} ");
                self.add_schema(document, place, &body["schema"]);
            }
        }
        self.routes.insert(route);
    }

    fn add_schema(&mut self, document: &Value, place: String, schema: &Value) {
        for part in parts(document, schema) {
            let types = items(&part["type"]).iter().filter(|name| *name != "null");
            let types = types.map(|name| format!("{place}: {name}"));
            let values = items(&part["enum"]).iter();
            let values = values.map(|value| format!("{place} = {value}"));
            self.offers.extend(types.chain(values));
            for (field, schema) in entries(&part["properties"]) {
                self.add_schema(document, format!("{place}.{field}"), schema);
            }
            if let Some(schema) = part.get("items") {
                self.add_schema(document, format!("{place}[]"), schema);
            }
        }
        self.offers.insert(place);
    }
}

#[tokio::test]
async fn the_api_only_grows() {
    let server = Server::start().await;
    let today = Api::of(&server.get_json("/api/v1/openapi.json").await);
    let released = Api::of(&serde_json::from_str(&read("openapi.json")).unwrap());
    let example = r#"post /api/v1/reports 201 application/json .crashes[].verdict = "known""#;
    assert!(released.offers.contains(example));

    let gone: Vec<_> = released.offers.difference(&today.offers).collect();
    assert!(gone.is_empty(), "the API no longer has {gone:#?}");
    let demanded: Vec<_> = (today.demands.difference(&released.demands))
        .filter(|(route, _)| released.routes.contains(route))
        .collect();
    assert!(demanded.is_empty(), "requests now need {demanded:#?}");
}

#[tokio::test]
async fn every_command_keeps_its_flags_and_variables() {
    for line in read("flags.txt").lines() {
        let (command, names) = line.split_once(": ").unwrap();
        let help = run(panicle().args(command.split(' ').skip(1)).arg("--help")).await;
        assert_eq!(help.code, Some(0), "{help:?}");
        let is_in_name = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        let words: BTreeSet<_> = help.stdout.split(|it| !is_in_name(it)).collect();
        for name in names.split(' ') {
            assert!(words.contains(name), "`{command}` has lost {name}");
        }
    }
}
