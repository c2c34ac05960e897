//! Checks what the later passes assume of a graph. A fault is a bug in the pass that built it.

use super::{Elementwise, Graph, Node, NodeId, Nodes, Op, RegionId, live_nodes, working_type};
use cranelift_entity::EntitySet;
use hlojit_ir::ElementType;

/// A rule that is broken, in words.
type Checked = Result<(), &'static str>;

fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

impl Graph {
    /// Dead nodes are exempt: an unrolled loop leaves a body that nothing owns.
    pub fn verify(&self) -> Result<(), String> {
        if self.origins.len() != self.nodes.len() {
            return Err("some nodes have no origin".into());
        }
        let live = live_nodes(self);
        for (id, node) in self.nodes.iter().filter(|(id, _)| live.contains(*id)) {
            let checked = self.check_structure(id, node, &live).and_then(|()| self.nodes.check_types(node));
            checked.map_err(|rule| format!("{id} = {node}: {rule}"))?;
        }
        match self.regions[RegionId::ENTRY].results.iter().find(|&&id| self.nodes[id].region != RegionId::ENTRY) {
            Some(id) => Err(format!("the result {id} lies in an inner region")),
            None => Ok(()),
        }
    }

    /// Whether `outer` is `inner` or lies around it.
    pub fn encloses(&self, outer: RegionId, inner: RegionId) -> bool {
        let parent = |&region: &RegionId| self.regions[region].owner.map(|owner| self.nodes[owner].region);
        std::iter::successors(Some(inner), parent).any(|region| region == outer)
    }

    fn check_structure(&self, id: NodeId, node: &Node, live: &EntitySet<NodeId>) -> Checked {
        for &region in node.op.regions() {
            require(region > node.region, "a region has a higher number than those around it")?;
            require(self.regions[region].owner == Some(id), "a region knows its owner")?;
        }
        for &input in node.inputs.iter().filter(|&&input| live.contains(input)) {
            require(input < id, "a node comes after its inputs")?;
            require(self.encloses(self.nodes[input].region, node.region), "an input lies in an enclosing region")?;
            let is_output = matches!(node.op, Op::Output(_));
            require(self.nodes[input].op.is_head() == is_output, "outputs, and nothing else, read heads")?;
        }
        match node.op {
            Op::Parameter(number) => require(number < self.argument_count, "a parameter has an argument"),
            Op::Carry(number) => {
                require(self.regions[node.region].carries.get(number) == Some(&id), "a loop lists its carries")
            }
            Op::Output(number) => {
                require(self.nodes.output(node.inputs[0], number) == id, "outputs follow their head in order")?;
                self.check_control_output(node, number)
            }
            Op::Loop(body) => {
                let body = &self.regions[body];
                let count = body.carries.len() + 1;
                require(node.inputs.len() == count && body.results.len() == count, "a loop has a state and a flag")?;
                let is_flag = |id: NodeId| self.nodes[id].element == ElementType::Pred && self.nodes[id].count() == 1;
                require(is_flag(node.inputs[count - 1]) && is_flag(body.results[count - 1]), "a flag is one `pred`")
            }
            _ => Ok(()),
        }
    }

    /// All the arrays that may become this output of a loop or a branch are of its type.
    fn check_control_output(&self, output: &Node, number: usize) -> Checked {
        let head = &self.nodes[output.inputs[0]];
        let agrees = |id: NodeId| self.nodes[id].has_type_of(output);
        for &region in head.op.regions() {
            let result = self.regions[region].results[number];
            require(self.encloses(self.nodes[result].region, region), "a region can see its results")?;
            require(agrees(result), "a region's result has the type of the output")?;
        }
        let Op::Loop(body) = head.op else { return Ok(()) };
        require(agrees(head.inputs[number]) && agrees(self.regions[body].carries[number]), "a state keeps its type")
    }
}

impl Node {
    pub fn has_type_of(&self, other: &Self) -> bool {
        self.element == other.element && self.dims == other.dims
    }
}

impl Nodes {
    fn check_types(&self, node: &Node) -> Checked {
        let input = |number: usize| &self[node.inputs[number]];
        let mut inputs = node.inputs.iter().map(|&input| &self[input]);
        let may_be_empty = node.op.is_head() || matches!(node.op, Op::Constant(_) | Op::Output(_));
        require(may_be_empty || !node.dims.contains(&0), "an empty array is a constant")?;
        if let Op::View(_) | Op::Reshape | Op::Overlay(_) | Op::DynamicSlice | Op::DynamicUpdate | Op::Gather(_) =
            node.op
        {
            require(input(0).element == node.element, "movement keeps the element type")?;
        }
        match &node.op {
            Op::Elementwise(_) | Op::Math(..) => {
                require(inputs.all(|input| input.dims == node.dims), "elementwise operands have the result's sizes")?;
                self.check_elementwise(node)
            }
            Op::View(view) => {
                let source = &input(0).dims;
                let has_ranks = view.starts.len() == source.len() && view.steps.len() == node.dims.len();
                require(has_ranks, "a view has a start for each axis of the operand, and a step for each of its own")?;
                let is_within = |axis: usize| {
                    let (first, last) = view.reach(axis, &node.dims);
                    first >= 0 && last < source[axis] as i64
                };
                require((0..source.len()).all(is_within), "a view stays within its operand")
            }
            Op::Reshape => require(input(0).count() == node.count(), "a reshape keeps the number of elements"),
            Op::Overlay(places) => {
                require(input(0).dims == node.dims, "an overlay has the sizes of its background")?;
                require(places.len() == input(1).dims.len(), "an overlay is placed along each axis")
            }
            Op::Concatenate { axis, starts } => {
                let mut end = 0;
                for (part, &start) in inputs.zip(starts) {
                    require(start == end && part.element == node.element, "parts of one type follow each other")?;
                    end += part.dims[*axis];
                }
                require(end == node.dims[*axis], "the parts fill the axis")
            }
            Op::DynamicSlice => {
                require(node.inputs.len() == 1 + node.dims.len(), "there is a start for each axis")?;
                require(fits_within(node, input(0)), "a slice fits its operand")
            }
            Op::DynamicUpdate => {
                require(node.inputs.len() == 2 + node.dims.len(), "there is a start for each axis")?;
                require(input(0).dims == node.dims && fits_within(input(1), node), "an update fits its operand")
            }
            Op::Reduce(_) => require(input(0).dims.starts_with(&node.dims), "the trailing axes are reduced"),
            _ => Ok(()),
        }
    }

    fn check_elementwise(&self, node: &Node) -> Checked {
        let mut types = node.inputs.iter().map(|&input| self[input].element);
        let first = self[node.inputs[0]].element;
        match node.op {
            Op::Elementwise(Elementwise::Convert | Elementwise::ReducePrecision { .. }) => Ok(()),
            Op::Elementwise(Elementwise::Bitcast) => {
                require(first.size() == node.element.size(), "a bitcast keeps the width")
            }
            Op::Elementwise(Elementwise::Select) => {
                require(types.eq([ElementType::Pred, node.element, node.element]), "a `pred` selects between equals")
            }
            _ => {
                require(working_type(first) == first, "arithmetic is done in a working type")?;
                require(types.all(|element| element == first), "operands have one type")
            }
        }
    }
}

fn fits_within(part: &Node, whole: &Node) -> bool {
    part.dims.len() == whole.dims.len() && part.dims.iter().zip(&whole.dims).all(|(part, whole)| part <= whole)
}
