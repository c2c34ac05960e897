//! Filled arrays that are kept and reused, so that a patch can exist without a pass to fill it.
//!
//! A scatter whose indices may repeat has to be carried out before its windows can be read. It is *drawn* on a canvas,
//! and the windows are wiped afterwards. A canvas is filled once, outside all loops, and passes through each loop and
//! branch that uses it as one more piece of state. It is blank whenever it enters or leaves a region.

use crate::graph::{NodeId, Op, RegionId};
use crate::rewrite::window::Window;
use crate::simplify::GraphBuilder;
use cranelift_entity::{PrimaryMap, entity_impl};
use hlojit_ir::Dims;
use std::collections::BTreeMap;

/// Each canvas of a shape is looked at when one is needed. Only drawings that are never read hold this many.
const MAX_CANVASES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CanvasId(u32);
entity_impl!(CanvasId, "canvas");

/// The latest array on a canvas and its windows, unless they are too many to wipe.
type Drawn = Option<(NodeId, Vec<Window>)>;

/// The canvases within one open region.
#[derive(Default)]
pub(super) struct Scope {
    /// The region, if it is the body of a loop.
    body: Option<RegionId>,
    /// The latest blank array of each canvas that the region uses.
    pub blanks: BTreeMap<CanvasId, NodeId>,
    /// For a loop, the canvases in the order of their carries, with the initial value and the carry.
    pub carried: Vec<(CanvasId, [NodeId; 2])>,
    taken: BTreeMap<CanvasId, Drawn>,
}

pub(super) struct Canvases {
    /// The fill of each canvas, in the entry region.
    fills: PrimaryMap<CanvasId, NodeId>,
    /// The canvases by their scalar and sizes.
    of_fill: BTreeMap<(NodeId, Dims), Vec<CanvasId>>,
    /// From the entry inwards.
    scopes: Vec<Scope>,
}

impl Default for Canvases {
    fn default() -> Self {
        Self { fills: PrimaryMap::new(), of_fill: BTreeMap::new(), scopes: vec![Scope::default()] }
    }
}

impl Canvases {
    /// Starts a loop's body, or else an arm.
    pub fn open(&mut self, body: Option<RegionId>) {
        self.scopes.push(Scope { body, ..Scope::default() });
    }

    /// Wipes what the innermost region has left drawn, and ends it.
    pub fn close(&mut self, builder: &mut GraphBuilder) -> Scope {
        while let Some((canvas, drawn)) = self.innermost().taken.pop_first() {
            self.wipe(builder, canvas, drawn);
        }
        self.scopes.pop().expect("a region is open")
    }

    /// An array of these sizes that is filled with the scalar, on a canvas if the scalar is a constant.
    pub fn acquire(&mut self, builder: &mut GraphBuilder, fill: NodeId, dims: &[usize]) -> (Option<CanvasId>, NodeId) {
        let canvas = self.acquire_except(builder, fill, dims, &Scope::default());
        (canvas, canvas.map(|canvas| self.blank(builder, canvas)).unwrap_or_else(|| builder.splat(fill, dims)))
    }

    /// Takes a canvas that is free, and that a region which has just ended does not use.
    pub fn acquire_except(
        &mut self,
        builder: &mut GraphBuilder,
        fill: NodeId,
        dims: &[usize],
        ended: &Scope,
    ) -> Option<CanvasId> {
        let Op::Constant(_) = builder[fill].op else { return None };
        let is_free = |canvas: &CanvasId| {
            !ended.blanks.contains_key(canvas) && self.scopes.iter().all(|scope| !scope.taken.contains_key(canvas))
        };
        let alike = self.of_fill.entry((fill, Dims::from_slice(dims))).or_default();
        let canvas = match alike.iter().copied().find(is_free) {
            Some(canvas) => canvas,
            None if alike.len() < MAX_CANVASES => *alike.push_mut(self.fills.push(builder.splat_in_entry(fill, dims))),
            None => return None,
        };
        self.innermost().taken.insert(canvas, None);
        Some(canvas)
    }

    /// Whether the innermost region has taken the canvas, and `id` is the latest array on it.
    pub fn holds(&self, canvas: CanvasId, id: NodeId) -> bool {
        let taken = self.scopes.last().and_then(|scope| scope.taken.get(&canvas));
        matches!(taken, Some(Some((latest, _))) if *latest == id)
    }

    pub fn note_drawing(&mut self, canvas: CanvasId, drawn: Drawn) {
        self.innermost().taken.insert(canvas, drawn);
    }

    /// Frees the canvas, if it [holds](Self::holds) `id`.
    pub fn release(&mut self, builder: &mut GraphBuilder, canvas: CanvasId, id: NodeId) {
        if self.holds(canvas, id) {
            let drawn = self.innermost().taken.remove(&canvas).flatten();
            self.wipe(builder, canvas, drawn);
        }
    }

    /// The canvas as the innermost region has it now. Each open loop that does not carry it yet starts to.
    pub fn blank(&mut self, builder: &mut GraphBuilder, canvas: CanvasId) -> NodeId {
        let known = self.scopes.iter().rposition(|scope| scope.blanks.contains_key(&canvas));
        let mut blank = known.map_or(self.fills[canvas], |depth| self.scopes[depth].blanks[&canvas]);
        for scope in &mut self.scopes[known.map_or(0, |depth| depth + 1)..] {
            if let Some(body) = scope.body {
                let initial = blank;
                blank = builder.add_carry(body, initial);
                scope.carried.push((canvas, [initial, blank]));
                scope.blanks.insert(canvas, blank);
            }
        }
        blank
    }

    /// Notes the array in which the innermost region has the blank canvas from now on.
    pub fn note_blank(&mut self, canvas: CanvasId, blank: NodeId) {
        self.innermost().blanks.insert(canvas, blank);
    }

    fn wipe(&mut self, builder: &mut GraphBuilder, canvas: CanvasId, drawn: Drawn) {
        let filled = self.fills[canvas];
        let fill = builder[self.fills[canvas]].inputs[0];
        let blank = match drawn {
            Some((latest, windows)) => windows.iter().fold(latest, |array, window| {
                let values = builder.splat(fill, window.dims());
                window.write(builder, array, values)
            }),
            None => builder.splat(fill, &builder.dims(filled)),
        };
        self.note_blank(canvas, blank);
    }

    fn innermost(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the entry is always open")
    }
}
