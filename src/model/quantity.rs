//! Kubernetes quantities, exact and compared by value.

use std::iter::Sum;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde_json::Value;

use super::Resource;

const UNIT: i128 = 1_000_000_000;
const MILLI: i128 = UNIT / 1000;
/// Kubernetes defines no quantity above 2^63-1 units. Arithmetic saturates there.
const CEILING: i128 = i64::MAX as i128 * UNIT;

/// An amount of CPU or memory, in billionths of a core or of a byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a Kubernetes quantity; write CPU like 250m or 2, and memory like 512Mi or 2Gi")]
pub struct BadQuantity(pub String);

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const MAX: Self = Self(CEILING);

    pub fn from_nanos(nanos: i128) -> Self {
        Self(nanos.clamp(-CEILING, CEILING))
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis as i128 * MILLI)
    }

    /// Whole cores or bytes.
    pub const fn units(units: i64) -> Self {
        Self(units as i128 * UNIT)
    }

    pub const fn mebibytes(mebibytes: i32) -> Self {
        Self(((mebibytes as i128) << 20) * UNIT)
    }

    pub fn nanos(self) -> i128 {
        self.0
    }

    /// Cores or bytes, for display and for ratios. Not exact.
    pub fn as_f64(self) -> f64 {
        self.0 as f64 / UNIT as f64
    }

    /// Reads a YAML or JSON string or number.
    pub fn from_value(value: &Value) -> Result<Self, BadQuantity> {
        match value {
            Value::String(text) => text.trim().parse(),
            other => other.to_string().parse(),
        }
    }

    /// `self × numerator ÷ denominator`, rounded up. Saturates, also when the denominator is zero.
    pub fn scale(self, numerator: i128, denominator: i128) -> Self {
        if denominator == 0 {
            return Self::MAX;
        }
        let common = gcd(numerator, denominator);
        let (numerator, denominator) = (numerator / common, denominator / common);
        Self::from_nanos(match self.0.checked_mul(numerator) {
            Some(product) => div_ceil(product, denominator),
            // Only amounts that no machine has get here, and the cast saturates.
            None => (self.0 as f64 * numerator as f64 / denominator as f64).ceil() as i128,
        })
    }

    pub fn times(self, count: u32) -> Self {
        self.scale(count.into(), 1)
    }

    pub fn round_up_to(self, step: Self) -> Self {
        if step.0 <= 0 { self } else { Self::from_nanos(div_ceil(self.0, step.0) * step.0) }
    }

    pub fn round_down_to(self, step: Self) -> Self {
        if step.0 <= 0 { self } else { Self::from_nanos(self.0.div_euclid(step.0) * step.0) }
    }

    /// The spelling that is written to git: CPU in cores or `m`, memory in `Gi` or `Mi`.
    /// An amount that those cannot hold exactly gets the largest suffix that can.
    pub fn canonical(self, resource: Resource) -> String {
        const MEMORY: [(&str, i128); 6] = [
            ("Gi", UNIT << 30),
            ("Mi", UNIT << 20),
            ("G", UNIT * 1_000_000_000),
            ("M", UNIT * 1_000_000),
            ("Ki", UNIT << 10),
            ("k", UNIT * 1000),
        ];
        const SMALL: [(&str, i128); 3] = [("", UNIT), ("m", MILLI), ("u", 1000)];
        let large: &[(&str, i128)] = if resource == Resource::Memory && self.0 != 0 { &MEMORY } else { &[] };
        let (suffix, size) = large.iter().chain(&SMALL).find(|(_, size)| self.0 % size == 0).unwrap_or(&("n", 1));
        format!("{}{suffix}", self.0 / size)
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    i128::try_from(a).unwrap_or(1)
}

fn div_ceil(dividend: i128, divisor: i128) -> i128 {
    let inexact = dividend.wrapping_rem(divisor) != 0;
    dividend.saturating_div(divisor) + i128::from(inexact && (dividend < 0) == (divisor < 0))
}

