//! A loss as it travels to another process.

use serde::{Deserialize, Serialize};

use super::{Definition, Loss, Smoothing, Table};
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    function: Function,
    smoothing: Option<Smoothing>,
}

#[derive(Serialize, Deserialize)]
enum Function {
    Registered { name: String, parameters: Vec<(String, f64)> },
    Tabulated(Table),
}

impl From<Loss> for Recipe {
    fn from(loss: Loss) -> Self {
        let function = match &loss.definition {
            Definition::Registered(entry, _) => {
                let given = loss.parameters().into_iter().filter(|_| !loss.follows_classes);
                let parameters = given.map(|(name, value)| (name.into(), value)).collect();
                Function::Registered { name: entry.name.into(), parameters }
            }
            Definition::Tabulated(formula) => Function::Tabulated(formula.table.clone()),
        };
        Self { function, smoothing: loss.smoothing }
    }
}

impl TryFrom<Recipe> for Loss {
    type Error = Error;

    fn try_from(recipe: Recipe) -> Result<Self> {
        let loss = match recipe.function {
            Function::Registered { name, parameters } => {
                let given: Vec<_> =
                    parameters.iter().map(|(name, value)| (name.as_str(), *value)).collect();
                Self::new(&name, &given)?
            }
            Function::Tabulated(table) => Self::tabulated(table)?,
        };
        Ok(match recipe.smoothing {
            Some(smoothing) => loss.smoothed(smoothing),
            None => loss,
        })
    }
}
