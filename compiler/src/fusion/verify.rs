//! Checks that the steps compute every array once and before it is read, and that kernels fit their calls.

use super::{Action, Destination, Kernel, Schedule, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use cranelift_entity::{EntityRef, EntitySet};

impl Schedule {
    pub fn verify(&self, graph: &Graph) -> Result<(), String> {
        let mut verifier = Verifier { graph, schedule: self, computed: EntitySet::new(), in_memory: EntitySet::new() };
        for (id, node) in graph.nodes.iter() {
            if let Op::Parameter(_) | Op::Constant(_) = node.op {
                verifier.computed.insert(id);
                verifier.in_memory.insert(id);
            }
        }
        verifier.region(RegionId::ENTRY)?;

        let mut run = EntitySet::new();
        run.extend(self.steps.values().flatten().map(|step| step.root));
        match graph.nodes.iter().find(|&(id, _)| graph.has_effects(id) && !run.contains(id)) {
            Some((id, _)) => Err(format!("{id} has effects, but no step")),
            None => Ok(()),
        }
    }
}

struct Verifier<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// The arrays that the steps so far have left, in registers or in memory.
    computed: EntitySet<NodeId>,
    in_memory: EntitySet<NodeId>,
}

impl Verifier<'_> {
    fn region(&mut self, region: RegionId) -> Result<(), String> {
        let (graph, steps) = (self.graph, &self.schedule.steps[region]);
        for &carry in &graph.regions[region].carries {
            self.computed.insert(carry);
            if !graph.nodes[carry].fits_registers() || self.schedule.spilled.contains(carry) {
                self.in_memory.insert(carry);
            }
        }
        for step in steps {
            self.step(region, step).map_err(|fault| format!("the step of {}: {fault}", step.root))?;
        }
        if !steps.iter().map(|step| step.root).filter(|&root| graph.has_effects(root)).is_sorted() {
            return Err(format!("the effects of {region} are out of order"));
        }
        self.schedule.results(graph, region).try_for_each(|result| self.check_available(result, region))
    }

    fn step(&mut self, region: RegionId, step: &Step) -> Result<(), String> {
        let nodes = &self.graph.nodes;
        if nodes[step.root].region != region {
            return Err(format!("it runs in {region}, which is not its own"));
        }
        step.reads.iter().try_for_each(|&read| self.check_available(read, region))?;
        for update in &step.updates {
            self.check_available(update.input, region)?;
            self.check_in_memory(update.input)?;
        }
        let mut reuses = step.updates.iter().chain(&step.overwrites);
        if let Some(reuse) = reuses.find(|reuse| nodes[reuse.output].bytes() != nodes[reuse.input].bytes()) {
            return Err(format!("{} cannot take the memory of {}, which has another size", reuse.output, reuse.input));
        }
        nodes[step.root].op.regions().iter().try_for_each(|&inner| self.region(inner))?;

        for &output in &step.writes {
            if self.computed.contains(output) {
                return Err(format!("{output} is computed twice"));
            }
            self.computed.insert(output);
            self.in_memory.insert(output);
        }
        match &step.action {
            Action::Inline => self.computed.extend(nodes.results(step.root)),
            Action::Kernel { kernel, arguments } => {
                self.check_call(&self.schedule.kernels[kernel.index()], arguments, step)?;
            }
        }
        Ok(())
    }

    fn check_call(&self, kernel: &Kernel, arguments: &[NodeId], step: &Step) -> Result<(), String> {
        let check_entry = |inner: NodeId, entry: usize, listed: &[NodeId]| match arguments.get(entry) {
            Some(outer) if listed.contains(outer) && self.graph.nodes[*outer].has_type_of(&kernel.nodes[inner]) => {
                Ok(())
            }
            _ => Err(format!("argument {entry} is not the array that the kernel takes it for")),
        };
        kernel.parameters().try_for_each(|(parameter, entry)| check_entry(parameter, entry, &step.reads))?;
        for (number, stage) in kernel.stages.iter().enumerate() {
            let (dims, kept) = stage.domain(&kernel.nodes);
            if !dims[..kept].iter().product::<usize>().is_multiple_of(kernel.rows) {
                return Err(format!("stage {number} does not divide into {} rows", kernel.rows));
            }
            for &(output, destination) in &stage.outputs {
                match destination {
                    Destination::Argument(entry) => check_entry(output, entry, &step.writes)?,
                    Destination::Tile { last_reader } if !(number + 1..kernel.stages.len()).contains(&last_reader) => {
                        return Err(format!("no later stage reads the tile of stage {number}"));
                    }
                    Destination::Tile { .. } | Destination::Nowhere => {}
                }
            }
        }
        Ok(())
    }

    fn check_available(&self, array: NodeId, region: RegionId) -> Result<(), String> {
        let node = &self.graph.nodes[array];
        if !self.computed.contains(array) || !self.graph.encloses(node.region, region) {
            return Err(format!("{region} reads {array} before it is computed"));
        }
        if node.fits_registers() { Ok(()) } else { self.check_in_memory(array) }
    }

    fn check_in_memory(&self, array: NodeId) -> Result<(), String> {
        if self.in_memory.contains(array) { Ok(()) } else { Err(format!("{array} is never written to memory")) }
    }
}
