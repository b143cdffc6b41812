//! A pass with one score. Rows whose factor is zero are not read for the second product.

use std::ops::Range;

use super::{Boxed, Each, Products};
use crate::data::AHEAD;
use crate::loss::BLOCK;
use crate::vector::pieces;

/// The rows that are listed at once where there is no first product.
const STRETCH: usize = 1024;

pub(super) fn kernel(pass: Products<'_>) -> Boxed<'_> {
    Box::new(move |chunk, each, sums| match pass.model {
        Some(model) => fused(pass, model, chunk, each, sums),
        None => listed(pass, chunk, each, sums),
    })
}

/// Takes each run of rows through both products while it sits in cache.
fn fused(pass: Products<'_>, model: &[f64], chunk: Range<usize>, each: Each<'_>, sums: &mut [f64]) {
    let (rows, (w, b)) = (pass.rows, pass.layout.split(model));
    let (mut scores, mut members, mut factors) = ([0.0; BLOCK], [0; BLOCK + AHEAD], [0.0; BLOCK]);
    rows.runs(chunk, |run| {
        let scores = &mut scores[..run.positions.len()];
        rows.matrix.dots(run.rows, &rows.origin, w, scores);
        scores.iter_mut().for_each(|score| *score += b[0]);
        each(run.positions, scores);
        if sums.is_empty() {
            return;
        }
        let mut count = 0;
        for (&row, &factor) in run.rows.iter().zip(&*scores) {
            (members[count % BLOCK], factors[count % BLOCK]) = (row, factor);
            count += usize::from(factor != 0.0);
        }
        // The rows that the first product has not asked for yet keep the memory busy meanwhile.
        let later = run.rows.get(scores.len() + AHEAD..).unwrap_or_default();
        members[count..count + later.len()].copy_from_slice(later);
        add(pass, &members[..count + later.len()], &factors[..count], sums);
    });
}

/// Lists the rows that have a factor, so that only those are fetched.
fn listed(pass: Products<'_>, chunk: Range<usize>, each: Each<'_>, sums: &mut [f64]) {
    let (mut own, mut members, mut factors) = ([0.0; BLOCK], [0; STRETCH], [0.0; STRETCH]);
    for stretch in pieces(chunk, STRETCH) {
        let mut count = 0;
        for block in pieces(stretch, BLOCK) {
            each(block.clone(), &mut own[..block.len()]);
            for (position, factor) in block.zip(own) {
                (members[count % STRETCH], factors[count % STRETCH]) =
                    (pass.rows.row(position), factor);
                count += usize::from(factor != 0.0);
            }
        }
        for group in pieces(0..if sums.is_empty() { 0 } else { count }, AHEAD) {
            add(pass, &members[group.start..count], &factors[group], sums);
        }
    }
}

#[inline(always)]
fn add(pass: Products<'_>, members: &[usize], factors: &[f64], sums: &mut [f64]) {
    let (rows, columns) = (pass.rows, pass.layout.columns);
    match sums.split_at_mut(columns + 1) {
        (first, []) => rows.matrix.add_rows(members, &rows.origin, factors, &mut first[..columns]),
        (first, second) => {
            let (first, second) = (&mut first[..columns], &mut second[..columns]);
            rows.matrix.add_moments(members, &rows.origin, factors, first, second);
        }
    }
}
