//! The shape that each operation gives its operands, and the rules that they and its attributes must keep.
//!
//! A dynamic axis is checked by its bound. Floating-point precisions may be mixed only in products.

/// Returns a [`ShapeError`] unless the condition holds. The message is formatted only on failure.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::ShapeError::invalid(format_args!($($message)+)));
        }
    };
}

mod bounds;
mod collective;
mod control;
mod elementwise;
mod indexing;
mod movement;
mod numeric;
mod product;
mod reduction;
mod rules;
mod site;

pub(crate) use bounds::check_shape;
pub(crate) use indexing::{GATHER, IndexingNames, SCATTER};
pub(crate) use require;

pub(crate) use rules::Types;

use crate::{Computation, Diagnostic, DiagnosticKind, ElementType, Op, Position, Shape};
use site::Site;
use std::fmt;

/// Why an op cannot take its operands or attributes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ShapeError {
    kind: DiagnosticKind,
    message: String,
}

pub(crate) type Result<T = Shape> = std::result::Result<T, ShapeError>;

impl ShapeError {
    #[cold]
    pub(crate) fn invalid(message: fmt::Arguments<'_>) -> Self {
        Self { kind: DiagnosticKind::Invalid, message: message.to_string() }
    }

    #[cold]
    pub(crate) fn unsupported(message: fmt::Arguments<'_>) -> Self {
        Self { kind: DiagnosticKind::Unsupported, message: message.to_string() }
    }

    /// Blames the instruction `name`, which applies `op` and starts at `position`.
    pub fn at(self, position: Position, op: &Op, name: &str) -> Diagnostic {
        Diagnostic { kind: self.kind, position, message: format!("{} `{name}`: {}", op.opcode(), self.message) }
    }
}

/// The shape of `op` applied to `operands`, which may be any shapes, and where `op` may call any of `computations`.
///
/// `declared` is the shape written on the instruction, if any. It supplies what the operands cannot, such as the axes
/// of a `reshape` or the type of a `dot`, and is not otherwise compared with the result. It is also needed if an operand
/// has a dynamic axis.
pub fn infer_shape(
    computations: &[Computation],
    op: &Op,
    operands: &[&Shape],
    declared: Option<&Shape>,
) -> std::result::Result<Shape, ShapeError> {
    operands.iter().copied().chain(declared).try_for_each(check_shape)?;
    let is_static = |shape: &&Shape| shape.leaves().iter().all(|array| array.dynamic_axes == 0);
    require!(declared.is_some() || operands.iter().all(is_static), "a dynamic operand needs a stated result shape");
    let shape = infer_within_limits(computations, op, operands, declared)?;
    check_shape(&shape)?;
    Ok(shape)
}

