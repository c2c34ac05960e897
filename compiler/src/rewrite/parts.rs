//! Computes only the windows of an array that are read: `exp(x)[i]` becomes `exp(x[i])`.
//!
//! Fusion does as much for cheap operations within one region. This also reaches through mathematical functions and
//! reductions, and into what was hoisted out of a short loop.

use super::source::Use;
use super::window::{Window, clamped_start};
use super::{Rewriter, Source};
use crate::graph::{Combiner, Inputs, Node, NodeId, Op, View};
use cranelift_entity::{EntitySet, SecondaryMap};
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{Dims, ElementType};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// An array is computed in parts if they come to at most one in this many of its elements, since parts run slower.
const MIN_SAVING: usize = 4;

/// A smaller array is computed whole in about the time of one more call of a kernel.
const MIN_ELEMENTS: usize = 256;

/// Each window has its own copy of the code.
const MAX_WINDOWS: usize = 4;

/// The longest chain of nodes that a window is read through, which bounds the recursion.
const MAX_DEPTH: usize = 200;

/// The new node for each window of an old one that has been read.
pub(super) type Memo = FxHashMap<(NodeId, Window), NodeId>;

/// One window that is read of an array.
#[derive(Clone)]
struct Demand {
    /// Equal for demands of the same window.
    identity: usize,
    /// The sizes of the window, if it is a block.
    sizes: Option<Dims>,
    count: usize,
    /// How often it is read each time that the array's region runs.
    repeats: usize,
    depth: usize,
}

/// What the users that have been seen need of an array.
#[derive(Clone)]
enum Needs {
    Windows(SmallVec<[Demand; 1]>),
    Whole,
}

impl Default for Needs {
    fn default() -> Self {
        Self::Windows(SmallVec::new())
    }
}

struct Analysis<'a> {
    old: &'a Source<'a>,
    needs: SecondaryMap<NodeId, Needs>,
    identities: usize,
}

/// The nodes to compute in parts, if fusion alone would compute any of them whole.
pub(super) fn partial_nodes(old: &Source<'_>) -> Option<EntitySet<NodeId>> {
    let mut analysis = Analysis { old, needs: SecondaryMap::new(), identities: 0 };
    let (mut partial, mut is_worthwhile) = (EntitySet::new(), false);
    for (id, node) in old.live_nodes().rev() {
        let output = if let Op::Reduce(_) = node.op { old.nodes().output(id, 0) } else { id };
        let demands = analysis.windows_of(output).filter(|demands| can_be_partial(old, id, demands));
        if let Some(demands) = &demands {
            partial.insert(output);
            let is_hoisted = old.uses(output).iter().any(|&used| old.region_of(used) != node.region);
            is_worthwhile |=
                matches!(node.op, Op::Math(..) | Op::Reduce(_)) || is_hoisted && !matches!(node.op, Op::View(_));
            analysis.pass_on(node, demands);
        } else {
            analysis.demand_inputs(node);
        }
    }
    is_worthwhile.then_some(partial)
}

fn can_be_partial(old: &Source<'_>, id: NodeId, demands: &[Demand]) -> bool {
    let are_blocks = demands.iter().all(|demand| demand.sizes.is_some());
    let size = |id: NodeId| old[id].count();
    match &old[id].op {
        Op::Elementwise(_) | Op::Math(..) => size(id) >= MIN_ELEMENTS,
        Op::View(view) => are_blocks && keeps_blocks(view) && size(old[id].inputs[0]) >= MIN_ELEMENTS,
        Op::Reduce(combiner) => {
            // Each window would sum in an order of its own, and so give a shared element a second value.
            let is_exact = !old[id].element.is_float()
                || matches!(combiner, Combiner::Simple(BinaryOp::Minimum | BinaryOp::Maximum));
            are_blocks
                && (is_exact || demands.len() == 1)
                && old.nodes().results(id).count() == 1
                && size(old[id].inputs[0]) >= MIN_ELEMENTS
        }
        _ => false,
    }
}

