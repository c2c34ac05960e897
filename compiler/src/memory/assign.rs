//! Walks the steps in order, giving each output a new storage or that of an input which dies there.

use super::{BufferCopy, Location, MemoryPlan, Place, Storage, StorageId};
use crate::fusion::{Reuse, Schedule, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use crate::passes::{Pass, Passes};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Planner<'a> {
    pub graph: &'a Graph,
    schedule: &'a Schedule,
    pub memory: MemoryPlan,
    pub now: usize,
    pub works_in_place: bool,
}

/// An array that a region must leave in a given storage.
#[derive(Clone, Copy)]
pub(super) struct Delivery {
    pub result: NodeId,
    pub destination: StorageId,
    /// The argument that may lie in the same memory.
    pub argument: Option<NodeId>,
}

/// When a region uses each array for the last time: the number of a step, or one more for its results.
type LastUses = FxHashMap<NodeId, usize>;

/// What is known of a region while one of its steps is planned.
pub(super) struct Outlook {
    region: RegionId,
    /// The number of the step.
    step: usize,
    last_uses: LastUses,
    /// By their results.
    pub deliveries: FxHashMap<NodeId, Delivery>,
    /// The arguments that may lie in a destination of the region.
    pub aliased_arguments: FxHashSet<NodeId>,
}

impl Outlook {
    pub fn dies(&self, array: NodeId) -> bool {
        self.last_uses.get(&array) == Some(&self.step)
    }

    pub fn is_dead(&self, array: NodeId) -> bool {
        self.last_uses.get(&array).is_none_or(|&last| last < self.step)
    }

    fn destination(&self, result: NodeId) -> Option<StorageId> {
        self.deliveries.get(&result).map(|delivery| delivery.destination)
    }
}

pub(crate) fn plan(graph: &Graph, schedule: &Schedule, passes: Passes) -> MemoryPlan {
    let mut planner =
        Planner { graph, schedule, memory: MemoryPlan::default(), now: 0, works_in_place: passes.has(Pass::InPlace) };
    let mut argument_of_result = FxHashMap::default();
    for (id, node) in graph.nodes.iter().filter(|(id, _)| schedule.live.contains(*id)) {
        let place = match &node.op {
            Op::Parameter(number) => {
                argument_of_result.extend(graph.aliased_results.get(number).map(|&result| (result, id)));
                Place::Argument(*number)
            }
            Op::Constant(array) => Place::Constant(array.clone()),
            _ => continue,
        };
        planner.memory.homes[id] = Some(planner.add(id, Location::Fixed(place), None));
    }
    let delivery = |(number, &result): (usize, &NodeId)| Delivery {
        result: graph.nodes.backing(result),
        destination: planner.add(result, Location::Fixed(Place::Result(number)), None),
        argument: argument_of_result.get(&number).copied(),
    };
    let deliveries: Vec<_> = graph.regions[RegionId::ENTRY].results.iter().enumerate().map(delivery).collect();
    planner.memory.in_place_arguments = graph.aliased_results.keys().copied().collect();
    planner.region(RegionId::ENTRY, &deliveries);
    planner.memory.lay_out_arena();
    planner.memory
}