/// Like [`infer_shape`], for shapes that have passed [`check_shape`].
pub(crate) fn infer_within_limits(
    computations: &[Computation],
    op: &Op,
    operands: &[&Shape],
    declared: Option<&Shape>,
) -> Result {
    let site = Site { computations, operands, declared };
    match op {
        Op::Parameter(_) => site.operands::<0>().and_then(|_| site.declared().cloned()),
        Op::Constant(literal) => control::constant(site, literal.as_deref()),
        Op::Iota { axis } => movement::iota(site, *axis),

        Op::Unary(op) => elementwise::unary(site, *op),
        Op::Binary(op) => elementwise::binary(site, *op),
        Op::Compare(comparison) => elementwise::compare(site, *comparison),
        Op::Select => elementwise::select(site),
        Op::Clamp => elementwise::clamp(site),
        Op::Fma => elementwise::fma(site),
        Op::Convert => elementwise::convert(site),
        Op::BitcastConvert => elementwise::bitcast_convert(site),
        Op::StochasticConvert => elementwise::stochastic_convert(site),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            elementwise::reduce_precision(site, *exponent_bits, *mantissa_bits)
        }
        Op::Map { body } => elementwise::map(site, *body),

        Op::Broadcast { axes } => movement::broadcast(site, axes),
        Op::Reshape => movement::reshape(site),
        Op::DynamicReshape => movement::dynamic_reshape(site),
        Op::Bitcast => movement::bitcast(site),
        Op::Transpose { permutation } => movement::transpose(site, permutation),
        Op::Reverse { axes } => movement::reverse(site, axes),
        Op::Rotate { axes, shifts } => movement::rotate(site, axes, shifts),
        Op::Slice(ranges) => movement::slice(site, ranges),
        Op::Pad(paddings) => movement::pad(site, paddings),
        Op::Concatenate { axis } => movement::concatenate(site, *axis),
        Op::GetDimensionSize { axis } => movement::get_dimension_size(site, *axis),
        Op::SetDimensionSize { axis } => movement::set_dimension_size(site, *axis),

        Op::DynamicSlice { sizes } => indexing::dynamic_slice(site, sizes),
        Op::DynamicUpdateSlice => indexing::dynamic_update_slice(site),
        Op::Gather { axes, slice_sizes } => indexing::gather(site, axes, slice_sizes),
        Op::Scatter { axes, combiner } => indexing::scatter(site, axes, *combiner),

        Op::Reduce { axes, combiner } => reduction::reduce(site, axes, *combiner),
        Op::ReduceWindow { window, combiner } => reduction::reduce_window(site, window, *combiner),
        Op::SelectAndScatter { window, select, scatter } => {
            reduction::select_and_scatter(site, window, *select, *scatter)
        }
        Op::Sort { axis, comparator } => reduction::sort(site, *axis, *comparator),
        Op::TopK { k, largest: _ } => reduction::top_k(site, *k),

        Op::Dot(axes) => product::dot(site, axes),
        Op::ScaledDot(axes) => product::scaled_dot(site, axes),
        Op::RaggedDot(axes) => product::ragged_dot(site, axes),
        Op::Convolution(convolution) => product::convolution(site, convolution),

        Op::Fft { kind, lengths } => numeric::fft(site, *kind, lengths),
        Op::Cholesky { lower: _ } => numeric::cholesky(site),
        Op::TriangularSolve(solve) => numeric::triangular_solve(site, solve.left_side),
        Op::BatchNorm { kind, feature_axis, epsilon: _ } => numeric::batch_norm(site, *kind, *feature_axis),
        Op::Rng(distribution) => numeric::rng(site, *distribution),
        Op::RngBitGenerator(algorithm) => numeric::rng_bit_generator(site, *algorithm),
        Op::RngGetAndUpdateState { delta: _ } => site.operands::<0>().map(|_| Shape::array(ElementType::U64, &[2])),

        Op::Copy | Op::OptimizationBarrier | Op::Domain | Op::AsyncUpdate => site.operands().map(|[same]| same.clone()),
        Op::AddDependency => site.operands().map(|[value, _]| value.clone()),
        Op::AfterAll => Ok(Shape::Token),
        Op::Tuple => control::tuple(site),
        Op::GetTupleElement(index) => control::tuple_element(site, *index),
        Op::Call(callee) | Op::Fusion(callee) => site.call(*callee, operands).cloned(),
        Op::While { condition, body } => control::while_loop(site, *condition, *body),
        Op::Scan(scan) => control::scan(site, scan),
        Op::Conditional { branches } => control::conditional(site, branches),
        Op::CustomCall(_) => site.declared().cloned(),
        Op::ShardMap(module) => {
            let result = Site { computations: &module.computations, ..site }.call(module.entry, operands)?;
            Ok(result.stacked(module.partition_count.unwrap_or(1)))
        }
        Op::CopyStart => control::copy_start(site),
        Op::CopyDone => control::tuple_element(site, 0),
        Op::AsyncStart(callee) => control::async_start(site, *callee),
        Op::AsyncDone => control::tuple_element(site, 1),
        Op::Infeed => control::infeed(site),
        Op::Outfeed => control::outfeed(site),
        Op::SendTo { .. } => Ok(Shape::Token),
        Op::ReceiveFrom { .. } => site.operands::<0>().and_then(|_| site.declared().cloned()),
        Op::Transfer { kind, .. } => control::transfer(site, *kind),

        Op::ReplicaId | Op::PartitionId => site.operands::<0>().map(|_| Shape::array(ElementType::U32, &[])),
        Op::Collective(collective) => collective::collective(site, collective),
        Op::CollectiveStart(collective) => collective::start(site, collective),
        Op::CollectiveDone(kind) => collective::done(site, *kind),
    }
}