/// Whether a block of the view is a view of a block of its operand, with no element more.
fn keeps_blocks(view: &View) -> bool {
    let moving = || view.steps.iter().filter(|step| step.by != 0);
    moving().all(|step| step.by == 1 && moving().filter(|other| other.axis == step.axis).count() == 1)
}

/// The least block of the operand that holds the view's first elements of these sizes: its starts and sizes.
fn bounding_block(view: &View, dims: &[usize]) -> (SmallVec<[i64; 4]>, Dims) {
    let reach = (0..view.starts.len()).map(|axis| view.reach(axis, dims));
    reach.map(|(low, high)| (low, (high - low + 1) as usize)).unzip()
}

impl Analysis<'_> {
    /// The windows that are read of an array, if they are few and small.
    fn windows_of(&self, id: NodeId) -> Option<SmallVec<[Demand; 1]>> {
        let Needs::Windows(demands) = &self.needs[id] else { return None };
        let total = demands.iter().fold(0, |sum: usize, one| sum.saturating_add(one.count.saturating_mul(one.repeats)));
        let is_small = (1..=self.old[id].count() / MIN_SAVING).contains(&total);
        let is_result = || self.old.uses(id).iter().any(|used| matches!(used, Use::Result { .. }));
        (is_small && !is_result()).then(|| demands.clone())
    }

    /// Notes what a node that is computed whole reads.
    fn demand_inputs(&mut self, node: &Node) {
        let window = match &node.op {
            Op::Output(_) => return,
            Op::View(view) => Some(self.block(bounding_block(view, &node.dims).1, 1, 0)),
            Op::DynamicSlice => Some(self.block(node.dims.clone(), 1, 0)),
            Op::Gather(_) => Some(Demand { sizes: None, ..self.block(node.dims.clone(), 1, 0) }),
            _ => None,
        };
        node.inputs[usize::from(window.is_some())..].iter().for_each(|&input| self.needs[input] = Needs::Whole);
        window.into_iter().for_each(|window| self.demand(node, node.inputs[0], window));
    }

    /// Notes what the windows of a partial node read.
    fn pass_on(&mut self, node: &Node, demands: &[Demand]) {
        for demand in demands {
            let depth = demand.depth + 1;
            let inner = match (&node.op, &demand.sizes) {
                (Op::View(view), Some(sizes)) => self.block(bounding_block(view, sizes).1, demand.repeats, depth),
                (Op::Reduce(_), Some(sizes)) => {
                    let reduced = &self.old[node.inputs[0]].dims[sizes.len()..];
                    self.block([&sizes[..], reduced].concat().into(), demand.repeats, depth)
                }
                _ => Demand { depth, ..demand.clone() },
            };
            node.inputs.iter().for_each(|&input| self.demand(node, input, inner.clone()));
        }
    }

    fn block(&mut self, sizes: Dims, repeats: usize, depth: usize) -> Demand {
        self.identities += 1;
        Demand { identity: self.identities, count: sizes.iter().product(), sizes: Some(sizes), repeats, depth }
    }

    fn demand(&mut self, user: &Node, input: NodeId, mut demand: Demand) {
        let old = self.old;
        let Needs::Windows(demands) = &mut self.needs[input] else { return };
        let is_loop = |&region: &_| matches!(old[old.owner(region)].op, Op::Loop(_));
        for body in old.regions_within(user.region, old[input].region).filter(is_loop) {
            demand.repeats = demand.repeats.saturating_mul(old.trips(body).unwrap_or(usize::MAX));
        }
        match demands.iter().position(|other| other.identity == demand.identity) {
            _ if demand.depth > MAX_DEPTH => self.needs[input] = Needs::Whole,
            Some(same) => demands[same].depth = demand.depth.max(demands[same].depth),
            None if demands.len() < MAX_WINDOWS => demands.push(demand),
            None => self.needs[input] = Needs::Whole,
        }
    }
}

