//! A whole text: the header, the stack-frame tables and the computations.

use crate::aliasing::{aliases, donors};
use crate::attributes::{Attributes, pairs};
use crate::computation::{bare_instructions, named_computation};
use crate::error::{Outcome, Parsed, invalid, unsupported};
use crate::limits::{Depth, Expansion};
use crate::locator::Locator;
use crate::names::Names;
use crate::token::{after, bracketed, integer, marker, name, skip_space, string, symbol};
use hlojit_ir::{Aliasing, Annotation, Computation, ComputationId, Module};
use nom::Parser;
use nom::combinator::{cut, recognize};
use nom::multi::many0_count;

const HEADER_ANNOTATIONS: &[&str] = &[
    "alias_passthrough_params",
    "allow_spmd_sharding_propagation_to_output",
    "allow_spmd_sharding_propagation_to_parameters",
    "backend_config",
    "debug_attributes",
    "entry_computation_layout",
    "frontend_attributes",
    "is_scheduled",
    "origin_recovery_table",
];

/// What the parser knows of a module so far.
pub struct ModuleBuilder<'a> {
    pub computations: Vec<Computation>,
    pub names: Names<'a, ComputationId>,
    pub locator: Locator<'a>,
    pub expansion: Expansion,
}

impl ModuleBuilder<'_> {
    pub fn push(&mut self, computation: Computation) -> ComputationId {
        self.computations.push(computation);
        ComputationId(self.computations.len() as u32 - 1)
    }
}

#[derive(Default)]
struct Header<'a> {
    name: Option<&'a str>,
    replica_count: Option<usize>,
    partition_count: Option<usize>,
    aliasing: Aliasing,
    annotations: Vec<Annotation>,
}

pub fn module(text: &str) -> Outcome<'_, Module> {
    refuse_other_formats(text)?;
    let mut builder = ModuleBuilder {
        computations: Vec::new(),
        names: Names::new("computation"),
        locator: Locator::new(text),
        expansion: Expansion::default(),
    };
    let (rest, header) = header(text, &mut builder)?;
    let (rest, tables) = recognize(stack_frame_tables).parse(skip_space(rest))?;
    let entry = if starts_with_instruction(rest) {
        bare_instructions(rest, &mut builder)?
    } else {
        computations(rest, &mut builder)?
    };
    for computation in &mut builder.computations {
        builder.names.name_if_anonymous(&mut computation.name);
    }
    Ok(Module {
        name: header.name.map_or_else(|| builder.computations[entry.0 as usize].name.clone(), Box::from),
        computations: builder.computations,
        entry,
        replica_count: header.replica_count,
        partition_count: header.partition_count,
        aliasing: header.aliasing,
        annotations: header.annotations,
        stack_frames: (!tables.is_empty()).then(|| tables.replace("\r\n", "\n").into()),
    })
}

fn refuse_other_formats(text: &str) -> Outcome<'_, ()> {
    let start = skip_space(text);
    if start.is_empty() {
        return Err(invalid(start, "the text is empty; expected an HLO module"));
    }
    if is_mlir(start) {
        let advice = "in JAX, get HLO with `lowered.as_text(dialect=\"hlo\")`";
        return Err(unsupported(start, format!("this is StableHLO or other MLIR, not HLO text; {advice}")));
    }
    Ok(())
}

fn is_mlir(start: &str) -> bool {
    // HLO may have a computation named `module`, but never has a `func.func` in it.
    let opens_module = after(start, "module")
        .is_some_and(|rest| after(rest, "@").is_some() || (rest.starts_with(' ') && rest.contains("func.func")));
    opens_module || ["func.func ", "#loc", "\"builtin.module\""].iter().any(|opening| start.starts_with(opening))
}

fn header<'a>(input: &'a str, builder: &mut ModuleBuilder<'a>) -> Parsed<'a, Header<'a>> {
    const KEYWORD: &str = "HloModule";
    let (rest, true) = marker(input, KEYWORD)? else {
        return Ok((input, Header::default()));
    };
    let (rest, (name, pairs)) = (name("the name of the module"), pairs).parse(rest)?;
    let keyword = &skip_space(input)[..KEYWORD.len()];
    let mut locator = Locator::new(input);
    let mut attributes = Attributes::new(builder, keyword, Depth::default(), pairs);
    let header = Header {
        name: Some(name),
        replica_count: attributes.optional("replica_count", device_count)?,
        partition_count: attributes.optional("num_partitions", device_count)?,
        aliasing: Aliasing {
            aliases: attributes.optional("input_output_alias", |text| aliases(text, &mut locator))?.unwrap_or_default(),
            donors: attributes.optional("buffer_donor", |text| donors(text, &mut locator))?.unwrap_or_default(),
        },
        annotations: attributes.allow(HEADER_ANNOTATIONS).finish()?,
    };
    Ok((rest, header))
}

fn device_count(input: &str) -> Parsed<'_, usize> {
    match integer(input)? {
        (_, 0) => Err(invalid(input, "the number of replicas or partitions must be at least 1, found 0")),
        found => Ok(found),
    }
}

/// The tables that the `stack_frame_id` of `metadata` points into.
fn stack_frame_tables(input: &str) -> Parsed<'_, ()> {
    let (rest, true) = marker(input, "FileNames")? else {
        return Ok((input, ()));
    };
    let strings = || many0_count((integer::<u64>, cut(string)));
    let records = || many0_count((integer::<u64>, cut(record)));
    (
        strings(),
        symbol("FunctionNames"),
        strings(),
        symbol("FileLocations"),
        records(),
        symbol("StackFrames"),
        records(),
    )
        .map(|_| ())
        .parse(rest)
}

fn record(input: &str) -> Parsed<'_, &str> {
    symbol("{")(input)?;
    bracketed(skip_space(input), b'{', b'}')
}

fn starts_with_instruction(input: &str) -> bool {
    (|input| marker(input, "ROOT"), name("a name"), symbol("=")).parse(input).is_ok()
}

/// Reads computations to the end of the text, and returns the one marked `ENTRY` or else the last.
fn computations<'a>(mut input: &'a str, builder: &mut ModuleBuilder<'a>) -> Outcome<'a, ComputationId> {
    let mut entry = None;
    loop {
        let (rest, is_entry) = marker(input, "ENTRY")?;
        if is_entry && entry.is_some() {
            return Err(invalid(input, "the module has a second ENTRY computation"));
        }
        let (rest, id) = named_computation(rest, builder)?;
        if is_entry {
            entry = Some(id);
        }
        input = skip_space(rest);
        if input.is_empty() {
            return Ok(entry.unwrap_or(id));
        }
    }
}
