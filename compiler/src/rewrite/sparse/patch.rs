//! Arrays that are one value outside a few windows.

use super::canvas::CanvasId;
use super::{Sparse, are_few, is_small_part};
use crate::graph::{NodeId, Nodes, Op};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;

#[derive(Clone)]
pub(super) struct Patch {
    /// A scalar.
    pub fill: NodeId,
    pub windows: Vec<Window>,
    pub contents: Contents,
}

#[derive(Clone)]
pub(super) enum Contents {
    /// The values in each window are known, so the array itself need never exist.
    Listed {
        values: Vec<NodeId>,
        /// Whether the array would fuse into its readers, so that a pass over it costs no memory either.
        fuses: bool,
    },
    /// The array exists, perhaps on a canvas, and its windows are read from it.
    Drawn(Option<CanvasId>),
}

/// A patch whose values are at hand.
#[derive(Clone)]
pub(super) struct Listing {
    pub fill: NodeId,
    pub parts: Vec<(Window, NodeId)>,
    pub fuses: bool,
}

/// A patch that exists, and is about to be updated in place.
pub(super) struct Drawing {
    pub fill: NodeId,
    pub windows: Vec<Window>,
    pub canvas: Option<CanvasId>,
}

/// Whether the node updates few places of an array, pads few, or singles out few by a comparison.
pub(super) fn is_source(nodes: &Nodes, id: NodeId) -> bool {
    let node = &nodes[id];
    let elements = match &node.op {
        Op::Overlay(places) if places.iter().all(|place| place.stride == 1) => {
            nodes.fill_of(node.inputs[0]).map(|_| nodes[node.inputs[1]].count())
        }
        Op::Elementwise(_) => nodes.one_hot(id).map(|(axis, _)| node.count() / node.dims[axis]),
        _ => nodes.update_parts(id).map(|(_, update)| nodes[update].count()),
    };
    elements.is_some_and(|elements| is_small_part(elements, node.count()))
}

impl Sparse {
    /// The copy of a `dynamic-update-slice`.
    pub(super) fn update(
        &mut self,
        builder: &mut GraphBuilder,
        mut x: NodeId,
        window: Window,
        values: NodeId,
    ) -> NodeId {
        if let Some(listing) = self.placed(builder, x, &window, values) {
            let patch = window.write(builder, x, values);
            self.note_listing(builder, patch, listing);
            return patch;
        }
        if !are_few([&window], builder[x].count()) {
            return window.write(builder, x, values);
        }
        if let Some(fill) = builder.nodes().fill_of(x) {
            let patch = window.write(builder, x, values);
            self.note_listing(builder, patch, Listing { fill, parts: vec![(window, values)], fuses: false });
            return patch;
        }
        let drawing = self.start_drawing(builder, &mut x);
        let updated = window.write(builder, x, values);
        self.finish_drawing(builder, drawing, updated, &[window]);
        updated
    }

    pub(super) fn note_listing(&mut self, builder: &GraphBuilder, id: NodeId, Listing { fill, parts, fuses }: Listing) {
        let (windows, values): (Vec<_>, _) = parts.into_iter().unzip();
        if are_few(&windows, builder[id].count()) && builder.is_local(id) {
            self.patches.insert(id, Patch { fill, windows, contents: Contents::Listed { values, fuses } });
        }
    }

    /// The values of a patch or of a plain fill. A canvas is free again once they are read from it.
    pub(super) fn listing(&mut self, builder: &mut GraphBuilder, id: NodeId) -> Option<Listing> {
        let Some(Patch { fill, windows, contents }) = self.patches.get(&id).cloned() else {
            return builder.nodes().fill_of(id).map(|fill| Listing { fill, parts: Vec::new(), fuses: true });
        };
        let canvas = match contents {
            Contents::Listed { values, fuses } => {
                return Some(Listing { fill, parts: windows.into_iter().zip(values).collect(), fuses });
            }
            Contents::Drawn(canvas) => canvas,
        };
        let parts = windows.iter().map(|window| (window.clone(), window.read(builder, id))).collect();
        canvas.into_iter().for_each(|canvas| self.canvases.release(builder, canvas, id));
        let listing = Listing { fill, parts, fuses: false };
        self.note_listing(builder, id, listing.clone());
        Some(listing)
    }

    /// Reads a patch off its canvas, if it is on one.
    pub(super) fn free_canvas(&mut self, builder: &mut GraphBuilder, id: NodeId) {
        self.listing(builder, id);
    }

    /// If `x` is a patch or a plain fill, replaces it by an equal array that takes no pass to bring into memory.
    pub(super) fn start_drawing(&mut self, builder: &mut GraphBuilder, x: &mut NodeId) -> Option<Drawing> {
        if let Some(Patch { fill, windows, contents: Contents::Drawn(canvas) }) = self.patches.get(x) {
            let canvas = canvas.filter(|&canvas| self.canvases.holds(canvas, *x));
            return Some(Drawing { fill: *fill, windows: windows.clone(), canvas });
        }
        let Listing { fill, parts, .. } = self.listing(builder, *x)?;
        let (canvas, blank) = self.canvases.acquire(builder, fill, &builder.dims(*x));
        *x = parts.iter().fold(blank, |array, (window, values)| window.write(builder, array, *values));
        Some(Drawing { fill, windows: parts.into_iter().map(|(window, _)| window).collect(), canvas })
    }

    /// Notes that `id` is the array of a drawing after changes in these windows.
    pub(super) fn finish_drawing(
        &mut self,
        builder: &GraphBuilder,
        drawing: Option<Drawing>,
        id: NodeId,
        changed: &[Window],
    ) {
        let Some(Drawing { fill, mut windows, canvas }) = drawing else { return };
        for window in changed {
            if !windows.contains(window) {
                windows.push(window.clone());
            }
        }
        let is_sparse = are_few(&windows, builder[id].count()) && builder.is_local(id);
        if let Some(canvas) = canvas {
            self.canvases.note_drawing(canvas, is_sparse.then(|| (id, windows.clone())));
        }
        if is_sparse && !windows.is_empty() {
            self.patches.insert(id, Patch { fill, windows, contents: Contents::Drawn(canvas) });
        }
    }
}
