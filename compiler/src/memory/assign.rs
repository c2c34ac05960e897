//! Walks the steps in order, giving each output a new storage or that of an input which dies there.

use super::{Location, MemoryPlan, Place, Storage, StorageId, Transfer};
use crate::fusion::{Plan, Reuse, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use crate::passes::{Pass, Passes};
use rustc_hash::FxHashMap;

pub(super) struct Planner<'a> {
    pub graph: &'a Graph,
    plan: &'a Plan,
    pub memory: MemoryPlan,
    pub now: usize,
    works_in_place: bool,
}

/// An array that a region must leave in a given storage.
#[derive(Clone, Copy)]
pub(super) struct Delivery {
    pub result: NodeId,
    pub destination: StorageId,
}

/// When a region uses each array for the last time: the number of a step, or one more for its results.
type LastUses = FxHashMap<NodeId, usize>;

pub(crate) fn plan(graph: &Graph, plan: &Plan, passes: Passes) -> MemoryPlan {
    let mut planner =
        Planner { graph, plan, memory: MemoryPlan::default(), now: 0, works_in_place: passes.has(Pass::InPlace) };
    for (id, node) in graph.nodes.iter().filter(|(id, _)| plan.live.contains(*id)) {
        let place = match &node.op {
            Op::Parameter(number) => Place::Argument(*number),
            Op::Constant(array) => Place::Constant(array.clone()),
            _ => continue,
        };
        planner.memory.homes[id] = Some(planner.add(id, Location::Fixed(place), None));
    }
    let delivery = |(number, &result): (usize, &NodeId)| Delivery {
        result: graph.nodes.backing(result),
        destination: planner.add(result, Location::Fixed(Place::Result(number)), None),
    };
    let deliveries: Vec<_> = graph.regions[RegionId::ENTRY].results.iter().enumerate().map(delivery).collect();
    planner.region(RegionId::ENTRY, &deliveries);
    planner.memory.lay_out_arena();
    planner.memory
}