/// A suffix as powers of ten and of two.
fn exponents(suffix: &str) -> Option<(i64, u32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(name, _)| **name == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().zip(-3..).find(|(name, _)| **name == suffix);
    match (binary, decimal) {
        (Some((_, power)), _) => Some((0, 10 * power)),
        (_, Some((_, power))) => Some((3 * power, 0)),
        _ => Some((suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(), 0)),
    }
}

/// `digits × 2^twos × 10^tens`, rounded up. It works on decimal digits, so that no length overflows.
fn magnitude(digits: impl DoubleEndedIterator<Item = u8>, twos: u32, tens: i64) -> i128 {
    let mut carry: u128 = 0;
    let mut lowest_first: Vec<u128> = Vec::new();
    for digit in digits.rev() {
        carry += u128::from(digit - b'0') << twos;
        lowest_first.push(carry % 10);
        carry /= 10;
    }
    while carry > 0 {
        lowest_first.push(carry % 10);
        carry /= 10;
    }
    let cut = usize::try_from(-tens).unwrap_or(0).min(lowest_first.len());
    let (dropped, kept) = lowest_first.split_at(cut);
    let whole = kept.iter().rev().fold(0_i128, |sum, &digit| sum.saturating_mul(10).saturating_add(digit as i128));
    let shifted = whole.saturating_mul(10_i128.saturating_pow(tens.clamp(0, 40) as u32));
    shifted.saturating_add(dropped.iter().any(|&digit| digit != 0).into())
}

impl FromStr for Quantity {
    type Err = BadQuantity;

    fn from_str(text: &str) -> Result<Self, BadQuantity> {
        let bad = || BadQuantity(text.chars().take(40).collect());
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(bad());
        }
        let (tens, twos) = exponents(suffix).ok_or_else(bad)?;
        let nanos = magnitude(whole.bytes().chain(fraction.bytes()), twos, tens + 9 - fraction.len() as i64);
        Ok(Self::from_nanos(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_nanos(self.0 + other.0)
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_nanos(self.0 - other.0)
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn q(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        let pairs = [
            ("262144k", "250Mi"),
            ("1288490188800m", "1.2Gi"),
            ("1e3", "1k"),
            ("1E3", "1000"),
            (".5", "500m"),
            ("5.", "+5"),
            ("0.0000000001", "1n"),
            ("1e-2000000000", "1n"),
            ("0e99", "0"),
        ];
        for (a, b) in pairs {
            assert_eq!(q(a), q(b), "{a} and {b}");
        }
        assert_eq!(q("1.5Gi"), Quantity::units(1_610_612_736));
        assert_eq!(q("-1m"), Quantity::millis(-1));
    }

    #[test]
    fn refuses_what_kubernetes_refuses() {
        for text in ["", "1K", "1mi", "1 Gi", "1.2.3", "1e", "1e1.5", "512MB", "--1", "１"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn huge_amounts_saturate() {
        assert_eq!(q("1e2000000000"), Quantity::MAX);
        assert_eq!(q(&"9".repeat(500)), Quantity::MAX);
        assert_eq!(Quantity::MAX.scale(i128::MAX, 3), Quantity::MAX);
        assert_eq!(Quantity::MAX + Quantity::MAX, Quantity::MAX);
    }

    #[test]
    fn canonical_form_is_exact() {
        assert_eq!(q("2000m").canonical(Resource::Cpu), "2");
        assert_eq!(q("0.25").canonical(Resource::Cpu), "250m");
        assert_eq!(q("1.5Gi").canonical(Resource::Memory), "1536Mi");
        assert_eq!(q("2048Mi").canonical(Resource::Memory), "2Gi");
        assert_eq!(q("1e9").canonical(Resource::Memory), "1G");
        assert_eq!(q("0Mi").canonical(Resource::Memory), "0");
    }

    #[test]
    fn scales_and_rounds() {
        assert_eq!(q("2Gi").scale(q("1200Mi").nanos(), q("300Mi").nanos()), q("8Gi"));
        assert_eq!(q("1001m").round_up_to(q("5m")), q("1005m"));
        assert_eq!(q("1004m").round_down_to(q("5m")), q("1"));
    }
}
