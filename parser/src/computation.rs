//! Computations: named, written in place of a name, or implied by bare instructions.

use crate::attributes::{Attributes, pairs};
use crate::error::{Outcome, Parsed, Quoted, expected, invalid};
use crate::instruction::right_hand_side;
use crate::limits::Depth;
use crate::module::ModuleBuilder;
use crate::names::Names;
use crate::shape::shape;
use crate::token::{after, list, marker, name, skip_space, symbol};
use hlojit_ir::{Computation, ComputationId, Instruction, InstructionId, Op, Position, Shape};
use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{preceded, terminated};
use smallvec::SmallVec;

/// What the parser knows of a computation so far.
pub struct ComputationBuilder<'a, 'm> {
    pub module: &'m mut ModuleBuilder<'a>,
    pub instructions: Vec<Instruction>,
    pub names: Names<'a, InstructionId>,
    /// Whether an undefined operand with a shape is a parameter, as it is in a text of one instruction.
    pub implies_parameters: bool,
    /// Each parameter's number, its place in the text, and its instruction.
    parameters: Vec<(usize, &'a str, InstructionId)>,
    root: Option<InstructionId>,
    position: Position,
}

impl<'a, 'm> ComputationBuilder<'a, 'm> {
    pub fn new(start: &'a str, module: &'m mut ModuleBuilder<'a>) -> Self {
        Self {
            position: module.locator.locate(start),
            module,
            instructions: Vec::new(),
            names: Names::new("instruction"),
            implies_parameters: false,
            parameters: Vec::new(),
            root: None,
        }
    }

    pub fn shape_of(&self, id: InstructionId) -> &Shape {
        &self.instructions[id.0 as usize].shape
    }

    pub fn push(&mut self, at: &'a str, instruction: Instruction) -> InstructionId {
        let id = InstructionId(self.instructions.len() as u32);
        if let Op::Parameter(number) = instruction.op {
            self.parameters.push((number, at, id));
        }
        self.instructions.push(instruction);
        id
    }

    /// Adds the next parameter, which the text does not spell out.
    pub fn push_parameter(&mut self, at: &'a str, name: &str, shape: Shape) -> InstructionId {
        let instruction = Instruction {
            name: name.into(),
            shape,
            op: Op::Parameter(self.parameters.len()),
            operands: SmallVec::new(),
            control_predecessors: Vec::new(),
            annotations: Vec::new(),
            position: self.module.locator.locate(at),
        };
        self.push(at, instruction)
    }

    /// Adds the computation, which has at least one instruction, to the module. An empty name is made up later.
    pub fn finish(mut self, name: &str) -> Outcome<'a, ComputationId> {
        self.parameters.sort_by_key(|&(number, ..)| number);
        for (wanted, &(number, at, _)) in self.parameters.iter().enumerate() {
            if number < wanted {
                return Err(invalid(at, format!("parameter {number} is defined twice")));
            }
            if number > wanted {
                return Err(invalid(at, format!("there is a parameter {number}, but no parameter {wanted}")));
            }
        }
        for instruction in &mut self.instructions {
            self.names.name_if_anonymous(&mut instruction.name);
        }
        self.instructions.shrink_to_fit();
        Ok(self.module.push(Computation {
            name: name.into(),
            root: self.root.unwrap_or(InstructionId(self.instructions.len() as u32 - 1)),
            instructions: self.instructions,
            parameters: self.parameters.iter().map(|&(.., id)| id).collect(),
            position: self.position,
        }))
    }

    /// `ROOT name = ...`
    fn definition(&mut self, input: &'a str, depth: Depth) -> Parsed<'a, ()> {
        let start = skip_space(input);
        let position = self.module.locator.locate(start);
        let (rest, is_root) = marker(start, "ROOT")?;
        if is_root && self.root.is_some() {
            return Err(invalid(start, "the computation has a second ROOT instruction"));
        }
        let (rest, name) = terminated(name("an instruction"), symbol("=")).parse(rest)?;
        self.names.open(name)?;
        let (rest, id) = right_hand_side(rest, self, name, position, depth)?;
        self.names.close(id);
        if is_root {
            self.root = Some(id);
        }
        Ok((rest, ()))
    }

    /// `{ definition ... }`
    fn body(&mut self, input: &'a str, depth: Depth) -> Parsed<'a, ()> {
        let (mut rest, ()) = symbol("{")(input)?;
        loop {
            (rest, ()) = self.definition(rest, depth)?;
            rest = skip_space(rest);
            if rest.is_empty() {
                return Err(expected(rest, "an instruction or `}`"));
            }
            if let Some(rest) = rest.strip_prefix('}') {
                return Ok((rest, ()));
            }
        }
    }
}

/// `name (x: shape) -> shape { ... }`, where the signature is optional.
pub fn named_computation<'a>(input: &'a str, module: &mut ModuleBuilder<'a>) -> Parsed<'a, ComputationId> {
    let (rest, name) = name("a computation")(input)?;
    module.names.open(name)?;
    let (rest, result) = if after(rest, "(").is_some() { signature.map(Some).parse(rest)? } else { (rest, None) };
    let mut builder = ComputationBuilder::new(skip_space(input), module);
    let (rest, ()) = builder.body(rest, Depth::default())?;
    let id = builder.finish(name)?;
    module.names.close(id);

    let computation = &module.computations[id.0 as usize];
    let root = &computation[computation.root].shape;
    if let Some(result) = result.filter(|result| !result.matches(root)) {
        let (quoted, result, root) = (Quoted(name), Quoted(result), Quoted(root));
        return Err(invalid(name, format!("the signature of {quoted} promises {result}, but its root is {root}")));
    }
    let (rest, pairs) = pairs(rest)?;
    Attributes::new(module, name, Depth::default(), pairs).allow(&["execution_thread", "backend_config"]).finish()?;
    Ok((rest, id))
}

/// Returns the shape of the result. As in XLA, only the `parameter` instructions say what the parameters are.
fn signature(input: &str) -> Parsed<'_, Shape> {
    let parameter = |input| (name("the name of a parameter"), opt(symbol(":")), shape).map(|_| ()).parse(input);
    preceded((list::<(), ()>("(", parameter, ")"), symbol("->")), shape).parse(input)
}

pub fn inline_computation<'a>(
    input: &'a str,
    module: &mut ModuleBuilder<'a>,
    depth: Depth,
) -> Parsed<'a, ComputationId> {
    let mut builder = ComputationBuilder::new(input, module);
    let (rest, ()) = builder.body(input, depth)?;
    Ok((rest, builder.finish("")?))
}

/// Reads instructions to the end of the text, as the body of one computation.
pub fn bare_instructions<'a>(input: &'a str, module: &mut ModuleBuilder<'a>) -> Outcome<'a, ComputationId> {
    let mut rest = skip_space(input);
    let mut builder = ComputationBuilder::new(rest, module);
    builder.implies_parameters = true;
    while !rest.is_empty() {
        rest = skip_space(builder.definition(rest, Depth::default())?.0);
        builder.implies_parameters = false;
    }
    builder.finish("main")
}
