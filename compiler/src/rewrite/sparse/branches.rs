//! Carries what is known about arrays out of the arms of a branch, by adding to its results. What nothing reads of that
//! dies.

use super::canvas::Scope;
use super::chain::Passage;
use super::masks::Masks;
use super::patch::Listing;
use super::{MAX_WINDOWS, Sparse};
use crate::graph::{NodeId, RegionId};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use hlojit_ir::ElementType;
use std::collections::BTreeSet;

/// An arm that has ended, with what is known about each of its results.
pub(in crate::rewrite) struct Arm {
    region: RegionId,
    canvases: Scope,
    listings: Vec<Option<Listing>>,
    /// The array before the branch that a result derives from, and the masks that it obeys.
    origins: Vec<Option<(NodeId, Masks)>>,
}

/// A window of a patch that one arm gives, by the numbers of the outputs that bring it out of the branch.
struct Export {
    window: Window,
    positions: Vec<usize>,
    values: usize,
    is_taken: usize,
}

impl Sparse {
    pub fn open_arm(&mut self, builder: &mut GraphBuilder) {
        builder.open_arm();
        self.canvases.open(None);
    }

    /// Each result obeys those of its masks that it can.
    pub fn close_arm(&mut self, builder: &mut GraphBuilder, mut results: Vec<NodeId>, masks: &[Masks]) -> Arm {
        let origin = |(result, masks): (&mut NodeId, &Masks)| {
            let mut ancestors = std::iter::successors(Some(*result), |&id| self.parent(builder, id)).take(MAX_WINDOWS);
            let origin = ancestors.find(|&id| builder[id].region != builder.current_region())?;
            Some((origin, self.obey(builder, result, origin, masks)))
        };
        let origins = results.iter_mut().zip(masks).map(origin).collect();
        let listings = results.iter().map(|&result| self.listing(builder, result)).collect();
        let canvases = self.canvases.close(builder);
        Arm { region: builder.close_arm(results), canvases, listings, origins }
    }

    /// Adds the branch, and returns its outputs.
    pub fn branch(
        &mut self,
        builder: &mut GraphBuilder,
        selector: NodeId,
        arms: Vec<Arm>,
        masks: &[Masks],
    ) -> Vec<NodeId> {
        let count = arms[0].listings.len();
        let exports: Vec<_> = (0..count).map(|number| export_patches(builder, &arms, number)).collect();
        let used: BTreeSet<_> = arms.iter().flat_map(|arm| arm.canvases.blanks.keys().copied()).collect();
        let pass_through = |canvas| {
            let unused = self.canvases.blank(builder, canvas);
            let blank = |arm: &Arm| arm.canvases.blanks.get(&canvas).copied().unwrap_or(unused);
            (canvas, add_output(builder, &arms, blank))
        };
        let canvases: Vec<_> = used.into_iter().map(pass_through).collect();

        let mut outputs = builder.branch(selector, arms.iter().map(|arm| arm.region).collect());
        canvases.into_iter().for_each(|(canvas, number)| self.canvases.note_blank(canvas, outputs[number]));
        for (number, (fill, exports)) in exports.into_iter().enumerate().filter_map(|(at, found)| Some((at, found?))) {
            self.import_patch(builder, &outputs, outputs[number], fill, exports);
        }
        for (number, masks) in masks.iter().enumerate() {
            let Some((parent, _)) = arms[0].origins[number] else { continue };
            let obeys = |arm: &Arm, mask| {
                arm.origins[number].as_ref().is_some_and(|(own, obeyed)| *own == parent && obeyed.contains(mask))
            };
            let masks: Masks = masks.iter().filter(|mask| arms.iter().all(|arm| obeys(arm, *mask))).copied().collect();
            if !masks.is_empty() {
                self.passages.insert(outputs[number], Passage { parent, windows: None, masks, undo: None });
            }
        }
        outputs.truncate(count);
        outputs
    }

    /// Notes that an output is a patch with the windows of all arms.
    fn import_patch(
        &mut self,
        builder: &mut GraphBuilder,
        outputs: &[NodeId],
        id: NodeId,
        fill: NodeId,
        exports: Vec<Export>,
    ) {
        let is_from_one_arm = exports.iter().all(|export| export.is_taken == exports[0].is_taken);
        let mut parts = Vec::new();
        for Export { mut window, positions, values, is_taken } in exports {
            window.positions().iter_mut().zip(positions).for_each(|(node, number)| *node = outputs[number]);
            parts.push((window, outputs[values], outputs[is_taken]));
        }
        let listing = if is_from_one_arm {
            Some(Listing {
                fill,
                parts: parts.into_iter().map(|(window, values, _)| (window, values)).collect(),
                fuses: false,
            })
        } else {
            // The windows of the arms that did not run may overlap those of the one that did.
            let mut array = builder.splat(fill, &builder.dims(id));
            let drawing = self.start_drawing(builder, &mut array);
            for (window, values, is_taken) in &parts {
                let before = window.read(builder, array);
                let values = builder.select(*is_taken, *values, before);
                array = window.write(builder, array, values);
            }
            self.finish_drawing(builder, drawing, array, &Vec::from_iter(parts.into_iter().map(|part| part.0)));
            self.listing(builder, array)
        };
        listing.into_iter().for_each(|listing| self.note_listing(builder, id, listing));
    }
}

/// If result `number` is a patch with one constant fill in every arm, makes outputs of its windows. The other arms give
/// the fill at the origin for them.
fn export_patches(builder: &mut GraphBuilder, arms: &[Arm], number: usize) -> Option<(NodeId, Vec<Export>)> {
    let listings: Vec<_> = arms.iter().map(|arm| arm.listings[number].as_ref()).collect::<Option<_>>()?;
    let fill = listings[0].fill;
    let windows: usize = listings.iter().map(|listing| listing.parts.len()).sum();
    let is_constant = builder.nodes().uniform_bits(fill).is_some();
    if !is_constant
        || listings.iter().any(|listing| listing.fill != fill)
        || !(1..=MAX_WINDOWS / arms.len()).contains(&windows)
    {
        return None;
    }
    let mut exports = Vec::new();
    for (source, listing) in arms.iter().zip(listings).filter(|(_, listing)| !listing.parts.is_empty()) {
        let export = |builder: &mut GraphBuilder, value: NodeId, filler: Option<NodeId>| {
            let filler = filler.unwrap_or_else(|| builder.scalar(builder[value].element, 0));
            let filler = builder.splat(filler, &builder.dims(value));
            add_output(builder, arms, |arm| if arm.region == source.region { value } else { filler })
        };
        let truth = builder.scalar(ElementType::Pred, 1);
        let is_taken = export(builder, truth, None);
        for (mut window, values) in listing.parts.clone() {
            let positions = window.positions().iter().map(|&position| export(builder, position, None)).collect();
            exports.push(Export { window, positions, values: export(builder, values, Some(fill)), is_taken });
        }
    }
    Some((fill, exports))
}

/// Gives each arm one more result, and returns its number.
fn add_output(builder: &mut GraphBuilder, arms: &[Arm], result: impl Fn(&Arm) -> NodeId) -> usize {
    arms.iter().map(|arm| builder.add_result(arm.region, result(arm))).last().expect("a branch has an arm")
}