impl Planner<'_> {
    pub fn add(&mut self, node: NodeId, location: Location, writer: Option<RegionId>) -> StorageId {
        let bytes = self.graph.nodes[node].bytes();
        let (start, end) = (self.now, self.now);
        self.memory.storages.push(Storage { location, bytes, writer, start, end, node, replaces: Vec::new() })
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
        let steps = &self.schedule.steps[region];
        let mut last_uses = LastUses::default();
        for (number, step) in steps.iter().enumerate() {
            last_uses.extend(
                step.reads.iter().chain(step.updates.iter().map(|update| &update.input)).map(|&input| (input, number)),
            );
        }
        let results: Vec<_> = self.schedule.results(self.graph, region).collect();
        last_uses.extend(results.iter().map(|&result| (result, steps.len())));
        let mut outlook = Outlook {
            region,
            step: 0,
            last_uses,
            deliveries: deliveries.iter().map(|&delivery| (delivery.result, delivery)).collect(),
            aliased_arguments: deliveries.iter().filter_map(|delivery| delivery.argument).collect(),
        };
        for (number, step) in steps.iter().enumerate() {
            self.now += 1;
            outlook.step = number;
            let copies = self.step(step, &outlook);
            self.memory.regions[region].copies_before.push(copies);
        }
        self.now += 1;
        results.iter().for_each(|&result| self.touch(result));
        self.deliver(region, deliveries);
    }

    /// Returns the copies that must precede the step.
    fn step(&mut self, step: &Step, outlook: &Outlook) -> Vec<BufferCopy> {
        let (region, works_in_place) = (outlook.region, self.works_in_place);
        let is_free = |memory: &MemoryPlan, input: NodeId| {
            works_in_place
                && outlook.dies(input)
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
                    copies.push(BufferCopy { to, from, bytes: self.memory.storages[to].bytes });
                    to
                };
            self.memory.homes[update.output] = Some(home);
        }

        let mut overwrites = step.overwrites.clone();
        if let Op::Branch(arms) = &self.graph.nodes[step.root].op {
            overwrites.extend(self.branch_overwrites(step, arms));
        }
        let replacements = self.replacements(step, &overwrites, outlook);
        // Taking the storage that the output must end in saves most, and taking one that another must end in costs a copy.
        overwrites.retain(|reuse| is_free(&self.memory, reuse.input));
        overwrites.retain(|&reuse| !self.spoils_an_alias(reuse, &replacements, outlook));
        overwrites.sort_by_key(|reuse| outlook.destination(reuse.output) != Some(self.home(reuse.input)));
        let mut donated = Vec::new();
        for reuse in overwrites {
            let storage = self.home(reuse.input);
            let is_own = matches!(self.memory.storages[storage].location, Location::Temporary);
            let is_suitable = outlook
                .destination(reuse.output)
                .map_or(is_own || self.graph.nodes[step.root].op.is_head(), |wanted| {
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
        self.note_replacements(&replacements);

        match &self.graph.nodes[step.root].op {
            Op::Loop(body) => self.loop_body(step.root, *body),
            Op::Branch(arms) => arms.iter().for_each(|&arm| self.arm(step.root, arm, &donated, &replacements)),
            _ => {}
        }
        step.reads.iter().chain(&step.writes).for_each(|&array| self.touch(array));
        copies
    }

    /// For each large output that is needed, a new name within `region` for its storage.
    fn deliveries(&mut self, head: NodeId, region: RegionId) -> Vec<(usize, Delivery)> {
        let (nodes, schedule) = (&self.graph.nodes, self.schedule);
        let large = nodes
            .results(head)
            .enumerate()
            .filter(|&(_, output)| schedule.live.contains(output) && !nodes[output].fits_registers());
        let delivery = |(number, output): (usize, NodeId)| {
            let destination = self.add(output, Location::Same(self.home(output)), Some(region));
            let result = nodes.backing(self.graph.regions[region].results[number]);
            (number, Delivery { result, destination, argument: None })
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
            .filter(|&&carry| self.graph.nodes[carry].fits_registers() && self.schedule.spilled.contains(carry))
        {
            self.memory.homes[carry] = Some(self.add(carry, Location::Temporary, Some(body)));
        }
        self.region(body, &deliveries.iter().map(|entry| entry.1).collect::<Vec<_>>());
    }

    /// Within the arm, an array whose storage an output has taken may be overwritten.
    fn arm(&mut self, head: NodeId, arm: RegionId, donated: &[Reuse], replacements: &[Reuse]) {
        let mut deliveries = self.deliveries(head, arm);
        for (number, delivery) in &mut deliveries {
            let output = self.graph.nodes.output(head, *number);
            let input_among = |reuses: &[Reuse]| Some(reuses.iter().find(|reuse| reuse.output == output)?.input);
            match input_among(donated) {
                Some(input) => self.memory.homes[input] = Some(delivery.destination),
                None => delivery.argument = input_among(replacements),
            }
        }
        self.region(arm, &deliveries.iter().map(|entry| entry.1).collect::<Vec<_>>());
        donated.iter().for_each(|reuse| self.memory.homes[reuse.input] = self.memory.homes[reuse.output]);
    }
}
