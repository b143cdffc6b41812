//! From the values of rows to the cells in which they lie.

use ndarray::{Array2, ArrayView2};

use crate::error::{Error, Result};

/// A grid of at most this many cells has a table of them all. A larger one is searched.
const MOST_TABULATED: usize = 1 << 14;
/// The rows whose codes are held at once, so that those stay in the cache.
const BLOCK: usize = 256;

/// How the values of one column are numbered from 0.
pub struct Axis {
    /// The column, as a row of the matrix of values.
    pub source: usize,
    /// Ascending.
    pub points: Vec<f64>,
    /// Whether each point is a level, with one more code for any other value. If not, the points are
    /// the edges between bins, and one more code is for NaN.
    pub is_levels: bool,
}

impl Axis {
    /// The number of its codes.
    pub fn size(&self) -> usize {
        self.points.len() + if self.is_levels { 1 } else { 2 }
    }

    /// A value on an edge lies in the bin above it.
    pub fn code(&self, value: f64) -> u32 {
        let above = self.points.partition_point(|&point| point <= value);
        let code = match self.is_levels {
            true if above > 0 && self.points[above - 1] == value => above - 1,
            false if !value.is_nan() => above,
            _ => self.size() - 1,
        };
        code as u32
    }
}

struct Grid {
    axes: [usize; 2],
    /// Those that have a feature, ascending. A cell is its first code times `stride`, plus its second.
    cells: Vec<u64>,
    stride: u64,
    first_feature: i32,
    /// Each cell's feature, or −1. It is empty if the grid is large.
    table: Vec<i32>,
}

impl Grid {
    fn search(&self, cell: u64) -> i32 {
        self.cells.binary_search(&cell).map_or(-1, |place| self.first_feature + place as i32)
    }

    fn feature(&self, first: u32, second: u32) -> i32 {
        let cell = u64::from(first) * self.stride + u64::from(second);
        self.table.get(cell as usize).copied().unwrap_or_else(|| self.search(cell))
    }
}

/// Axes, and grids on them whose features follow one another.
pub struct Grids {
    axes: Vec<Axis>,
    grids: Vec<Grid>,
}

impl Grids {
    /// Each grid is the places of its two axes, and its cells that have a feature.
    pub fn new(axes: Vec<Axis>, grids: Vec<([usize; 2], Vec<u64>)>) -> Result<Self> {
        let mut features = 0;
        let grid = |(own, cells): ([usize; 2], Vec<u64>)| {
            let [Some(rows), Some(stride)] = own.map(|axis| axes.get(axis).map(Axis::size)) else {
                return Err(Error::Data("a grid names an axis that does not exist".into()));
            };
            let (first_feature, size) = (features, rows * stride);
            features += cells.len() as i32;
            let mut grid =
                Grid { axes: own, cells, stride: stride as u64, first_feature, table: Vec::new() };
            if size <= MOST_TABULATED {
                grid.table = (0..size as u64).map(|cell| grid.search(cell)).collect();
            }
            Ok(grid)
        };
        let grids = grids.into_iter().map(grid).collect::<Result<_>>()?;
        Ok(Self { axes, grids })
    }

    /// From sources × rows to axes × rows.
    pub fn codes(&self, values: ArrayView2<'_, f64>) -> Result<Array2<u32>> {
        if self.axes.iter().any(|axis| axis.source >= values.nrows()) {
            return Err(Error::Data("an axis names a column that is not given".into()));
        }
        let mut codes = Array2::zeros((self.axes.len(), values.ncols()));
        for (axis, mut own) in self.axes.iter().zip(codes.rows_mut()) {
            own.zip_mut_with(&values.row(axis.source), |code, &value| *code = axis.code(value));
        }
        Ok(codes)
    }

    /// From sources × rows to rows × grids: the feature of each row's cell, or −1 if it has none.
    pub fn features(&self, values: ArrayView2<'_, f64>) -> Result<Array2<i32>> {
        let mut features = Array2::zeros((values.ncols(), self.grids.len()));
        let blocks = values.axis_chunks_iter(ndarray::Axis(1), BLOCK);
        for (values, mut block) in
            blocks.zip(features.axis_chunks_iter_mut(ndarray::Axis(0), BLOCK))
        {
            let codes = self.codes(values)?;
            for (grid, own) in self.grids.iter().zip(block.columns_mut()) {
                let [first, second] = grid.axes.map(|axis| codes.row(axis));
                ndarray::azip!((feature in own, &a in first, &b in second) *feature = grid.feature(a, b));
            }
        }
        Ok(features)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn edges_give_bins_and_levels_give_their_places() {
        let values = [0.5, 1.0, 1.5, 2.0, 9.0, f64::NAN];
        let codes = |is_levels| {
            let axis = Axis { source: 0, points: vec![1.0, 2.0], is_levels };
            values.map(|value| axis.code(value))
        };
        assert_eq!(codes(false), [0, 1, 1, 2, 2, 3]);
        assert_eq!(codes(true), [2, 0, 2, 1, 2, 2]);
    }

    #[test]
    fn only_a_listed_cell_has_a_feature_in_a_small_grid_and_in_a_large_one() {
        for levels in [3, 300] {
            let axis = |source| Axis {
                source,
                points: (0..levels).map(f64::from).collect(),
                is_levels: true,
            };
            let cells = vec![1, 2 * (levels as u64 + 1)];
            let grids = vec![([0, 1], cells.clone()), ([1, 0], cells)];
            let grids = Grids::new(vec![axis(0), axis(1)], grids).unwrap();
            let features = grids.features(array![[0.0, 2.0, 1.0], [1.0, 0.0, 0.0]].view());
            assert_eq!(features.unwrap(), array![[0, -1], [1, -1], [-1, 2]]);
        }
    }
}
