//! A pass over sparse rows with several scores, and the bands of any pass over sparse rows.

use std::ops::Range;

use super::{Boxed, Products};
use crate::data::{AHEAD, Batch};
use crate::loss::BLOCK;
use crate::parallel::even_chunks;
use crate::vector::{accumulator, add_scaled, pieces};

pub(super) fn kernel(pass: Products<'_>) -> Boxed<'_> {
    let (rows, layout) = (pass.rows, pass.layout);
    Box::new(move |chunk, each, sums| {
        let (mut batch, mut scores) = (Batch::new(&*rows.matrix, &rows.origin, true), Vec::new());
        for block in pieces(chunk, BLOCK) {
            scores.resize(block.len() * layout.scores, 0.0);
            if let Some(model) = pass.model {
                batch.load(block.clone().map(|position| rows.row(position)));
                batch.scores(layout, model, &mut scores);
            }
            each(block.clone(), &mut scores);
            if let Some((first, second)) = sums.split_at_mut_checked(layout.unknowns()) {
                add(pass, (block, &scores), 0..layout.side(), first, second);
            }
        }
    })
}

/// Adds the rows of a round, which have these factors, to its partial sums.
pub(super) fn add_in_bands(
    pass: Products<'_>,
    (round, factors): (&[Range<usize>], &[f64]),
    bands: usize,
    partials: &mut [Vec<f64>],
) {
    let (layout, mut tasks) = (pass.layout, Vec::new());
    for (part, sums) in round.iter().zip(partials) {
        if sums.is_empty() {
            *sums = accumulator(pass.length());
        }
        let factors = &factors[(part.start - round[0].start) * layout.scores..];
        let (mut first, mut second) = sums.split_at_mut(layout.unknowns());
        for band in even_chunks(layout.side(), bands) {
            let length = ..band.len() * layout.scores;
            let own = [&mut first, &mut second]
                .map(|sums| sums.split_off_mut(length).unwrap_or_default());
            tasks.push(((part.clone(), factors), band, own));
        }
    }
    pass.rows.pool.map(tasks, |(rows, band, [first, second])| add(pass, rows, band, first, second));
}

/// Adds rows to a band of the columns, among which the 1 is the last.
fn add(
    pass: Products<'_>,
    (positions, factors): (Range<usize>, &[f64]),
    band: Range<usize>,
    first: &mut [f64],
    second: &mut [f64],
) {
    let (rows, layout) = (pass.rows, pass.layout);
    let ones =
        band.contains(&layout.columns).then(|| layout.of_column(layout.columns - band.start));
    for (position, factors) in positions.zip(factors.chunks_exact(layout.scores)) {
        if rows.is_scattered() {
            rows.matrix.prefetch(rows.row((position + AHEAD).min(rows.shape.rows - 1)));
        }
        if factors.iter().any(|&factor| factor != 0.0) {
            rows.matrix.add_band(
                rows.row(position),
                &rows.origin,
                (factors, band.clone()),
                first,
                second,
            );
            for sums in [&mut *first, &mut *second] {
                if let Some(sums) = ones.clone().and_then(|ones| sums.get_mut(ones)) {
                    add_scaled(sums, 1.0, factors);
                }
            }
        }
    }
}
