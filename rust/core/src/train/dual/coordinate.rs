//! One row's dual variable α, for each loss whose conjugate is known.
//!
//! With Cᵢ = sᵢ / (2λ Σs) and w = Σ αᵢyᵢxᵢ, the dual is Σ gᵢ(αᵢ) − ½‖w‖², where
//!
//! | Loss                   | g(α)                              | Limits     |
//! |------------------------|-----------------------------------|------------|
//! | hinge                  | α                                 | 0 ≤ α ≤ C  |
//! | ramp, on its plateau s | α + C(1 − s)                      | −C ≤ α ≤ 0 |
//! | squared hinge          | α − α²/(4C)                       | 0 ≤ α      |
//! | logistic               | C times the binary entropy of α/C | 0 ≤ α ≤ C  |

use crate::loss::Loss;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The hinge, levelled off below `plateau`.
    Hinge {
        plateau: f64,
    },
    Squared,
    Logistic,
}

impl Form {
    pub fn of(loss: &Loss) -> Option<Self> {
        match loss.name() {
            "hinge" => Some(Self::Hinge { plateau: f64::NEG_INFINITY }),
            "ramp" => Some(Self::Hinge { plateau: loss.profile().kinks[0] }),
            "squared_hinge" => Some(Self::Squared),
            "logistic" => Some(Self::Logistic),
            _ => None,
        }
    }

    /// Whether the loss is level at the margin `t`, because it is too low.
    pub fn on_plateau(self, t: f64) -> bool {
        matches!(self, Self::Hinge { plateau } if t < plateau)
    }
}

/// A row's dual variable, with all that an update needs beside it in memory.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    pub alpha: f64,
    pub cost: f64,
    pub norm: f64,
    pub sign: f64,
    pub on_plateau: bool,
}

impl Coordinate {
    pub fn limits(&self, form: Form) -> (f64, f64) {
        match (form, self.on_plateau) {
            (Form::Squared, _) => (0.0, f64::INFINITY),
            (_, true) => (-self.cost, 0.0),
            _ => (0.0, self.cost),
        }
    }

    /// g(α).
    pub fn gain(&self, form: Form) -> f64 {
        let Self { alpha, cost, .. } = *self;
        let information = |p: f64| if p > 0.0 { -p * p.ln() } else { 0.0 };
        match form {
            Form::Hinge { plateau } if self.on_plateau => alpha + cost * (1.0 - plateau),
            Form::Hinge { .. } => alpha,
            Form::Squared => alpha - 0.25 * alpha * alpha / cost,
            Form::Logistic => cost * (information(alpha / cost) + information(1.0 - alpha / cost)),
        }
    }

    /// The row's share of the duality gap, at the margin `t`.
    pub fn gap(&self, form: Form, t: f64) -> f64 {
        let (shortfall, (low, high)) = (1.0 - t, self.limits(form));
        let loss = match form {
            Form::Hinge { .. } => {
                return shortfall * (if shortfall > 0.0 { high } else { low } - self.alpha);
            }
            Form::Squared => shortfall.max(0.0).powi(2),
            Form::Logistic => (-t).max(0.0) + (-t.abs()).exp().ln_1p(),
        };
        self.cost * loss + self.alpha * t - self.gain(form)
    }

    /// Whether the variable is at a limit, and pressed against it by more than `by`.
    pub fn pinned(&self, form: Form, t: f64, by: f64) -> bool {
        let (low, high) = self.limits(form);
        form != Form::Logistic
            && (self.alpha <= low && t - 1.0 > by || self.alpha >= high && 1.0 - t > by)
    }

    /// The best α at the margin `t`, if a unit of α adds `pull` to the margin.
    pub fn best(&self, form: Form, t: f64, pull: f64) -> f64 {
        let (low, high) = self.limits(form);
        let ridge = match form {
            Form::Hinge { .. } => 0.0,
            Form::Squared => 0.5 / self.cost,
            Form::Logistic => {
                return self.cost * logistic_share(t - pull * self.alpha, pull * self.cost);
            }
        };
        let slope = 1.0 - t - ridge * self.alpha;
        (self.alpha + slope / (pull + ridge).max(f64::MIN_POSITIVE)).clamp(low, high)
    }
}

/// The p for which logit(p) + `t` + `reach`·p = 0.
fn logistic_share(t: f64, reach: f64) -> f64 {
    if t + 0.5 * reach < 0.0 {
        return 1.0 - logistic_share(-t - reach, reach);
    }
    // Now p ≤ ½, where the equation is convex in z = logit(p): Newton's method from above is monotone.
    let mut z = (-t).min(0.0);
    loop {
        let p = 1.0 / (1.0 + (-z).exp());
        let step = (z + t + reach * p) / (1.0 + reach * p * (1.0 - p));
        if !(step > 1e-5) {
            return p - step * p * (1.0 - p);
        }
        z -= step;
    }
}
