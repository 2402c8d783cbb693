//! Markers never panic, and whatever is decoded comes back the same from a commit and from a body.
//!
//! An input is tried as a body, as an encoded marker, and as the JSON inside one.

#![no_main]

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use libfuzzer_sys::fuzz_target;
use rightsizer_fuzz::marker::Marker;

fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let wrapped = format!("v1 {}", BASE64_STANDARD.encode(data));
    for decoded in [Marker::in_body(&text), Marker::decode(&text), Marker::decode(&wrapped)] {
        if let Ok(Some(marker)) = decoded {
            round_trip(&marker, &text);
        }
    }
});

fn round_trip(marker: &Marker, text: &str) {
    assert_eq!(Marker::decode(&marker.encode()), Ok(Some(marker.clone())));

    let body = marker.stamp(text);
    let in_body = Marker::in_body(&body).expect("it is of this version").expect("the body starts with a marker");
    // One that is too long for a body goes in without its values.
    assert!(in_body == *marker || in_body.is_empty());
    assert_eq!(in_body.progress, marker.progress);
    assert_eq!(Marker::strip(&body), Marker::strip(text).trim_start_matches(['\r', '\n']));
}
