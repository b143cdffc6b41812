//! Matrix products in tiles. Their sizes follow from the shapes alone, and so do their roundings.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::traits::{ComplexField, math_utils::one};
use faer::{Accum, Mat, MatMut, MatRef, Par};

use super::{TASKS, even_chunks, map};

/// The side of a tile. A smaller one spends more on reading its factors than on multiplying them.
const SIDE: usize = 128;
/// The multiplications below which a product is not worth cutting up.
const LEAST_WORK: usize = 1 << 22;

/// Part of a matrix, with its rows and its columns.
pub(crate) type Tile<'a, T> = (Range<usize>, Range<usize>, MatMut<'a, T>);

/// Cuts a matrix into so many bands of rows, and each into so many tiles.
pub(crate) fn grid<T>(
    mut rest: MatMut<'_, T>,
    (bands, across): (usize, usize),
) -> Vec<Tile<'_, T>> {
    let (of_rows, of_columns) =
        (even_chunks(rest.nrows(), bands), even_chunks(rest.ncols(), across));
    let (mut tiles, mut band, mut tile);
    tiles = Vec::new();
    for rows in of_rows {
        (band, rest) = rest.split_at_row_mut(rows.len());
        for columns in &of_columns {
            (tile, band) = band.split_at_col_mut(columns.len());
            tiles.push((rows.clone(), columns.clone(), tile));
        }
    }
    tiles
}

/// The bands and the tiles across them, for a result of this shape with this many terms in an entry.
fn counts(rows: usize, columns: usize, terms: usize) -> (usize, usize) {
    if rows * columns * terms < LEAST_WORK {
        return (1, 1);
    }
    let across = (columns / SIDE).clamp(1, TASKS);
    (TASKS.div_ceil(across).min(rows.div_ceil(SIDE / 4)), across)
}

/// `target = a · b`.
pub(crate) fn multiply<T: ComplexField>(target: MatMut<'_, T>, a: MatRef<'_, T>, b: MatRef<'_, T>) {
    let counts = counts(a.nrows(), b.ncols(), a.ncols());
    map(grid(target, counts), |(rows, columns, tile)| {
        let (a, b) = (a.subrows(rows.start, rows.len()), b.subcols(columns.start, columns.len()));
        matmul(tile, Accum::Replace, a, b, one::<T>(), Par::Seq);
    });
}

/// `a · b`.
pub(crate) fn product<T: ComplexField>(a: MatRef<'_, T>, b: MatRef<'_, T>) -> Mat<T> {
    let mut result = Mat::zeros(a.nrows(), b.ncols());
    multiply(result.as_mut().transpose_mut(), b.transpose(), a.transpose());
    result
}

/// `target += aᵀ · b`, all in row order, for factors of many rows. Where the result has too few tiles,
/// those rows are cut up too.
pub(crate) fn add_cross_product<T: ComplexField + Copy + Into<f64>>(
    target: &mut [f64],
    a: MatRef<'_, T>,
    b: MatRef<'_, T>,
) {
    let (height, width) = (a.ncols(), b.ncols());
    let (bands, across) = (height.div_ceil(SIDE), width.div_ceil(SIDE));
    let cuts = TASKS.div_ceil(bands * across).min(a.nrows().div_ceil(SIDE)).max(1);
    let tiles = grid(MatMut::from_row_major_slice_mut(target, height, width), (bands, across));
    let of_tile = |(rows, columns, _): &Tile<'_, f64>| {
        let sides = (rows.clone(), columns.clone());
        even_chunks(a.nrows(), cuts).into_iter().map(move |terms| (terms, sides.clone()))
    };
    let products = map(tiles.iter().flat_map(of_tile).collect(), |(terms, (rows, columns))| {
        let b = b.submatrix(terms.start, columns.start, terms.len(), columns.len());
        let a = a.submatrix(terms.start, rows.start, terms.len(), rows.len());
        let mut product = Mat::<T>::zeros(columns.len(), rows.len());
        matmul(&mut product, Accum::Replace, b.transpose(), a, one::<T>(), Par::Seq);
        product
    });
    let lines = tiles.into_iter().zip(products.chunks(cuts)).flat_map(|((.., tile), products)| {
        grid(tile, (cuts, 1)).into_iter().map(move |(rows, _, band)| (rows, band, products))
    });
    map(lines.collect(), |(rows, band, products)| {
        for (row, line) in rows.zip(band.row_iter_mut()) {
            let line = line.try_as_row_major_mut().expect("it is in row order").as_slice_mut();
            for product in products {
                line.iter_mut()
                    .zip(product.col_as_slice(row))
                    .for_each(|(sum, &term)| *sum += term.into());
            }
        }
    });
}
