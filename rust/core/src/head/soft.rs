//! Soft labels on more than two classes: a row with class shares q costs Σ q_k V(t_k), where t_k is
//! its joint margin as class k.
//!
//! With p the softmax of the scores, t_k = ln p_k − ln(1 − p_k), so one softmax gives every margin.
//! Only the highest class m can have 1 − p near zero. Its margin is found as a hard label's is, along
//! with the softmax r among the other classes, and then p = p_m·e_m + (1 − p_m)·r.

use std::ops::Range;

use super::interface::{Head, Hessians, Support, Tally};
use super::joint::{Joint, Margins, margins};
use crate::data::Rows;
use crate::loss::elementary::exp;
use crate::loss::{BLOCK, Block, Loss};
use crate::vector::{add_scaled, argmax, dot, largest, pieces, scale, sum};

pub(super) struct Soft {
    pub loss: Loss,
}

/// One class that one row has a share in.
struct Term {
    /// Its place among the scores of the block.
    place: usize,
    share: f64,
}

/// The margins of a block of rows.
struct Expansion {
    terms: Vec<Term>,
    /// One for each term.
    margins: Vec<f64>,
    /// Each row's m, and its 1 − p_m.
    winners: Vec<(usize, f64)>,
    /// Each row's r in turn, which is zero at m.
    others: Vec<f64>,
}

impl Expansion {
    fn new(rows: &Rows<'_>, positions: Range<usize>, scores: &[f64]) -> Self {
        let classes = rows.shape.classes;
        let tops: Vec<u32> = scores.chunks_exact(classes).map(|row| argmax(row) as u32).collect();
        let mut others = scores.to_vec();
        let Margins { margins: of_tops, normalisers, .. } = margins(&tops, classes, &mut others);
        let (mut terms, mut margins, mut winners) = (Vec::new(), Vec::new(), Vec::new());
        for (i, position) in positions.enumerate() {
            let (first, top, odds) = (i * classes, tops[i] as usize, exp(-of_tops[i]));
            let (rest, log_top) = (odds / (1.0 + odds), -odds.ln_1p());
            scale(&mut others[first..][..classes], normalisers[i]);
            winners.push((top, rest));
            for (k, &share) in rows.shares(position).iter().enumerate().filter(|(_, q)| **q > 0.0) {
                let log_p = scores[first + k] - scores[first + top] + log_top;
                let of_other = || log_p - (-rest * others[first + k]).ln_1p();
                margins.push(if k == top { of_tops[i] } else { of_other() });
                terms.push(Term { place: first + k, share });
            }
        }
        Self { terms, margins, winners, others }
    }

    /// Evaluates the loss on the terms at `span`.
    fn fill(
        &self,
        loss: &Loss,
        (rows, first): (&Rows<'_>, usize),
        span: Range<usize>,
        block: &mut Block,
    ) {
        let classes = rows.shape.classes;
        let slot =
            |term: &Term| rows.place(first + term.place / classes) * classes + term.place % classes;
        loss.fill_rows(self.terms[span.clone()].iter().map(slot), &self.margins[span], block);
    }
}

/// Writes each row's margin as every class that it has a share in.
pub(super) fn class_margins(
    rows: &Rows<'_>,
    positions: Range<usize>,
    scores: &[f64],
    output: &mut [f64],
) {
    let Expansion { terms, margins, .. } = Expansion::new(rows, positions, scores);
    terms.iter().zip(margins).for_each(|(term, t)| output[term.place] = t);
}

impl Head for Soft {
    fn loss(&self) -> &Loss {
        &self.loss
    }

    fn supports(&self) -> Support {
        Support { multipliers: true, ..Support::default() }
    }

    fn evaluate(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &mut [f64],
        tally: &mut Tally,
    ) {
        let (classes, weights) = (rows.shape.classes, rows.weights(positions.clone()));
        let found = Expansion::new(rows, positions.clone(), scores);
        // At first each score's place holds the weighted slope of its own margin.
        scores.fill(0.0);
        for span in pieces(0..found.terms.len(), BLOCK) {
            found.fill(&self.loss, (rows, positions.start), span.clone(), &mut tally.block);
            let mut of_terms = [0.0; BLOCK];
            for (i, term) in found.terms[span.clone()].iter().enumerate() {
                of_terms[i] = weights[term.place / classes] * term.share;
                scores[term.place] = of_terms[i] * tally.block.slope[i];
            }
            tally.add_block(&found.margins[span], &of_terms);
        }
        // t_m has the gradient e_m − r, and any other t_k has (e_k − p) / (1 − p_k).
        let each_row = scores.chunks_exact_mut(classes).zip(found.others.chunks_exact(classes));
        for (i, ((residuals, r), &(top, rest))) in each_row.zip(&found.winners).enumerate() {
            let of_top = std::mem::take(&mut residuals[top]);
            residuals.iter_mut().zip(r).for_each(|(slope, r)| *slope /= 1.0 - rest * r);
            let of_others = sum(residuals);
            add_scaled(residuals, -(of_others * rest + of_top), r);
            residuals[top] = of_top - of_others * (1.0 - rest);
            tally.predicted[top] += weights[i];
            tally.totals.curvature[i] += (of_others * rest + of_top).abs() * (1.0 - largest(r));
        }
    }

