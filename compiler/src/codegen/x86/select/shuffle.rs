//! Finds few instructions for a shuffle of bytes.
//!
//! Each rule asks whether the picks, seen as lanes of some size, have a form that one instruction gives. What none
//! matches is split into simpler shuffles. That ends, because `vpshufb` can do anything within blocks, `vpermd`
//! anything with words, and a blend joins two results.

use super::super::code::{BLOCK_BYTES, Operand, Reg, VECTOR};
use super::super::opcodes::*;
use super::lanes::BROADCASTS;
use super::{Selector, by_size};
use crate::vector::{ANY_LANE, Register};
use smallvec::SmallVec;

const WORD: usize = 4;
const BLOCK_WORDS: usize = BLOCK_BYTES / WORD;

/// For each lane of the result, its number in the sources together, or [`ANY_LANE`].
type Picks = SmallVec<[u8; 64]>;

/// The places that matter, each with its pick.
fn defined(picks: &[u8]) -> impl Iterator<Item = (usize, usize)> + Clone {
    picks.iter().enumerate().filter(|&(_, &pick)| pick != ANY_LANE).map(|(at, &pick)| (at, pick.into()))
}

fn follows(picks: &[u8], rule: impl Fn(usize) -> usize) -> bool {
    defined(picks).all(|(at, pick)| pick == rule(at))
}

/// The list of `length` with the given entries, unless two of them disagree.
fn consistent(length: usize, entries: impl Iterator<Item = (usize, usize)>) -> Option<Picks> {
    let mut picks = Picks::from_elem(ANY_LANE, length);
    for (at, pick) in entries {
        if ![ANY_LANE, pick as u8].contains(&picks[at]) {
            return None;
        }
        picks[at] = pick as u8;
    }
    Some(picks)
}

/// The same shuffle as one of lanes of `size` bytes, if it keeps them whole.
fn coarsened(picks: &[u8], size: usize) -> Option<Picks> {
    defined(picks).all(|(at, pick)| at % size == pick % size).then_some(())?;
    consistent(picks.len() / size, defined(picks).map(|(at, pick)| (at / size, pick / size)))
}

fn stays_in_blocks(picks: &[u8]) -> bool {
    defined(picks).all(|(at, pick)| at / BLOCK_BYTES == pick % picks.len() / BLOCK_BYTES)
}

/// The shuffle of words that every block makes within itself, if there is one. The second source's words are 4 to 7.
fn word_pattern(picks: &[u8]) -> Option<Picks> {
    let words = coarsened(picks, WORD).filter(|_| stays_in_blocks(picks))?;
    let within = |(at, pick)| (at % BLOCK_WORDS, pick % BLOCK_WORDS + pick / words.len() * BLOCK_WORDS);
    consistent(BLOCK_WORDS, defined(&words).map(within))
}

/// Four picks of two bits each.
fn immediate(picks: &[u8]) -> Operand {
    Operand::byte(defined(picks).map(|(at, pick)| (pick % 4) << (2 * at)).sum())
}

/// The picks as a vector with lanes of `size` bytes.
fn index_vector(picks: &[u8], size: usize) -> Vec<u8> {
    let lane = |&pick: &u8| u64::from(if pick == ANY_LANE { 0 } else { pick }).to_le_bytes().into_iter().take(size);
    picks.iter().flat_map(lane).collect()
}

/// The place of `word` in the block, where it is added if there is room.
fn place_in_block(block: &mut [u8], word: usize) -> Option<usize> {
    let place = block.iter().position(|&own| own == word as u8 || own == ANY_LANE)?;
    block[place] = word as u8;
    Some(place)
}

/// A shuffle of words and then one within blocks, if no block of the result draws on more words than it holds.
fn words_then_bytes(picks: &[u8]) -> Option<[Picks; 2]> {
    let mut words = Picks::from_elem(ANY_LANE, picks.len() / WORD);
    let mut bytes = Picks::from_slice(picks);
    for (at, pick) in defined(picks) {
        let first = at / BLOCK_BYTES * BLOCK_WORDS;
        let place = first + place_in_block(&mut words[first..][..BLOCK_WORDS], pick / WORD)?;
        bytes[at] = (place * WORD + pick % WORD) as u8;
    }
    Some([as_bytes(&words, WORD), bytes])
}

/// The other order, if each word of the result comes from one block, and no block makes more words than it holds.
fn bytes_then_words(picks: &[u8]) -> Option<[Picks; 2]> {
    let mut made = Picks::from_elem(ANY_LANE, picks.len() / WORD);
    let mut bytes = Picks::from_elem(ANY_LANE, picks.len());
    let mut words = Vec::new();
    for (at, pick) in defined(picks) {
        let first = pick / BLOCK_BYTES * BLOCK_WORDS;
        let place = first + place_in_block(&mut made[first..][..BLOCK_WORDS], at / WORD)?;
        bytes[place * WORD + at % WORD] = pick as u8;
        words.push((at / WORD, place));
    }
    Some([bytes, as_bytes(&consistent(made.len(), words.into_iter())?, WORD)])
}

