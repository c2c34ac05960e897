//! The custom calls as which JAX writes asynchronous collectives, such as `custom_call_target="all-gather-start"`.
//!
//! The start has the shape of the result, and its attributes in a JSON object. It becomes the plain collective, so
//! that no later stage knows this spelling. The call that ends it returns its operand.

use crate::attributes::any_value;
use crate::computation::ComputationBuilder;
use crate::error::{Outcome, Parsed, invalid};
use crate::token::{boolean, integer, list, string, symbol};
use hlojit_ir::op::{Collective, CollectiveKind};
use hlojit_ir::{Dims, Instruction, Op, Shape};
use nom::Parser;
use nom::sequence::separated_pair;

const CONFIG: &str = "async_collective_config";

/// The instruction that gives the value of `call`. Any that it reads are added to `builder`.
pub fn expand<'a>(
    at: &'a str,
    builder: &mut ComputationBuilder<'a, '_>,
    call: Instruction,
) -> Outcome<'a, Instruction> {
    let Op::CustomCall(custom) = &call.op else { return Ok(call) };
    let Some(opcode) = custom.target.strip_suffix("-start") else { return Ok(call) };
    let Some(json) = call.frontend_attribute(CONFIG) else { return Ok(call) };
    let config = Config { at, json: &json };
    let combiner = || match custom.computations[..] {
        [combiner] => Ok(combiner),
        _ => Err(invalid(at, format!("\"{}\" must call one computation", custom.target))),
    };
    let kind = match opcode {
        "all-gather" => CollectiveKind::AllGather { axis: config.required("all_gather_dimension", integer)? },
        "all-reduce" => CollectiveKind::AllReduce { combiner: combiner()? },
        "all-to-all" => CollectiveKind::AllToAll { axis: Some(config.required("split_dimension", integer)?) },
        "collective-permute" => CollectiveKind::Permute,
        "reduce-scatter" => CollectiveKind::ReduceScatter {
            axis: config.required("scatter_dimension", integer)?,
            combiner: combiner()?,
        },
        _ => return Ok(call),
    };
    let groups = if kind == CollectiveKind::Permute { "permutation" } else { "replica_groups" };
    let op = Op::Collective(Box::new(Collective {
        kind,
        groups: config.required(groups, lists)?,
        channel_id: config.optional("channel_id", integer)?,
        global_device_ids: config.optional("use_global_device_ids", boolean)?.unwrap_or(false),
    }));
    let collective = Instruction { op, ..call };
    match kind {
        CollectiveKind::AllToAll { axis: Some(split) } => join_parts(builder, &config, collective, split),
        _ => Ok(collective),
    }
}

/// HLO's `all-to-all` leaves the parts along the axis that it splits. JAX's joins them along an axis of its choice.
fn join_parts<'a>(
    builder: &mut ComputationBuilder<'a, '_>,
    config: &Config<'a, '_>,
    exchange: Instruction,
    split: usize,
) -> Outcome<'a, Instruction> {
    let joined: usize = config.required("concat_dimension", integer)?;
    let count: usize = config.required("split_count", integer)?;
    let operand = exchange.operands.first().and_then(|&operand| builder.shape_of(operand).as_array());
    let Some(whole) = operand.filter(|whole| split.max(joined) < whole.rank() && count > 0).cloned() else {
        return Err(invalid(config.at, format!("{CONFIG} does not fit the operand")));
    };
    let mut parts = whole.dims.clone();
    parts[split] /= count;
    let mut result = parts.clone();
    result[joined] = result[joined].saturating_mul(count);
    let result = Shape::array(whole.element, &result);
    if !result.matches(&exchange.shape) {
        return Err(invalid(config.at, format!("the result is {result}, but is declared as {}", exchange.shape)));
    }

    // The parts get an axis of their own, which moves to just before the one that they join.
    parts.insert(split, count);
    let mut permutation: Dims = (0..parts.len()).filter(|&axis| axis != split).collect();
    permutation.insert(joined, split);
    let moved: Dims = permutation.iter().map(|&axis| parts[axis]).collect();
    let steps = [(exchange.op.clone(), whole.dims), (Op::Reshape, parts), (Op::Transpose { permutation }, moved)];
    let mut last = Instruction { op: Op::Reshape, ..exchange };
    for (op, dims) in steps {
        let step = Instruction { name: Box::default(), op, shape: Shape::array(whole.element, &dims), ..last.clone() };
        last.operands = [builder.push(config.at, step)].into_iter().collect();
    }
    Ok(last)
}

/// The JSON object of a call, whose faults are blamed on the text `at`.
struct Config<'a, 'j> {
    at: &'a str,
    json: &'j str,
}

impl<'a, 'j> Config<'a, 'j> {
    fn optional<T>(&self, name: &str, value: fn(&'j str) -> Parsed<'j, T>) -> Outcome<'a, Option<T>> {
        let member = |input| separated_pair(string, symbol(":"), any_value).parse(input);
        let members: Parsed<'_, Vec<_>> = list("{", member, "}")(self.json);
        let (_, members) = members.map_err(|_| invalid(self.at, format!("{CONFIG} is not a JSON object")))?;
        match members.into_iter().find(|&(key, _)| key == name).map(|(_, text)| value(text)) {
            None => Ok(None),
            Some(Ok(("", value))) => Ok(Some(value)),
            Some(_) => Err(invalid(self.at, format!("`{name}` in {CONFIG} is malformed"))),
        }
    }

    fn required<T>(&self, name: &str, value: fn(&'j str) -> Parsed<'j, T>) -> Outcome<'a, T> {
        self.optional(name, value)?.ok_or_else(|| invalid(self.at, format!("{CONFIG} needs `{name}`")))
    }
}

/// `[[0, 1], [2, 3]]`
fn lists(input: &str) -> Parsed<'_, Vec<Vec<usize>>> {
    list("[", list("[", integer::<usize>, "]"), "]")(input)
}