    /// With d = r − e_m, a row's Hessian is
    /// Σ_{k≠m} c_k (e_k − p)(e_k − p)ᵀ + spread·(diag r − r rᵀ) + along·d dᵀ.
    fn hessians(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &[f64],
        signed: bool,
    ) -> Hessians {
        let (classes, count) = (rows.shape.classes, positions.len());
        let found = Expansion::new(rows, positions.clone(), scores);
        let (mut slopes, mut curvatures) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let (mut block, floor) = (Block::new(), if signed { f64::NEG_INFINITY } else { 0.0 });
        for span in pieces(0..found.terms.len(), BLOCK) {
            found.fill(&self.loss, (rows, positions.start), span.clone(), &mut block);
            for (i, term) in found.terms[span].iter().enumerate() {
                slopes[term.place] = term.share * block.slope[i];
                curvatures[term.place] = term.share * block.curvature[i].max(floor);
            }
        }
        let mut diagonal = Vec::with_capacity(scores.len());
        let mut terms = vec![(Vec::with_capacity(count), Vec::with_capacity(scores.len())); 5];
        for (i, &(top, rest)) in found.winners.iter().enumerate() {
            let span = i * classes..(i + 1) * classes;
            let (r, slopes, curvatures) =
                (&found.others[span.clone()], &slopes[span.clone()], &curvatures[span]);
            let (mut p, mut d) = (r.to_vec(), r.to_vec());
            scale(&mut p, rest);
            let (mut c, mut of_others) = (vec![0.0; classes], 0.0);
            for k in (0..classes).filter(|&k| k != top) {
                c[k] = (curvatures[k] + slopes[k] * p[k]) / (1.0 - p[k]).powi(2);
                of_others += slopes[k] / (1.0 - p[k]);
            }
            (p[top], d[top]) = (1.0 - rest, -1.0);
            let spread = -(of_others * rest + slopes[top]);
            let along = curvatures[top] - of_others * rest * (1.0 - rest);
            diagonal.extend(c.iter().zip(r).map(|(c, r)| c + spread * r));
            // The sum leaves −c pᵀ − p cᵀ, which becomes squares once c has the size of p.
            let (total, size) = (sum(&c), c.iter().map(|c| c.abs()).sum::<f64>());
            scale(&mut c, 1.0 / size.max(f64::MIN_POSITIVE));
            let apart: Vec<f64> = c.iter().zip(&p).map(|(c, p)| c - p).collect();
            let own =
                [(size, &apart[..]), (-size, &c), (total - size, &p), (-spread, r), (along, &d)];
            for ((factors, vectors), (factor, vector)) in terms.iter_mut().zip(own) {
                factors.push(factor);
                vectors.extend_from_slice(vector);
            }
        }
        Hessians { scores: classes, diagonal, terms, of_margins: curvatures }
    }
}

/// The same for the logistic loss, whose V(t_k) is −ln p_k. Its cost differs from that of any hard
/// label y by Σ q_k (f_y − f_k), which is linear in the scores.
pub(super) struct SoftLogistic(pub Joint<Loss>);

impl Head for SoftLogistic {
    fn loss(&self) -> &Loss {
        self.0.loss()
    }

    fn evaluate(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &mut [f64],
        tally: &mut Tally,
    ) {
        let classes = rows.shape.classes;
        for (i, (position, row)) in
            positions.clone().zip(scores.chunks_exact_mut(classes)).enumerate()
        {
            let own = row[rows.labels[position] as usize];
            row.iter_mut().for_each(|score| *score -= own);
            tally.totals.value[i] -= rows.weight(position) * dot(rows.shares(position), row);
        }
        self.0.evaluate(rows, positions.clone(), scores, tally);
        for (position, residuals) in positions.zip(scores.chunks_exact_mut(classes)) {
            let label = rows.labels[position] as usize;
            add_scaled(residuals, -rows.weight(position), rows.shares(position));
            // Residuals sum to zero. This keeps the digits of the label's, where its share is near 1.
            residuals[label] = 0.0;
            residuals[label] = -sum(residuals);
        }
    }

    fn hessians(
        &self,
        rows: &Rows<'_>,
        positions: Range<usize>,
        scores: &[f64],
        signed: bool,
    ) -> Hessians {
        self.0.hessians(rows, positions, scores, signed)
    }
}
