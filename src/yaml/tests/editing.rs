use serde_json::{Value, json};

use super::at;
use crate::yaml::{Place, append, remove, set, set_all};

/// Checks an edit, and the same edit with CRLF, with a BOM and with no final newline.
#[track_caller]
fn check(before: &str, edit: impl Fn(&str) -> String, after: &str) {
    assert_eq!(edit(before), after);
    if before.contains('\n') {
        assert_eq!(edit(&before.replace('\n', "\r\n")), after.replace('\n', "\r\n"));
    }
    assert_eq!(edit(&format!("\u{feff}{before}")), format!("\u{feff}{after}"));
    if !before.is_empty() && !after.contains('|') {
        assert_eq!(edit(before.trim_end()), after.trim_end());
    }
}

#[track_caller]
fn sets(before: &str, path: &str, value: impl Into<Value> + Clone, after: &str) {
    check(before, |text| set(text, &at(path), &value.clone().into()).unwrap(), after);
}

#[track_caller]
fn appends(before: &str, path: &str, after: &str) {
    check(before, |text| append(text, &at(path), &json!("r.yaml")).unwrap(), after);
}

#[track_caller]
fn removes(before: &str, path: &str, after: &str) {
    check(before, |text| remove(text, &at(path)).unwrap(), after);
}

#[test]
fn a_scalar_keeps_its_quotes_spacing_and_comment() {
    sets("é: ü\ncpu:   100m  # why\n", "cpu", "250m", "é: ü\ncpu:   250m  # why\n");
    sets("cpu: '100m'\n", "cpu", "2", "cpu: '2'\n");
    sets("cpu: \"1\"\n", "cpu", "250m", "cpu: \"250m\"\n");
    sets("cpu: 1\n", "cpu", "2", "cpu: \"2\"\n");
    sets("cpu: !!int 1\n", "cpu", "5m", "cpu: 5m\n");
    sets("cpu:\n  1\n", "cpu", "5m", "cpu:\n  5m\n");
    sets("cpu: # none\nb: 1\n", "cpu", "5m", "cpu: 5m # none\nb: 1\n");
    sets("cpu: 0x10\n", "cpu", 16, "cpu: 0x10\n");
}

#[test]
fn new_keys_follow_the_indent_of_the_file() {
    sets("a:\n    b: 1 # one\n# end\n", "a.c.d", "x", "a:\n    b: 1 # one\n    c:\n        d: x\n# end\n");
    sets("- name: a\n- name: b\n", "0.r.cpu", "5m", "- name: a\n  r:\n    cpu: 5m\n- name: b\n");
    sets("a:\n- x\n", "b", json!([{"c": 1, "d": 2}]), "a:\n- x\nb:\n- c: 1\n  d: 2\n");
    sets("-\n- x\n", "0.a", 1, "- a: 1\n- x\n");
}

#[test]
fn an_empty_value_becomes_a_block() {
    let after = "resources:\n  requests:\n    cpu: 5m\n  # limits:\n  #   cpu: 100m\n\nb: {}\n";
    for empty in [" {}", "", " ~", " null"] {
        let before = format!("resources:{empty}\n  # limits:\n  #   cpu: 100m\n\nb: {{}}\n");
        sets(&before, "resources.requests.cpu", "5m", after);
    }
}

#[test]
fn an_empty_file_can_be_set() {
    sets("", "a.b", 1, "a:\n  b: 1\n");
    sets("# prod\n", "a", 1, "# prod\na: 1\n");
    sets("---\n# prod\n", "a", 1, "---\n# prod\na: 1\n");
    sets("# prod\n{}\n", "a", 1, "# prod\na: 1\n");
    assert_eq!(set("---\n---\nb: 1\n", &at("a"), &json!(1)).unwrap(), "---\na: 1\n---\nb: 1\n");
    assert_eq!(set("b: 1\n", &Place::root(1), &json!({"a": 1})).unwrap(), "b: 1\n---\na: 1\n");
}

#[test]
fn lists_are_appended_to_in_their_style() {
    appends("t: []  # none yet\nb: 1\n", "t", "t:  # none yet\n  - r.yaml\nb: 1\n");
    appends("r:\n- a\n", "t", "r:\n- a\nt:\n- r.yaml\n");
    appends("t:\n    - a # first\n# images\ni: 1\n", "t", "t:\n    - a # first\n    - r.yaml\n# images\ni: 1\n");
    appends("t: [a, b]\n", "t", "t: [a, b, r.yaml]\n");
    appends("t: [\n  a, # first\n]\n", "t", "t: [\n  a, # first\n  r.yaml,\n]\n");
    appends("t: [\n  a # first\n]\n", "t", "t: [\n  a, # first\n  r.yaml\n]\n");
}

