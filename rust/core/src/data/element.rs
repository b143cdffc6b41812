//! The types of matrix entry that are read in place.

use half::f16;

/// A type of matrix entry.
pub trait Element: Copy + Default + Send + Sync + 'static {
    /// Whether `f32` holds every value exactly.
    const NARROW: bool = true;

    /// The value in single precision.
    fn single(self) -> f32;

    /// The exact value.
    #[inline(always)]
    fn double(self) -> f64 {
        self.single().into()
    }
}

impl Element for f64 {
    const NARROW: bool = false;

    #[inline(always)]
    fn single(self) -> f32 {
        self as f32
    }

    #[inline(always)]
    fn double(self) -> f64 {
        self
    }
}

macro_rules! narrow {
    ($($type:ty),*) => {
        $(impl Element for $type {
            #[inline(always)]
            fn single(self) -> f32 {
                self.into()
            }
        })*
    };
}

narrow!(f32, i8, u8);

impl Element for f16 {
    /// Without the branches and calls of `f16::to_f32`, so that loops over it vectorise.
    #[inline(always)]
    fn single(self) -> f32 {
        let bits = u32::from(self.to_bits());
        let (sign, size) = (bits >> 15 << 31, bits & 0x7fff);
        let value = match size {
            ..0x400 => size as i32 as f32 * f16::MIN_POSITIVE_SUBNORMAL.to_f32_const(),
            0x400..0x7c00 => f32::from_bits((size << 13) + ((127 - 15) << 23)),
            _ => f32::from_bits(size << 13 | f32::INFINITY.to_bits()),
        };
        f32::from_bits(value.to_bits() | sign)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_converts_as_the_library_converts_it() {
        for half in (0..=u16::MAX).map(f16::from_bits) {
            let (ours, theirs) = (half.single(), half.to_f32());
            assert!(
                ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(),
                "{half}"
            );
        }
    }
}
