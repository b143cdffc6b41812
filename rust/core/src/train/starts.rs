//! Where a fit begins.

use super::descent::Descent;
use super::ladder::{Ladder, Rung};
use super::{COLD_WIDTH, Init, Position, Solver};
use crate::error::Result;
use crate::loss::Loss;
use crate::risk::Risk;
use crate::solver::Stop;
use crate::vector::scale;

/// The width at which a bounded loss is first rounded when it starts from a convex solution.
const RELEASE_WIDTH: f64 = 0.25;
/// A hinge solution leaves many rows exactly on a kink, where the plain solver would stall.
const OFF_THE_KINK: f64 = 0.9;
/// Label noise shrinks the hinge solution until no wrong row reaches a bounded loss's plateau.
/// These multiples of it are starts from which they do. No one factor suits all noise levels.
const ENLARGEMENTS: [f64; 2] = [4.0, 10.0];
/// The tolerance to which the other starts are followed before they are compared.
const ROUGH: f64 = 1e-4;
/// Starts are raced on the first sample with this many rows, and this many for each unknown.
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
    let pairwise = settings.loss.profile().pairwise && settings.init == Init::Auto;
    ladder.climb(
        0..race + 1,
        &Loss::new(if pairwise { "logistic" } else { "hinge" }, &[])?,
        &mut at,
    )?;
    let convex_start = at.clone();
    let (mut at, mut stop) = release(ladder, race, at)?;
    if settings.init == Init::Auto && !pairwise && !convex {
        (at, stop) = challenge(ladder, race, &convex_start, (at, stop))?;
    }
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

/// Tries the other starts on one rung, roughly, and finishes the best if it beats the `holder`.
///
/// The holder is what `init="hinge"` returns, so the search never ends above that.
fn challenge(
    ladder: &mut Ladder<'_>,
    rung: usize,
    hinge: &Position,
    holder: (Position, Stop),
) -> Result<(Position, Stop)> {
    let (settings, Rung { risk, tolerance, name }) = (ladder.settings, &mut ladder.rungs[rung]);
    let finish = Descent { loss: &settings.loss, settings, tolerance: *tolerance, rows: name };
    let rough = Descent { tolerance: tolerance.at_least(ROUGH), ..finish };
    let label =
        |start: &str| if name.is_empty() { start.to_owned() } else { format!("{name}, {start}") };
    let mut starts = Vec::from(ENLARGEMENTS.map(|factor| {
        let mut at = hinge.clone();
        scale(&mut at.x, factor);
        (at, label(&format!("{factor} times the hinge start")))
    }));

    let hinge_loss = Loss::new("hinge", &[])?;
    if let Some(rows) = risk.source.at_hand().with_bounded_influence(&risk.problem.columns) {
        let mut bounded =
            Risk::new(&rows, rows.class_weights().iter().sum(), risk.problem, hinge_loss.clone());
        let mut at = Position::new(vec![0.0; hinge.x.len()], COLD_WIDTH);
        let label = label("bounded-influence start");
        Descent { loss: &hinge_loss, rows: &label, ..rough }.run(&mut bounded, &mut at)?;
        starts.push((Position::new(at.x, RELEASE_WIDTH), label));
    }

    let (mut lowest, mut winner) = (finish.value(risk, &holder.0.x)?, None);
    lowest -= tolerance.gap(lowest);
    for (mut at, label) in starts {
        at.width = RELEASE_WIDTH;
        Descent { rows: &label, ..rough }.run(risk, &mut at)?;
        let value = finish.value(risk, &at.x)?;
        if value < lowest {
            (lowest, winner) = (value, Some(at));
        }
    }
    match winner {
        Some(mut at) => finish.run(risk, &mut at).map(|stop| (at, stop)),
        None => Ok(holder),
    }
}
