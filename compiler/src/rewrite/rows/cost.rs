//! Decides whether a loop gains by running by rows, and how many rows a group has.

use super::loops::TracedLoop;
use crate::elements::arithmetic::value_type;
use crate::graph::{Column, Elementwise, Node, NodeId, Op, RowStatement, precision};
use crate::loops::{Machine, Type};
use crate::passes::Pass;
use crate::simplify::GraphBuilder;
use cranelift_entity::SecondaryMap;
use hlojit_ir::op::{BinaryOp, UnaryOp};
use hlojit_runtime::math::Recipe;

/// The operations that a processor has under way when it is busy: two units, each with a latency of four cycles.
const OPERATIONS_IN_FLIGHT: usize = 8;

/// The most registers side by side for each scalar.
const MAX_REGISTERS: usize = 8;

/// State that spills takes as long as a few operations to reach the next iteration. Behind a chain this long, that costs
/// less than a smaller group would.
const MIN_SPILLED_CHAIN: usize = 8;

/// Compile time grows with lanes times operations. Groups shrink to two registers to stay within the first
/// number, and to one for the second. A loop that is longer still is left as it is.
const USUAL_CODE: usize = 1 << 14;
const MAX_CODE: usize = 1 << 16;

/// The same for all loops of a program together.
pub(super) const MAX_PROGRAM_CODE: usize = 2 * MAX_CODE;

/// Each column has its own copy of a formula, where the loop as written has one for a whole array. With more copies than
/// this, compiling takes many times as long, and the code outgrows the processor's cache of decoded instructions.
const MAX_FORMULAS: usize = 32;

/// With only this many vector registers, formulas spill, and the runtime's routines are faster. That outweighs the passes
/// over memory in a body that has more than a few formulas and little else.
const FEW_REGISTERS: usize = 16;
const MAX_SPILLING_FORMULAS: usize = 8;

/// The latency of a division or a square root, counted in additions.
const DIVISION_LATENCY: usize = 4;

/// What a call of a mathematical function for one number costs, in operations on registers.
const CALL_OPERATIONS: usize = 50;

/// A counter and its test, which any loop has.
const LOOP_OPERATIONS: usize = 4;

/// A group that reads or writes a slice in each iteration jumps through memory, where the loop as written runs straight
/// on. That costs nothing if all slices of an iteration have at most this size, and is otherwise hidden only by this much work.
const NEAR_BYTES: usize = 1 << 15;
const OPERATIONS_FOR_STREAMED_BYTE: usize = 4;

/// The operations, counted by row, from which a loop is worth sharing among threads. They meet only once.
const MIN_PARALLEL_WORK: usize = 200_000;

/// The iterations that are assumed of a loop that is not counted.
const USUAL_TRIPS: usize = 16;

/// Whether the loop changes enough of its state. By rows, all of that is copied, however few iterations there are. As
/// written, it is updated in place. `is_repeated` says that another loop holds this one, and would multiply the loss.
pub(super) fn repays_copy(
    builder: &GraphBuilder,
    traced: &TracedLoop,
    trips: Option<usize>,
    is_repeated: bool,
) -> bool {
    if traced.may_be_skipped && is_repeated {
        return false;
    }
    let (mut kept_bytes, mut changed_bytes) = (0, 0);
    for carry in traced.carries.iter().filter(|carry| !carry.is_uniform) {
        let bytes = if traced.may_keep(carry) { &mut kept_bytes } else { &mut changed_bytes };
        *bytes += builder[carry.current].element.size();
    }
    let stacked = traced.stacks.iter().flat_map(|stack| &stack.values);
    changed_bytes += stacked.map(|&value| builder[value].element.size()).sum::<usize>();
    let trips = trips.unwrap_or(if is_repeated { 1 } else { USUAL_TRIPS });
    kept_bytes <= changed_bytes.saturating_mul(trips)
}

