//! The penalty λ Σ pⱼ (ρ|wⱼ| + (1 − ρ) wⱼ²), with a sign that each weight may be held to.

use std::sync::Arc;

use crate::error::{Error, Result, require};
use crate::model::Layout;
use crate::solver::proximal::Term;

/// The shape of the penalty. The default is ‖w‖².
#[derive(Clone, Debug, Default)]
pub struct ElasticNet {
    /// The share ρ of the L1 norm.
    pub l1_ratio: f64,
    /// A factor p for each column. `None` stands for all ones.
    pub factors: Option<Arc<[f64]>>,
    /// For each column, 1 or −1 to hold its weight to that side of zero, or else 0.
    pub signs: Option<Arc<[i8]>>,
}

impl ElasticNet {
    /// Whether it is ‖w‖².
    pub fn is_ridge(&self) -> bool {
        self.l1_ratio == 0.0 && self.factors.is_none() && self.signs.is_none()
    }

    pub(crate) fn check(&self) -> Result<()> {
        require("l1_ratio", self.l1_ratio, (0.0..=1.0).contains(&self.l1_ratio), "from 0 to 1")?;
        for &factor in self.factors.as_deref().unwrap_or_default() {
            let holds = (0.0..=1e100).contains(&factor);
            require("each penalty_factor", factor, holds, "from 0 to 1e100")?;
        }
        let mut signs = self.signs.as_deref().unwrap_or_default().iter();
        signs.try_for_each(|&sign| require("each sign", sign.into(), sign.abs() <= 1, "-1, 0 or 1"))
    }

    pub(crate) fn check_layout(&self, layout: Layout) -> Result<()> {
        let lengths =
            [self.factors.as_deref().map(<[_]>::len), self.signs.as_deref().map(<[_]>::len)];
        if let Some(length) = lengths.into_iter().flatten().find(|&n| n != layout.columns) {
            let columns = layout.columns;
            return Err(Error::Data(format!("the penalty is for {length} columns, not {columns}")));
        }
        if self.signs.is_some() && layout.scores > 1 {
            return Err(Error::Incompatible(
                "signs need one score a problem, and more than two classes have a joint margin; \
                 train each class against the rest, as OneVsRestClassifier does"
                    .into(),
            ));
        }
        Ok(())
    }

    /// The term of each weight of a column.
    #[inline]
    pub(crate) fn term(&self, lam: f64, column: usize) -> Term {
        let strength = lam * self.factors.as_ref().map_or(1.0, |factors| factors[column]);
        let sign = self.signs.as_ref().map_or(0.0, |signs| signs[column].into());
        Term { l1: strength * self.l1_ratio, l2: strength * (1.0 - self.l1_ratio), sign }
    }
}
