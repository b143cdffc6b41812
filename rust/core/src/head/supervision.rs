//! What a head is told about each row: the class to take its margin as, and the loss of that margin.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::data::Rows;
use crate::loss::{Block, Curve, Loss, Polyline};
use crate::vector::argmax;

/// Within this distance of the boundary, `symmetric_ramp` is flat. It is that loss's default −s.
pub(crate) const UNDECIDED: f64 = 0.3;

pub(super) trait Supervision: Send + Sync {
    /// Whether each row keeps its class, whatever its scores are.
    const FIXED: bool;

    /// The loss of a labelled row.
    fn loss(&self) -> &Loss;

    /// The classes of a block of rows that have these scores.
    fn labels<'r>(&self, rows: &'r Rows<'_>, block: Range<usize>, scores: &[f64])
    -> Cow<'r, [u32]>;

    /// The loss of each of those rows at its margin.
    fn costs(&self, rows: &Rows<'_>, block: Range<usize>, margins: &[f64], output: &mut Block);
}

/// Every row has its own label.
impl Supervision for Loss {
    const FIXED: bool = true;

    fn loss(&self) -> &Loss {
        self
    }

    #[inline(always)]
    fn labels<'r>(&self, rows: &'r Rows<'_>, block: Range<usize>, _: &[f64]) -> Cow<'r, [u32]> {
        Cow::Borrowed(&rows.labels[block])
    }

    #[inline(always)]
    fn costs(&self, rows: &Rows<'_>, block: Range<usize>, margins: &[f64], output: &mut Block) {
        self.fill_rows(block.map(|position| rows.place(position)), margins, output);
    }
}

/// An unlabelled row counts as the class that scores highest, and pays for a small margin.
///
/// With two classes that margin is |f|, and its cost is `symmetric_ramp`. With more it can be
/// negative, and the cost stays flat there: a row must gain nothing from growing less certain.
pub(super) struct Transductive {
    labelled: Loss,
    unlabelled: Arc<dyn Curve>,
    /// For each row of the matrix.
    is_unlabelled: Arc<[bool]>,
}

impl Transductive {
    /// The kinks of the unlabelled rows' cost are smoothed over `mu`.
    pub fn new(labelled: Loss, is_unlabelled: Arc<[bool]>, mu: f64) -> Self {
        let ramp = Polyline::through(&[(UNDECIDED, 1.0 - UNDECIDED), (1.0, 0.0)]);
        Self { labelled, unlabelled: ramp.smoothed(mu), is_unlabelled }
    }
}

impl Supervision for Transductive {
    const FIXED: bool = false;

    fn loss(&self) -> &Loss {
        &self.labelled
    }

    fn labels<'r>(
        &self,
        rows: &'r Rows<'_>,
        block: Range<usize>,
        scores: &[f64],
    ) -> Cow<'r, [u32]> {
        let label = |(position, scores): (usize, &[f64])| match scores {
            _ if !self.is_unlabelled[rows.row(position)] => rows.labels[position],
            [score] => u32::from(*score > 0.0),
            _ => argmax(scores) as u32,
        };
        block.zip(scores.chunks_exact(rows.shape.scores())).map(label).collect()
    }

    fn costs(&self, rows: &Rows<'_>, block: Range<usize>, margins: &[f64], output: &mut Block) {
        let mut other = Block::new();
        self.labelled.fill(margins, output);
        self.unlabelled.fill(margins, &mut other);
        for (i, position) in block.enumerate() {
            if self.is_unlabelled[rows.row(position)] {
                (output.value[i], output.slope[i]) = (other.value[i], other.slope[i]);
                (output.curvature[i], output.slack[i]) = (other.curvature[i], other.slack[i]);
            }
        }
    }
}
