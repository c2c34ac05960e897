//! The coordinates at which stages read nodes.

use super::{Access, Finder};
use crate::elements::movement::{Reader, rearrange};
use crate::fusion::stages::{Read, StageId, domain};
use crate::graph::{Node, NodeId, Op};
use crate::loops::{Builder, Coordinates, Index, Machine, Type, Value};
use hlojit_ir::op::IndexingAxes;
use hlojit_runtime::Target;
use rustc_hash::FxHashMap;

/// The most atoms in the coordinates of a fused node. Each reshape between two transpositions can double them.
const MAX_ATOMS: usize = 128;

/// Symbolic coordinates. Stages of the same shape have the same ones, so that their accesses can be compared.
pub(super) struct Domains {
    code: Builder,
    axes: FxHashMap<(usize, usize), Index>,
    /// The axis that each loop variable counts along. Other variables are run-time values.
    axis_numbers: FxHashMap<Value, usize>,
}

impl Default for Domains {
    fn default() -> Self {
        // Only indices are computed here, and those are the same on every target.
        let code = Builder::new(Machine::narrow(Target::host()));
        Self { code, axes: FxHashMap::default(), axis_numbers: FxHashMap::default() }
    }
}

impl Domains {
    fn everywhere(&mut self, dims: &[usize]) -> Coordinates {
        let axis = |(number, &extent): (usize, &usize)| {
            *self.axes.entry((number, extent)).or_insert_with(|| {
                let counter = self.code.values.opaque(Type::I64);
                self.axis_numbers.insert(counter, number);
                self.code.indices.variable(counter, extent)
            })
        };
        dims.iter().enumerate().map(axis).collect()
    }

    /// The coordinates in a scatter's indices, which have these sizes, of any component for the update at `at`.
    pub fn of_starts(&mut self, axes: &IndexingAxes, dims: &[usize], at: &[Index]) -> Coordinates {
        let outer = (0..at.len()).filter(|axis| !axes.window_axes.contains(axis));
        let mut coordinates: Coordinates = outer.map(|axis| at[axis]).collect();
        if let Some(&components) = dims.get(axes.index_vector_axis) {
            let component = self.code.indices.variable(self.code.values.opaque(Type::I64), components);
            coordinates.insert(axes.index_vector_axis, component);
        }
        coordinates
    }

    /// Whether no more movement should be added to these coordinates.
    pub fn are_tangled(&self, at: &[Index]) -> bool {
        self.code.indices.are_larger_than(at, MAX_ATOMS)
    }

    /// How many loops, from the outermost, the coordinates vary with; none if they are computed at run time.
    fn loops_spanned(&self, at: &[Index]) -> Option<usize> {
        let mut loops = Some(0);
        for &index in at {
            self.code.indices.for_each_variable(index, &mut |variable| {
                loops = loops.zip(self.axis_numbers.get(&variable)).map(|(loops, number)| loops.max(number + 1));
            });
        }
        loops
    }
}

/// Notes what computing one element of a node would read.
struct Recorder<'a> {
    code: &'a mut Builder,
    reads: Vec<(NodeId, Coordinates)>,
}

impl Reader for Recorder<'_> {
    /// Lowering may know less about its coordinates than this analysis does, and then reads more.
    const SKIPS_UNREACHABLE_INPUTS: bool = false;

    fn code(&mut self) -> &mut Builder {
        self.code
    }

    fn read(&mut self, id: NodeId, at: &[Index]) -> Value {
        self.reads.push((id, Coordinates::from_slice(at)));
        self.code.values.opaque(Type::I64)
    }

    fn guard(&mut self, _: Index, _: bool) -> Value {
        self.code.values.boolean(true)
    }
}

impl Finder<'_> {
    /// A stage's access to its own domain.
    pub(super) fn own_access(&mut self, stage: StageId) -> Access {
        let (dims, _) = domain(self.nodes, self.stages[stage].root);
        Access { stage, at: self.domains.everywhere(dims), evaluations: dims.iter().product(), depth: 0 }
    }

    /// Passes an access to a node on to its inputs.
    pub(super) fn follow(&mut self, node: &Node, access: &Access) {
        let Access { stage, evaluations, .. } = *access;
        let depth = access.depth + 1;
        if let Op::Iota | Op::Elementwise(_) | Op::Math(..) | Op::Reduce(_) | Op::Scan { .. } = node.op {
            for &input in &node.inputs {
                let at = if self.nodes[input].dims.is_empty() { Coordinates::new() } else { access.at.clone() };
                self.accesses[input].push(Access { stage, at, evaluations, depth });
            }
            return;
        }
        let mut recorder = Recorder { code: &mut self.domains.code, reads: Vec::new() };
        rearrange(&mut recorder, self.nodes, node, &access.at);
        let (dims, _) = domain(self.nodes, self.stages[stage].root);
        for (input, at) in recorder.reads {
            let share = match node.op {
                Op::Concatenate { .. } | Op::Overlay(_) => self.nodes[input].count() as f64 / node.count() as f64,
                _ => 1.0,
            };
            // What does not vary with the inner loops is computed outside them.
            let iterations = dims[..self.domains.loops_spanned(&at).unwrap_or(dims.len())].iter().product();
            let evaluations = ((evaluations as f64 * share) as usize).min(iterations);
            self.accesses[input].push(Access { stage, at, evaluations, depth });
        }
    }

    /// Turns the accesses to a node that does not fuse into reads of its array.
    pub(super) fn record_reads(&mut self, id: NodeId) {
        for access in std::mem::take(&mut self.accesses[id]) {
            let is_inline = self.stages[access.stage].is_inline;
            if !is_inline || self.domains.loops_spanned(&access.at).is_none() {
                self.stages.in_memory.insert(id);
            }
            let read =
                if is_inline || self.nodes[id].fits_registers() { Read::whole(id) } else { self.locality(id, &access) };
            self.readers[id].push((access.stage, read));
        }
    }

    fn locality(&mut self, id: NodeId, access: &Access) -> Read {
        let node = &self.nodes[id];
        let (dims, kept) = domain(self.nodes, self.stages[access.stage].root);
        let (own, mut rows) = (self.domains.everywhere(dims), dims[..kept].iter().product::<usize>());
        let indices = &mut self.domains.code.indices;
        let place = indices.linearize(&access.at, &node.dims);
        for axes in (1..=kept).rev() {
            if node.count().is_multiple_of(rows)
                && indices.divide(place, (node.count() / rows) as i64) == indices.linearize(&own[..axes], &dims[..axes])
            {
                return Read { node: id, rows, is_aligned: rows == node.count() && axes == dims.len() };
            }
            rows /= dims[axes - 1];
        }
        Read::whole(id)
    }
}
