//! A cluster of wrong rows, as from a broken sensor, drags the convex losses and not the bounded ones.

use ndarray::{Array2, s};
use quasisecant::{Loss, Result, Trainer};

const ROWS: usize = 100_000;
const COLUMNS: usize = 20;
const WRONG: usize = ROWS * 15 / 100;

/// Two classes, whose centres differ by a half in each column.
fn clean_rows(random: &mut fastrand::Rng) -> (Array2<f64>, Vec<bool>) {
    let y: Vec<bool> = (0..ROWS).map(|_| random.bool()).collect();
    let entry = |(row, _): (usize, usize)| 2.0 * random.f64() + 0.5 * f64::from(y[row]);
    (Array2::from_shape_fn((ROWS, COLUMNS), entry), y)
}

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(0);
    let ((mut x, mut y), (x_test, y_test)) = (clean_rows(&mut random), clean_rows(&mut random));
    x.slice_mut(s![..WRONG, ..]).fill(4.0);
    y[..WRONG].fill(false);

    for name in ["logistic", "hinge", "ramp", "smoothed_01"] {
        let model = Trainer::new(Loss::new(name, &[])?, 0.01).fit(x.view(), &y)?;
        let predicted = model.predict(x_test.view())?;
        let right = predicted.iter().zip(&y_test).filter(|(ours, truth)| ours == truth).count();
        println!("{name:12} {:.1}% of the clean rows right", 100.0 * right as f64 / ROWS as f64);
    }
    Ok(())
}
