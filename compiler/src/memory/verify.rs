//! Checks a memory plan by playing it through, with the name of an array in place of its bytes.
//!
//! A write erases every array that it overlaps, and a read must find the array that it expects. That uses only the
//! places and the copies of the plan, and none of the lifetimes that they were derived from. A loop's body is played
//! once: it can repeat if it leaves its next state, and every outer array that it has read, where it found them.

use super::{BufferCopy, MemoryPlan, Place, StorageId};
use crate::fusion::{Schedule, Step};
use crate::graph::{Graph, NodeId, Op, RegionId};
use std::collections::BTreeMap;

type Checked = Result<(), String>;

/// Memory that shares no byte with any other buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Buffer {
    Argument(usize),
    Result(usize),
    Arena,
}

/// A range of bytes that is not empty.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Extent {
    buffer: Buffer,
    start: usize,
    end: usize,
}

impl Extent {
    fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer && self.start < other.end && other.start < self.end
    }
}

/// The arrays that are intact, by where they start.
#[derive(Clone, Default)]
struct Contents(BTreeMap<(Buffer, usize), (Extent, NodeId)>);

impl Contents {
    fn at(&self, extent: Extent) -> Option<NodeId> {
        self.0.get(&(extent.buffer, extent.start)).filter(|entry| entry.0 == extent).map(|entry| entry.1)
    }

    fn write(&mut self, extent: Extent, array: NodeId) {
        while let Some((&key, &(other, _))) = self.0.range(..(extent.buffer, extent.end)).next_back()
            && other.overlaps(extent)
        {
            self.0.remove(&key);
        }
        self.0.insert((extent.buffer, extent.start), (extent, array));
    }
}

impl MemoryPlan {
    /// One plan serves whether or not arguments lie in the memory of their aliased results, so it is played both ways.
    pub fn verify(&self, graph: &Graph, schedule: &Schedule) -> Checked {
        let play = |is_aliased| {
            Player { graph, schedule, memory: self, is_aliased, contents: Contents::default(), reads: Vec::new() }
                .entry()
        };
        play(false)?;
        if self.in_place_arguments.is_empty() { Ok(()) } else { play(true).map_err(|fault| fault + ", with aliases") }
    }
}

struct Player<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    memory: &'a MemoryPlan,
    /// Whether each argument that may lie in the memory of its result does.
    is_aliased: bool,
    contents: Contents,
    /// Every array that has been read, in order.
    reads: Vec<NodeId>,
}