impl Planner<'_> {
    pub fn add(&mut self, node: NodeId, location: Location, writer: Option<RegionId>) -> StorageId {
        let bytes = self.graph.nodes[node].bytes();
        self.memory.storages.push(Storage { location, bytes, writer, start: self.now, end: self.now, node })
    }

    pub fn home(&self, id: NodeId) -> StorageId {
        self.memory.homes[id].expect("the array is in memory")
    }

    fn touch(&mut self, id: NodeId) {
        if let Some(storage) = self.memory.homes[id] {
            self.memory.storages[storage].end = self.now;
        }
    }

    fn region(&mut self, region: RegionId, deliveries: &[Delivery]) {
        let steps = &self.plan.steps[region];
        let mut last_uses = LastUses::default();
        for (number, step) in steps.iter().enumerate() {
            last_uses.extend(
                step.reads.iter().chain(step.updates.iter().map(|update| &update.input)).map(|&input| (input, number)),
            );
        }
        let results: Vec<_> = self.plan.results(self.graph, region).collect();
        last_uses.extend(results.iter().map(|&result| (result, steps.len())));
        let destinations: FxHashMap<_, _> =
            deliveries.iter().map(|delivery| (delivery.result, delivery.destination)).collect();
        for (number, step) in steps.iter().enumerate() {
            self.now += 1;
            let copies = self.step(region, step, &|input| last_uses.get(&input) == Some(&number), &destinations);
            self.memory.regions[region].copies_before.push(copies);
        }
        self.now += 1;
        results.iter().for_each(|&result| self.touch(result));
        self.deliver(region, deliveries);
    }

    /// Returns the copies that must precede the step.
    fn step(
        &mut self,
        region: RegionId,
        step: &Step,
        dies: &dyn Fn(NodeId) -> bool,
        destinations: &FxHashMap<NodeId, StorageId>,
    ) -> Vec<Transfer> {
        let works_in_place = self.works_in_place;
        let is_free = |memory: &MemoryPlan, input: NodeId| {
            works_in_place
                && dies(input)
                && memory.homes[input].is_some_and(|storage| memory.storages[storage].writer == Some(region))
        };
        let (mut copies, mut taken) = (Vec::new(), Vec::new());
        for update in &step.updates {
            let from = self.home(update.input);
            self.touch(update.input);
            let home =
                if is_free(&self.memory, update.input) && !step.reads.contains(&update.input) && !taken.contains(&from)
                {
                    taken.push(from);
                    from
                } else {
                    let to = self.add(update.output, Location::Temporary, Some(region));
                    copies.push(Transfer { to, from, bytes: self.memory.storages[to].bytes });
                    to
                };
            self.memory.homes[update.output] = Some(home);
        }

        let mut overwrites = step.overwrites.clone();
        if let Op::Branch(arms) = &self.graph.nodes[step.root].op {
            overwrites.extend(self.branch_overwrites(step, arms));
        }
        // Taking the storage that the output must end in saves most, and taking one that another must end in costs a copy.
        overwrites.retain(|reuse| is_free(&self.memory, reuse.input));
        overwrites.sort_by_key(|reuse| destinations.get(&reuse.output) != Some(&self.home(reuse.input)));
        let mut donated = Vec::new();
        for reuse in overwrites {
            let storage = self.home(reuse.input);
            let is_own = matches!(self.memory.storages[storage].location, Location::Temporary);
            let is_suitable =
                destinations.get(&reuse.output).map_or(is_own || self.graph.nodes[step.root].op.is_head(), |&wanted| {
                    wanted == storage || is_own && region == RegionId::ENTRY
                });
            if is_suitable && self.memory.homes[reuse.output].is_none() && !taken.contains(&storage) {
                taken.push(storage);
                donated.push(reuse);
                self.memory.homes[reuse.output] = Some(storage);
            }
        }
        for &output in &step.writes {
            if self.memory.homes[output].is_none() {
                self.memory.homes[output] = Some(self.add(output, Location::Temporary, Some(region)));
            }
        }

        match &self.graph.nodes[step.root].op {
            Op::Loop(body) => self.loop_body(step.root, *body),
            Op::Branch(arms) => arms.iter().for_each(|&arm| self.arm(step.root, arm, &donated)),
            _ => {}
        }
        step.reads.iter().chain(&step.writes).for_each(|&array| self.touch(array));
        copies
    }

    /// For each large output that is needed, a new name within `region` for its storage.
    fn deliveries(&mut self, head: NodeId, region: RegionId) -> Vec<(usize, Delivery)> {
        let (nodes, plan) = (&self.graph.nodes, self.plan);
        let large = nodes
            .results(head)
            .enumerate()
            .filter(|&(_, output)| plan.live.contains(output) && !nodes[output].fits_registers());
        let delivery = |(number, output): (usize, NodeId)| {
            let destination = self.add(output, Location::Same(self.home(output)), Some(region));
            (number, Delivery { result: nodes.backing(self.graph.regions[region].results[number]), destination })
        };
        large.map(delivery).collect()
    }

    fn loop_body(&mut self, head: NodeId, body: RegionId) {
        let (carries, deliveries) = (&self.graph.regions[body].carries, self.deliveries(head, body));
        for &(number, delivery) in &deliveries {
            self.memory.homes[carries[number]] = Some(delivery.destination);
            self.memory.storages[delivery.destination].node = carries[number];
        }
        for &carry in carries
            .iter()
            .filter(|&&carry| self.graph.nodes[carry].fits_registers() && self.plan.spilled.contains(carry))
        {
            self.memory.homes[carry] = Some(self.add(carry, Location::Temporary, Some(body)));
        }
        self.region(body, &deliveries.iter().map(|entry| entry.1).collect::<Vec<_>>());
    }

    /// Within the arm, an array whose storage an output has taken may be overwritten.
    fn arm(&mut self, head: NodeId, arm: RegionId, donated: &[Reuse]) {
        let deliveries = self.deliveries(head, arm);
        for &(number, delivery) in &deliveries {
            if let Some(reuse) = donated.iter().find(|reuse| reuse.output == self.graph.nodes.output(head, number)) {
                self.memory.homes[reuse.input] = Some(delivery.destination);
            }
        }
        self.region(arm, &deliveries.iter().map(|entry| entry.1).collect::<Vec<_>>());
        donated.iter().for_each(|reuse| self.memory.homes[reuse.input] = self.memory.homes[reuse.output]);
    }
}
