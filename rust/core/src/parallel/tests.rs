//! Every kind of large pass offers enough tasks for a large machine, and has the same bits on any.

use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::{Pool, TASKS, span};
use crate::data::{Csr, Dense, Matrix, Rows};
use crate::loss::Loss;
use crate::risk;

/// Rows, columns, and the entries of a row if it is sparse.
type Size = (usize, usize, Option<usize>);

/// Calls `work` with random rows of this size in a pool of `threads`.
fn with_rows<R>(
    size: Size,
    classes: usize,
    threads: usize,
    work: impl FnOnce(&Rows<'_>) -> R,
) -> R {
    let ((count, columns, stored), pool) = (size, Arc::new(Pool::new(threads)));
    let (mut random, width) = (fastrand::Rng::with_seed(0), stored.unwrap_or(columns));
    let labels: Vec<u32> = (0..count).map(|_| random.u32(..classes as u32)).collect();
    let values = Array2::from_shape_simple_fn((count, width), || random.f32() - 0.5);
    // Each entry of a row lies in a stretch of columns of its own, and they come in falling order.
    let stretch = columns / width;
    let column = |i: usize| ((width - 1 - i % width) * stretch + random.usize(..stretch)) as i32;
    let indices: Vec<i32> = (0..count * width).map(column).collect();
    let starts: Vec<i32> = (0..=count).map(|row| (row * width) as i32).collect();
    let matrix: Arc<dyn Matrix> = match stored {
        None => Arc::new(Dense::new(values.view(), &pool)),
        Some(_) => Arc::new(
            Csr::new(values.as_slice().unwrap(), &indices, &starts, columns, &pool).unwrap(),
        ),
    };
    work(&Rows::new(matrix, &labels, classes, None, pool).unwrap())
}

/// Holds the result of `pass` to the same bits on 1, 3 and 64 threads, and its steps to [`TASKS`].
///
/// `narrow` is the number of steps that may offer fewer: those that only load a slab or free some sums.
fn check(size: Size, classes: usize, narrow: usize, pass: impl Fn(&Rows<'_>) -> Vec<f64>) {
    let (many, steps) = with_rows(size, classes, TASKS, |rows| span::record(|| pass(rows)));
    let counts: Vec<usize> = steps.iter().map(Vec::len).collect();
    let few = counts.iter().filter(|&&count| count < TASKS).count();
    assert!(few <= narrow && few < counts.len(), "{size:?} in {classes} classes offers {counts:?}");
    for threads in [1, 3] {
        assert!(with_rows(size, classes, threads, &pass) == many, "{size:?} on {threads} threads");
    }
}

fn model(rows: &Rows<'_>) -> Vec<f64> {
    (0..rows.shape.unknowns()).map(|i| 0.1 * (i as f64).sin()).collect()
}

fn gradient(loss: &str) -> impl Fn(&Rows<'_>) -> Vec<f64> {
    let loss = Loss::new(loss, &[]).unwrap();
    move |rows| {
        let at = risk::evaluate(rows, &loss, 0.1, &model(rows)).unwrap();
        [vec![at.value], at.subgradient].concat()
    }
}

const DENSE: Size = (300_000, 20, None);
const TABLE: Size = (300_000, 4000, Some(12));
const TEXT: Size = (20_000, 300_000, Some(200));

#[test]
fn a_gradient_of_two_classes_is_spread_over_dense_tall_and_wide_rows() {
    for size in [DENSE, TABLE, TEXT] {
        check(size, 2, 0, gradient("ramp"));
    }
}

#[test]
fn a_gradient_of_many_classes_is_spread_whatever_the_size_of_the_model() {
    check((20_000, 100, None), 50, 1, gradient("logistic"));
    check((3000, 600, None), 500, 0, gradient("logistic"));
    check((10_000, 20_000, Some(20)), 70, 1, gradient("ramp"));
}

#[test]
fn the_pairs_of_auc_are_spread() {
    check((600_000, 8, None), 2, 0, gradient("auc"));
}

#[test]
fn the_moments_of_a_diagonal_preconditioner_are_spread() {
    for size in [DENSE, TABLE, TEXT] {
        check(size, 2, 1, |rows| rows.moments(&|| Ok(())).unwrap().second);
    }
}

#[test]
fn a_gram_matrix_is_spread_whatever_its_size() {
    let gram = |rows: &Rows<'_>| risk::gram(rows, &|| Ok(())).unwrap();
    check((50_000, 100, None), 2, 1, gram);
    check((2000, 800, None), 2, 1, gram);
    check((12_288, 1000, Some(20)), 2, 0, gram);
}

#[test]
fn predictions_are_spread() {
    for (size, scores) in [(DENSE, 1), (TEXT, 1), ((20_000, 100, None), 50)] {
        check(size, 2, 0, |rows| {
            let (coef, intercept) = (Array2::ones((scores, size.1)), Array1::zeros(scores));
            let (model, mut output) = ((coef.view(), intercept.view()), vec![0.0; size.0 * scores]);
            risk::scores(&*rows.matrix, model, &mut output, &rows.pool, &|| Ok(())).unwrap();
            output
        });
    }
}
