//! Copies each instruction on a composite once for each member, and connects the copies.

use super::PlacementFault::OutsideConsumer;
use super::assign::Choice;
use super::catalogue::Catalogue;
use super::error::cited;
use super::facts::{Facts, inputs};
use super::{Location, PlacementError, Result};
use hlojit_ir::{Builder, Computation, Instruction, InstructionId, Op};
use rustc_hash::FxHashMap;

/// The entry computation with every instruction on one device.
pub fn replicate(
    facts: &Facts<'_>,
    catalogue: &Catalogue<'_>,
    choices: &[Choice],
) -> Result<(Computation, Vec<Location>)> {
    let members = Vec::from_iter(choices.iter().map(|choice| catalogue.members(&choice.logical)));
    let (mut first_numbers, mut count) = (Vec::new(), 0);
    for parameter in &facts.entry.parameters {
        first_numbers.push(count);
        count += members[parameter.0 as usize].len();
    }
    let (builder, drafts, first_copies, packs) = Default::default();
    let mut copier = Copier { facts, catalogue, choices, members, builder, drafts, first_copies, packs };
    for (id, instruction) in facts.entry.iter() {
        let members = copier.members[id.0 as usize];
        let is_loose = choices[id.0 as usize].is_loose;
        // Packing adds instructions, and the copies must lie side by side.
        let copies =
            members.iter().map(|&device| copier.copy(id, Location { device, is_loose })).collect::<Result<Vec<_>>>()?;
        copier.first_copies.push(copier.drafts.len());
        for (number, (mut copy, &device)) in copies.into_iter().zip(members).enumerate() {
            if members.len() > 1 {
                copy.name = format!("{}/R{number}", instruction.name).into();
            }
            if let Op::Parameter(place) = &mut copy.op {
                *place = first_numbers[*place] + number;
            }
            let stays =
                members.len() == 1 || matches!(copy.op, Op::Parameter(_)) || facts.effects.find(instruction).is_some();
            copier.builder.push(copy);
            copier.drafts.push(Draft { location: Location { device, is_loose }, stays });
        }
    }
    let root = match copier.members[facts.entry.root.0 as usize] {
        [_] => copier.copy_of(facts.entry.root, 0),
        members => copier.packed(facts.entry.root, members[0]),
    };
    Ok(without_unused(copier.builder.finish(facts.entry, root), copier.drafts))
}

/// What is known about a new instruction.
struct Draft {
    location: Location,
    /// Whether it is kept even if nothing uses it.
    stays: bool,
}

struct Copier<'a> {
    facts: &'a Facts<'a>,
    catalogue: &'a Catalogue<'a>,
    choices: &'a [Choice],
    /// The devices of each old instruction.
    members: Vec<&'a [usize]>,
    builder: Builder,
    drafts: Vec<Draft>,
    /// Where the copies of each old instruction start.
    first_copies: Vec<usize>,
    packs: FxHashMap<InstructionId, InstructionId>,
}

impl Copier<'_> {
    /// The instruction as it is at one location.
    fn copy(&mut self, id: InstructionId, location: Location) -> Result<Instruction> {
        let instruction = &self.facts.entry[id];
        let operands =
            (0..instruction.operands.len()).map(|place| self.operand(id, place, location)).collect::<Result<_>>()?;
        let predecessors =
            instruction.control_predecessors.iter().flat_map(|&before| match self.copy_on(before, location.device) {
                Some(own) => vec![own],
                None => self.copies(before),
            });
        let mut copy = Instruction { operands, control_predecessors: predecessors.collect(), ..instruction.clone() };
        if self.facts.forms_result[id.0 as usize] {
            copy.shape = self.builder.tuple_shape(&copy.operands);
        }
        Ok(copy)
    }

    fn operand(&mut self, reader: InstructionId, place: usize, location: Location) -> Result<InstructionId> {
        let instruction = &self.facts.entry[reader];
        let forms_result = self.facts.forms_result[reader.0 as usize];
        let operand = instruction.operands[place];
        let is_copied = self.members[operand.0 as usize].len() > 1;
        if let Some(parameter) = self.facts.packed_parameter(instruction, place) {
            let packed = if is_copied { self.packed(operand, location.device) } else { self.copy_of(operand, 0) };
            let fits = parameter.matches(self.builder.shape(packed));
            return fits.then_some(packed).ok_or_else(|| self.refuse(reader, operand, &format!("takes {parameter}")));
        }
        match self.copy_on(operand, location.device) {
            _ if !is_copied => Ok(self.copy_of(operand, 0)),
            Some(own) if !forms_result || self.choices[reader.0 as usize].is_pinned => Ok(own),
            _ if forms_result => Ok(self.packed(operand, location.device)),
            _ if matches!(instruction.op, Op::Call(_)) => {
                Err(self.refuse(reader, operand, "does not take a tuple of its copies"))
            }
            _ => Err(self.refuse(reader, operand, "only a call or the module's result may read that from outside")),
        }
    }

    fn copy_of(&self, id: InstructionId, member: usize) -> InstructionId {
        InstructionId((self.first_copies[id.0 as usize] + member) as u32)
    }

    fn copies(&self, id: InstructionId) -> Vec<InstructionId> {
        (0..self.members[id.0 as usize].len()).map(|member| self.copy_of(id, member)).collect()
    }

    fn copy_on(&self, id: InstructionId, device: usize) -> Option<InstructionId> {
        self.members[id.0 as usize].iter().position(|&member| member == device).map(|member| self.copy_of(id, member))
    }

    /// The tuple of all copies, which is formed on the device that first asks for it.
    fn packed(&mut self, id: InstructionId, device: usize) -> InstructionId {
        let (origin, copies) = (&self.facts.entry[id], self.copies(id));
        *self.packs.entry(id).or_insert_with(|| {
            self.drafts.push(Draft { location: Location { device, is_loose: true }, stays: false });
            let tuple = self.builder.tuple(origin, &copies);
            self.builder[tuple].name = format!("{}/Packed", origin.name).into();
            tuple
        })
    }

    fn refuse(&self, reader: InstructionId, operand: InstructionId, fault: &str) -> PlacementError {
        let [here, there] = [reader, operand].map(|id| self.catalogue.label(self.choices[id.0 as usize].logical));
        let predicate = format!("on {here} reads {} on {there}, but {fault}", cited(&self.facts.entry[operand]));
        OutsideConsumer.at(&self.facts.entry[reader], predicate)
    }
}

fn without_unused(mut entry: Computation, mut drafts: Vec<Draft>) -> (Computation, Vec<Location>) {
    drafts[entry.root.0 as usize].stays = true;
    for (id, instruction) in entry.iter().rev() {
        if drafts[id.0 as usize].stays {
            inputs(instruction).for_each(|input| drafts[input.0 as usize].stays = true);
        }
    }
    if drafts.iter().all(|draft| draft.stays) {
        return (entry, drafts.into_iter().map(|draft| draft.location).collect());
    }
    let mut builder = Builder::default();
    let mut ids = Vec::new();
    let mut locations = Vec::new();
    for (mut instruction, draft) in std::mem::take(&mut entry.instructions).into_iter().zip(drafts) {
        ids.push(InstructionId(locations.len() as u32));
        if draft.stays {
            let inputs = instruction.operands.iter_mut().chain(&mut instruction.control_predecessors);
            inputs.for_each(|input| *input = ids[input.0 as usize]);
            builder.push(instruction);
            locations.push(draft.location);
        }
    }
    (builder.finish(&entry, ids[entry.root.0 as usize]), locations)
}
