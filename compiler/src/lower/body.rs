//! What the body of a stage's innermost loop is like, and so how many registers of elements it should take at once.
//!
//! More hide the latency of its operations and spread the cost of the loop. They also take longer to compile, and
//! spill if they do not fit. No choice here changes a result.

use crate::loops::{Expr, Machine, Primitive, Value, Values};
use rustc_hash::FxHashMap;

/// A mathematical function inline: about how many operations it takes, how many of them in a row, and how many
/// registers.
const FORMULA_OPERATIONS: usize = 20;
const FORMULA_CHAIN: usize = 12;
const FORMULA_REGISTERS: usize = 4;

/// Four units with results after three cycles need twelve operations under way. A body offers about half of what its
/// longest chain suggests, since a core sees only a part of it at a time.
const IN_FLIGHT: usize = 24;

/// A body of up to this many operations takes four registers in any case.
const SHORT_BODY: usize = 10;

/// The operations on registers that are worth compiling for a body, and for one in a stage of much work.
const BUDGET: usize = 512;
const LARGE_BUDGET: usize = 1280;
const MUCH_WORK: usize = 1 << 24;

/// Constants and addresses need some registers too.
const RESERVED_REGISTERS: usize = 4;

/// The computation of one element, not counting addresses.
pub(super) struct Body {
    pub operations: usize,
    /// The size of the largest number that is loaded or computed.
    pub widest_bytes: usize,
    /// The most operations in a row, each waiting for the one before.
    longest_chain: usize,
    /// The most values that are needed at once.
    most_live: usize,
}

impl Body {
    pub fn of(values: &Values, roots: &[Value]) -> Self {
        // Values are numbered in about the order in which they will be computed.
        let mut order = values.operations(roots);
        order.sort_unstable();
        let reads = order.iter().flat_map(|&user| (0..values.operands(user).len()).map(move |at| (user, at)));
        let last_users: FxHashMap<Value, Value> = reads.map(|(user, at)| (values.operands(user)[at], user)).collect();

        let mut body = Self { operations: 0, widest_bytes: 1, longest_chain: 0, most_live: 1 };
        // Each live value, with the longest chain that ends in it.
        let mut live = FxHashMap::<Value, usize>::default();
        for value in order {
            let (operations, chain, registers) = match values.expr(value) {
                Expr::Apply(Primitive::Math(_), _) => (FORMULA_OPERATIONS, FORMULA_CHAIN, FORMULA_REGISTERS),
                Expr::Apply(..) => (1, 1, 1),
                _ => (1, 0, 1),
            };
            let operands = values.operands(value);
            let chain = chain + operands.iter().filter_map(|operand| live.get(operand)).max().unwrap_or(&0);
            operands.iter().filter(|operand| last_users[operand] == value).for_each(|dead| _ = live.remove(dead));
            body.operations += operations;
            body.widest_bytes = body.widest_bytes.max(values.ty(value).bytes());
            body.longest_chain = body.longest_chain.max(chain);
            body.most_live = body.most_live.max(live.len() + registers);
            live.insert(value, chain);
        }
        body
    }

    /// `hoisted` of the operations leave the loop, and the stage computes `elements`.
    pub fn registers(&self, machine: Machine, hoisted: usize, elements: usize) -> usize {
        if self.operations <= SHORT_BODY {
            return 4;
        }
        let repeated = self.operations.saturating_sub(hoisted).max(1);
        let wanted = (IN_FLIGHT * self.longest_chain).div_ceil(repeated).next_power_of_two();
        let has_much_work = elements.saturating_mul(self.operations) >= MUCH_WORK && machine.is_wide();
        let (budget, most) = if has_much_work { (LARGE_BUDGET, 8) } else { (BUDGET, 4) };
        let fitting = (machine.vector_registers() - RESERVED_REGISTERS) / self.most_live;
        1 << wanted.min(fitting).min(budget / self.operations).clamp(2, most).ilog2()
    }
}
