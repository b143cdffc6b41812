//! Both ends of a fit over partitions: questions as plain Python values, and a worker's answers.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use quasisecant::data::{self, Origin};
use quasisecant::loss::{Loss, Softening};
use quasisecant::risk::{CurvatureRequest, Question};

use crate::error::raise;
use crate::input::Labelled;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// A [`Question`] and its origin, as a dict that can be pickled.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Message<'py> {
    /// `None` stands for zero.
    origin: Option<Vector<'py>>,
    /// The loss's name, its parameters and its softening, and the model. `None` asks for moments.
    at: Option<(LossFields, Vector<'py>)>,
    /// The fields of a [`CurvatureRequest`]. `None` asks for sums.
    curvature: Option<(bool, bool, usize, usize)>,
}

type LossFields = (String, Vec<(String, f64)>, Option<(f64, f64)>);

impl<'py> Message<'py> {
    pub fn new(py: Python<'py>, question: &Question, origin: &Origin) -> Self {
        let at = |loss: &Loss, model: &[f64]| {
            let parameters = loss.parameters().map(|(name, value)| (name.into(), value)).collect();
            let softening = loss.softening().map(|soft| (soft.bridge, soft.width));
            Some(((loss.name().into(), parameters, softening), PyArray1::from_slice(py, model)))
        };
        let (at, curvature) = match question {
            Question::Moments => (None, None),
            Question::Sums(loss, model) => (at(loss, model), None),
            Question::Curvature(loss, model, CurvatureRequest { full, signed, budget, fewest }) => {
                (at(loss, model), Some((*full, *signed, *budget, *fewest)))
            }
        };
        let origin = (!origin.is_zero()).then(|| PyArray1::from_slice(py, origin.point()));
        Self { origin, at, curvature }
    }

    fn question(&self) -> PyResult<Question> {
        let Some(((name, parameters, softening), model)) = &self.at else {
            return Ok(Question::Moments);
        };
        let (mut loss, model) = (crate::loss::build(name, parameters)?, model.to_vec()?);
        if let Some((bridge, width)) = *softening {
            loss = loss.softened(Softening { bridge, width });
        }
        Ok(match self.curvature {
            None => Question::Sums(loss, model),
            Some((full, signed, budget, fewest)) => {
                Question::Curvature(loss, model, CurvatureRequest { full, signed, budget, fewest })
            }
        })
    }
}

/// One partition's answer. It takes one thread, because a worker runs a task on each of its own.
#[pyfunction]
pub fn answer<'py>(
    py: Python<'py>,
    data: Labelled<'py>,
    message: Message<'py>,
) -> PyResult<Vector<'py>> {
    let (mut rows, question) = (data.rows(1)?, message.question()?);
    if let Some(origin) = &message.origin {
        rows = rows.with_origin(Origin::new(origin.to_vec()?));
    }
    Ok(py.detach(|| question.answer(&rows)).map_err(raise)?.into_pyarray(py))
}

/// One partition's rows, and their weights, in a sample of about `size` rows from all partitions.
#[pyfunction]
pub fn draw_sample<'py>(
    py: Python<'py>,
    data: Labelled<'py>,
    class_weights: Vec<f64>,
    size: usize,
    seed: u64,
) -> PyResult<(Bound<'py, PyArray1<usize>>, Vector<'py>)> {
    let sample = data.rows(1)?.thinned(&data::sampling_rates(&class_weights, size), seed);
    let (rows, weights): (Vec<_>, Vec<_>) = sample.members().unzip();
    Ok((rows.into_pyarray(py), weights.into_pyarray(py)))
}
