//! One row's dual variable α, for each loss whose conjugate is known.
//!
//! With sample weights sᵢ, costs Cᵢ = sᵢ / (2λ Σsⱼ) and w = Σ αᵢyᵢxᵢ, the dual is Σ gᵢ(αᵢ) − ½‖w‖².
//! It is on the scale of the objective divided by 2λ. Below, s is the margin at which the ramp's
//! plateau begins.
//!
//! | Loss                   | g(α)                              | Limits     |
//! |------------------------|-----------------------------------|------------|
//! | hinge                  | α                                 | 0 ≤ α ≤ C  |
//! | ramp, on its plateau   | α + C(1 − s)                      | −C ≤ α ≤ 0 |
//! | squared hinge          | α − α²/(4C)                       | 0 ≤ α      |
//! | logistic               | C times the binary entropy of α/C | 0 ≤ α ≤ C  |

use crate::loss::Conjugate;

/// A row's dual variable, with all that an update needs beside it in memory.
#[derive(Clone, Copy)]
pub(super) struct Coordinate {
    pub alpha: f64,
    /// C, the row's sample weight over 2λ times the total weight.
    pub cost: f64,
    /// The row's squared norm, with any heavy columns scaled down.
    pub norm: f64,
    /// The label y, as ±1.
    pub sign: f64,
    /// Whether the current majorant of the ramp was taken with this row on the plateau.
    pub on_plateau: bool,
}

impl Coordinate {
    pub fn limits(&self, form: Conjugate) -> (f64, f64) {
        match (form, self.on_plateau) {
            (Conjugate::Squared, _) => (0.0, f64::INFINITY),
            (_, true) => (-self.cost, 0.0),
            _ => (0.0, self.cost),
        }
    }

    /// g(α), the row's own term in the dual objective.
    pub fn gain(&self, form: Conjugate) -> f64 {
        let Self { alpha, cost, .. } = *self;
        let information = |p: f64| if p > 0.0 { -p * p.ln() } else { 0.0 };
        match form {
            Conjugate::Hinge { plateau } if self.on_plateau => alpha + cost * (1.0 - plateau),
            Conjugate::Hinge { .. } => alpha,
            Conjugate::Squared => alpha - 0.25 * alpha * alpha / cost,
            Conjugate::Logistic => {
                cost * (information(alpha / cost) + information(1.0 - alpha / cost))
            }
        }
    }

    /// The row's term in the duality gap, at the margin `t`.
    pub fn gap(&self, form: Conjugate, t: f64) -> f64 {
        let (shortfall, (low, high)) = (1.0 - t, self.limits(form));
        let loss = match form {
            Conjugate::Hinge { .. } => {
                return shortfall * (if shortfall > 0.0 { high } else { low } - self.alpha);
            }
            Conjugate::Squared => shortfall.max(0.0).powi(2),
            Conjugate::Logistic => (-t).max(0.0) + (-t.abs()).exp().ln_1p(),
        };
        self.cost * loss + self.alpha * t - self.gain(form)
    }

    /// Whether α is at a limit, and the dual's slope at the margin `t` pushes it outwards by more
    /// than `by`.
    pub fn pinned(&self, form: Conjugate, t: f64, by: f64) -> bool {
        let (low, high) = self.limits(form);
        form != Conjugate::Logistic
            && (self.alpha <= low && t - 1.0 > by || self.alpha >= high && 1.0 - t > by)
    }

    /// The α that maximises the dual with all other variables fixed, if the row's margin is now `t`
    /// and each unit of α adds `curvature` to it.
    pub fn best(&self, form: Conjugate, t: f64, curvature: f64) -> f64 {
        let (low, high) = self.limits(form);
        let ridge = match form {
            Conjugate::Hinge { .. } => 0.0,
            Conjugate::Squared => 0.5 / self.cost,
            Conjugate::Logistic => {
                return self.cost
                    * logistic_fraction(t - curvature * self.alpha, curvature * self.cost);
            }
        };
        let slope = 1.0 - t - ridge * self.alpha;
        (self.alpha + slope / (curvature + ridge).max(f64::MIN_POSITIVE)).clamp(low, high)
    }
}

/// The coordinate update of the logistic loss, as p = α/C: solves logit(p) + `t` + `rate`·p = 0.
fn logistic_fraction(t: f64, rate: f64) -> f64 {
    if t + 0.5 * rate < 0.0 {
        return 1.0 - logistic_fraction(-t - rate, rate);
    }
    // Now p ≤ ½, where the equation is convex in z = logit(p): Newton's method from above is
    // monotone.
    let mut z = (-t).min(0.0);
    loop {
        let p = 1.0 / (1.0 + (-z).exp());
        let step = (z + t + rate * p) / (1.0 + rate * p * (1.0 - p));
        if !(step > 1e-5) {
            return p - step * p * (1.0 - p);
        }
        z -= step;
    }
}