/// What one iteration takes, with one of each loop within it.
pub(super) struct Cost {
    machine: Machine,
    /// The operations that differ from row to row.
    operations: usize,
    /// Those that do not, which each group repeats.
    uniform_operations: usize,
    /// The mathematical functions that are called for each row.
    calls: usize,
    /// Those that are computed inline for each row, and their share of `operations`.
    formulas: usize,
    formula_operations: usize,
    /// The bytes of a row that each iteration reads or writes in another slice of an array.
    stream_bytes: usize,
    longest_chain: usize,
    /// The bytes of the state of a row, and of its largest scalar.
    state_bytes: usize,
    widest_bytes: usize,
}

#[derive(Clone, Copy, Default)]
struct Fact {
    differs_by_row: bool,
    differs_by_iteration: bool,
    /// The most operations in a row that it waits for in one iteration.
    chain: usize,
}

impl Fact {
    fn with(self, other: Self) -> Self {
        Self {
            differs_by_row: self.differs_by_row || other.differs_by_row,
            differs_by_iteration: self.differs_by_iteration || other.differs_by_iteration,
            chain: self.chain.max(other.chain),
        }
    }
}

/// The size of the element, if its column moves further from one iteration to the next than from one row to the next.
fn streamed_bytes(node: &Node, column: &Column) -> usize {
    let jumps = column.stride != 0 && column.shifts.iter().any(|(_, shift)| shift.stride.abs() > column.stride.abs());
    if jumps { node.element.size() } else { 0 }
}

impl Cost {
    pub fn of(builder: &GraphBuilder, body: &[RowStatement]) -> Self {
        let mut cost = Self {
            machine: Machine::widest(builder.target()),
            operations: 0,
            uniform_operations: 0,
            calls: 0,
            formulas: 0,
            formula_operations: 0,
            stream_bytes: 0,
            longest_chain: 0,
            state_bytes: 0,
            widest_bytes: 1,
        };
        cost.add(builder, body, &mut SecondaryMap::new());
        cost
    }

    fn add(&mut self, builder: &GraphBuilder, statements: &[RowStatement], facts: &mut SecondaryMap<NodeId, Fact>) {
        for statement in statements {
            match statement {
                &RowStatement::Compute(id) => {
                    let operands = builder[id].inputs.iter().map(|&input| facts[input]);
                    facts[id] = self.add_operation(builder, id, operands.fold(Fact::default(), Fact::with));
                }
                RowStatement::Load(id, column) => {
                    let own = Fact { differs_by_row: column.stride != 0, ..Fact::default() };
                    let fact = column.shifts.iter().map(|&(index, _)| facts[index]).fold(own, Fact::with);
                    if fact.differs_by_iteration {
                        self.stream_bytes += streamed_bytes(&builder[*id], column);
                    }
                    facts[*id] = self.add_operation(builder, *id, fact);
                }
                RowStatement::Store(columns) => {
                    self.stream_bytes +=
                        columns.iter().map(|(id, to)| streamed_bytes(&builder[*id], to)).sum::<usize>();
                }
                RowStatement::Loop(repeated) => {
                    for carry in &repeated.carries {
                        let fact = Fact { differs_by_row: !carry.is_uniform, differs_by_iteration: true, chain: 0 };
                        facts[carry.current] = fact;
                        facts[carry.last] = fact;
                        if fact.differs_by_row {
                            self.state_bytes += builder[carry.current].element.size();
                            self.note_width(builder, carry.current);
                        }
                    }
                    self.add(builder, &repeated.body, facts);
                }
            }
        }
    }

    /// Takes what is known of a node's operands, and returns what is known of it.
    fn add_operation(&mut self, builder: &GraphBuilder, id: NodeId, operands: Fact) -> Fact {
        if !operands.differs_by_iteration {
            return operands;
        }
        let op = &builder[id].op;
        let has_formulas = self.machine.is_wide() && builder.passes().has(Pass::Inlining);
        let (operations, latency) = match *op {
            // Two operations of a formula can mostly run at once.
            Op::Math(function, _)
                if has_formulas && let Some(recipe) = Recipe::of(function, precision(builder[id].element)) =>
            {
                if operands.differs_by_row {
                    self.formulas += 1;
                    self.formula_operations += recipe.operations();
                }
                (recipe.operations(), recipe.operations() / 2)
            }
            Op::Math(..) => {
                self.calls += usize::from(operands.differs_by_row);
                (if operands.differs_by_row { 1 } else { CALL_OPERATIONS }, 1)
            }
            Op::Elementwise(Elementwise::Binary(BinaryOp::Divide) | Elementwise::Unary(UnaryOp::Sqrt)) => {
                (1, DIVISION_LATENCY)
            }
            _ => (1, 1),
        };
        if !operands.differs_by_row {
            self.uniform_operations += operations;
            return operands;
        }
        self.operations += operations;
        self.note_width(builder, id);
        let chain = operands.chain + latency;
        self.longest_chain = self.longest_chain.max(chain);
        Fact { chain, ..operands }
    }

