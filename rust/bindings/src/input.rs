//! NumPy buffers, borrowed as the crate's matrices. The Python side has aligned them.

use std::sync::Arc;

use half::f16;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use quasisecant::data::{Csr, Dense, Element, Matrix, Pool, Rows};

use crate::error::raise;

/// A dense array, or the `data`, `indices`, `indptr` and column count of a CSR matrix.
#[derive(FromPyObject)]
pub enum Input<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    Half(PyReadonlyArray2<'py, f16>),
    Signed(PyReadonlyArray2<'py, i8>),
    /// Booleans come as these too.
    Unsigned(PyReadonlyArray2<'py, u8>),
    SparseDouble(PyReadonlyArray1<'py, f64>, Pattern<'py>),
    SparseSingle(PyReadonlyArray1<'py, f32>, Pattern<'py>),
}

#[derive(FromPyObject)]
pub enum Pattern<'py> {
    Narrow(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>, usize),
    Wide(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>, usize),
}

impl Pattern<'_> {
    fn with<'a, T: Element>(
        &'a self,
        values: &'a [T],
        pool: &Pool,
    ) -> PyResult<Arc<dyn Matrix + 'a>> {
        Ok(match self {
            Self::Narrow(indices, starts, columns) => Arc::new(
                Csr::new(values, indices.as_slice()?, starts.as_slice()?, *columns, pool)
                    .map_err(raise)?,
            ),
            Self::Wide(indices, starts, columns) => Arc::new(
                Csr::new(values, indices.as_slice()?, starts.as_slice()?, *columns, pool)
                    .map_err(raise)?,
            ),
        })
    }
}

impl Input<'_> {
    pub fn matrix(&self, pool: &Pool) -> PyResult<Arc<dyn Matrix + '_>> {
        match self {
            Self::Double(array) => Ok(Arc::new(Dense::new(array.as_array(), pool))),
            Self::Single(array) => Ok(Arc::new(Dense::new(array.as_array(), pool))),
            Self::Half(array) => Ok(Arc::new(Dense::new(array.as_array(), pool))),
            Self::Signed(array) => Ok(Arc::new(Dense::new(array.as_array(), pool))),
            Self::Unsigned(array) => Ok(Arc::new(Dense::new(array.as_array(), pool))),
            Self::SparseDouble(values, pattern) => pattern.with(values.as_slice()?, pool),
            Self::SparseSingle(values, pattern) => pattern.with(values.as_slice()?, pool),
        }
    }
}

/// Each row's class from 0, or that of its largest share and then all shares, row by row.
#[derive(FromPyObject)]
enum Labels<'py> {
    Hard(PyReadonlyArray1<'py, u32>),
    Soft(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>),
}

/// The matrix, the labels, the number of classes, and the weights if there are any.
#[derive(FromPyObject)]
pub struct Labelled<'py>(Input<'py>, Labels<'py>, usize, Option<PyReadonlyArray1<'py, f64>>);

impl Labelled<'_> {
    pub fn rows(&self, threads: usize) -> PyResult<Rows<'_>> {
        let Self(input, labels, classes, weights) = self;
        let pool = Arc::new(Pool::new(threads));
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (Labels::Hard(codes) | Labels::Soft(codes, _)) = labels;
        let rows = Rows::new(input.matrix(&pool)?, codes.as_slice()?, *classes, weights, pool);
        match labels {
            Labels::Hard(_) => rows,
            Labels::Soft(_, shares) => rows.map_err(raise)?.with_shares(shares.as_slice()?),
        }
        .map_err(raise)
    }
}
