//! Compares compiled results with the interpreter's, and finds the instruction that a difference comes from.
//!
//! Only the instructions that may round differently are probed at first, so that the rest fuses as it does in a plain
//! run. If the two sides then disagree, more probes find the place.

use super::accuracy::Accuracy;
use super::finding::{Earliest, mention, on_device};
use super::follow::{Compiled, Feed};
use super::judge::{Difference, any_difference, judge, notable_difference};
use super::probes::{self, Site};
use super::{Finding, Lists, Subject};
use hlojit_interpreter::{Error, Event, Observer, Verdict};
use hlojit_ir::{Array, Instruction};
use std::sync::atomic::{AtomicBool, Ordering};

/// Judges the results of a plain compiled run. If they pass, there may be a note about them.
pub fn verify(subject: &Subject<'_>, compiled: &Lists) -> Result<Option<Finding>, Finding> {
    let interpreted = subject.interpret()?;
    let Some(inexact) = compare(subject, compiled, &interpreted, any_difference) else { return Ok(None) };
    let notable = compare(subject, compiled, &interpreted, notable_difference);

    let search = Search { subject, sites: probes::sites(subject.module) };
    let (followed, rounding) = match search.trial(search.sites.len(), true) {
        Ok(Trial::Agrees { results, rounding }) => (results, rounding),
        Ok(Trial::Differs(finding)) => return Err(search.narrow(finding, true)),
        Err(obstacle) if let Some(notable) = notable => return Err(notable.and(obstacle.message)),
        Err(obstacle) => return Ok(Some(inexact.and("rounding may explain it").and(obstacle.message))),
    };
    // The probes may have hidden a fault, or changed the order of a sum. Two right runs show what rounding can do.
    let is_exact = search.sites.iter().all(|site| site.accuracy == Accuracy::Exact);
    let is_stable = compare(subject, &followed, &interpreted, notable_difference).is_none();
    let hidden = match (is_exact, is_stable) {
        (true, _) => compare(subject, compiled, &followed, any_difference).map(|_| inexact),
        (_, true) if notable.is_some() => compare(subject, compiled, &followed, notable_difference),
        _ => None,
    };
    if let Some(finding) = hidden {
        return Err(search.narrow(finding, false));
    }
    Ok(notable.map(|notable| {
        let note = notable.and("every instruction is right for its operands, so rounding explains it");
        match rounding {
            Some(first) => Finding { position: first.position, ..note.and(first.message) },
            None => note,
        }
    }))
}

type Comparison = fn(&[Array], &[Array]) -> Option<Difference>;

/// The first difference in the results of two runs.
fn compare(subject: &Subject<'_>, compiled: &Lists, interpreted: &Lists, find: Comparison) -> Option<Finding> {
    let entry = subject.module.entry_computation();
    compiled.iter().zip(interpreted).enumerate().find_map(|(device, (own, expected))| {
        let (root, difference) = (&entry[entry.root], find(own, expected)?.describe(own, expected));
        let message = format!("the output `{}` differs{difference}{}", root.name, on_device(device, compiled.len()));
        Some(Finding { position: Some(root.position), message })
    })
}

enum Trial {
    /// `rounding` is the first instruction that differs within its tolerance.
    Agrees {
        results: Lists,
        rounding: Option<Finding>,
    },
    Differs(Finding),
}

struct Search<'a> {
    subject: &'a Subject<'a>,
    sites: Vec<Site<'a>>,
}

impl Search<'_> {
    /// Follows a run with probes at the sites from `first` on, and perhaps at the essential ones before them.
    fn trial(&self, first: usize, with_essentials: bool) -> Result<Trial, Finding> {
        let feed = Feed::new(&self.sites, |number, site| number >= first || with_essentials && site.is_essential);
        let (fault, rounding) = (Earliest::new(self.subject), Earliest::new(self.subject));
        let referee = Referee { sites: &self.sites, feed: &feed, has_drifted: AtomicBool::new(false), fault, rounding };
        let ends = feed.follow(self.subject, &referee)?;
        if let Some(finding) = referee.fault.into_finding() {
            return Ok(Trial::Differs(finding));
        }
        let interpreted = ends.interpreted?;
        let results = match ends.compiled {
            Ok(results) => results,
            Err(error) => return Err(Finding::general(format!("with probes, the run fails: {}", error.message()))),
        };
        let find = if referee.has_drifted.into_inner() { notable_difference } else { any_difference };
        Ok(match compare(self.subject, &results, &interpreted, find) {
            Some(finding) => Trial::Differs(finding),
            None => Trial::Agrees { results, rounding: referee.rounding.into_finding() },
        })
    }

    /// Improves on a `finding` from a run with few probes. If a probe at every site hides the fault, this bisects for
    /// the instruction that must go without one. The first probe to differ is then right behind the fault.
    fn narrow(&self, mut finding: Finding, with_essentials: bool) -> Finding {
        let (mut agrees, mut differs, mut first) = (0, self.sites.len(), 0);
        loop {
            match self.trial(first, with_essentials) {
                Ok(Trial::Differs(closer)) if first == 0 => return closer,
                Ok(Trial::Differs(closer)) => (finding, differs) = (closer, first),
                Ok(Trial::Agrees { .. }) => agrees = first,
                Err(obstacle) => return finding.and(obstacle.message),
            }
            if differs - agrees == 1 {
                let fused = mention(self.sites[agrees].instruction);
                return finding.and(format_args!("this happens only when {fused} is fused with other instructions"));
            }
            first = agrees.midpoint(differs);
        }
    }
}

/// Judges each probed value, and has the interpreter go on from it.
struct Referee<'a> {
    sites: &'a [Site<'a>],
    feed: &'a Feed,
    /// Whether a value that may round differently has gone unprobed, so that operands are no longer the same.
    has_drifted: AtomicBool,
    fault: Earliest<'a>,
    rounding: Earliest<'a>,
}

impl Observer for Referee<'_> {
    fn wants(&self, instruction: &Instruction) -> bool {
        let is_wanted = |site| self.feed.is_probed(site) || self.sites[site].accuracy != Accuracy::Exact;
        probes::site_of(instruction).is_some_and(is_wanted)
    }

    fn observe(&self, event: &Event<'_>) -> Result<Verdict, Error> {
        let compiled = match self.feed.take(event) {
            Compiled::Value(arrays) => arrays,
            Compiled::Unprobed => {
                self.has_drifted.store(true, Ordering::Relaxed);
                return Ok(Verdict::Keep);
            }
            Compiled::Absent => {
                self.fault.offer(event, || "is evaluated by the interpreter, but not by the compiled code".to_owned());
                return Ok(Verdict::Stop);
            }
        };
        let accuracy = probes::site_of(event.instruction).map_or(Accuracy::Exact, |site| self.sites[site].accuracy);
        let expected = &event.results;
        let is_excused =
            || self.has_drifted.load(Ordering::Relaxed) && notable_difference(&compiled, expected).is_none();
        if let Some(difference) = judge(event, accuracy, &compiled)?.filter(|_| !is_excused()) {
            self.fault
                .offer(event, || format!("differs from the interpreter{}", difference.describe(&compiled, expected)));
            return Ok(Verdict::Stop);
        }
        if let Some(difference) = any_difference(&compiled, expected) {
            let values = || difference.describe(&compiled, expected);
            self.rounding.offer(event, || format!("is the first to differ within its tolerance{}", values()));
        }
        Ok(Verdict::Replace(compiled))
    }
}
