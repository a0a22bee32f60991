//! Batches of shipped logs to streams of lines.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::formats::logs::protobuf::{bytes_field, number_field};
use crate::formats::logs::{Stream, read_otlp_json, read_otlp_protobuf, shipper};
use crate::formats::read;

/// Its service, release, labels and text.
fn summary(stream: &Stream) -> String {
    let origin = &stream.origin;
    let names = [&origin.service, &origin.release]
        .into_iter()
        .flatten()
        .cloned();
    let labels = origin
        .labels
        .facets()
        .map(|(key, value)| format!("{key}={value}"));
    format!(
        "{}: {}",
        Vec::from_iter(names.chain(labels)).join(" "),
        stream.lines.text
    )
}

fn summaries(body: &str) -> Vec<String> {
    shipper::read(body).unwrap().iter().map(summary).collect()
}

#[test]
fn every_framing_gives_the_same_lines() {
    let records = [
        json!({"log": "a \"b\"\n"}),
        json!({"log": ""}),
        json!({"message": "\tc"}),
    ];
    let compact = records.each_ref().map(|it| it.to_string());
    let pretty = records.each_ref().map(|it| format!("{it:#}"));
    for body in [
        json!(records).to_string(),
        format!(" {:#}\n", json!(records)),
        compact.join("\n"),
        compact.join("\r\n") + "\r\n",
        compact.concat(),
        pretty.join("\n"),
        json!(["a \"b\"", "", "\tc"]).to_string(),
        "a \"b\"\r\n\n\tc\0".to_owned(),
        format!("{}\n\n\tc\n", compact[0]),
    ] {
        assert_eq!(summaries(&body), [": a \"b\"\n\n\tc\n"], "{body}");
    }
    assert_eq!(
        summaries("{\"log\": \"cut\n[signal SIGSEGV]\n"),
        [": {\"log\": \"cut\n[signal SIGSEGV]\n"]
    );
    assert!(
        shipper::read(r#"[{"log": "cut"#)
            .unwrap_err()
            .to_string()
            .contains("breaks off")
    );
    assert!(
        shipper::read(&"\n".repeat(1_000_001))
            .unwrap_err()
            .to_string()
            .contains("at most")
    );
}

#[test]
fn each_shippers_fields_name_the_stream() {
    let fluent_bit = |stream: &str, log: &str, part: &str| {
        json!({"date": 1_769_851_800.25, "stream": stream, "_p": part, "log": log, "kubernetes": {
            "pod_name": "shop-1", "namespace_name": "retail", "container_name": "app",
            "container_image": "registry.example:5000/shop:1.4.2", "labels": {"app": "shop", "env": "prod"},
        }})
    };
    let vector = json!({"timestamp": "2026-01-31T09:30:00Z", "message": "d", "kubernetes": {
        "pod_name": "till-1", "pod_annotations": {"built-from": "cmd/till/main.go:1\nby the release job"},
        "container_image": "till:latest", "pod_labels": {"app.kubernetes.io/name": "till"},
    }});
    let syslog = json!({"PROGRAM": "scale", "HOST": "box", "PID": "7", "MESSAGE": "e", "tags": {"zone": "b"}});
    let batch = json!([
        fluent_bit("stderr", "a", "P"),
        fluent_bit("stdout", "c", "F"),
        fluent_bit("stderr", "b", "F"),
        vector,
        syslog
    ]);
    let shop = "shop 1.4.2 environment=prod host=shop-1 tag.container=app tag.namespace=retail";
    assert_eq!(
        summaries(&batch.to_string()),
        [
            &format!("{shop}: ab\n"),
            &format!("{shop}: c\n"),
            "till host=till-1: d\n",
            "scale host=box tag.zone=b: e\n"
        ]
    );
    assert_eq!(
        shipper::read(&batch.to_string()).unwrap()[0].lines.times,
        [1_769_851_800_250_000_000]
    );
}

const STACK: &str = "goroutine 9 [running]:\nmain.guard.func1()\n\t/src/main.go:5 +0x1d\npanic({0x1, 0x2})\n\t/go/src/runtime/panic.go:860 +0x13a\nmain.ship()\n\t/src/main.go:12 +0x1d\nmain.main()\n\t/src/main.go:7 +0x25\n";

#[test]
fn a_stack_in_another_field_is_read_with_its_record() {
    let record =
        json!({"level": "ERROR", "msg": "panic recovered", "error": "no stock", "stack": STACK});
    let streams = shipper::read(&record.to_string()).unwrap();
    let crash = read(&streams[0].lines.text).crashes.remove(0);
    assert_eq!(
        (crash.message.as_deref(), crash.frames.len()),
        (Some("no stock"), 4)
    );
}

#[test]
fn otlp_reads_alike_in_both_encodings() {
    let resource = [
        ("service.name", "shop"),
        ("service.version", "1.4.2"),
        ("deployment.environment", "prod"),
        ("host.name", "box"),
    ];
    let exception = [
        ("exception.message", "no stock"),
        ("exception.stacktrace", STACK),
    ];
    let in_json = |pairs: &[(&str, &str)]| {
        Vec::from_iter(
            pairs
                .iter()
                .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})),
        )
    };
    let json = json!({"resourceLogs": [{"resource": {"attributes": in_json(&resource)}, "scopeLogs": [{"logRecords": [
        {"timeUnixNano": "1769851800250000000", "body": {"stringValue": "request failed"}, "attributes": in_json(&exception), "unknown": [1]},
        {"observedTimeUnixNano": 1_769_851_801_250_000_000_u64, "body": {"kvlistValue": {"values": in_json(&[("log", "next")])}}},
    ]}]}]});

    let string = |text: &str| bytes_field(1, text.as_bytes());
    let in_protobuf = |field, pairs: &[(&str, &str)]| {
        Vec::from_iter(pairs.iter().flat_map(|(key, value)| {
            bytes_field(
                field,
                &[string(key), bytes_field(2, &string(value))].concat(),
            )
        }))
    };
    let time = |field: u8, time: u64| [&[field << 3 | 1][..], &time.to_le_bytes()].concat();
    let records = [
        [
            time(1, 1_769_851_800_250_000_000),
            bytes_field(5, &string("request failed")),
            in_protobuf(6, &exception),
        ],
        [
            time(11, 1_769_851_801_250_000_000),
            bytes_field(5, &bytes_field(6, &in_protobuf(1, &[("log", "next")]))),
            number_field(2, 9),
        ],
    ];
    let scope = records
        .map(|record| bytes_field(2, &record.concat()))
        .concat();
    let protobuf = bytes_field(
        1,
        &[
            bytes_field(1, &in_protobuf(1, &resource)),
            bytes_field(2, &scope),
        ]
        .concat(),
    );

    for streams in [
        read_otlp_json(&json.to_string()),
        read_otlp_protobuf(&protobuf),
    ] {
        let stream = streams.unwrap().remove(0);
        let expected = format!(
            "shop 1.4.2 environment=prod host=box: request failed\npanic recovered: no stock\n{STACK}next\n"
        );
        assert_eq!(summary(&stream), expected);
        let ends = [stream.lines.times[0], *stream.lines.times.last().unwrap()];
        assert_eq!(ends, [1_769_851_800_250_000_000, 1_769_851_801_250_000_000]);
    }
    assert!(read_otlp_protobuf(&protobuf[..protobuf.len() - 1]).is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_body_gives_a_time_for_each_line_or_an_error(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "{", "}", "[", "]", "\"log\":", "\"_p\":\"P\",", "\"\"", "\"a\\nb\"", "\"\\ud800\"", ",", "\n", "\r", "\0", "é",
            "{\"log\":\"\",\"_p\":\"P\"}", "{\"log\":\"x\",\"_p\":\"P\"}", "{\"time\":9223372036854775807}", "\x0a\x02", "\x12\x00",
        ]), 0..12),
    ) {
        let body = pieces.concat();
        let read = [shipper::read(&body), read_otlp_json(&body), read_otlp_protobuf(body.as_bytes())];
        for stream in read.into_iter().flatten().flatten() {
            prop_assert_eq!(stream.lines.text.split_inclusive('\n').count(), stream.lines.times.len());
        }
    }
}
