//! Modules as text that both hlojit and XLA read back, unless they hold internal ops such as [`Op::ShardMap`].

use super::attributes::Attributes;
use super::join;
use super::literal::write_literal;
use crate::{Alias, Aliasing, Annotation, Computation, Instruction, InstructionId, Module, Op, ParameterPart};
use std::fmt::{self, Display, Formatter, Result};

/// HLO text. Computations and instructions get a `%`, so that no name is taken for a keyword or a type.
impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "HloModule {}", self.name)?;
        if let Some(count) = self.replica_count {
            write!(f, ", replica_count={count}")?;
        }
        if let Some(count) = self.partition_count {
            write!(f, ", num_partitions={count}")?;
        }
        write_aliasing(f, &self.aliasing)?;
        write_annotations(f, &self.annotations)?;
        if let Some(tables) = &self.stack_frames {
            writeln!(f, "\n{tables}")?;
        }

        for (index, computation) in self.computations.iter().enumerate() {
            let entry = if index == self.entry.0 as usize { "ENTRY " } else { "" };
            writeln!(f, "\n{entry}%{} {{", computation.name)?;
            for (id, instruction) in computation.iter() {
                f.write_str(if id == computation.root { "  ROOT " } else { "  " })?;
                write_instruction(f, self, computation, instruction)?;
            }
            f.write_str("}\n")?;
        }
        Ok(())
    }
}

impl Module {
    /// The attributes that the op of an instruction holds, each as `, name=value`.
    pub fn attributes(&self, computation: &Computation, instruction: &Instruction) -> impl Display {
        let first_operand = instruction.operands.first().map(|&first| &computation[first].shape);
        fmt::from_fn(move |f| Attributes { f, module: self }.op(&instruction.op, first_operand))
    }
}

fn write_aliasing(f: &mut Formatter<'_>, Aliasing { aliases, donors }: &Aliasing) -> Result {
    let part = |ParameterPart { number, path }: &ParameterPart| format!("{number}, {{{}}}", join(path, ","));
    if !aliases.is_empty() {
        let entry = |alias: &Alias| {
            let kind = if alias.is_required { "must-alias" } else { "may-alias" };
            format!("{{{}}}: ({}, {kind})", join(&alias.output, ","), part(&alias.parameter))
        };
        write!(f, ", input_output_alias={{ {} }}", join(aliases.iter().map(entry), ", "))?;
    }
    if !donors.is_empty() {
        let entries = donors.iter().map(|donor| format!("({})", part(&donor.parameter)));
        write!(f, ", buffer_donor={{ {} }}", join(entries, ", "))?;
    }
    Ok(())
}

fn write_annotations(f: &mut Formatter<'_>, annotations: &[Annotation]) -> Result {
    annotations.iter().try_for_each(|Annotation { name, value }| write!(f, ", {name}={value}"))?;
    f.write_str("\n")
}

fn write_instruction(
    f: &mut Formatter<'_>,
    module: &Module,
    computation: &Computation,
    instruction: &Instruction,
) -> Result {
    let Instruction { name, shape, op, operands, control_predecessors, annotations, position: _ } = instruction;
    write!(f, "%{name} = {shape:#} {}(", op.opcode())?;
    match op {
        Op::Parameter(number) => write!(f, "{number}")?,
        Op::Constant(Some(arrays)) => write_literal(f, shape, &mut arrays.iter())?,
        Op::Constant(None) => f.write_str("{...}")?,
        _ => names(computation, operands).fmt(f)?,
    }
    f.write_str(")")?;
    module.attributes(computation, instruction).fmt(f)?;
    if !control_predecessors.is_empty() {
        write!(f, ", control-predecessors={{{}}}", names(computation, control_predecessors))?;
    }
    write_annotations(f, annotations)
}

fn names(computation: &Computation, ids: &[InstructionId]) -> impl Display {
    join(ids.iter().map(move |&id| fmt::from_fn(move |f| write!(f, "%{}", computation[id].name))), ", ")
}
