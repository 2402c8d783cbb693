use serde_json::{Value, json};

use super::at;
use crate::yaml::limits::{MAX_BYTES, MAX_DEPTH, MAX_TOKENS};
use crate::yaml::{Place, emit, helm_values, large_values, line, scalars, spans, values};

/// Reads one document, and checks that the editor's tree agrees.
#[track_caller]
fn one(text: &str) -> Value {
    let read = values(text).unwrap();
    let (file, _) = spans::parse(text).unwrap();
    assert_eq!(read, file.documents.iter().map(|document| document.node.value()).collect::<Vec<_>>());
    assert_eq!(read.len(), 1);
    read[0].clone()
}

#[test]
fn files_as_people_save_them() {
    for text in [
        "\u{feff}a: 1\nb: [x]\n",
        "a: 1\r\nb:\r\n- x\r\n",
        "a: 1\rb:\r- x\r",
        "# größe\na: 1\nb:\n     -   x",
        "%YAML 1.1\n---\na: 1\nb: [x]\n...\n",
        "{\n\t\"a\": 1,\n\t\"b\":[\"x\"]\n}",
        "a:\t1\nb:\t[x]\t# tabs\n",
        "a: 1\nb: [\nx,\n]\n",
        "a: 1\nb: [\n\t\"x\"\n]# close\n",
    ] {
        assert_eq!(one(text), json!({"a": 1, "b": ["x"]}), "{text:?}");
    }
}

#[test]
fn empty_documents_keep_their_index() {
    assert_eq!(values("---\n---\na: 1\n---\n# none\n").unwrap(), [json!(null), json!({"a": 1}), json!(null)]);
    assert!(values("# nothing\n").unwrap().is_empty());
}

#[test]
fn continuation_lines_need_no_indent() {
    let text = "a:\n  script: |\n    echo \"[\n    x:\ty\n  note: it's\n    [plain\n  b: \"one\n  two\"\n  c: {d: 'x\ny',\n e: [1,\n2]}\n";
    let expected =
        json!({"script": "echo \"[\nx:\ty\n", "note": "it's [plain", "b": "one two", "c": {"d": "x y", "e": [1, 2]}});
    assert_eq!(one(text)["a"], expected);
}

#[test]
fn a_block_scalar_gains_no_newline_at_the_end_of_the_file() {
    assert_eq!(one("a: |\n  x"), json!({"a": "x"}));
    assert_eq!(one("a: |\n  x\nb:\n  x"), json!({"a": "x\n", "b": "x"}));
    assert_eq!(one("a: |\n  x\n# x"), json!({"a": "x\n"}));
}

#[test]
fn numbers_are_read_as_go_reads_them() {
    let read =
        one("[0644, 0o17, 0x1F, 0b11, 1_000, +5, -7, 1e3, .5, 08, 1.2.3, 100m, 12:30, .inf, -inf, '1', !!str 2]");
    let expected =
        json!([420, 15, 31, 3, 1000, 5, -7, 1000.0, 0.5, 8.0, "1.2.3", "100m", "12:30", ".inf", "-inf", "1", "2"]);
    assert_eq!(read, expected);
}

#[test]
fn keys_become_strings_and_the_last_duplicate_wins() {
    assert_eq!(one("80: a\ntrue: b\nc: 1\nc: 2\n"), json!({"80": "a", "true": "b", "c": 2}));
    assert!(values("a: {{ .Values.x }}\n").unwrap_err().message.contains("template"));
}

#[test]
fn merge_keys_chain() {
    let read = one("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, w: 4}]}\nd: {'<<': 1}\n");
    assert_eq!(read["c"], json!({"x": 1, "y": 2, "z": 3, "w": 4}));
    assert_eq!(read["d"], json!({"<<": 1}));
}

