//! The penalty λ‖w‖².

use crate::model::Layout;
use crate::vector::{add_scaled, dot};

/// λ times the squared weights. The intercepts are free, or else held at zero.
#[derive(Clone, Copy)]
pub(crate) struct Penalty {
    pub lam: f64,
    pub fit_intercept: bool,
    /// Whether the fit has no penalty besides this.
    pub is_ridge: bool,
    pub layout: Layout,
}

impl Penalty {
    /// Makes several scores sum to zero, as far as the fit's penalty gains by that.
    pub fn centre_scores(self, x: &mut [f64]) {
        let layout = self.layout;
        match self.is_ridge {
            true => layout.centre_scores(x),
            false => layout.centre_scores(layout.intercepts_mut(x)),
        }
    }

    /// The bilinear form whose value at (x, x) is the penalty.
    pub fn product(self, a: &[f64], b: &[f64]) -> f64 {
        self.lam * dot(self.layout.weights(a), self.layout.weights(b))
    }

    /// The second derivative by any one weight.
    pub fn curvature(self) -> f64 {
        2.0 * self.lam
    }

    /// Adds the gradient at `x`, and keeps intercepts that are not fitted from moving.
    pub fn add_gradient(self, x: &[f64], gradient: &mut [f64]) {
        let (of_weights, of_intercepts) = self.layout.split_mut(gradient);
        add_scaled(of_weights, self.curvature(), self.layout.weights(x));
        if !self.fit_intercept {
            of_intercepts.fill(0.0);
        }
    }
}
