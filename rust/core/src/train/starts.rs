//! Where a fit begins.

use super::descent::Descent;
use super::ladder::{Ladder, Rung};
use super::{COLD_WIDTH, Init, Position, ROUGH, Solver};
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
/// This multiple of it is a start from which they do.
const ENLARGEMENT: f64 = 4.0;
/// Starts are raced on the first sample with this many rows, and this many for each unknown.
const RACE_ROWS: usize = 10_000;
const RACE_ROWS_PER_UNKNOWN: usize = 50;

/// Where a descent ended, and why.
type End = (Position, Stop);

/// Goes on from a given model, on all rows.
pub(super) fn resume(ladder: &mut Ladder<'_>, mut at: Position) -> Result<End> {
    let (top, settings) = (ladder.rungs.len() - 1, ladder.settings);
    let stop = ladder.climb(top..top + 1, &settings.loss, &mut at)?;
    // A constant classifier is a local minimum of a bounded loss, whatever λ and the rows are.
    let classes = ladder.top().risk.predicted(&at.x)?.iter().filter(|&&share| share > 0.0).count();
    if classes > 1 || settings.loss.profile().convex || stop == Stop::Limit {
        return Ok((at, stop));
    }
    let fresh = search(ladder)?;
    lower(ladder, top, (at, stop), fresh)
}

/// Finds a start as the settings ask, and climbs from it to all rows.
pub(super) fn search(ladder: &mut Ladder<'_>) -> Result<End> {
    let (count, settings) = (ladder.rungs.len(), ladder.settings);
    let (unknowns, profile) =
        (ladder.top().risk.source.shape().unknowns(), settings.loss.profile());
    if settings.init == Init::Zero || settings.init == Init::Auto && profile.convex {
        let width = if profile.convex { COLD_WIDTH } else { RELEASE_WIDTH };
        let mut at = Position::new(vec![0.0; unknowns], width);
        let stop = ladder.climb(0..count, &settings.loss, &mut at)?;
        return Ok((at, stop));
    }
    let enough = RACE_ROWS.max(RACE_ROWS_PER_UNKNOWN * unknowns);
    let race = ladder
        .rungs
        .iter()
        .position(|rung| settings.init == Init::Auto && rung.risk.source.shape().rows >= enough)
        .unwrap_or(count - 1);
    let hinge = convex_solution(ladder, race, "hinge")?;
    let mut end = release(ladder, race, hinge.clone())?;
    if settings.init == Init::Auto && profile.pairwise {
        let logistic = convex_solution(ladder, race, "logistic")?;
        let rival = release(ladder, race, logistic)?;
        end = lower(ladder, race, end, rival)?;
    } else if settings.init == Init::Auto {
        end = challenge(ladder, race, &hinge, end)?;
    }
    if race + 1 < count {
        end.1 = ladder.climb(race + 1..count, &settings.loss, &mut end.0)?;
    }
    Ok(end)
}

/// Minimises a convex loss from zero, up to one rung.
fn convex_solution(ladder: &mut Ladder<'_>, rung: usize, loss: &str) -> Result<Position> {
    let shape = ladder.top().risk.source.shape();
    let mut at = Position::new(vec![0.0; shape.unknowns()], COLD_WIDTH);
    let tolerance = ladder.rungs[rung].tolerance;
    // Many classes have no dual solver or working sets to make the last digits cheap.
    if shape.classes > 2 {
        ladder.rungs[rung].tolerance = tolerance.at_least(ROUGH);
    }
    ladder.climb(0..rung + 1, &Loss::new(loss, &[])?, &mut at)?;
    ladder.rungs[rung].tolerance = tolerance;
    Ok(at)
}

/// Descends from the solution of a convex loss, on one rung.
fn release(ladder: &mut Ladder<'_>, rung: usize, start: Position) -> Result<End> {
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

/// The end with the lower objective on one rung, and of equals the first.
fn lower(ladder: &mut Ladder<'_>, rung: usize, first: End, second: End) -> Result<End> {
    let risk = &mut ladder.rungs[rung].risk;
    risk.loss = ladder.settings.loss.clone();
    let (at, stop) =
        if risk.value(&second.0.x)? < risk.value(&first.0.x)? { second } else { first };
    Ok((at, if risk.problem.monitor.exhausted() { Stop::Limit } else { stop }))
}

/// Tries the other starts on one rung, roughly, and finishes the best if it beats the `holder`.
///
/// The holder is what `init="hinge"` returns, so the search never ends above that.
fn challenge(ladder: &mut Ladder<'_>, rung: usize, hinge: &Position, holder: End) -> Result<End> {
    let (settings, Rung { risk, tolerance, name }) = (ladder.settings, &mut ladder.rungs[rung]);
    let finish = Descent { loss: &settings.loss, settings, tolerance: *tolerance, rows: name };
    let rough = Descent { tolerance: tolerance.at_least(ROUGH), ..finish };
    let (mut lowest, mut winner) = (finish.value(risk, &holder.0.x)?, None);
    lowest -= tolerance.gap(lowest);
    for (mut at, label) in other_starts(rough, risk, hinge)? {
        at.width = RELEASE_WIDTH;
        Descent { rows: &label, ..rough }.run(risk, &mut at)?;
        let value = finish.value(risk, &at.x)?;
        if value < lowest {
            (lowest, winner) = (value, Some(at));
        }
    }
    match winner {
        Some(mut at) => finish.run(risk, &mut at).map(|stop| (at, stop)),
        None if risk.problem.monitor.exhausted() => Ok((holder.0, Stop::Limit)),
        None => Ok(holder),
    }
}

/// The rivals of the hinge start, each with its name in the history.
fn other_starts(
    rough: Descent<'_>,
    risk: &mut Risk<'_>,
    hinge: &Position,
) -> Result<Vec<(Position, String)>> {
    let label = |start: &str| match rough.rows {
        "" => format!("{start} start"),
        rows => format!("{rows}, {start} start"),
    };
    // Each detour minimises a smooth loss from a multiple of the hinge solution. A sigmoid is nowhere
    // level, so rows that begin on the plateau can still pull, and kinks hold a descent sooner.
    let enlarged = ("enlarged", "normalized_sigmoid", ENLARGEMENT);
    let second = if rough.loss.profile().smooth() {
        ("zero", "normalized_sigmoid", 0.0)
    } else {
        ("smoothed", "smoothed_01", 1.0)
    };
    let mut starts = Vec::new();
    for (name, detour, multiple) in [enlarged, second] {
        let (mut at, rows) = (hinge.clone(), label(name));
        scale(&mut at.x, multiple);
        Descent { loss: &Loss::new(detour, &[])?, rows: &rows, ..rough }.run(risk, &mut at)?;
        starts.push((at, rows));
    }

    if let Some(view) = risk.source.at_hand().with_bounded_influence(&risk.problem.columns) {
        let (loss, rows) = (Loss::new("hinge", &[])?, label("bounded-influence"));
        let weight = view.class_weights().iter().sum();
        let mut at = Position::new(vec![0.0; hinge.x.len()], COLD_WIDTH);
        let mut bounded = Risk::new(&view, weight, risk.problem, loss.clone());
        Descent { loss: &loss, rows: &rows, ..rough }.run(&mut bounded, &mut at)?;
        starts.push((Position::new(at.x, RELEASE_WIDTH), rows));
    }
    Ok(starts)
}
