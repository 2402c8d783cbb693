//! Quantities never panic, their canonical form is exact, and their arithmetic keeps its laws.
//!
//! An input is two quantities with a space between them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use rightsizer_fuzz::model::{Quantity, Resource};

fuzz_target!(|data: &[u8]| {
    let Some((a, b)) = str::from_utf8(data).ok().and_then(|text| text.split_once(' ')) else { return };
    let (Ok(a), Ok(b)) = (a.parse::<Quantity>(), b.trim_end().parse::<Quantity>()) else { return };

    let scaled = a.scale(b.nanos(), Quantity::units(1).nanos());
    for amount in [a, b, a + b, a - b, scaled, a.scale(a.nanos(), b.nanos())] {
        for resource in Resource::ALL {
            assert_eq!(amount.canonical(resource).parse(), Ok(amount));
        }
    }

    let is_exact = |amount: Quantity| amount.nanos().abs() < Quantity::MAX.nanos();
    assert_eq!(a + b, b + a);
    assert_eq!(a.times(2), a + a);
    if is_exact(a + b) {
        assert_eq!(a + b - b, a);
    }
    if b > Quantity::ZERO {
        assert_eq!(a.scale(b.nanos(), b.nanos()), a);
        let (down, up) = (a.round_down_to(b), a.round_up_to(b));
        assert!(down <= a && a <= up && up - down <= b);
        for rounded in [down, up].into_iter().filter(|rounded| is_exact(*rounded)) {
            assert_eq!(rounded.nanos() % b.nanos(), 0);
        }
    }
});
