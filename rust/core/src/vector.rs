//! Arithmetic on plain `f64` slices. Long ones are spread over the current pool.

use std::ops::Range;

use crate::parallel::{collect, each, each_range};

/// Runs `work` compiled for the best instruction set of this CPU.
///
/// Only code that is inlined into `work` gains, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Zeros to add into, with their pages already written.
///
/// `vec![0.0; n]` maps a shared zero page. Reading that before writing it costs a second fault,
/// which interrupts every other thread of the process.
pub(crate) fn accumulator(length: usize) -> Vec<f64> {
    collect(length, |span| std::iter::repeat_n(std::hint::black_box(0.0), span.len()))
}

/// The inner product. Separate running sums let it vectorise, which one float sum cannot.
pub(crate) fn dot<T: Copy + Into<f64> + Sync>(a: &[T], b: &[f64]) -> f64 {
    let of_span = |span: Range<usize>| {
        vectorised(
            #[inline(always)]
            || dot_in_lanes(&a[span.clone()], &b[span]),
        )
    };
    each_range((a.len().min(b.len()), 1), of_span, |a, b| a + b)
}

#[inline(always)]
fn dot_in_lanes<T: Copy + Into<f64>>(a: &[T], b: &[f64]) -> f64 {
    const LANES: usize = 16;
    let (a, a_tail) = a.as_chunks::<LANES>();
    let (b, b_tail) = b.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            lanes[lane] += a[lane].into() * b[lane];
        }
    }

    let tail: f64 = a_tail.iter().zip(b_tail).map(|(&a, b)| a.into() * b).sum();
    lanes.iter().sum::<f64>() + tail
}

/// `target += factor * source`.
pub(crate) fn add_scaled<T: Copy + Into<f64> + Sync>(
    target: &mut [f64],
    factor: f64,
    source: &[T],
) {
    let length = target.len().min(source.len());
    each(&mut target[..length], (1, 1), |span, target| {
        vectorised(
            #[inline(always)]
            || target.iter_mut().zip(&source[span]).for_each(|(t, &s)| *t += factor * s.into()),
        )
    });
}

/// The sum of the entries.
#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    fold(values, 0.0, |a, b| a + b)
}

/// The lower median, unless there are no values. It reorders them.
pub(crate) fn lower_median(values: &mut [f64]) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    Some(*values.select_nth_unstable_by(last / 2, f64::total_cmp).1)
}

/// The largest entry that is not NaN.
#[inline(always)]
pub(crate) fn largest(values: &[f64]) -> f64 {
    fold(values, f64::NEG_INFINITY, |a, b| if b > a { b } else { a })
}

/// The place of the first entry that is the [`largest`], or 0 if all are NaN.
#[inline(always)]
pub(crate) fn argmax(values: &[f64]) -> usize {
    let top = largest(values);
    values.iter().position(|&value| value == top).unwrap_or(0)
}

#[inline(always)]
fn fold(values: &[f64], neutral: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let ((groups, tail), mut lanes) = (values.as_chunks::<4>(), [neutral; 4]);
    for group in groups {
        for lane in 0..4 {
            lanes[lane] = combine(lanes[lane], group[lane]);
        }
    }
    let of_groups = combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]));
    tail.iter().fold(of_groups, |all, &value| combine(all, value))
}

/// The largest absolute value.
pub(crate) fn largest_size(values: &[f64]) -> f64 {
    let of_span = |span: Range<usize>| {
        vectorised(
            #[inline(always)]
            || fold(&values[span], 0.0, |a, b| if b.abs() > a { b.abs() } else { a }),
        )
    };
    each_range((values.len(), 1), of_span, f64::max)
}

/// The shortest step from `x` that keeps half its digits.
pub(crate) fn resolution(x: &[f64]) -> f64 {
    f64::EPSILON.sqrt() * largest_size(x)
}

/// `target *= factor`.
#[inline(always)]
pub(crate) fn scale(target: &mut [f64], factor: f64) {
    target.iter_mut().for_each(|t| *t *= factor);
}

/// `from + step * direction`.
pub(crate) fn moved(from: &[f64], step: f64, direction: &[f64]) -> Vec<f64> {
    let entries = |span: Range<usize>| {
        from[span.clone()].iter().zip(&direction[span]).map(move |(x, d)| x + step * d)
    };
    collect(from.len(), entries)
}

/// `factor * source`.
pub(crate) fn scaled(factor: f64, source: &[f64]) -> Vec<f64> {
    collect(source.len(), |span| source[span].iter().map(move |x| factor * x))
}

/// `source.to_vec()`.
pub(crate) fn copied(source: &[f64]) -> Vec<f64> {
    collect(source.len(), |span| source[span].iter().copied())
}

/// `a == b`. Most that differ do so at their end, where the intercepts are.
pub(crate) fn equal(a: &[f64], b: &[f64]) -> bool {
    // Without an early exit, the loop vectorises.
    let of_span = |span: Range<usize>| {
        a[span.clone()].iter().zip(&b[span]).fold(true, |all, (a, b)| all & (a == b))
    };
    (a.len(), a.last()) == (b.len(), b.last()) && each_range((a.len(), 1), of_span, |a, b| a && b)
}

/// Whether every entry is finite.
pub(crate) fn all_finite(values: &[f64]) -> bool {
    let of_span =
        |span: Range<usize>| values[span].iter().fold(true, |all, x: &f64| all & x.is_finite());
    each_range((values.len(), 1), of_span, |a, b| a && b)
}

/// `a - b`.
pub(crate) fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    moved(a, -1.0, b)
}

/// Adds up vectors of one length in their order, so that the bits do not depend on who made them.
pub(crate) fn total(parts: impl IntoIterator<Item = Vec<f64>>) -> Vec<f64> {
    let mut parts = parts.into_iter();
    let (mut sum, mut others) = (parts.next().unwrap_or_default(), Vec::from_iter(parts));
    each(&mut sum, (1, others.len()), |span, sum| {
        others.iter().for_each(|part| add_scaled(sum, 1.0, &part[span.clone()]))
    });
    // Handing their pages back takes as long as adding them up.
    each(&mut others, (1, sum.len()), |_, own| own.fill_with(Vec::new));
    sum
}

/// Cuts `range` into pieces of `length`, of which the last may be shorter.
#[inline(always)]
pub(crate) fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(length).map(move |start| start..end.min(start + length))
}

/// 1/x, or zero for a variance or a curvature that is too small to invert.
#[inline]
pub(crate) fn reciprocal(x: f64) -> f64 {
    if x >= f64::MIN_POSITIVE { 1.0 / x } else { 0.0 }
}