#[test]
fn helm_has_its_own_booleans_and_merge_order() {
    let text = "a: &a {x: 1}\nb: {x: 2, <<: *a}\nc: yes\nd: 'no'\n";
    assert_eq!(one(text), json!({"a": {"x": 1}, "b": {"x": 2}, "c": "yes", "d": "no"}));
    assert_eq!(helm_values(text).unwrap(), json!({"a": {"x": 1}, "b": {"x": 1}, "c": true, "d": "no"}));
    assert_eq!(helm_values("# none\n").unwrap(), json!({}));
    assert!(helm_values("- a\n").is_err());
}

#[test]
fn errors_have_a_line_and_no_content() {
    for (text, line) in [("a: 1\nsecret: [\n", 3), ("a: 1\nb: *secret\n", 2), ("a: 1\n\0secret", 2), ("a: &s [*s]", 1)]
    {
        let error = values(text).unwrap_err();
        assert_eq!((error.line, error.is_limit()), (line, false), "{error}");
        assert!(!error.message.contains("secret"));
    }
}

#[test]
fn each_limit_is_named() {
    let deep_bomb: String = (1..10).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    let tower: String = (1..=MAX_DEPTH).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, name) in [
        (format!("a0: &a0 x\n{deep_bomb}"), "alias expansion"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(1000)), "alias expansion"),
        (format!("a0: &a0 x\n{tower}"), "nesting"),
        ("[".repeat(50_000), "nesting"),
        ("- ".repeat(50_000), "nesting"),
        (" ".repeat(MAX_BYTES + 1), "32 MiB"),
        (",".repeat(MAX_TOKENS + 1), "words"),
    ] {
        let error = values(&text).unwrap_err();
        assert!(error.is_limit() && error.message.contains(name), "{name}: {error}");
    }
}

#[test]
fn large_values_reads_json_and_yaml() {
    assert_eq!(large_values("\u{feff}{\"a\": \"\\ud83d\\ude00\"}").unwrap(), [json!({"a": "😀"})]);
    assert_eq!(large_values("a: 1\n---\n{b: 2}").unwrap(), [json!({"a": 1}), json!({"b": 2})]);
}

const NESTED: &str = "\
base: &base
  cpu: 0.50
web:
  <<: *base
patch: |
  # größe

  - op: add
    value: {memory: 1Gi}
json: '{\"cpu\":
  \"2\"}'
";

#[test]
fn scalars_are_seen_through_anchors_and_strings() {
    let found = scalars(NESTED).unwrap();
    let find = |path| found.iter().find(|found| found.place == at(path)).map(|found| (found.line, &*found.text));
    assert_eq!(find("web.cpu"), Some((2, "0.50")));
    assert_eq!(find("patch.>.0.value.memory"), Some((9, "1Gi")));
    assert_eq!(find("json.>.cpu"), Some((11, "2")));
    for scalar in &found {
        assert_eq!(line(NESTED, &scalar.place), Some(scalar.line));
    }
}

#[test]
fn a_missing_value_is_at_its_nearest_ancestor() {
    assert_eq!(line(NESTED, &at("web.resources.cpu")), Some(3));
    assert_eq!(line(NESTED, &at("patch.>.0.path")), Some(8));
    assert_eq!(line(NESTED, &Place::root(1)), None);
}

#[test]
fn emits_block_style_and_quotes_what_would_be_misread() {
    let value = json!({"a": [{"cpu": "2", "memory": "1Gi"}, ["on", "12:30", "2024-01-02"]], "b": {}, "c": "x: 1\ny\n"});
    let expected = "a:\n  - cpu: \"2\"\n    memory: 1Gi\n  - - \"on\"\n    - \"12:30\"\n    - \"2024-01-02\"\nb: {}\nc: |\n  x: 1\n  y\n";
    assert_eq!(emit(&value), expected);
}

#[test]
fn a_no_break_space_is_named() {
    let error = values("a:\n  b:\u{a0}1\n  c: 2\n").unwrap_err();
    assert!(error.message.ends_with("replace the no-break space in line 2"), "{error}");
}
