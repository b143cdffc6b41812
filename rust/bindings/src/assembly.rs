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

/// Features that follow the blocks: rows × grids of columns from the first, or −1 for none; that
/// first column; and each grid's value.
#[derive(FromPyObject)]
pub struct Cells<'py>(PyReadonlyArray2<'py, i32>, i32, Vec<f64>);

/// Each block must have as many rows as the cells.
#[pyfunction]
pub fn compressed<'py>(py: Python<'py>, blocks: Blocks<'py>, cells: Cells<'py>) -> Parts<'py> {
    let Cells(features, first, scales) = &cells;
    let single = Vec::from_iter(scales.iter().map(|&scale| scale as f32));
    match blocks {
        Blocks::Double(blocks) => of_type(py, &blocks, (features.as_array(), *first, scales)),
        Blocks::Single(blocks) => of_type(py, &blocks, (features.as_array(), *first, &single)),
    }
}

fn of_type<'py, T>(
    py: Python<'py>,
    blocks: &[Block<'py, T>],
    cells: (ArrayView2<'_, i32>, i32, &[T]),
) -> Parts<'py>
where
    T: Element + Copy + Default + PartialEq,
{
    let views = Vec::from_iter(blocks.iter().map(|b| (b.0.as_array(), b.1.as_array(), b.2)));
    let (values, columns, starts) = py.detach(|| by_row(&views, cells));
    (values.into_pyarray(py).into_any(), columns.into_pyarray(py), starts.into_pyarray(py))
}

fn by_row<T: Copy + Default + PartialEq>(
    blocks: &[(ArrayView2<'_, T>, ArrayView1<'_, i32>, bool)],
    (features, first_of_cells, scales): (ArrayView2<'_, i32>, i32, &[T]),
) -> (Vec<T>, Vec<i32>, Vec<i64>) {
    let zero = T::default();
    let stored = |(block, _, keeps_zeros): &(ArrayView2<'_, T>, _, bool)| match keeps_zeros {
        true => block.len(),
        false => block.fold(0, |count, &value| count + usize::from(value != zero)),
    };
    // Every value is written and only some are kept, which spares a branch that is hard to predict.
    let in_cells = features.fold(0, |count, &feature| count + usize::from(feature >= 0));
    let total = blocks.iter().map(stored).sum::<usize>() + in_cells;
    let (mut values, mut columns) = (vec![zero; total + 1], vec![0; total + 1]);
    let (mut starts, mut end) = (vec![0], 0);
    for (row, features) in features.rows().into_iter().enumerate() {
        for (block, firsts, keeps_zeros) in blocks {
            let first = firsts[row];
            for offset in 0..block.ncols() {
                let value = block[(row, offset)];
                (values[end], columns[end]) = (value, first + offset as i32);
                end += usize::from(keeps_zeros | (value != zero));
            }
        }
        for (&feature, &scale) in features.iter().zip(scales) {
            (values[end], columns[end]) = (scale, first_of_cells + feature);
            end += usize::from(feature >= 0);
        }
        starts.push(end as i64);
    }
    values.truncate(total);
    columns.truncate(total);
    (values, columns, starts)
}