#[test]
fn a_commented_out_item_stays_with_its_list() {
    for comment in ["  # - b\n", "#  - b\n", "# - path: b\n#   target: c\n", "\n  # later\n  #- b\n"] {
        let before = format!("r:\n  - a\n{comment}");
        appends(&before, "t", &format!("{before}t:\n  - r.yaml\n"));
    }
    appends("r:\n- a\n# - b\n# images\n", "t", "r:\n- a\n# - b\nt:\n- r.yaml\n# images\n");
}

#[test]
fn flow_stays_flow_and_json_stays_json() {
    sets("r: {cpu: 1, memory: 1Gi}\n", "r.cpu", "5m", "r: {cpu: 5m, memory: 1Gi}\n");
    sets("r: { a: {} }\n", "r.a.b.c", "2", "r: { a: {b: {c: \"2\"}} }\n");
    sets("r: {a, b: }\n", "r.a", 1, "r: {a: 1, b: }\n");
    sets("r: [a: 1]\n", "r.0.b", 2, "r: [{a: 1, b: 2}]\n");
    sets("{\"cpu\": 1}\n", "cpu", "5m", "{\"cpu\": \"5m\"}\n");
    sets("{\n  \"a\": 1\n}\n", "b.c", "x", "{\n  \"a\": 1,\n  \"b\": {\n    \"c\": \"x\"\n  }\n}\n");
    sets("{\n  \"a\": {}\n}\n", "a.c", "x", "{\n  \"a\": {\n    \"c\": \"x\"\n  }\n}\n");
    sets("a:\n  b: {\n  c: 1\n  }\n", "a.b.c", 2, "a:\n  b: {\n  c: 2\n  }\n");
}

#[test]
fn members_are_removed_with_their_lines() {
    removes("a: 1\n# about b\nb: 2\n", "a", "# about b\nb: 2\n");
    removes("a: 1\nb:\n  c: 1 # x\nd: 2\n", "b", "a: 1\nd: 2\n");
    removes("a: 1\nb: 2\n", "b", "a: 1\n");
    removes("- a: 1\n  b: 2\n", "0.a", "- b: 2\n");
    removes("t:\n- a\n- b\n- c\n", "t.1", "t:\n- a\n- c\n");
    removes("t: # list\n- a\nb: 1\n", "t.0", "t: [] # list\nb: 1\n");
    removes("t: [a, b, c]\n", "t.0", "t: [b, c]\n");
    removes("t: {a: 1, b: 2}\n", "t.b", "t: {a: 1}\n");
    removes("a: 1\nb: 2\na: 3\n", "a", "b: 2\n");
    removes("a: 1\n", "b.c", "a: 1\n");
}

#[test]
fn strings_that_hold_yaml_are_edited_inside() {
    sets("p: |- # x\n    a: 1 # y\n\n    b: 2\nq: 1\n", "p.>.b", 3, "p: |- # x\n    a: 1 # y\n\n    b: 3\nq: 1\n");
    sets("p: |\n  a:\n    b: 1\nq: 1\n", "p.>.a.c", 2, "p: |\n  a:\n    b: 1\n    c: 2\nq: 1\n");
    sets("p: >-\n  [{\"v\": 1,\n  \"w\": 2}]\n", "p.>.0.w", "x", "p: >-\n  [{\"v\": 1,\n  \"w\": \"x\"}]\n");
    sets("p: '{\"it''s\": \"1\"}'\n", "p.>.it's", "2", "p: '{\"it''s\": \"2\"}'\n");
    sets("p: \"\\u00e9: 1\\nb: 2\\n\"\n", "p.>.c", "3", "p: \"\\u00e9: 1\\nb: 2\\nc: \\\"3\\\"\\n\"\n");
    sets("p: |\n  q: |\n    a: 1\n", "p.>.q.>.a", 2, "p: |\n  q: |\n    a: 2\n");
    sets("a: 1\n", "p.>.b.c", 2, "a: 1\np: |\n  b:\n    c: 2\n");
    removes("p: |\n  a: 1\n  b: 2\nq: 1\n", "p.>.b", "p: |\n  a: 1\nq: 1\n");
}