fn as_bytes(lanes: &[u8], size: usize) -> Picks {
    let bytes =
        |&lane: &u8| (0..size as u8).map(move |at| if lane == ANY_LANE { lane } else { lane * size as u8 + at });
    lanes.iter().flat_map(bytes).collect()
}

/// The picks from one of two sources, counted within it.
fn from_source(picks: &[u8], source: usize) -> Picks {
    let own = |&pick: &u8| pick != ANY_LANE && usize::from(pick) / picks.len() == source;
    picks.iter().map(|pick| if own(pick) { pick % picks.len() as u8 } else { ANY_LANE }).collect()
}

impl Selector<'_> {
    pub(super) fn shuffle(&mut self, [a, b]: [Register; 2], picks: &[u8]) -> Reg {
        let [a, b] = [a, b].map(|source| self.register(source));
        self.shuffle_two(a, b, picks)
    }

    /// The largest size of lane that the shuffle keeps whole, if one instruction can move such lanes anywhere.
    fn permutable(&self, picks: &[u8]) -> Option<(usize, Picks)> {
        let sizes = [(WORD, true), (2, self.has_avx512()), (1, self.extensions.vbmi)];
        sizes.into_iter().filter(|&(_, exists)| exists).find_map(|(size, _)| Some((size, coarsened(picks, size)?)))
    }

    /// A shuffle of one source.
    pub(super) fn permute(&mut self, source: Reg, picks: &[u8]) -> Reg {
        let bytes = picks.len();
        let whole = Operand::Read(source.sized(bytes));
        if follows(picks, |at| at) {
            return source.sized(bytes);
        }
        if let Some(part) = self.move_part_down(source, picks) {
            return part.sized(bytes);
        }
        if let Some(pattern) = word_pattern(picks) {
            return self.vector(PSHUFD, bytes, &[whole, immediate(&pattern)]);
        }
        if let Some(size) = [8, 4, 2, 1].into_iter().find(|size| follows(picks, |at| at % size)) {
            return self.vector(BROADCASTS[by_size(size)], bytes, &[Operand::Read(source.sized(BLOCK_BYTES))]);
        }
        if stays_in_blocks(picks) {
            let indices = self.code.constant(picks.iter().map(|pick| pick % BLOCK_BYTES as u8).collect());
            return self.vector(PSHUFB, bytes, &[whole, Operand::Memory(indices)]);
        }
        if let Some(pattern) = coarsened(picks, 8).filter(|pattern| pattern.len() == 4) {
            return self.vector(PERMQ, bytes, &[whole, immediate(&pattern)]);
        }
        if let Some((size, lanes)) = self.permutable(picks) {
            let indices = self.vector_constant(index_vector(&lanes, size));
            return self.vector([PERMB, PERMW, PERMD][by_size(size)], bytes, &[Operand::Read(indices), whole]);
        }
        if let Some([first, second]) = words_then_bytes(picks).or_else(|| bytes_then_words(picks)) {
            let halfway = self.permute(source, &first);
            return self.permute(halfway, &second);
        }
        self.permute_across_blocks(source, picks)
    }

    /// The result, if all of it that matters is a later block or half of the source.
    fn move_part_down(&mut self, source: Reg, picks: &[u8]) -> Option<Reg> {
        let (last, pick) = defined(picks).last()?;
        let (size, start) = ((last + 1).next_power_of_two().max(BLOCK_BYTES), pick.checked_sub(last)?);
        if !start.is_multiple_of(size) || !follows(picks, |at| start + at) {
            return None;
        }
        let code = self.encoding(if size == BLOCK_BYTES { EXTRACT_BLOCK } else { EXTRACT_HALF }, picks.len());
        let operands = [Operand::Read(source.sized(picks.len())), Operand::byte(start / size)];
        Some(self.code.define(code, VECTOR, size, &operands))
    }

    /// Makes two vectors in which each block has between them all the bytes that it needs.
    fn permute_across_blocks(&mut self, source: Reg, picks: &[u8]) -> Reg {
        let bytes = picks.len();
        let mut within = Picks::from_slice(picks);
        let [a, b] = if self.has_avx512() {
            // The one has the 16-bit lane of each even byte in its place, and the other that of each odd byte.
            defined(picks).for_each(|(at, pick)| within[at] = (at % 2 * bytes + at / 2 * 2 + pick % 2) as u8);
            [0, 1].map(|parity| {
                let halves =
                    picks[parity..].iter().step_by(2).map(|&pick| if pick == ANY_LANE { pick } else { pick / 2 });
                self.permute(source, &as_bytes(&Picks::from_iter(halves), 2))
            })
        } else {
            let crossing = defined(picks).filter(|(at, pick)| at / BLOCK_BYTES != pick / BLOCK_BYTES);
            crossing.for_each(|(at, pick)| within[at] = (bytes + (pick ^ BLOCK_BYTES)) as u8);
            [source, self.permute(source, &as_bytes(&[1, 0], BLOCK_BYTES))]
        };
        self.shuffle_two(a, b, &within)
    }

    fn shuffle_two(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Reg {
        let bytes = picks.len();
        let own = [0, 1].map(|source| from_source(picks, source));
        if a.id == b.id || own.iter().any(|own| defined(own).next().is_none()) {
            let source = if defined(&own[0]).next().is_some() { a } else { b };
            return self.permute(source, &Picks::from_iter(own[0].iter().zip(&own[1]).map(|(&a, &b)| a.min(b))));
        }
        let [a, b] = [a, b].map(|source| source.sized(bytes));
        let exchanged: Picks =
            picks.iter().map(|&pick| if pick == ANY_LANE { pick } else { pick ^ bytes as u8 }).collect();
        if let Some(result) = self.ordered_shuffle(a, b, picks).or_else(|| self.ordered_shuffle(b, a, &exchanged)) {
            return result;
        }
        if let Some((size, lanes)) = self.permutable(picks).filter(|_| self.has_avx512()) {
            let code = self.encoding([PERMT2B, PERMT2W, PERMT2D][by_size(size)], bytes);
            let indices = self.vector_constant(index_vector(&lanes, size));
            return self.code.update(code, a, &[Operand::Read(indices), Operand::Read(b)]);
        }
        let [a, b] = [self.permute(a, &own[0]), self.permute(b, &own[1])];
        self.blend(a, b, picks)
    }

    /// The instructions that have a fixed part for each source.
    fn ordered_shuffle(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Option<Reg> {
        let (bytes, half) = (picks.len(), picks.len() / 2);
        let [first, second] = [a, b].map(Operand::Read);
        if half >= BLOCK_BYTES && follows(picks, |at| if at < half { at } else { at + half }) {
            let opcode = if half == BLOCK_BYTES { INSERT_BLOCK } else { INSERT_HALF };
            return Some(self.vector(opcode, bytes, &[first, Operand::Read(b.sized(half)), Operand::byte(1)]));
        }
        if !self.has_avx512() && coarsened(picks, WORD).is_some() && defined(picks).all(|(at, pick)| pick % bytes == at)
        {
            return Some(self.blend(a, b, picks));
        }
        if let Some(pattern) = word_pattern(picks) {
            if defined(&pattern).all(|(at, pick)| at / 2 == pick / BLOCK_WORDS) {
                return Some(self.vector(SHUFPS, bytes, &[first, second, immediate(&pattern)]));
            }
            for (opcode, start) in [(PUNPCKLDQ, 0), (PUNPCKHDQ, 2)] {
                if follows(&pattern, |at| at % 2 * BLOCK_WORDS + start + at / 2) {
                    return Some(self.vector(opcode, bytes, &[first, second]));
                }
            }
        }
        let blocks = coarsened(picks, BLOCK_BYTES).filter(|_| !self.has_avx512())?;
        let choice = Operand::byte(defined(&blocks).map(|(at, pick)| pick << (4 * at)).sum());
        Some(self.vector(PERM2I128, bytes, &[first, second, choice]))
    }

    /// Takes each byte from its own place in the source that `picks` names.
    fn blend(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Reg {
        let bytes = picks.len();
        let [a, b] = [a, b].map(|source| Operand::Read(source.sized(bytes)));
        let sources = defined(picks).map(|(at, pick)| (at, pick / bytes));
        if self.has_avx512() {
            let mask = self.mask_of_bits(sources.map(|(at, source)| (source as u64) << at).sum());
            return self.vector(PBLENDMB, bytes, &[a, b, Operand::Under(mask.id, false)]);
        }
        if let Some(words) = consistent(bytes / WORD, sources.map(|(at, source)| (at / WORD, source))) {
            let choice = Operand::byte(defined(&words).map(|(at, source)| source << at).sum());
            return self.vector(PBLENDD, bytes, &[a, b, choice]);
        }
        let mask = picks.iter().map(|&pick| if usize::from(pick) >= bytes { u8::MAX } else { 0 }).collect();
        let mask = Operand::Read(self.vector_constant(mask));
        self.vector(PBLENDVB, bytes, &[a, b, mask])
    }
}
