//! Cuts a placed module into a program for each device.
//!
//! All programs follow one order of the instructions, in which each comes after its inputs. A value is sent as soon as
//! it exists, which never waits, and is received just before its first use. So the earliest instruction that has not
//! run can always run, and the devices cannot deadlock.

use super::facts::Facts;
use super::schedule::{Need, Schedule};
use super::{Placed, Result};
use hlojit_ir::{Aliasing, Builder, Instruction, InstructionId, Module, Op, Shape};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// What one device runs.
#[derive(Debug)]
pub struct Part {
    /// It has [`Op::SendTo`] and [`Op::ReceiveFrom`] where a value crosses.
    pub module: Module,
    /// For each array that it takes, the place among those that the whole module takes.
    pub arguments: Vec<usize>,
    /// Likewise for those that it returns. Each array of the whole result is returned by one part.
    pub results: Vec<usize>,
}

impl Placed {
    /// The program of each device that has something to do. Instructions that nothing needs are left out.
    ///
    /// # Errors
    ///
    /// If an array with a dynamic axis would cross between devices.
    pub fn split(&self) -> Result<Vec<Option<Part>>> {
        let facts = Facts::of(&self.module);
        let schedule = Schedule::new(self, &facts)?;
        let programs = self.devices.iter().map(|_| Program::default()).collect();
        let mut splitter =
            Splitter { schedule: &schedule, programs, locals: FxHashMap::default(), receipts: FxHashMap::default() };
        let parameters = leaf_places(&facts, &facts.entry.parameters);
        for &id in &schedule.order {
            let device = schedule.runner(id);
            let mut copy = splitter.copy(id, device);
            let program = &mut splitter.programs[device];
            if let Op::Parameter(number) = &mut copy.op {
                program.arguments.extend(parameters[*number].clone());
                (*number, program.parameters) = (program.parameters, program.parameters + 1);
            }
            splitter.add(id, device, copy);
            schedule.messages(id).for_each(|(from, need)| splitter.send(from, need));
        }
        for (&id, places) in schedule.outputs.iter().zip(leaf_places(&facts, &schedule.outputs)) {
            let device = schedule.homes[id.0 as usize];
            let local = splitter.local(Need { instruction: id, device, is_value: true });
            splitter.programs[device].outputs.push(local);
            splitter.programs[device].results.extend(places);
        }
        let aliased = self.module.aliased_results();
        Ok(splitter.programs.into_iter().map(|program| program.finish(&self.module, &aliased)).collect())
    }
}

/// Where the arrays of each value lie in a flat list of them all.
fn leaf_places(facts: &Facts<'_>, values: &[InstructionId]) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |&id: &InstructionId| {
        let start = end;
        end += facts.entry[id].shape.leaves().len();
        start..end
    };
    values.iter().map(next).collect()
}

#[derive(Default)]
struct Program {
    builder: Builder,
    parameters: usize,
    outputs: Vec<InstructionId>,
    arguments: Vec<usize>,
    results: Vec<usize>,
}

impl Program {
    /// `aliased` has the result of the whole module for each argument that has one. Pairs within the part stay.
    fn finish(mut self, whole: &Module, aliased: &BTreeMap<usize, usize>) -> Option<Part> {
        let entry = whole.entry_computation();
        let root = (!self.builder.is_empty()).then(|| self.builder.tuple(&entry[entry.root], &self.outputs))?;
        let entry = self.builder.finish(entry, root);
        let own_results: FxHashMap<_, _> = self.results.iter().zip(0..).collect();
        let own_pair = |(own, argument)| Some((own, *own_results.get(aliased.get(argument)?)?));
        let aliasing = Aliasing::of_places(&entry, self.arguments.iter().enumerate().filter_map(own_pair));
        Some(Part {
            module: Module { aliasing, ..whole.with_entry(entry) },
            arguments: self.arguments,
            results: self.results,
        })
    }
}

struct Splitter<'a> {
    schedule: &'a Schedule<'a>,
    programs: Vec<Program>,
    /// What meets a need, in the program of its device.
    locals: FxHashMap<Need, InstructionId>,
    /// How each message that has been sent is received.
    receipts: FxHashMap<Need, Op>,
}

impl Splitter<'_> {
    /// The instruction with operands that `device` has. Programs run in order, so control dependencies can go.
    fn copy(&mut self, id: InstructionId, device: usize) -> Instruction {
        let instruction = &self.schedule.entry[id];
        for need in self.schedule.needs(id).filter(|need| !need.is_value && self.schedule.is_remote(need)) {
            self.local(need);
        }
        let operands =
            instruction.operands.iter().map(|&instruction| self.local(Need { instruction, device, is_value: true }));
        Instruction { operands: operands.collect(), control_predecessors: Vec::new(), ..instruction.clone() }
    }

    fn add(&mut self, id: InstructionId, device: usize, copy: Instruction) -> InstructionId {
        let local = self.programs[device].builder.push(copy);
        self.locals.insert(Need { instruction: id, device, is_value: true }, local);
        local
    }

    fn local(&mut self, need: Need) -> InstructionId {
        let Need { instruction: id, device, is_value } = need;
        if let Some(&known) = self.locals.get(&need) {
            return known;
        }
        if self.schedule.is_repeated[id.0 as usize] {
            let copy = self.copy(id, device);
            return self.add(id, device, copy);
        }
        let origin = &self.schedule.entry[id];
        let builder = &mut self.programs[device].builder;
        let op = self.receipts[&need].clone();
        let local = builder.derive(origin, op, &[], if is_value { origin.shape.clone() } else { Shape::Token });
        builder[local].name = origin.name.clone();
        self.locals.insert(need, local);
        local
    }

    fn send(&mut self, from: usize, need: Need) {
        let value = need.is_value.then(|| self.local(Need { device: from, ..need }));
        let channel = self.receipts.len() as u32;
        self.receipts.insert(need, Op::ReceiveFrom { device: from, channel });
        let origin = &self.schedule.entry[need.instruction];
        let op = Op::SendTo { device: need.device, channel };
        self.programs[from].builder.derive(origin, op, value.as_slice(), Shape::Token);
    }
}
