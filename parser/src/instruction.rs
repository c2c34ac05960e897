//! What follows an instruction's equals sign: `shape opcode(operands), attributes`.

use crate::attributes::{Attributes, Pairs, pairs};
use crate::collective_calls;
use crate::computation::ComputationBuilder;
use crate::error::{Outcome, Parsed, Quoted, invalid};
use crate::limits::Depth;
use crate::literal::literal;
use crate::module::ModuleBuilder;
use crate::opcodes::{ASYNC_ANNOTATIONS, Opcode, async_step, unknown_opcode};
use crate::shape::optional_shape;
use crate::token::{after, integer, list, name, skip_space, symbol, word};
use hlojit_ir::{Annotation, ComputationId, Instruction, InstructionId, Op, Position, Shape, infer_shape};
use nom::Parser;
use nom::sequence::delimited;
use smallvec::SmallVec;

/// The annotations that any instruction may have.
const COMMON_ANNOTATIONS: &[&str] =
    &["metadata", "sharding", "frontend_attributes", "backend_config", "parameter_replication", "statistics", "origin"];

type Operands = SmallVec<[InstructionId; 4]>;

/// What an opcode, with the text in its parentheses, says about the op.
enum Form {
    /// A parameter or a constant.
    Leaf(Op),
    Plain(Opcode),
    /// `foo-start`, short for an `async-start` of a computation that holds one `foo`.
    Start(Opcode),
    /// `foo-update` or `foo-done`.
    Step(Op),
}

/// Adds an instruction to `builder`. One without a name is nested in another, and cannot have attributes.
pub fn right_hand_side<'a>(
    input: &'a str,
    builder: &mut ComputationBuilder<'a, '_>,
    own_name: &str,
    position: Position,
    depth: Depth,
) -> Parsed<'a, InstructionId> {
    let (rest, (shape, opcode)) = (optional_shape, word("an opcode")).parse(input)?;
    let (rest, (form, operands)) = arguments(rest, builder, opcode, shape.as_ref(), depth)?;
    let (rest, pairs) = if own_name.is_empty() { (rest, Pairs::new()) } else { pairs(rest)? };

    let mut attributes = Attributes::new(builder.module, opcode, depth, pairs);
    attributes.allow(COMMON_ANNOTATIONS);
    let predecessor = |input| {
        let (rest, name) = name("the name of an instruction")(input)?;
        Ok((rest, builder.names.find(name)?))
    };
    let control_predecessors = attributes.optional("control-predecessors", list("{", predecessor, "}"))?;
    let is_start = matches!(form, Form::Start(_));
    let is_step = matches!(form, Form::Step(_));
    let mut op = match form {
        Form::Leaf(op) => op,
        Form::Plain(opcode) => opcode.build(&mut attributes)?,
        Form::Start(opcode) => opcode.build(attributes.allow(ASYNC_ANNOTATIONS))?,
        Form::Step(op) => async_step(&mut attributes, op)?,
    };
    let mut annotations = attributes.finish()?;
    drop(attributes);

    if let (true, &[previous]) = (is_step, &operands[..]) {
        check_step(opcode, builder, previous)?;
    }
    if is_start {
        let of_start = |name: &str| COMMON_ANNOTATIONS.contains(&name) || ASYNC_ANNOTATIONS.contains(&name);
        let of_op = annotations.extract_if(.., |annotation| !of_start(&annotation.name)).collect();
        op = Op::AsyncStart(wrap(opcode, builder.module, op, of_op, shape.as_ref(), position)?);
    }
    let shape = match shape {
        Some(shape) => shape,
        None => inferred_shape(opcode, builder, &op, &operands)?,
    };
    let control_predecessors = control_predecessors.unwrap_or_default();
    let name = own_name.into();
    let instruction = Instruction { name, shape, op, operands, control_predecessors, annotations, position };
    let instruction = collective_calls::expand(opcode, builder, instruction)?;
    Ok((rest, builder.push(opcode, instruction)))
}

/// The parentheses after `opcode`.
fn arguments<'a>(
    input: &'a str,
    builder: &mut ComputationBuilder<'a, '_>,
    opcode: &'a str,
    shape: Option<&Shape>,
    depth: Depth,
) -> Parsed<'a, (Form, Operands)> {
    let (rest, leaf) = match (opcode, shape) {
        ("parameter" | "constant", None) => {
            return Err(invalid(opcode, format!("`{opcode}` needs a shape before it, such as `f32[2,3]`")));
        }
        ("parameter", Some(_)) => delimited(symbol("("), integer, symbol(")")).map(Op::Parameter).parse(input)?,
        ("constant", Some(shape)) => {
            delimited(symbol("("), |input| literal(input, shape), symbol(")")).map(Op::Constant).parse(input)?
        }
        _ => {
            let form = form(opcode).ok_or_else(|| unknown_opcode(opcode))?;
            let (rest, operands) = list("(", |input| operand(input, builder, depth), ")")(input)?;
            return Ok((rest, (form, operands)));
        }
    };
    Ok((rest, (Form::Leaf(leaf), Operands::new())))
}

