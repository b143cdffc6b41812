//! Where a fit begins.

use super::ladder::Ladder;
use super::{COLD_WIDTH, Init, Position, Solver};
use crate::error::Result;
use crate::loss::Loss;
use crate::solver::Stop;
use crate::vector::scale;

/// The width at which a bounded loss is first rounded when it starts from a convex solution.
const RELEASE_WIDTH: f64 = 0.25;
/// A hinge solution leaves many rows exactly on a kink, where the plain solver would stall.
const OFF_THE_KINK: f64 = 0.9;
/// Starts are found on the first sample with this many rows, and this many for each unknown.
const RACE_ROWS: usize = 10_000;
const RACE_ROWS_PER_UNKNOWN: usize = 50;

/// Goes on from a given model, on all rows.
pub(super) fn resume(ladder: &mut Ladder<'_>, mut at: Position) -> Result<(Position, Stop)> {
    let (top, settings) = (ladder.rungs.len() - 1, ladder.settings);
    let stop = ladder.climb(top..top + 1, &settings.loss, &mut at)?;
    Ok((at, stop))
}

/// Finds a start as the settings ask, and climbs from it to all rows.
pub(super) fn search(ladder: &mut Ladder<'_>) -> Result<(Position, Stop)> {
    let (count, settings) = (ladder.rungs.len(), ladder.settings);
    let unknowns = ladder.top().risk.source.shape().unknowns();
    let mut at = Position::new(vec![0.0; unknowns], COLD_WIDTH);
    let convex = settings.loss.profile().convex;
    if settings.init == Init::Zero || settings.init == Init::Auto && convex {
        at.width = if convex { COLD_WIDTH } else { RELEASE_WIDTH };
        let stop = ladder.climb(0..count, &settings.loss, &mut at)?;
        return Ok((at, stop));
    }
    let enough = RACE_ROWS.max(RACE_ROWS_PER_UNKNOWN * unknowns);
    let race = ladder
        .rungs
        .iter()
        .position(|rung| settings.init == Init::Auto && rung.risk.source.shape().rows >= enough)
        .unwrap_or(count - 1);
    ladder.climb(0..race + 1, &Loss::new("hinge", &[])?, &mut at)?;
    let (mut at, mut stop) = release(ladder, race, at)?;
    if race + 1 < count {
        stop = ladder.climb(race + 1..count, &settings.loss, &mut at)?;
    }
    Ok((at, stop))
}

/// Descends from the solution of a convex loss, on one rung.
fn release(ladder: &mut Ladder<'_>, rung: usize, start: Position) -> Result<(Position, Stop)> {
    let settings = ladder.settings;
    let mut at = Position { width: RELEASE_WIDTH, ..start.clone() };
    let plain = matches!(settings.solver, Solver::Plain(_));
    if plain {
        scale(&mut at.x, OFF_THE_KINK);
    }
    let mut stop = ladder.climb(rung..rung + 1, &settings.loss, &mut at)?;
    let risk = &mut ladder.rungs[rung].risk;
    risk.loss = settings.loss.clone();
    if plain && risk.value(&at.x)? > risk.value(&start.x)? {
        at = start;
        stop = ladder.climb(rung..rung + 1, &settings.loss, &mut at)?;
    }
    Ok((at, stop))
}
