//! The parts of a loss that only the solvers see. The Python suite covers the rest.

use super::*;

fn every_loss() -> impl Iterator<Item = Loss> {
    REGISTRY.iter().map(|entry| Loss::new(entry.name, &[]).unwrap())
}

/// Margins that stay clear of every default kink.
fn margins() -> Vec<f64> {
    (0..BLOCK).map(|i| -3.013 + 0.0971 * i as f64).collect()
}

fn shifted(by: f64) -> Vec<f64> {
    margins().iter().map(|t| t + by).collect()
}

#[test]
fn curvature_is_the_derivative_of_the_slope() {
    let smoothing = Smoothing { bridge: 0.5, mu: 0.2 };
    for loss in every_loss().flat_map(|loss| [loss.smoothed(smoothing), loss]) {
        let mut block = Block::new();
        loss.fill(&margins(), &mut block);
        let (left, right) = (loss.slopes(&shifted(-1e-6)), loss.slopes(&shifted(1e-6)));
        for i in 0..BLOCK {
            let expected = (right[i] - left[i]) / 2e-6;
            assert!((block.curvature[i] - expected).abs() < 1e-6, "{} at {i}", loss.name());
        }
    }
}

#[test]
fn a_smoothed_slope_is_the_secant_of_the_loss() {
    let mu = 0.3;
    for loss in
        every_loss().filter(|loss| loss.polyline(1.0).is_some() && loss.profile().jumps.is_empty())
    {
        let slopes = loss.smoothed(Smoothing { bridge: 1.0, mu }).slopes(&margins());
        let (left, right) = (loss.values(&shifted(-mu)), loss.values(&shifted(mu)));
        for i in 0..BLOCK {
            let secant = (right[i] - left[i]) / (2.0 * mu);
            assert!((slopes[i] - secant).abs() < 1e-12, "{} at {i}", loss.name());
        }
    }
}

#[test]
fn a_barely_smoothed_loss_is_the_loss() {
    for loss in every_loss() {
        let smoothed = loss.smoothed(Smoothing { bridge: 1e-4, mu: 1e-9 });
        for (near, exact) in smoothed.values(&margins()).iter().zip(loss.values(&margins())) {
            assert!((near - exact).abs() < 1e-4, "{}", loss.name());
        }
    }
}

#[test]
fn a_decreasing_loss_never_rises() {
    for loss in every_loss().filter(|loss| loss.profile().decreasing) {
        assert!(loss.values(&margins()).is_sorted_by(|a, b| a >= b), "{}", loss.name());
    }
}
