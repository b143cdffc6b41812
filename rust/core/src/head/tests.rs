//! Every head's residuals and Hessians against differences, for every loss that it can apply.

use std::sync::Arc;

use ndarray::Array2;

use super::*;
use crate::data::{Dense, Pool, Rows};
use crate::loss::{Augmented, REGISTRY, Smoothing};

const ROWS: usize = 11;
const STEP: f64 = 1e-6;

/// Calls `check` with each head, weighted rows, and random scores for them.
fn for_each_head(check: impl Fn(&dyn Head, &Rows<'_>, &[f64])) {
    let (x, pool) = (Array2::<f64>::zeros((ROWS, 1)), Arc::new(Pool::new(1)));
    let mut random = fastrand::Rng::with_seed(0);
    let targets = [(2, false), (3, false), (6, false), (3, true), (9, true)];
    for (entry, (classes, soft)) in REGISTRY.iter().flat_map(|entry| targets.map(|t| (entry, t))) {
        let loss = Loss::new(entry.name, &[]).unwrap();
        if loss.profile().refusal.is_some() || classes > 2 && !loss.has_joint_margin() {
            continue;
        }
        let labels: Vec<u32> = (0..ROWS).map(|row| (row % classes) as u32).collect();
        let shares = random_shares(&labels, classes, &mut random);
        let augmented = loss.polyline(0.5).map(|polyline| {
            let knots = polyline.knots.len();
            let multipliers = vec![0.5; ROWS * classes * knots];
            let first = Augmented { polyline, mu: 0.7, multipliers, exact: false };
            let mut multipliers = first.multipliers.clone();
            for (number, next) in multipliers.chunks_exact_mut(knots).enumerate() {
                first.update(number, 3.0 * random.f64() - 1.5, next);
            }
            loss.with_multipliers(Arc::new(Augmented {
                mu: 0.4,
                multipliers,
                exact: true,
                ..first
            }))
        });
        for loss in
            [loss.smoothed(Smoothing { bridge: 0.5, mu: 0.3 }), loss].into_iter().chain(augmented)
        {
            for spread in [0.5, 2.0, 6.0] {
                let weights: Vec<f64> = (0..ROWS).map(|_| 0.1 + random.f64()).collect();
                let matrix = Arc::new(Dense::new(x.view(), &pool));
                let rows =
                    Rows::new(matrix, &labels, classes, Some(&weights), pool.clone()).unwrap();
                let rows = if soft { rows.with_shares(&shares).unwrap() } else { rows };
                let scores: Vec<f64> = (0..ROWS * rows.shape.scores())
                    .map(|_| spread * (random.f64() - 0.5))
                    .collect();
                check(&*for_rows(loss.clone(), &rows), &rows, &scores);
                if !soft && !loss.profile().pairwise {
                    let is_unlabelled = (0..ROWS).map(|row| row % 3 > 0).collect();
                    check(&*transductive(loss.clone(), is_unlabelled, 0.2, &rows), &rows, &scores);
                }
            }
        }
    }
}

/// Shares that favour the labels, with some of them zero.
fn random_shares(labels: &[u32], classes: usize, random: &mut fastrand::Rng) -> Vec<f64> {
    let of_row = |&label: &u32| {
        let mut shares: Vec<f64> = (0..classes).map(|_| (random.f64() - 0.2).max(0.0)).collect();
        shares[label as usize] = 1.0;
        let total: f64 = shares.iter().sum();
        shares.into_iter().map(move |share| share / total)
    };
    labels.iter().flat_map(of_row).collect()
}

/// The loss and the residuals, with one score moved.
fn moved(head: &dyn Head, rows: &Rows<'_>, scores: &[f64], at: usize, by: f64) -> (f64, Vec<f64>) {
    let (mut scores, mut tally) = (scores.to_vec(), Tally::new(rows.shape.classes));
    scores[at] += by;
    head.evaluate(rows, 0..ROWS, &mut scores, &mut tally);
    (tally.value(), scores)
}

fn assert_close(head: &dyn Head, got: f64, expected: f64) {
    let close = (got - expected).abs() < 1e-6 * (1.0 + expected.abs());
    assert!(close, "{}: {got} for {expected}", head.loss().name());
}

#[test]
fn residuals_are_the_derivatives_of_the_loss() {
    for_each_head(|head, rows, scores| {
        for (at, &residual) in moved(head, rows, scores, 0, 0.0).1.iter().enumerate() {
            let [left, right] = [-STEP, STEP].map(|by| moved(head, rows, scores, at, by).0);
            assert_close(head, residual, (right - left) / (2.0 * STEP));
        }
    });
}

#[test]
fn hessians_are_the_derivatives_of_the_residuals() {
    for_each_head(|head, rows, scores| {
        let (hessians, count) = (head.hessians(rows, 0..ROWS, scores, true), rows.shape.scores());
        let diagonals = head.hessians(rows, 0..ROWS, scores, true).diagonals();
        for (at, &diagonal) in diagonals.iter().enumerate() {
            let (row, k) = (at / count, at % count);
            let [left, right] = [-STEP, STEP].map(|by| moved(head, rows, scores, at, by).1);
            for l in 0..count {
                let difference = (right[row * count + l] - left[row * count + l]) / (2.0 * STEP);
                assert_close(head, rows.weight(row) * hessians.entry(row, k, l), difference);
            }
            assert_close(head, diagonal, hessians.entry(row, k, k));
        }
    });
}

#[test]
fn unsigned_hessians_have_no_negative_curvature() {
    for_each_head(|head, rows, scores| {
        let (hessians, count) = (head.hessians(rows, 0..ROWS, scores, false), rows.shape.scores());
        for (row, v) in scores.chunks(count).enumerate() {
            let pairs = (0..count).flat_map(|k| (0..count).map(move |l| (k, l)));
            let along: f64 = pairs.map(|(k, l)| v[k] * hessians.entry(row, k, l) * v[l]).sum();
            assert!(along > -1e-12, "{}", head.loss().name());
        }
    });
}