impl Rewriter<'_> {
    /// The copy of a node that reads a window of a partial one.
    pub(super) fn read_part(&mut self, id: NodeId) -> Option<NodeId> {
        let node = &self.old[id];
        let source =
            *node.inputs.first().filter(|&&source| self.partial.contains(source) && !self.partial.contains(id))?;
        // What was read for another node may lie in a region that has ended.
        self.parts.clear();
        let window = match &node.op {
            Op::View(view) => {
                let (starts, sizes) = bounding_block(view, &node.dims);
                let window = Window::constant(&mut self.builder, starts.iter().copied(), &sizes);
                let block = self.read_window(source, &window);
                let starts = view.starts.iter().zip(starts).map(|(start, low)| start - low).collect();
                return Some(self.builder.view(block, View { starts, ..view.clone() }, &node.dims));
            }
            Op::DynamicSlice => Window::Block { starts: self.copies_of(&node.inputs[1..]), sizes: node.dims.clone() },
            Op::Gather(axes) => {
                let indices = self.copy_of(node.inputs[1]);
                Window::Indexed { indices, axes: Rc::new((**axes).clone()), dims: node.dims.clone() }
            }
            _ => return None,
        };
        Some(self.read_window(source, &window))
    }

    fn read_window(&mut self, id: NodeId, window: &Window) -> NodeId {
        if !self.partial.contains(id) {
            let whole = self.copy_of(id);
            return window.read(&mut self.builder, whole);
        }
        let key = (id, window.clone());
        if let Some(&known) = self.parts.get(&key) {
            return known;
        }
        let node = &self.old[id];
        let part = match (&node.op, window) {
            (Op::View(view), Window::Block { starts, sizes }) => self.read_view(node, view, starts, sizes),
            (Op::Output(_), Window::Block { starts, sizes }) => {
                self.read_reduction(&self.old[node.inputs[0]], starts, sizes)
            }
            _ => {
                let inputs: Inputs = node.inputs.iter().map(|&input| self.read_window(input, window)).collect();
                self.builder.origin = self.old.graph.origins[id];
                self.builder.pointwise(node.op.clone(), &inputs, node.element)
            }
        };
        self.parts.insert(key, part);
        part
    }

    fn read_view(&mut self, node: &Node, view: &View, starts: &[NodeId], sizes: &[usize]) -> NodeId {
        let (corner, inner_sizes) = bounding_block(view, sizes);
        let mut inner: Inputs = corner.iter().map(|&at| self.builder.scalar(ElementType::S64, at as u64)).collect();
        for (axis, step) in view.steps.iter().enumerate().filter(|(_, step)| step.by != 0) {
            let start = clamped_start(&mut self.builder, starts[axis], node.dims[axis] - sizes[axis]);
            inner[step.axis] = self.builder.binary(BinaryOp::Add, start, inner[step.axis]);
        }
        let block = self.read_window(node.inputs[0], &Window::Block { starts: inner, sizes: inner_sizes });
        self.builder.view(block, View::new(corner.len(), view.steps.iter().copied()), sizes)
    }

    fn read_reduction(&mut self, head: &Node, starts: &[NodeId], sizes: &[usize]) -> NodeId {
        let (Op::Reduce(combiner), Some((&initial, operands))) = (&head.op, head.inputs.split_last()) else {
            unreachable!("no other head is partial");
        };
        let dims = &self.old[operands[0]].dims;
        let mut starts = Inputs::from_slice(starts);
        starts.resize(dims.len(), self.builder.scalar(ElementType::S64, 0));
        let window = Window::Block { starts, sizes: [sizes, &dims[sizes.len()..]].concat().into() };
        let operands: Inputs = operands.iter().map(|&operand| self.read_window(operand, &window)).collect();
        let reduced: Dims = (sizes.len()..dims.len()).collect();
        self.builder.reduce(&operands, &[self.copy_of(initial)], &reduced, combiner)[0]
    }
}