impl Player<'_> {
    fn entry(&mut self) -> Checked {
        let nodes = &self.graph.nodes;
        for (id, node) in nodes.iter() {
            if let (Op::Parameter(_), Some(extent)) = (&node.op, self.home(id)) {
                self.contents.write(extent, id);
            }
        }
        self.region(RegionId::ENTRY)?;
        for (number, &result) in self.graph.regions[RegionId::ENTRY].results.iter().enumerate() {
            let extent = Extent { buffer: Buffer::Result(number), start: 0, end: nodes[result].bytes() };
            self.expect(Some(extent).filter(|extent| extent.end > 0), nodes.backing(result))?;
        }
        Ok(())
    }

    fn region(&mut self, region: RegionId) -> Checked {
        let memory = &self.memory.regions[region];
        for (step, copies) in self.schedule.steps[region].iter().zip(&memory.copies_before) {
            let played = self.copy_all(copies).and_then(|()| self.step(step));
            played.map_err(|fault| format!("the step of {}: {fault}", step.root))?;
        }
        self.schedule.results(self.graph, region).try_for_each(|result| self.read(result))?;
        self.copy_all(&memory.final_copies)
    }

    fn step(&mut self, step: &Step) -> Checked {
        step.reads.iter().try_for_each(|&array| self.read(array))?;
        step.updates.iter().try_for_each(|update| self.expect(self.home(update.output), update.input))?;
        match &self.graph.nodes[step.root].op {
            Op::Loop(body) => self.repeat(step, *body)?,
            Op::Branch(arms) => self.branch(step, arms)?,
            _ => self.check_overwrites(step)?,
        }
        step.writes.iter().try_for_each(|&output| self.write(self.home(output), output))?;
        // No output may have erased another.
        step.writes.iter().try_for_each(|&output| self.expect(self.home(output), output))
    }

    /// A step writes over an input only where fusion has found that it is done with each element first.
    fn check_overwrites(&self, step: &Step) -> Checked {
        let placed = |arrays: &[NodeId]| Vec::from_iter(arrays.iter().filter_map(|&id| Some((id, self.home(id)?))));
        let inputs = placed(&step.reads);
        for (output, written) in placed(&step.writes) {
            for &(input, read) in inputs.iter().filter(|(_, read)| read.overlaps(written)) {
                let is_allowed = step.overwrites.iter().any(|reuse| reuse.output == output && reuse.input == input);
                if !is_allowed || read != written {
                    return Err(format!("{output} overwrites {input} while that is read"));
                }
            }
        }
        Ok(())
    }

    fn repeat(&mut self, step: &Step, body: RegionId) -> Checked {
        let (nodes, region) = (&self.graph.nodes, &self.graph.regions[body]);
        let state = Vec::from_iter(self.large_outputs(step.root));
        for &(number, output) in &state {
            if self.home(region.carries[number]) != self.home(output) {
                return Err(format!("the carry of {output} starts elsewhere"));
            }
        }
        region.carries.iter().try_for_each(|&carry| self.write(self.home(carry), carry))?;
        let first_read = self.reads.len();
        self.region(body)?;

        for &(number, output) in &state {
            let swap = self.memory.regions[body].swaps.iter().find(|swap| swap.carry == region.carries[number]);
            let next = swap.map_or(self.home(output), |swap| self.extent(swap.spare, nodes[output].bytes()));
            self.expect(next, nodes.backing(region.results[number]))?;
        }
        let mut outer_reads = self.reads[first_read..].iter().filter(|&&array| nodes[array].region < body);
        outer_reads.try_for_each(|&array| self.expect(self.home(array), array))
    }

    /// Afterwards, an array is intact if it is so after every arm.
    fn branch(&mut self, step: &Step, arms: &[RegionId]) -> Checked {
        let before = self.contents.clone();
        let mut after = before.clone();
        for &arm in arms {
            self.contents = before.clone();
            self.region(arm)?;
            for (number, output) in self.large_outputs(step.root) {
                self.expect(self.home(output), self.graph.nodes.backing(self.graph.regions[arm].results[number]))?;
            }
            after.0.retain(|_, &mut (extent, array)| self.contents.at(extent) == Some(array));
        }
        self.contents = after;
        Ok(())
    }

    /// The outputs of a loop or a branch that its regions leave in memory, with their numbers.
    fn large_outputs(&self, head: NodeId) -> impl Iterator<Item = (usize, NodeId)> {
        let nodes = &self.graph.nodes;
        let is_large =
            |&(_, output): &(usize, NodeId)| self.schedule.live.contains(output) && !nodes[output].fits_registers();
        nodes.results(head).enumerate().filter(is_large)
    }

    fn copy_all(&mut self, copies: &[BufferCopy]) -> Checked {
        for copy in copies {
            let Some(to) = self.extent(copy.to, copy.bytes) else { continue };
            let array = match self.extent(copy.from, copy.bytes) {
                None => self.memory.storages[copy.from].node,
                Some(from) if from != to && from.overlaps(to) => return Err("a copy overlaps its source".into()),
                Some(from) => {
                    let array = self.contents.at(from).ok_or("a copy reads an array that has been overwritten")?;
                    self.reads.extend(Some(array).filter(|&array| self.home(array) == Some(from)));
                    array
                }
            };
            self.write(Some(to), array)?;
        }
        Ok(())
    }

    fn read(&mut self, array: NodeId) -> Checked {
        if self.memory.homes[array].is_none() && !self.graph.nodes[array].fits_registers() {
            return Err(format!("{array} has no place"));
        }
        self.reads.push(array);
        self.expect(self.home(array), array)
    }

    fn write(&mut self, extent: Option<Extent>, array: NodeId) -> Checked {
        let Some(extent) = extent else { return Ok(()) };
        match extent.buffer {
            Buffer::Argument(number) => return Err(format!("{array} is written to argument {number}")),
            Buffer::Arena if extent.end > self.memory.arena_bytes => return Err(format!("{array} leaves the arena")),
            Buffer::Arena | Buffer::Result(_) => self.contents.write(extent, array),
        }
        Ok(())
    }

    fn expect(&self, extent: Option<Extent>, array: NodeId) -> Checked {
        match extent.map(|extent| self.contents.at(extent)) {
            Some(None) => Err(format!("{array} is overwritten, or never written, where it is needed")),
            Some(Some(found)) if found != array => Err(format!("{found} lies where {array} is needed")),
            _ => Ok(()),
        }
    }

    /// None for an array that nothing can overwrite: a constant, an empty one, or one that lives in registers alone.
    fn home(&self, array: NodeId) -> Option<Extent> {
        self.extent(self.memory.homes[array]?, self.graph.nodes[array].bytes())
    }

    fn extent(&self, storage: StorageId, bytes: usize) -> Option<Extent> {
        let swap = |carry: NodeId| {
            let swaps = &self.memory.regions[self.graph.nodes[carry].region].swaps;
            swaps.iter().find(|swap| swap.carry == carry).expect("the carry alternates")
        };
        let (buffer, start) = match self.memory.place(storage) {
            Place::Argument(number) if self.is_aliased && self.memory.in_place_arguments.contains(&number) => {
                (Buffer::Result(self.graph.aliased_results[&number]), 0)
            }
            Place::Argument(number) => (Buffer::Argument(number), 0),
            Place::Result(number) => (Buffer::Result(number), 0),
            Place::Arena(offset) => (Buffer::Arena, offset),
            Place::Constant(_) => return None,
            Place::Current(carry) => return self.extent(swap(carry).home, bytes),
            Place::Spare(carry) => return self.extent(swap(carry).spare, bytes),
        };
        (bytes > 0).then_some(Extent { buffer, start, end: start + bytes })
    }
}