#[test]
fn block_scalars_keep_their_line_breaks() {
    sets("a: |+\n  x\n\n", "b", 1, "a: |+\n  x\n\nb: 1\n");
    sets("a: |\n  x\n\n", "b", 1, "a: |\n  x\nb: 1\n\n");
    assert_eq!(set("a: |\n  x", &at("b"), &json!(1)).unwrap(), "a: |-\n  x\nb: 1");
    assert_eq!(remove("a: |\n  x\nb: 1", &at("b")).unwrap(), "a: |\n  x\n");
}

#[test]
fn an_alias_is_split_where_it_is_used() {
    let before = "a: &r\n  cpu: 1\n  on: yes\nb: *r # same\nc: *r\n";
    sets(before, "b.cpu", 2, "a: &r\n  cpu: 1\n  on: yes\nb: # same\n  cpu: 2\n  on: yes\nc: *r\n");
    sets("a: &c 1\nb: *c\n", "b", 2, "a: &c 1\nb: 2\n");
}

#[test]
fn an_edit_at_an_anchor_leaves_its_aliases_the_old_value() {
    sets("a: &r\n  cpu: 1\nb: *r\n", "a.cpu", 2, "a: &r\n  cpu: 2\nb:\n  cpu: 1\n");
    sets("a: &r\n  cpu: 1\nb: *r\nc: *r\n", "a.cpu", 2, "a:\n  cpu: 2\nb: &r\n  cpu: 1\nc: *r\n");
    sets("- &r {cpu: 1}\n- *r\n- *r\n", "0.cpu", 2, "- {cpu: 2}\n- &r\n  cpu: 1\n- *r\n");
    sets("a: &r\n  p: 1\n  q: 1\nb:\n  <<: *r\n", "a.p", 2, "a: &r\n  p: 2\n  q: 1\nb:\n  <<: *r\n  p: 1\n");
    sets("a: &r\n  p: 1\nb:\n  <<: *r\n  z: 1\n", "a.q", 2, "a: &r\n  p: 1\n  q: 2\nb:\n  z: 1\n  p: 1\n");
    removes("a: &r 1\nb: *r\nc: *r\n", "a", "b: &r 1\nc: *r\n");
}

#[test]
fn an_alias_stays_wherever_its_anchor_stands() {
    for rest in [
        "a:\n  &n shop: {}\nb: *n\nc: [*n]\n",
        "a: {&n shop: *n}\n*n : 1\n",
        "a:\n  <<: &m {p: &n 1}\nb: *n\nc:\n  <<: *m\n",
        "a: &n 1\na: 2\nb: *n\n",
    ] {
        sets(&format!("cpu: 1\n{rest}"), "cpu", 2, &format!("cpu: 2\n{rest}"));
    }
    removes("&n a: 1\nb: *n\n", "a", "b: a\n");
}

#[test]
fn a_merged_key_is_overridden_whole() {
    let base = "base: &b\n  r:\n    cpu: 1\n    memory: 1Gi\n  z: 1\nweb:\n";
    let before = format!("{base}  <<: *b\n");
    sets(&before, "web.r.cpu", 2, &format!("{before}  r:\n    cpu: 2\n    memory: 1Gi\n"));
    removes(&before, "web.r", &format!("{base}  z: 1\n"));
}

#[test]
fn many_values_are_set_at_once() {
    let settings =
        [("a.x", 2), ("b.x", 2), ("c.x", 3), ("p.>.x", 4), ("p.>.z", 5)].map(|(path, n)| (at(path), json!(n)));
    let after = set_all("a: &r {x: 1}\nb: *r\nc: *r\np: |\n  x: 1\n  z: 1\n", &settings).unwrap();
    assert_eq!(after, "a: &r {x: 2}\nb: *r\nc:\n  x: 3\np: |\n  x: 4\n  z: 5\n");
}

#[test]
fn a_path_through_the_wrong_type_is_an_error() {
    let error = set("x: 1\na: text\n", &at("a.b"), &json!(1)).unwrap_err();
    assert_eq!(error.to_string(), "line 2: cannot edit `a.b`: a mapping was expected on the way to it");
    assert!(append("a: {b: 1}\n", &at("a"), &json!(1)).is_err());
    assert!(set("a: [1]\n", &at("a.2"), &json!(1)).is_err());
}
