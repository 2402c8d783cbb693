//! The YAML reader never panics, and an edit that succeeds changes its own place and no other.
//!
//! An input is a file. Its last three bytes also choose the place, the operation and the new value.

#![no_main]

use libfuzzer_sys::fuzz_target;
use rightsizer_fuzz::yaml::{self, Key, Place};
use serde_json::{Value, json};

fuzz_target!(|data: &[u8]| {
    let (Ok(text), [.., place, operation, value]) = (str::from_utf8(data), data) else { return };
    let _ = (yaml::helm_values(text), yaml::large_values(text), yaml::values_and_ambiguity(text));
    let (Ok(documents), Ok(scalars)) = (yaml::values(text), yaml::scalars(text)) else { return };
    let Some(scalar) = scalars.get(usize::from(*place) % scalars.len().max(1)) else { return };
    assert!(yaml::line(text, &scalar.place).is_some());

    let new = new_value(*value, &scalar.text);
    if scalar.place.path.iter().any(|key| matches!(key, Key::Embedded(_))) {
        set_in_string(text, documents, &scalar.place, &new);
    } else {
        edit(text, documents, &scalar.place, *operation, new);
    }
});

fn new_value(choice: u8, old: &str) -> Value {
    match choice % 6 {
        0 => json!("768Mi"),
        1 => json!("2"),
        2 => json!({"requests": {"cpu": "250m"}}),
        3 => json!([old, {old: null}]),
        4 => json!(format!("{old}\n{old}")),
        _ => json!(old),
    }
}

/// Makes one edit at or beside `place`, both to the text and to its `documents`, and compares the two.
fn edit(text: &str, mut documents: Vec<Value>, place: &Place, operation: u8, new: Value) {
    let parent = place.parent().unwrap_or_else(|| place.clone());
    let edited = match (operation % 4, at(&mut documents, &parent), place.path.last()) {
        (0, Value::Object(entries), _) => {
            entries.insert("added".to_owned(), new.clone());
            yaml::set(text, &parent.field("added"), &new)
        }
        (0, Value::Array(items), _) => {
            items.push(new.clone());
            yaml::append(text, &parent, &new)
        }
        (1, Value::Object(entries), Some(Key::Field(name))) => {
            entries.shift_remove(name);
            yaml::remove(text, place)
        }
        (1, Value::Array(items), Some(Key::Index(index))) => {
            items.remove(*index);
            yaml::remove(text, place)
        }
        (2, whole, _) => {
            *whole = new.clone();
            yaml::set(text, &parent, &new)
        }
        _ => {
            *at(&mut documents, place) = new.clone();
            yaml::set(text, place, &new)
        }
    };
    if let Ok(edited) = edited {
        assert_eq!(yaml::values(&edited), Ok(documents), "{edited:?}");
    }
}

/// The value arrives inside the string, and nothing outside that string changes.
fn set_in_string(text: &str, mut before: Vec<Value>, place: &Place, new: &Value) {
    let Ok(edited) = yaml::set(text, place, new) else { return };
    let mut after = yaml::values(&edited).expect("an edited file is valid");
    assert_eq!(place.get(&after).as_ref(), Some(new), "{edited:?}");
    at(&mut before, place).take();
    at(&mut after, place).take();
    assert_eq!(after, before, "{edited:?}");
}

/// The value at `place`, or the string that `place` leads into.
fn at<'a>(documents: &'a mut [Value], place: &Place) -> &'a mut Value {
    let mut value = &mut documents[place.document];
    for key in &place.path {
        value = match key {
            Key::Field(name) => value.get_mut(name).expect("`scalars` names only fields that `values` has"),
            Key::Index(index) => &mut value[*index],
            Key::Embedded(_) => break,
        };
    }
    value
}
