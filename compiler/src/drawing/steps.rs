//! A program as it is compiled: a node for each step, an edge for each array, and a cluster for each loop and branch.

use super::dot::{Drawing, Label, Link, Node, Role};
use crate::fusion::{Action, Schedule, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use crate::pipeline::{self, CompileError};
use crate::sections::{Section, is_small};
use crate::settings::Settings;
use hlojit_ir::{ArrayShape, Instruction, Module, Op as Hlo, Provenance};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most instructions that a step lists, and how many go in a line.
const MAX_NAMES: usize = 36;
const NAMES_PER_LINE: usize = 3;

pub(crate) fn draw_steps(module: &Module, settings: &Settings) -> Result<String, CompileError> {
    let mut drawing = Drawing::default();
    draw_program(&mut drawing, module, settings)?;
    Ok(drawing.finish(&module.name))
}

/// The programs of a placed module, each in a cluster with the name of its device.
pub(crate) fn draw_devices<'a>(
    title: &str,
    programs: impl Iterator<Item = (&'a str, &'a Module)>,
    settings: &Settings,
) -> Result<String, CompileError> {
    let mut drawing = Drawing::default();
    for (device, module) in programs {
        drawing.open(&Label::new(device));
        draw_program(&mut drawing, module, settings)?;
        drawing.close();
    }
    Ok(drawing.finish(title))
}

/// Returns the node of the results.
fn draw_program(drawing: &mut Drawing, module: &Module, settings: &Settings) -> Result<Node, CompileError> {
    let (graph, schedule, _) = pipeline::steps(module, settings)?;
    let provenance = Provenance::of(module);
    let makers = FxHashMap::default();
    let edges = Vec::new();
    let mut painter =
        Painter { drawing, module, settings, provenance, graph: &graph, schedule: &schedule, makers, edges };
    painter.inputs();
    let results = painter.region(RegionId::ENTRY, "results")?;
    painter.connect();
    Ok(results)
}

struct Painter<'a> {
    drawing: &'a mut Drawing,
    module: &'a Module,
    settings: &'a Settings,
    provenance: Provenance<'a>,
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// Where each array comes from. Small constants are part of the code that reads them, and come from nowhere.
    makers: FxHashMap<NodeId, Node>,
    /// Each array, and a node that reads it.
    edges: Vec<(NodeId, Node)>,
}

impl<'a> Painter<'a> {
    fn inputs(&mut self) {
        let nodes = &self.graph.nodes;
        let results = self.graph.regions[RegionId::ENTRY].results.iter();
        let results: FxHashSet<_> = results.map(|&result| nodes.backing(result)).collect();
        for (id, node) in nodes.iter() {
            let is_worth_a_node = self.schedule.live.contains(id) && (!node.fits_registers() || results.contains(&id));
            let what = match node.op {
                Op::Parameter(number) => format!("parameter {number}"),
                Op::Constant(_) if is_worth_a_node => "constant".to_owned(),
                _ => continue,
            };
            let label = Label::new(&self.origin(id).name).line(what).line(self.shape(id));
            self.makers.insert(id, self.drawing.node(&label, Role::Input, None));
        }
    }

    /// Draws the steps of a region, and returns the node that its results go to.
    fn region(&mut self, region: RegionId, ending: &str) -> Result<Node, CompileError> {
        let graph = self.graph;
        let is_control = |step: &Step| !graph.nodes[step.root].op.regions().is_empty();
        let is_plain = |step: &Step| is_small(graph, step) && !is_control(step);
        for steps in self.schedule.steps[region].chunk_by(|a, b| is_plain(a) && is_plain(b)) {
            let node = if is_control(&steps[0]) { self.control(steps[0].root)? } else { self.work(steps)? };
            for step in steps {
                let arrays = graph.nodes.results(step.root).chain(step.writes.iter().copied());
                self.makers.extend(arrays.map(|array| (array, node)));
            }
        }
        let end = self.drawing.node(&Label::new(ending), Role::Result, None);
        let is_live = |number| graph.regions[region].owner.is_none_or(|owner| self.is_live_output(owner, number));
        let results = graph.regions[region].results.iter().enumerate().filter(|&(number, _)| is_live(number));
        let results = Vec::from_iter(results.map(|(_, &result)| result));
        self.read(results, end);
        Ok(end)
    }