fn form(opcode: &str) -> Option<Form> {
    if let Some(opcode) = Opcode::from_name(opcode) {
        return Some(Form::Plain(opcode));
    }
    let (wrapped, stage) = opcode.rsplit_once('-')?;
    let wrapped = Opcode::from_name(wrapped)?;
    match stage {
        "start" => Some(Form::Start(wrapped)),
        "update" => Some(Form::Step(Op::AsyncUpdate)),
        "done" => Some(Form::Step(Op::AsyncDone)),
        _ => None,
    }
}

/// Checks that a `foo-done` finishes a `foo`. The verifier checks that it finishes anything at all.
fn check_step<'a>(opcode: &'a str, builder: &ComputationBuilder<'a, '_>, previous: InstructionId) -> Outcome<'a, ()> {
    let instruction = |id: InstructionId| &builder.instructions[id.0 as usize];
    // Updates are not checked, so that a chain of them is walked once.
    let (Some(wrapped), mut start) = (opcode.strip_suffix("-done"), instruction(previous)) else { return Ok(()) };
    while let (Op::AsyncUpdate, &[earlier]) = (&start.op, &start.operands[..]) {
        start = instruction(earlier);
    }
    let Op::AsyncStart(callee) = start.op else { return Ok(()) };
    let callee = &builder.module.computations[callee.0 as usize];
    match callee[callee.root].op.opcode() {
        started if started == wrapped => Ok(()),
        started => Err(invalid(opcode, format!("`{opcode}` cannot finish an asynchronous `{started}`"))),
    }
}

/// A name or a nested instruction, either with an optional shape.
fn operand<'a>(input: &'a str, builder: &mut ComputationBuilder<'a, '_>, depth: Depth) -> Parsed<'a, InstructionId> {
    let start = skip_space(input);
    let (rest, (stated, name)) = (optional_shape, name("an operand")).parse(start)?;
    if after(rest, "(").is_some() {
        let position = builder.module.locator.locate(start);
        return right_hand_side(start, builder, "", position, depth.inside(start)?);
    }
    let Some(stated) = stated else {
        return Ok((rest, builder.names.find(name)?));
    };
    if builder.implies_parameters && !builder.names.contains(name) {
        builder.names.open(name)?;
        let id = builder.push_parameter(start, name, stated);
        builder.names.close(id);
        return Ok((rest, id));
    }
    let id = builder.names.find(name)?;
    let actual = builder.shape_of(id);
    if !stated.matches(actual) {
        let (name, actual, stated) = (Quoted(name), Quoted(actual), Quoted(stated));
        return Err(invalid(start, format!("the operand {name} has the shape {actual}, not {stated}")));
    }
    Ok((rest, id))
}

fn inferred_shape<'a>(
    opcode: &'a str,
    builder: &mut ComputationBuilder<'a, '_>,
    op: &Op,
    operands: &[InstructionId],
) -> Outcome<'a, Shape> {
    let module = &mut *builder.module;
    let shapes: Vec<&Shape> = operands.iter().map(|id| &builder.instructions[id.0 as usize].shape).collect();
    // A tuple can be many times larger than any shape so far, so its parts are accounted for before they are copied.
    if matches!(op, Op::Tuple) {
        shapes.iter().try_for_each(|shape| module.expansion.charge_shape(opcode, shape, Depth::default()))?;
    }
    let shape = infer_shape(&module.computations, op, &shapes, None)
        .map_err(|cause| invalid(opcode, format!("cannot infer the shape of `{opcode}`: {cause}")))?;
    module.expansion.charge_shape(opcode, &shape, Depth::default())?;
    Ok(shape)
}

/// Makes up the computation of a `foo-start`, whose `shape` holds the shapes of the operands and the result of `op`.
fn wrap<'a>(
    opcode: &'a str,
    module: &mut ModuleBuilder<'a>,
    op: Op,
    annotations: Vec<Annotation>,
    shape: Option<&Shape>,
    position: Position,
) -> Outcome<'a, ComputationId> {
    let parts = if let Some(Shape::Tuple(parts)) = shape { &parts[..] } else { &[] };
    let [Shape::Tuple(parameters), result, ..] = parts else {
        return Err(invalid(opcode, format!("`{opcode}` needs a shape of the form `((operands), result, ...)`")));
    };
    let mut builder = ComputationBuilder::new(opcode, module);
    let operands = parameters.iter().map(|shape| builder.push_parameter(opcode, "", shape.clone())).collect();
    let (name, shape) = (Box::default(), result.clone());
    builder.push(
        opcode,
        Instruction { name, shape, op, operands, control_predecessors: Vec::new(), annotations, position },
    );
    builder.finish("")
}
