//! `rng-bit-generator`, with the bits that XLA:CPU gives.
//!
//! The generators are from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use super::GraphBuilder;
use super::bits::unsigned_like;
use crate::graph::NodeId;
use hlojit_ir::Dims;
use hlojit_ir::ElementType::{self, U32, U64};
use hlojit_ir::op::BinaryOp::{Add, MulHi, Multiply, Or, ShiftLeft, ShiftRightLogical, Xor};
use hlojit_ir::op::{Direction, RngAlgorithm};

const THREE_FRY_ROTATIONS: [[i64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
const THREE_FRY_PARITY: i64 = 0x1BD1_1BDA;
const PHILOX_MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const PHILOX_KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// The low and high `u64` of a 128-bit counter.
type Counter = [NodeId; 2];

impl GraphBuilder {
    /// The next state and the random array. A state is a key followed by a counter.
    pub fn random_bits(
        &mut self,
        state: NodeId,
        algorithm: RngAlgorithm,
        element: ElementType,
        dims: &[usize],
    ) -> [NodeId; 2] {
        if dims.contains(&0) {
            return [state, self.empty(element, dims)];
        }
        // A state of two words uses its key as the high half of the counter too.
        let length = self[state].count();
        let [key, low, high] = [0, 1, 2].map(|place| self.pick(state, 0, place % length));
        let is_wide = element.bits() == 64;
        let (words, blocks) = match algorithm {
            RngAlgorithm::ThreeFry => self.three_fry_array(key, low, is_wide, dims),
            RngAlgorithm::Default | RngAlgorithm::Philox => self.philox_array(key, [low, high], is_wide, dims),
        };
        let bits = self.convert(words, unsigned_like(element));
        let blocks = self.scalar(U64, blocks as u64);
        let [low, high] = self.advance([low, high], blocks);
        let next = [key, low, high].map(|word| self.reshape(word, &[1]));
        [self.concatenate(&next[..length], 0), self.bitcast(bits, element)]
    }

    /// The words, and the number of blocks that they used.
    fn three_fry_array(&mut self, key: NodeId, counter: NodeId, is_wide: bool, dims: &[usize]) -> (NodeId, usize) {
        let count = dims.iter().product();
        if is_wide || count == 1 {
            let block = self.three_fry(key, counter, count);
            let words = self.join_halves(block);
            return (self.reshape(words, dims), count);
        }
        // The halves of a block go to neighbours along the first even axis, or else the first longest one.
        let longest = (0..dims.len()).rev().max_by_key(|&axis| dims[axis]);
        let axis = dims.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
        let pairs = dims[axis].div_ceil(2);
        let blocks = count / dims[axis] * pairs;
        let half_dims = [&dims[..axis], &[pairs, 1], &dims[axis + 1..]].concat();
        let halves = self.three_fry(key, counter, blocks).map(|half| self.reshape(half, &half_dims));
        let words = self.concatenate(&halves, axis + 1);
        let mut even_dims = Dims::from_slice(dims);
        even_dims[axis] = 2 * pairs;
        let words = self.reshape(words, &even_dims);
        (self.slice_axis(words, axis, 0, dims[axis]), blocks)
    }

    /// The words, and the number of blocks that they used.
    fn philox_array(&mut self, key: NodeId, counter: Counter, is_wide: bool, dims: &[usize]) -> (NodeId, usize) {
        let count: usize = dims.iter().product();
        let blocks = count.div_ceil(if is_wide { 2 } else { 4 });
        let [a, b, c, d] = self.philox(key, counter, blocks).map(|word| self.reshape(word, &[blocks, 1]));
        let columns = if is_wide { vec![self.join_halves([a, b]), self.join_halves([c, d])] } else { vec![a, b, c, d] };
        let words = self.concatenate(&columns, 1);
        let words = self.reshape(words, &[blocks * columns.len()]);
        let words = self.slice_axis(words, 0, 0, count);
        (self.reshape(words, dims), blocks)
    }

    /// Consecutive blocks of Threefry-2x32 with 20 rounds.
    fn three_fry(&mut self, key: NodeId, counter: NodeId, blocks: usize) -> [NodeId; 2] {
        let [key, first] = [key, counter].map(|scalar| self.splat(scalar, &[blocks]));
        let numbers = self.iota(U64, &[blocks], 0);
        let counters = self.binary(Add, first, numbers);
        let [low, high] = self.split_halves(key);
        let [a, b] = self.split_halves(counters);
        let mixed = self.binary(Xor, low, high);
        let keys = [low, high, self.binary_with(Xor, mixed, THREE_FRY_PARITY)];
        let mut a = self.binary(Add, a, low);
        let mut b = self.binary(Add, b, high);
        for group in 1..=5 {
            for rotation in THREE_FRY_ROTATIONS[(group - 1) % 2] {
                a = self.binary(Add, a, b);
                let left = self.binary_with(ShiftLeft, b, rotation);
                let right = self.binary_with(ShiftRightLogical, b, 32 - rotation);
                let rotated = self.binary(Or, left, right);
                b = self.binary(Xor, rotated, a);
            }
            let injection = self.binary_with(Add, keys[(group + 1) % 3], group as i64);
            (a, b) = (self.binary(Add, a, keys[group % 3]), self.binary(Add, b, injection));
        }
        [a, b]
    }

    /// Consecutive blocks of Philox-4x32 with 10 rounds.
    fn philox(&mut self, key: NodeId, counter: Counter, blocks: usize) -> [NodeId; 4] {
        let [key, low, high] = [key, counter[0], counter[1]].map(|scalar| self.splat(scalar, &[blocks]));
        let numbers = self.iota(U64, &[blocks], 0);
        let [[a, b], [c, d]] = self.advance([low, high], numbers).map(|word| self.split_halves(word));
        let (mut words, mut key) = ([a, b, c, d], self.split_halves(key));
        for _ in 0..10 {
            let [[a, b], [c, d]] = [0, 1].map(|half| {
                let factor = words[2 - 2 * half];
                let multiplier = PHILOX_MULTIPLIERS[1 - half];
                let [high, low] = [MulHi, Multiply].map(|op| self.binary_with(op, factor, multiplier));
                let mixed = self.binary(Xor, high, words[2 * half + 1]);
                [self.binary(Xor, mixed, key[half]), low]
            });
            words = [a, b, c, d];
            key = [0, 1].map(|half| self.binary_with(Add, key[half], PHILOX_KEY_STEPS[half]));
        }
        words
    }

    fn advance(&mut self, [low, high]: Counter, steps: NodeId) -> Counter {
        let sum = self.binary(Add, low, steps);
        let wrapped = self.compare(Direction::Lt, sum, low);
        let carry = self.convert(wrapped, U64);
        [sum, self.binary(Add, high, carry)]
    }

    fn split_halves(&mut self, word: NodeId) -> [NodeId; 2] {
        [word, self.binary_with(ShiftRightLogical, word, 32)].map(|half| self.convert(half, U32))
    }

    fn join_halves(&mut self, halves: [NodeId; 2]) -> NodeId {
        let [low, high] = halves.map(|half| self.convert(half, U64));
        let high = self.binary_with(ShiftLeft, high, 32);
        self.binary(Or, low, high)
    }
}
