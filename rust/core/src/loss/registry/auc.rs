//! A smooth surrogate for 1 − AUC. Its margin is a positive row's score less a negative row's.

use super::*;

pub(super) const ENTRY: Entry = Entry {
    name: "auc",
    summary: "Over pairs of rows: 1 − F(t), with F the triangular distribution on [−1, 1].",
    parameters: &[],
    build: |_| Arc::new(Auc),
};

struct Auc;

impl Formula for Auc {
    #[inline(always)]
    fn at(&self, t: f64) -> Point {
        let density = (1.0 - t.abs()).max(0.0);
        let tail = 0.5 * density * density;
        Point {
            value: if t < 0.0 { 1.0 - tail } else { tail },
            slope: -density,
            curvature: t.signum() * step(density > 0.0),
        }
    }

    fn profile(&self) -> Profile {
        Profile { pairwise: true, ..Profile::bounded(1.0) }
    }
}
