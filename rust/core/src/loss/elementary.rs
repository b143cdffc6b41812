//! `exp` and its kin without branches or calls, so that loops over margins vectorise.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// Adding this to a float below 2⁵¹ leaves its nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// 2ᵏ for a whole k in the range of normal exponents.
#[inline(always)]
fn power_of_two(k: f64) -> f64 {
    f64::from_bits((k + ROUNDER).to_bits().wrapping_add(1023) << 52)
}

/// Σ cᵢxⁱ. The even and the odd terms run apart, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    let mut i = N - 2;
    while i > 0 {
        i -= 2;
        even = even * (x * x) + coefficients[i];
        odd = odd * (x * x) + coefficients[i + 1];
    }
    even + x * odd
}

/// The Taylor coefficients of eˣ from that of the power `first`, which is 0 or 1.
const fn exp_series<const N: usize>(first: usize) -> [f64; N] {
    let (mut terms, mut i) = ([1.0; N], 1);
    while i < N {
        terms[i] = terms[i - 1] / (first + i) as f64;
        i += 1;
    }
    terms
}

/// eˣ to a few units in the last place, as 2ᵏ·eʳ with |r| ≤ ½ ln 2.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    // ln 2 in two parts, the first short enough that k times it is exact (Cody and Waite).
    const LN_2_HIGH: f64 = 0.693_145_751_953_125;
    const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;
    const TAYLOR: [f64; 14] = exp_series(0);
    // Subnormal results are flushed to zero: arithmetic on them is slow on many CPUs.
    const SMALLEST: f64 = -708.0;
    let bounded = x.clamp(SMALLEST, 710.0);
    let k = (bounded * LOG2_E + ROUNDER) - ROUNDER;
    let r = (bounded - k * LN_2_HIGH) - k * LN_2_LOW;
    let half = (0.5 * k + ROUNDER) - ROUNDER;
    let result = polynomial(r, TAYLOR) * power_of_two(half) * power_of_two(k - half);
    if x < SMALLEST { 0.0 } else { result }
}

/// (eˣ − 1) / x for |x| ≤ ½ ln 2, from its Taylor series.
#[inline(always)]
pub(super) fn small_exprel(x: f64) -> f64 {
    const TAYLOR: [f64; 14] = exp_series(1);
    polynomial(x, TAYLOR)
}

/// ln(1 + x) for x in [0, 1], from the series of 2 artanh.
#[inline(always)]
pub(super) fn ln_1p(x: f64) -> f64 {
    const SERIES: [f64; 10] = {
        let (mut terms, mut i) = ([0.0; 10], 0);
        while i < terms.len() {
            terms[i] = 2.0 / (2 * i + 1) as f64;
            i += 1;
        }
        terms
    };
    let halved = if x > SQRT_2 - 1.0 { 1.0 } else { 0.0 };
    let s = (x - halved) / (x + 2.0 + halved);
    halved * LN_2 + s * polynomial(s * s, SERIES)
}

/// The logistic function on both sides of t, each accurate where it is tiny.
pub(super) struct Sigmoid {
    /// 1 / (1 + e⁻ᵗ).
    pub rising: f64,
    /// 1 / (1 + eᵗ).
    pub falling: f64,
    /// ln(1 + e^−|t|).
    pub log_tail: f64,
}

#[inline(always)]
pub(super) fn sigmoid(t: f64) -> Sigmoid {
    let tail = exp(-t.abs());
    let large = 1.0 / (1.0 + tail);
    let (rising, falling) = if t > 0.0 { (large, tail * large) } else { (tail * large, large) };
    Sigmoid { rising, falling, log_tail: ln_1p(tail) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_matches_the_standard_library() {
        for i in -70_700..70_970 {
            let x = f64::from(i) * 0.010_001;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "at {x}");
        }
        assert_eq!([exp(-1e6), exp(0.0), exp(1e6)], [0.0, 1.0, f64::INFINITY]);
    }

    #[test]
    fn ln_1p_matches_the_standard_library() {
        for x in (0..40_000).map(|i| (-f64::from(i) / 1000.0).exp()) {
            assert!((ln_1p(x) / x.ln_1p() - 1.0).abs() < 1e-15, "at {x}");
        }
    }
}
