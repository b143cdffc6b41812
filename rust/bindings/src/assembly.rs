//! The encoder's blocks of features, side by side as one CSR matrix.

use numpy::ndarray::{ArrayView1, ArrayView2};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// Values by row, each row's first column, and whether zeros are stored.
#[derive(FromPyObject)]
pub struct Block<'py, T: Element>(PyReadonlyArray2<'py, T>, PyReadonlyArray1<'py, i32>, bool);

#[derive(FromPyObject)]
pub enum Blocks<'py> {
    Double(Vec<Block<'py, f64>>),
    Single(Vec<Block<'py, f32>>),
}

/// SciPy's `data`, `indices` and `indptr`.
type Parts<'py> = (Bound<'py, PyAny>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i64>>);

/// Each block must have so many rows.
#[pyfunction]
pub fn compressed<'py>(py: Python<'py>, blocks: Blocks<'py>, rows: usize) -> Parts<'py> {
    match blocks {
        Blocks::Double(blocks) => of_type(py, &blocks, rows),
        Blocks::Single(blocks) => of_type(py, &blocks, rows),
    }
}

fn of_type<'py, T>(py: Python<'py>, blocks: &[Block<'py, T>], rows: usize) -> Parts<'py>
where
    T: Element + Copy + Default + PartialEq,
{
    let views = Vec::from_iter(blocks.iter().map(|b| (b.0.as_array(), b.1.as_array(), b.2)));
    let (values, columns, starts) = py.detach(|| by_row(&views, rows));
    (values.into_pyarray(py).into_any(), columns.into_pyarray(py), starts.into_pyarray(py))
}

fn by_row<T: Copy + Default + PartialEq>(
    blocks: &[(ArrayView2<'_, T>, ArrayView1<'_, i32>, bool)],
    rows: usize,
) -> (Vec<T>, Vec<i32>, Vec<i64>) {
    let zero = T::default();
    let stored = |(block, _, keeps_zeros): &(ArrayView2<'_, T>, _, bool)| match keeps_zeros {
        true => block.len(),
        false => block.fold(0, |count, &value| count + usize::from(value != zero)),
    };
    // Every value is written and only some are kept, which spares a branch that is hard to predict.
    let total: usize = blocks.iter().map(stored).sum();
    let (mut values, mut columns) = (vec![zero; total + 1], vec![0; total + 1]);
    let (mut starts, mut end) = (vec![0], 0);
    for row in 0..rows {
        for (block, firsts, keeps_zeros) in blocks {
            let first = firsts[row];
            for offset in 0..block.ncols() {
                let value = block[(row, offset)];
                (values[end], columns[end]) = (value, first + offset as i32);
                end += usize::from(keeps_zeros | (value != zero));
            }
        }
        starts.push(end as i64);
    }
    values.truncate(total);
    columns.truncate(total);
    (values, columns, starts)
}
