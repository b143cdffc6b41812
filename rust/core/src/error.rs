//! The one error type of the crate.

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name is not among the known ones.
    #[error("unknown {what} {given:?}; choose from {}", choices.join(", "))]
    UnknownName {
        /// The kind of thing that was named.
        what: &'static str,
        /// The name as it was given.
        given: String,
        /// The names that would do.
        choices: Vec<&'static str>,
    },
    /// A number lies outside its range.
    #[error("{name} must be {requirement}, got {}", brief(*value))]
    OutOfRange {
        /// The parameter's name.
        name: &'static str,
        /// The range, in words.
        requirement: &'static str,
        /// The offending value.
        value: f64,
    },
    /// Settings that are each valid cannot work together.
    #[error("{0}")]
    Incompatible(String),
    /// The rows, labels or weights are malformed.
    #[error("{0}")]
    Data(String),
    /// X holds NaN or infinity.
    #[error("X contains {what}, at row {row} and column {column}")]
    NotFinite {
        /// Which of the two it is.
        what: &'static str,
        /// The value's row.
        row: usize,
        /// The value's column.
        column: usize,
    },
    /// The squares of a column overflow.
    #[error("column {column} of X is too large to square; rescale it")]
    TooLarge {
        /// The column's index.
        column: usize,
    },
    /// The caller's own code failed or asked to stop.
    #[error(transparent)]
    Caller(Box<dyn std::error::Error + Send + Sync>),
}

/// A number without hundreds of digits.
fn brief(value: f64) -> String {
    let plain = value.to_string();
    if plain.len() > 24 { format!("{value:e}") } else { plain }
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Accepts a finite `value` for which `holds` is true.
pub(crate) fn require(
    name: &'static str,
    value: f64,
    holds: bool,
    requirement: &'static str,
) -> Result<()> {
    if holds && value.is_finite() {
        Ok(())
    } else {
        Err(Error::OutOfRange { name, requirement, value })
    }
}

/// Finds `given` in a table of names.
pub(crate) fn choose<T>(
    what: &'static str,
    given: &str,
    table: impl IntoIterator<Item = (&'static str, T)>,
) -> Result<T> {
    let mut choices = Vec::new();
    for (name, item) in table {
        if name == given {
            return Ok(item);
        }
        choices.push(name);
    }
    Err(Error::UnknownName { what, given: given.to_owned(), choices })
}
