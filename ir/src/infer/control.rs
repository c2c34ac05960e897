//! Literals, tuples, control flow, and operations that are ordered by tokens or split in time.

use super::bounds::check_tuple;
use super::rules::axis_size;
use super::site::{Site, expect_array, scalar};
use super::{Result, ShapeError};
use crate::op::{Scan, TransferKind};
use crate::print::join;
use crate::{Array, ComputationId, ElementType, Shape};
use std::sync::Arc;

pub(super) fn constant(site: Site, literal: Option<&[Arc<Array>]>) -> Result {
    site.operands::<0>()?;
    let shape = site.declared()?;
    if let Some(arrays) = literal {
        let leaves = shape.leaves();
        require!(
            leaves.len() == arrays.len() && leaves.iter().zip(arrays).all(|(leaf, array)| leaf.matches(array.shape())),
            "the literal holds {}, not {shape}",
            join(arrays.iter().map(|array| array.shape()), ", ")
        );
    }
    Ok(shape.clone())
}

pub(super) fn tuple(site: Site) -> Result {
    check_tuple(site.operands.iter().copied())?;
    Ok(Shape::Tuple(site.operands.iter().copied().cloned().collect()))
}

pub(super) fn tuple_element(site: Site, index: usize) -> Result {
    match site.operands()? {
        [Shape::Tuple(parts)] => {
            require!(index < parts.len(), "index {index} is out of range for a tuple of {}", parts.len());
            Ok(parts[index].clone())
        }
        [other] => Err(ShapeError::invalid(format_args!("the operand must be a tuple, not {other}"))),
    }
}

pub(super) fn while_loop(site: Site, condition: ComputationId, body: ComputationId) -> Result {
    let [state] = site.operands()?;
    site.call_returning(condition, &[state], &scalar(ElementType::Pred))?;
    site.call_returning(body, &[state], state)?;
    Ok(state.clone())
}

pub(super) fn scan(site: Site, scan: &Scan) -> Result {
    let Scan { axis, carries, body, is_reverse: _ } = *scan;
    let arrays = site.arrays_at_least(carries.saturating_add(1))?;
    let inputs = &arrays[..arrays.len() - carries];
    let initial = &site.operands[arrays.len() - carries..];
    let steps = axis_size("dimensions", axis, inputs[0])?;
    let mut slices = Vec::new();
    for input in inputs {
        require!(axis_size("dimensions", axis, input)? == steps, "{} and {input} differ along axis {axis}", inputs[0]);
        slices.push(Shape::array(input.element, &[&input.dims[..axis], &input.dims[axis + 1..]].concat()));
    }
    let returned = site.call(body, &Vec::from_iter(slices.iter().chain(initial.iter().copied())))?;
    let mut parts = if let Shape::Tuple(parts) = returned { parts.clone() } else { vec![returned.clone()] };
    require!(
        parts.len() >= carries && parts.iter().rev().zip(initial.iter().rev()).all(|(a, b)| a.matches(b)),
        "the body returns {returned}, which does not end with the carries ({})",
        join(initial, ", ")
    );
    for part in parts.iter_mut().rev().skip(carries) {
        let slice = expect_array("an output", part)?;
        require!(axis <= slice.rank(), "the output {slice} cannot be stacked along axis {axis}");
        *part = Shape::array(slice.element, &[&slice.dims[..axis], &[steps], &slice.dims[axis..]].concat());
    }
    Ok(if matches!(returned, Shape::Tuple(_)) { Shape::Tuple(parts) } else { parts.remove(0) })
}

pub(super) fn conditional(site: Site, branches: &[ComputationId]) -> Result {
    let count = branches.len();
    require!(count > 0, "needs a branch");
    require!(
        site.operands.len() == count + 1,
        "takes a selector and an operand for each of {count} branches, not {} operands",
        site.operands.len()
    );
    let (selector, arguments) = (site.operands[0], &site.operands[1..]);
    require!(
        selector.matches(&scalar(ElementType::S32)) || (count == 2 && selector.matches(&scalar(ElementType::Pred))),
        "the selector must be s32[], or pred[] for two branches, not {selector} for {count}"
    );
    let result = site.call(branches[0], &[arguments[0]])?;
    for (&branch, argument) in branches.iter().zip(arguments).skip(1) {
        site.call_returning(branch, &[argument], result)?;
    }
    Ok(result.clone())
}

pub(super) fn copy_start(site: Site) -> Result {
    let [operand] = site.operands()?;
    Ok(Shape::Tuple(vec![operand.clone(), operand.clone(), scalar(ElementType::U32)]))
}

pub(super) fn async_start(site: Site, callee: ComputationId) -> Result {
    in_flight(site, tuple(site)?, site.call(callee, site.operands)?.clone())
}

/// The value of an operation that has started: its input, its output, and any context that the text states.
pub(super) fn in_flight(site: Site, input: Shape, output: Shape) -> Result {
    let context = if site.declared.is_some() { &site.declared_tuple(2)?[2..] } else { &[] };
    Ok(Shape::Tuple([input, output].into_iter().chain(context.iter().cloned()).collect()))
}

pub(super) fn infeed(site: Site) -> Result {
    Ok(Shape::Tuple(vec![received(site)?, Shape::Token]))
}

pub(super) fn outfeed(site: Site) -> Result {
    sent(site).map(|_| Shape::Token)
}

pub(super) fn transfer(site: Site, kind: TransferKind) -> Result {
    let pending = |data| Shape::Tuple(vec![data, scalar(ElementType::U32), Shape::Token]);
    let completed = || {
        let data = tuple_element(site, 0)?;
        let (operand, expected) = (site.operands[0], pending(data.clone()));
        require!(operand.matches(&expected), "the operand must be {expected}, not {operand}");
        Ok(data)
    };
    Ok(match kind {
        TransferKind::Send => pending(sent(site)?.clone()),
        TransferKind::Recv => pending(received(site)?),
        TransferKind::SendDone => completed().map(|_| Shape::Token)?,
        TransferKind::RecvDone => Shape::Tuple(vec![completed()?, Shape::Token]),
    })
}

/// The data of an op that takes data and a token.
fn sent(site: Site<'_>) -> Result<&Shape> {
    let [data, token] = site.operands()?;
    require!(*token == Shape::Token, "the second operand must be a token, not {token}");
    Ok(data)
}

/// The data of an op that takes a token and gives data first.
fn received(site: Site) -> Result {
    let [token] = site.operands()?;
    require!(*token == Shape::Token, "the operand must be a token, not {token}");
    Ok(site.declared_tuple(2)?[0].clone())
}
