//! A module as it is written: a node for each instruction, and a cluster for each computation.

use super::dot::{Cluster, Drawing, Label, Link, Node, Role};
use hlojit_ir::annotation::{field, unescaped_text};
use hlojit_ir::{Computation, ComputationId, Instruction, InstructionId, Module, Op, Provenance};

/// `groups` may name a group, such as a device, for each instruction of the entry computation. Each gets a colour.
pub(crate) fn draw_instructions(module: &Module, groups: &[&str]) -> String {
    let mut drawing = Drawing::default();
    let provenance = Provenance::of(module);
    // Each computation so far, and its first node.
    let mut callees: Vec<(Cluster, Node)> = Vec::new();
    for (computation, number) in module.computations.iter().zip(0..) {
        let (prefix, groups) = if module.entry == ComputationId(number) { ("ENTRY ", groups) } else { ("", &[][..]) };
        let cluster = drawing.open(&Label::new(format_args!("{prefix}{}", computation.name)));
        let mut nodes: Vec<Node> = Vec::new();
        for (id, instruction) in computation.iter() {
            let label = label(module, computation, instruction).lines(provenance.source(instruction));
            let node = drawing.node(&label, role(computation, id), groups.get(id.0 as usize).copied());
            for (place, operand) in instruction.operands.iter().enumerate() {
                let label = if instruction.operands.len() > 1 { Label::new(place) } else { Label::default() };
                drawing.edge(nodes[operand.0 as usize], node, Link::Data, &label);
            }
            for predecessor in &instruction.control_predecessors {
                drawing.edge(nodes[predecessor.0 as usize], node, Link::Order, &Label::default());
            }
            for callee in instruction.op.computations() {
                let (cluster, first) = callees[callee.0 as usize];
                drawing.edge(node, first, Link::Call(cluster), &Label::default());
            }
            nodes.push(node);
        }
        drawing.close();
        callees.push((cluster, nodes[0]));
    }
    drawing.finish(&module.name)
}

fn role(computation: &Computation, id: InstructionId) -> Role {
    match computation[id].op {
        _ if id == computation.root => Role::Result,
        Op::Parameter(_) | Op::Constant(_) => Role::Input,
        _ => Role::Work,
    }
}

fn label(module: &Module, computation: &Computation, instruction: &Instruction) -> Label {
    let label = Label::new(&instruction.name);
    let shape = &instruction.shape;
    let label = match &instruction.op {
        Op::Parameter(number) => label.line(format_args!("parameter {number}")).line(shape),
        Op::Constant(Some(arrays)) if arrays.len() == 1 => label.line("constant").line(shape).line(&arrays[0]),
        op => label.line(op.opcode()).line(shape),
    };
    let attributes = module.attributes(computation, instruction).to_string();
    let traced_name = instruction.annotation("metadata").and_then(|metadata| field(metadata, "op_name"));
    label.lines(attributes.strip_prefix(", ")).lines(traced_name.map(unescaped_text))
}