    fn note_width(&mut self, builder: &GraphBuilder, id: NodeId) {
        self.widest_bytes = self.widest_bytes.max(value_type(builder[id].element).lane_bytes());
    }

    /// The rows of a group, unless the loop is better left as it is.
    pub fn lanes(&self, rows: usize) -> Option<usize> {
        let lanes = self.best_lanes().min(rows);
        let vector_work = self.operations * (lanes * self.widest_bytes).div_ceil(self.machine.register_bytes);
        // As written, the loop calls a routine on whole vectors, and does what the rows share only once.
        let calls_are_few = self.calls * lanes * CALL_OPERATIONS <= vector_work;
        let repeats_little = self.uniform_operations <= vector_work.max(LOOP_OPERATIONS) || rows < 2 * lanes;
        let hides_jumps = self.stream_bytes * rows <= NEAR_BYTES
            || self.stream_bytes * OPERATIONS_FOR_STREAMED_BYTE <= self.operations;
        // Narrow lanes may fill too few registers to hide their latency, which the loop as written never waits for.
        let hides_latency = self.wanted_lanes().min(rows) <= self.max_lanes();
        let is_faster = calls_are_few && repeats_little && hides_jumps && hides_latency;
        (is_faster && self.formulas_are_few() && self.code_size(lanes) <= MAX_CODE).then_some(lanes)
    }

    pub fn code_size(&self, lanes: usize) -> usize {
        lanes * self.operations
    }

    fn formulas_are_few(&self) -> bool {
        let is_mostly_formulas = 2 * self.formula_operations > self.operations;
        let spills = is_mostly_formulas && self.machine.vector_registers() <= FEW_REGISTERS;
        self.formulas <= if spills { MAX_SPILLING_FORMULAS } else { MAX_FORMULAS }
    }

    /// Each lane costs compile time, however narrow it is.
    fn max_lanes(&self) -> usize {
        MAX_REGISTERS * self.machine.lanes_in(1, Type::I32)
    }

    /// The lanes that keep the processor busy.
    fn wanted_lanes(&self) -> usize {
        let operations = self.operations.max(1);
        let registers = match self.stream_bytes {
            0 => (OPERATIONS_IN_FLIGHT * self.longest_chain).div_ceil(operations).clamp(1, MAX_REGISTERS),
            // Each jump should be followed by several cache lines.
            _ => MAX_REGISTERS,
        };
        registers.next_power_of_two() * self.machine.register_bytes / self.widest_bytes
    }

    fn best_lanes(&self) -> usize {
        let operations = self.operations.max(1);
        let register_bytes = self.machine.register_bytes;
        let wanted = self.wanted_lanes().min(self.max_lanes());

        let one_register = self.machine.lanes_in(1, Type::I32);
        let affordable = (USUAL_CODE / operations).max(2 * one_register).min(MAX_CODE / operations);
        let lanes = 1 << wanted.min(affordable).max(one_register).ilog2();
        if self.longest_chain >= MIN_SPILLED_CHAIN {
            return lanes;
        }
        // The other registers hold what is computed from the state, and what the loop only reads.
        let state_registers = self.machine.vector_registers() * 3 / 8;
        let fitting = (state_registers * register_bytes).div_ceil(self.state_bytes.max(1));
        lanes.min(fitting.next_multiple_of(one_register))
    }

    pub fn is_parallel(&self, rows: usize, trips: Option<usize>) -> bool {
        rows.saturating_mul(self.operations).saturating_mul(trips.unwrap_or(USUAL_TRIPS)) >= MIN_PARALLEL_WORK
    }
}