    /// A kernel, a call to the runtime, or a run of steps on small arrays.
    fn work(&mut self, steps: &[Step]) -> Result<Node, CompileError> {
        let section = Section::of(self.module, &self.provenance, self.graph, self.schedule, steps);
        let first = &steps[0];
        let (kind, outputs) = match first.action {
            Action::Kernel { .. } => ("kernel", &first.writes[..]),
            Action::Inline if is_small(self.graph, first) => ("in registers", &[][..]),
            Action::Inline => ("runtime call", &first.writes[..]),
        };
        let names = Vec::from_iter(section.instructions.iter().take(MAX_NAMES).map(|(_, name)| &**name));
        let unlisted = section.instructions.len() - names.len();
        let label = Label::new(section.name)
            .lines(names.chunks(NAMES_PER_LINE).map(|names| names.join(", ")))
            .lines((unlisted > 0).then(|| format!("and {unlisted} more")))
            .lines(outputs.iter().take(NAMES_PER_LINE).map(|&output| self.shape(output)));
        let node = self.drawing.node(&label, Role::Work, Some(kind));
        for step in steps {
            self.read(step.reads.iter().copied().chain(step.updates.iter().map(|update| update.input)), node);
        }

        let origin = self.origin(first.root);
        if let (Op::Library(_), Hlo::ShardMap(inner)) = (&self.graph.nodes[first.root].op, &origin.op) {
            let settings = self.settings.for_mesh(inner);
            let title = format!("{} on each of {} devices", origin.name, settings.partitions);
            let cluster = self.drawing.open(&Label::new(title));
            let results = draw_program(self.drawing, inner, &settings)?;
            self.drawing.close();
            self.drawing.edge(node, results, Link::Call(cluster), &Label::default());
        }
        Ok(node)
    }

    /// A loop or a conditional: its regions, and then the node that their results leave by.
    fn control(&mut self, head: NodeId) -> Result<Node, CompileError> {
        let (node, origin) = (&self.graph.nodes[head], self.origin(head));
        let mut ends = Vec::new();
        for (number, &region) in node.op.regions().iter().enumerate() {
            let (title, ending) = match (&node.op, self.graph.nodes[node.inputs[0]].element.is_integer()) {
                (Op::Loop(_), _) => ("loop".to_owned(), "next state"),
                (_, true) => (format!("branch {number}"), "branch results"),
                (_, false) => (format!("{} branch", number == 1), "branch results"),
            };
            self.drawing.open(&Label::new(format_args!("{title} of {}", origin.name)));
            let carries = self.carries(head, region);
            let end = self.region(region, ending)?;
            self.drawing.close();
            carries.into_iter().for_each(|carry| self.drawing.edge(end, carry, Link::Back, &Label::default()));
            ends.push(end);
        }
        let exit = self.drawing.node(&Label::new(origin.op.opcode()).line(&origin.name), Role::Work, Some("control"));
        ends.into_iter().for_each(|end| self.drawing.edge(end, exit, Link::Data, &Label::default()));
        self.read(node.inputs.last().copied(), exit);
        Ok(exit)
    }

    fn carries(&mut self, head: NodeId, region: RegionId) -> Vec<Node> {
        let mut nodes = Vec::new();
        for (number, &carry) in self.graph.regions[region].carries.iter().enumerate() {
            if self.schedule.live.contains(carry) {
                let label = Label::new(format_args!("state {number}")).line(self.shape(carry));
                let node = self.drawing.node(&label, Role::Input, None);
                self.makers.insert(carry, node);
                self.read([self.graph.nodes[head].inputs[number]], node);
                nodes.push(node);
            }
        }
        nodes
    }

    /// A loop's region has one result more than the loop, which says whether to repeat.
    fn is_live_output(&self, head: NodeId, number: usize) -> bool {
        let node = &self.graph.nodes[head];
        let is_repeat_flag = matches!(node.op, Op::Loop(_)) && number + 1 == node.inputs.len();
        is_repeat_flag || self.schedule.live.contains(self.graph.nodes.output(head, number))
    }

    fn read(&mut self, arrays: impl IntoIterator<Item = NodeId>, reader: Node) {
        self.edges.extend(arrays.into_iter().map(|array| (self.graph.nodes.backing(array), reader)));
    }

    fn connect(mut self) {
        let mut drawn = FxHashSet::default();
        for (array, reader) in std::mem::take(&mut self.edges) {
            let Some(&maker) = self.makers.get(&array) else { continue };
            if maker != reader && drawn.insert((array, reader)) {
                // The node of an input already says what the array is.
                let label = match self.graph.nodes[array].op {
                    Op::Parameter(_) | Op::Constant(_) | Op::Carry(_) => Label::default(),
                    _ => Label::new(&self.origin(array).name).line(self.shape(array)),
                };
                self.drawing.edge(maker, reader, Link::Data, &label);
            }
        }
    }

    fn origin(&self, id: NodeId) -> &'a Instruction {
        let (computation, instruction) = self.graph.origins[id];
        &self.module[computation][instruction]
    }

    /// The instruction's shape if the array holds just its elements, since the compiler may merge axes or split numbers.
    fn shape(&self, id: NodeId) -> ArrayShape {
        let node = &self.graph.nodes[id];
        let written = self.origin(id).shape.as_array().filter(|written| written.byte_size() == node.bytes());
        let written = written.filter(|written| written.element == node.element || written.element.is_complex());
        written.cloned().unwrap_or_else(|| ArrayShape::new(node.element, &node.dims))
    }
}
