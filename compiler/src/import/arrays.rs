//! Instructions that compute arrays from arrays.

use super::{Imported, Importer, unsupported};
use crate::graph::NodeId;
use hlojit_ir::op::BinaryOp;
use hlojit_ir::{Diagnostic, Instruction, Op};
use hlojit_runtime::Symbol;

impl Importer<'_> {
    /// The flattened results of an instruction with flattened operands.
    pub(super) fn arrays(&mut self, instruction: &Instruction, operands: &[NodeId]) -> Imported<Vec<NodeId>> {
        Ok(match &instruction.op {
            Op::Constant(Some(arrays)) => arrays.iter().map(|array| self.builder.constant(array)).collect(),
            Op::Constant(None) => {
                let message =
                    format!("the value of constant `{}` was left out when the module was printed", instruction.name);
                return Err(Diagnostic::invalid(instruction.position, message));
            }
            Op::Reduce { axes, combiner } => {
                let combiner = self.combiner(*combiner)?;
                let (operands, initial) = operands.split_at(operands.len() / 2);
                self.builder.reduce(operands, initial, axes, &combiner)
            }
            Op::ReduceWindow { window, combiner } => {
                let combiner = self.combiner(*combiner)?;
                let (operands, initial) = operands.split_at(operands.len() / 2);
                self.builder.reduce_window(operands, initial, window, &combiner)
            }
            Op::SelectAndScatter { window, select, scatter } => {
                let select = self.function(*select)?;
                let scatter = self.function(*scatter)?;
                let parts = operands.len() / 3;
                let lists = [0, 1, 2].map(|number| &operands[number * parts..][..parts]);
                self.builder.select_and_scatter(lists, window, &select, scatter)
            }
            &Op::Sort { axis, comparator } => {
                if u32::try_from(self.builder[operands[0]].dims[axis]).is_err() {
                    return Err(unsupported(instruction, "sorting an axis of 2^32 or more elements"));
                }
                let comparator = self.comparator(comparator)?;
                self.builder.sort(operands, axis, comparator)
            }
            &Op::TopK { k, largest } => self.builder.top_k(operands[0], k, largest).into(),
            &Op::Map { body } => self.map(body, operands)?,
            &Op::BatchNorm { kind, epsilon, feature_axis } => {
                self.builder.batch_norm(operands, kind, epsilon, feature_axis)
            }
            &Op::Rng(distribution) => vec![self.rng(instruction, distribution, [operands[0], operands[1]])],
            &Op::RngBitGenerator(algorithm) => {
                let bits = instruction.shape.leaves()[1];
                self.builder.random_bits(operands[0], algorithm, bits.element, &bits.dims).into()
            }
            Op::Scatter { axes, combiner } => {
                let (combiner, count) = (self.function(*combiner)?, operands.len() / 2);
                self.builder.scatter(&operands[..count], operands[count], &operands[count + 1..], axes, combiner)
            }
            _ => vec![self.array(instruction, operands)?],
        })
    }

    fn array(&mut self, instruction: &Instruction, operands: &[NodeId]) -> Imported<NodeId> {
        let refusal = || unsupported(instruction, format_args!("`{}`", instruction.op.opcode()));
        let shape = instruction.shape.as_array().ok_or_else(refusal)?;
        let builder = &mut self.builder;
        let element = shape.element.part();
        let dims = &shape.dims[..];
        Ok(match (&instruction.op, operands) {
            (Op::Iota { axis }, _) => builder.iota(element, dims, *axis),
            (Op::ReplicaId, _) => builder.device_id(Symbol::ReplicaId),
            (Op::PartitionId, _) => builder.device_id(Symbol::PartitionId),

            (Op::Unary(op), &[x]) => builder.unary(*op, x),
            (Op::Binary(op), &[a, b]) => builder.binary(*op, a, b),
            (Op::Compare(comparison), &[a, b]) => builder.compare_by(*comparison, a, b),
            (Op::Select, &[condition, yes, no]) => builder.select(condition, yes, no),
            (Op::Clamp, &[low, x, high]) => {
                let [low, high] = [low, high].map(|bound| builder.splat(bound, dims));
                let raised = builder.binary(BinaryOp::Maximum, x, low);
                builder.binary(BinaryOp::Minimum, raised, high)
            }
            (Op::Fma, &[a, b, addend]) => builder.fma(a, b, addend),
            (Op::Convert, &[x]) => builder.convert(x, element),
            (Op::StochasticConvert, &[x, random]) => builder.stochastic_convert(x, random, element),
            (Op::BitcastConvert, &[x]) => builder.reinterpret(x, element),
            (&Op::ReducePrecision { exponent_bits, mantissa_bits }, &[x]) => {
                builder.reduce_precision(x, exponent_bits, mantissa_bits)
            }

            (Op::Broadcast { axes }, &[x]) => builder.broadcast(x, axes, dims),
            (Op::Reshape, &[x]) => builder.reshape(x, dims),
            (Op::Transpose { permutation }, &[x]) => builder.transpose(x, permutation),
            (Op::Reverse { axes }, &[x]) => builder.reverse(x, axes),
            (Op::Rotate { axes, shifts }, &[x]) => builder.rotate(x, axes, shifts),
            (Op::Slice(ranges), &[x]) => builder.slice(x, ranges),
            (Op::Pad(padding), &[x, value]) => builder.pad(x, value, padding),
            (Op::Concatenate { axis }, parts) => builder.concatenate(parts, *axis),
            (Op::DynamicSlice { .. }, [x, starts @ ..]) => builder.dynamic_slice(*x, starts, dims),
            (Op::DynamicUpdateSlice, [x, update, starts @ ..]) => builder.dynamic_update(*x, *update, starts),
            (Op::Gather { axes, .. }, &[x, indices]) => builder.gather(x, indices, axes, dims),
            (Op::RaggedDot(axes), &[lhs, rhs, sizes]) => builder.ragged_dot([lhs, rhs, sizes], axes, element, dims),
            (Op::ScaledDot(axes), &[lhs, rhs, lhs_scale, rhs_scale]) => {
                builder.scaled_dot([(lhs, lhs_scale), (rhs, rhs_scale)], axes, element)
            }
            (Op::Dot(axes), &[lhs, rhs]) => builder.dot(lhs, rhs, axes, element),
            (Op::Convolution(attributes), &[x, kernel]) => builder.convolution(x, kernel, attributes, element, dims),
            _ => return Err(refusal()),
        })
    }
}
