//! SIMD loops over `R` dense rows at once, which share each load of the origin and the weights.
//!
//! Wider vectors, longer runs and prefetching into the first cache level make them no faster.

use pulp::Simd;

use super::Element;

/// Bytes in a cache line.
pub(super) const LINE: usize = 64;

/// Asks for the cache line that holds `row[column]`, if there is one.
#[inline(always)]
pub(super) fn prefetch<T>(row: &[T], column: usize) {
    let address = row.as_ptr().wrapping_add(column);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    let _ = address;
}

/// Rows to fetch while a kernel works on as many others.
///
/// Memory serves one ascending stream much faster than `R` interleaved ones, so they are fetched
/// one after the other.
pub(super) struct Ahead<'a, T, const R: usize> {
    rows: [&'a [T]; R],
    current: &'a [T],
    row: usize,
    column: usize,
}

impl<'a, T, const R: usize> Ahead<'a, T, R> {
    #[inline(always)]
    pub fn new(rows: [&'a [T]; R]) -> Self {
        Self { rows, current: rows[0], row: 0, column: 0 }
    }

    /// Fetches as many entries as a kernel reads in one step.
    #[inline(always)]
    fn fetch<S: Simd>(&mut self) {
        let entries = R * size_of::<S::f64s>() / size_of::<f64>();
        for line in 0..(entries * size_of::<T>()).div_ceil(LINE) {
            prefetch(self.current, self.column + line * LINE / size_of::<T>());
        }
        self.column += entries;
        if self.column >= self.current.len() {
            (self.row, self.column) = (self.row + 1, 0);
            self.current = self.rows[self.row % R];
        }
    }

    /// Fetches the rest. A row takes whole steps, so a kernel can run out of them too soon.
    #[inline(always)]
    fn finish<S: Simd>(mut self) {
        while self.row < R {
            self.fetch::<S>();
        }
    }
}

/// `R` rows that are known to be as long as the origin, which is zero unless `CENTRED`.
pub(super) struct Group<'a, T, const R: usize, const CENTRED: bool> {
    rows: [&'a [T]; R],
    origin: &'a [f64],
}

impl<'a, T: Element, const R: usize, const CENTRED: bool> Group<'a, T, R, CENTRED> {
    #[inline(always)]
    pub fn new(rows: [&'a [T]; R], origin: &'a [f64]) -> Self {
        assert!(rows.iter().all(|row| row.len() == origin.len()));
        Self { rows, origin }
    }

    /// Calls `each` with every whole vector of columns: its index, and the rows less the origin.
    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, mut each: impl FnMut(usize, [S::f64s; R])) {
        for (i, &origin) in S::as_simd_f64s(self.origin).0.iter().enumerate() {
            let mut centred = [origin; R];
            for (vector, row) in centred.iter_mut().zip(self.rows) {
                let lanes: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(vector));
                let first = i * lanes.len();
                for (lane, value) in lanes.iter_mut().enumerate() {
                    // SAFETY: the index is within `origin`, and `new` checked that each row is as long.
                    *value = unsafe { *row.get_unchecked(first + lane) }.double();
                }
                if CENTRED {
                    *vector = simd.sub_f64s(*vector, origin);
                }
            }
            each(i, centred);
        }
    }

    /// Calls `each` with the row, the column and the centred value of what `vectors` leaves over.
    #[inline(always)]
    fn remainder<S: Simd>(&self, mut each: impl FnMut(usize, usize, f64)) {
        let columns = self.origin.len();
        for column in columns - S::as_simd_f64s(self.origin).1.len()..columns {
            for (r, row) in self.rows.iter().enumerate() {
                each(r, column, row[column].double() - self.origin[column]);
            }
        }
    }

    /// Each row times `w`. Meanwhile the rows `ahead` are fetched.
    #[inline(always)]
    pub fn dots<S: Simd>(&self, simd: S, w: &[f64], mut ahead: Ahead<'_, T, R>) -> [f64; R] {
        let w_vectors = S::as_simd_f64s(&w[..self.origin.len()]).0;
        let mut sums = [simd.splat_f64s(0.0); R];
        self.vectors(
            simd,
            #[inline(always)]
            |i, x| {
                ahead.fetch::<S>();
                for r in 0..R {
                    sums[r] = simd.mul_add_e_f64s(x[r], w_vectors[i], sums[r]);
                }
            },
        );
        ahead.finish::<S>();
        let mut products = [0.0; R];
        for r in 0..R {
            products[r] = simd.reduce_sum_f64s(sums[r]);
        }
        self.remainder::<S>(|r, column, x| products[r] += x * w[column]);
        products
    }

    /// Adds each row, times its factor, to `sum`.
    #[inline(always)]
    pub fn add<S: Simd>(
        &self,
        simd: S,
        factors: [f64; R],
        sum: &mut [f64],
        mut ahead: Ahead<'_, T, R>,
    ) {
        let sum_vectors = S::as_mut_simd_f64s(&mut sum[..self.origin.len()]).0;
        self.vectors(
            simd,
            #[inline(always)]
            |i, x| {
                ahead.fetch::<S>();
                let mut total = sum_vectors[i];
                for r in 0..R {
                    total = simd.mul_add_e_f64s(simd.splat_f64s(factors[r]), x[r], total);
                }
                sum_vectors[i] = total;
            },
        );
        ahead.finish::<S>();
        self.remainder::<S>(|r, column, x| sum[column] += factors[r] * x);
    }

    /// Adds the weighted rows to `first`, and their weighted squares to `second`.
    #[inline(always)]
    pub fn add_moments<S: Simd>(
        &self,
        simd: S,
        weights: [f64; R],
        first: &mut [f64],
        second: &mut [f64],
        mut ahead: Ahead<'_, T, R>,
    ) {
        let (firsts, seconds) = (S::as_mut_simd_f64s(first).0, S::as_mut_simd_f64s(second).0);
        self.vectors(
            simd,
            #[inline(always)]
            |i, x| {
                let (mut sum, mut squares) = (firsts[i], seconds[i]);
                ahead.fetch::<S>();
                for r in 0..R {
                    let weighted = simd.mul_f64s(simd.splat_f64s(weights[r]), x[r]);
                    sum = simd.add_f64s(sum, weighted);
                    squares = simd.mul_add_e_f64s(weighted, x[r], squares);
                }
                (firsts[i], seconds[i]) = (sum, squares);
            },
        );
        ahead.finish::<S>();
        self.remainder::<S>(|r, column, x| {
            first[column] += weights[r] * x;
            second[column] += weights[r] * x * x;
        });
    }
}
