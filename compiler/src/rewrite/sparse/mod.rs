//! Makes a step that changes a few windows of a large array cost what it touches.
//!
//! JAX writes such steps as passes over whole arrays. The gradient of `table[i]` is `total + update(zeros, row, i)`, and
//! a branch under `vmap` is `select(flags, update(x, row, i), x)`. Two facts about new nodes undo that:
//!
//! - A *patch* is an array that is one value, its *fill*, outside some windows. An elementwise function of a patch is
//!   a patch, and where the fill leaves the other operand as it is, the function is an update of that operand.
//! - A *chain* of updates leads from an array back to an older one that it equals outside some windows. A choice between
//!   two arrays with a common ancestor is an update of one of them.
//!
//! ```text
//! total + update(zeros, row, i)   =>   update(total, slice(total, i) + row, i)
//! ```
//!
//! A window may hold more places than change, and windows may overlap, because all that is ever written to one is the
//! true value of each of its places. That value comes from the program's own operations in the program's own order.
//! The rewrites are on values, so they are right whether or not the memory plan can then work in place.

mod branches;
mod canvas;
mod chain;
mod elementwise;
mod function;
mod loops;
mod masks;
mod movement;
mod negative_zero;
mod patch;
mod repeats;
mod update;

pub(super) use branches::Arm;
pub(super) use loops::LoopState;
pub(super) use masks::Masks;

use super::Source;
use super::window::Window;
use crate::graph::{Inputs, NodeId, Op};
use crate::simplify::GraphBuilder;
use canvas::Canvases;
use chain::Passage;
use cranelift_entity::{EntitySet, SecondaryMap};
use masks::OldMask;
use negative_zero::NegativeZeros;
use patch::Patch;
use rustc_hash::FxHashMap;

/// A pass over a smaller array takes no longer than the few steps that would replace it.
const MIN_ELEMENTS: usize = 128;

/// Windows are few if they hold at most one in this many elements. They are read and written more than once, and often
/// by scalar code.
const MIN_SAVING: usize = 8;

/// The most windows that are tracked for one array, which keeps the time of compiling linear.
const MAX_WINDOWS: usize = 256;

/// A function of a patch is applied once in each window. Those beyond this many are paid from a budget, or else
/// rescaling a growing sum again and again would take quadratic code.
const FREE_WINDOWS: usize = 4;

/// Whether this many elements are few in an array of `count`.
fn is_small_part(elements: usize, count: usize) -> bool {
    count >= MIN_ELEMENTS && elements <= count / MIN_SAVING
}

/// Whether the windows are few in an array of `count` elements.
fn are_few<'w>(windows: impl IntoIterator<Item = &'w Window>, count: usize) -> bool {
    let (number, elements) = windows.into_iter().fold((0, 0), |(number, sum), one| (number + 1, sum + one.count()));
    number <= MAX_WINDOWS && is_small_part(elements, count)
}

/// The new node for each old one that has been copied.
type Copies = SecondaryMap<NodeId, Option<NodeId>>;

/// What is known about nodes, which are those of the new graph unless a name says otherwise.
#[derive(Default)]
pub(super) struct Sparse {
    is_enabled: bool,
    old_without_negative_zero: EntitySet<NodeId>,
    /// The masks that may be applied within an old loop or branch, by its output.
    old_masks: FxHashMap<NodeId, Vec<OldMask>>,
    patches: FxHashMap<NodeId, Patch>,
    /// The links of chains that are outputs of loops and branches.
    passages: FxHashMap<NodeId, Passage>,
    negative_zeros: FxHashMap<NodeId, NegativeZeros>,
    /// For a carry of an open loop, whether it may hold `-0`: at first, and as a carry.
    initial_flags: FxHashMap<NodeId, [NodeId; 2]>,
    /// For an elementwise node that was left dense, how many cheap patches are fused into it.
    fused_patches: FxHashMap<NodeId, usize>,
    canvases: Canvases,
    /// How many more windows functions of patches may be applied in: at first, one for each old node.
    budget: usize,
}

impl Sparse {
    /// Nothing, if the graph has no node that starts a patch or a chain.
    pub fn new(old: &Source<'_>) -> Option<Self> {
        old.live_nodes().any(|(id, _)| patch::is_source(old.nodes(), id)).then(|| Self {
            is_enabled: true,
            old_without_negative_zero: negative_zero::nodes_without(old),
            old_masks: masks::find(old),
            budget: old.live_nodes().count(),
            ..Self::default()
        })
    }

    pub fn note_copy(&mut self, old: NodeId, copy: NodeId) {
        if self.old_without_negative_zero.contains(old) {
            self.negative_zeros.insert(copy, NegativeZeros::default());
        }
    }

    /// The copy of an old node other than a head, given those of its inputs.
    pub fn node(
        &mut self,
        builder: &mut GraphBuilder,
        old: &Source<'_>,
        id: NodeId,
        inputs: &[NodeId],
        copies: &Copies,
    ) -> NodeId {
        let node = &old[id];
        if !self.is_enabled || node.count() < MIN_ELEMENTS {
            return builder.copy(node, inputs);
        }
        match node.op {
            Op::Elementwise(_) | Op::Math(..) => self.elementwise(builder, old, id, copies),
            Op::DynamicUpdate => {
                let window = Window::block(builder, &node.dims, &inputs[2..], &builder.dims(inputs[1]));
                self.update(builder, inputs[0], window, inputs[1])
            }
            _ => {
                let copy = builder.copy(node, inputs);
                self.note_movement(builder, copy, node, inputs);
                copy
            }
        }
    }

    /// The outputs of the copy of an old head without regions, given the copies of its inputs.
    pub fn head(
        &mut self,
        builder: &mut GraphBuilder,
        old: &Source<'_>,
        id: NodeId,
        mut inputs: Inputs,
    ) -> Vec<NodeId> {
        let is_scatter = matches!(old[id].op, Op::Scatter { .. });
        if !(self.is_enabled && is_scatter && patch::is_source(old.nodes(), old.nodes().output(id, 0))) {
            return builder.copy_head(old.nodes(), id, &inputs);
        }
        if let Some((output, listing)) = repeats::copy_and_list_scatter(builder, old.nodes(), id, &inputs) {
            self.note_listing(builder, output, listing);
            return vec![output];
        }
        let targets = inputs.len() / 2;
        let drawings: Vec<_> = inputs[..targets].iter_mut().map(|target| self.start_drawing(builder, target)).collect();
        let outputs = builder.copy_head(old.nodes(), id, &inputs);
        for (&output, drawing) in outputs.iter().zip(drawings) {
            let (_, window) = Window::of_update(builder, output).expect("a scatter is an update");
            self.finish_drawing(builder, drawing, output, &[window]);
        }
        outputs
    }
}
