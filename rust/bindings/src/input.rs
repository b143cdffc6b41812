//! NumPy buffers, borrowed as the crate's matrices. The Python side has aligned them.

use std::sync::Arc;

use half::f16;
use numpy::ndarray::ArrayView2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use quasisecant::Result;
use quasisecant::data::{Csr, Dense, Element, Index, Matrix, Pool, Rows};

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

/// Checks borrowed buffers. That is a pass over them, which needs no interpreter.
type Check<'a> = Box<dyn FnOnce(&Pool) -> Result<Arc<dyn Matrix + 'a>> + Send + 'a>;

fn dense<'a, T: Element>(array: ArrayView2<'a, T>) -> Check<'a> {
    Box::new(move |pool| Ok(Arc::new(Dense::new(array, pool))))
}

fn sparse<'a, T: Element, I: Index>(
    values: &'a [T],
    (indices, starts, columns): (&'a [I], &'a [I], usize),
) -> Check<'a> {
    Box::new(move |pool| Ok(Arc::new(Csr::new(values, indices, starts, columns, pool)?)))
}

impl Pattern<'_> {
    fn with<'a, T: Element>(&'a self, values: &'a [T]) -> PyResult<Check<'a>> {
        Ok(match self {
            Self::Narrow(indices, starts, columns) => {
                sparse(values, (indices.as_slice()?, starts.as_slice()?, *columns))
            }
            Self::Wide(indices, starts, columns) => {
                sparse(values, (indices.as_slice()?, starts.as_slice()?, *columns))
            }
        })
    }
}

impl Input<'_> {
    fn unchecked(&self) -> PyResult<Check<'_>> {
        match self {
            Self::Double(array) => Ok(dense(array.as_array())),
            Self::Single(array) => Ok(dense(array.as_array())),
            Self::Half(array) => Ok(dense(array.as_array())),
            Self::Signed(array) => Ok(dense(array.as_array())),
            Self::Unsigned(array) => Ok(dense(array.as_array())),
            Self::SparseDouble(values, pattern) => pattern.with(values.as_slice()?),
            Self::SparseSingle(values, pattern) => pattern.with(values.as_slice()?),
        }
    }

    pub fn matrix(&self, pool: &Pool) -> PyResult<Arc<dyn Matrix + '_>> {
        self.unchecked()?(pool).map_err(raise)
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
        self.unchecked(threads)?().map_err(raise)
    }

    /// A function that checks and gives the rows, so that tasks can do so side by side.
    pub fn unchecked<'a>(
        &'a self,
        threads: usize,
    ) -> PyResult<impl FnOnce() -> Result<Rows<'a>> + Send + 'a> {
        let Self(input, labels, classes, weights) = self;
        let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
        let (codes, shares) = match labels {
            Labels::Hard(codes) => (codes.as_slice()?, None),
            Labels::Soft(codes, shares) => (codes.as_slice()?, Some(shares.as_slice()?)),
        };
        let (matrix, classes) = (input.unchecked()?, *classes);
        Ok(move || {
            let pool = Arc::new(Pool::new(threads));
            let rows = Rows::new(matrix(&pool)?, codes, classes, weights, pool)?;
            match shares {
                Some(shares) => rows.with_shares(shares),
                None => Ok(rows),
            }
        })
    }
}
