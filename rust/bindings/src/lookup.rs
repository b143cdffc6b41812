//! The places of texts in a list that is hashed once. Arrow's `index_in` hashes it anew in each call.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rustc_hash::FxHashMap;

#[pyclass(frozen, module = "quasisecant._core")]
pub struct Lookup(FxHashMap<Box<[u8]>, i64>);

#[pymethods]
impl Lookup {
    /// `None` holds a place that no text finds.
    #[new]
    fn new(texts: Vec<Option<String>>) -> Self {
        let keys = texts.into_iter().map(|text| text.map(|text| text.into_bytes().into()));
        Self(keys.zip(0..).filter_map(|(key, place)| Some((key?, place))).collect())
    }

    /// The place of each text, or −1. The two buffers are those of Arrow's `large_string`.
    fn find<'py>(
        &self,
        py: Python<'py>,
        offsets: PyReadonlyArray1<'py, i64>,
        bytes: PyReadonlyArray1<'py, u8>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (offsets, bytes) = (offsets.as_slice()?, bytes.as_slice()?);
        let place = |ends: &[i64]| {
            let text = bytes.get(ends[0] as usize..ends[1] as usize)?;
            Some(self.0.get(text).copied().unwrap_or(-1))
        };
        let places: Option<Vec<_>> = py.detach(|| offsets.windows(2).map(place).collect());
        let places =
            places.ok_or_else(|| PyValueError::new_err("a text lies beyond its buffer"))?;
        Ok(places.into_pyarray(py))
    }
}
