//! `MXCSR`. The x87 unit has a register of its own, which nothing in hlojit depends on.

use std::arch::asm;

pub type Bits = u32;

/// The exceptions that have occurred.
pub const FLAGS: Bits = 0x3f;
const DENORMALS_ARE_ZERO: Bits = 1 << 6;
const MASK_ALL: Bits = FLAGS << 7;
const MASK_INEXACT: Bits = 1 << 12;
const ROUND_TO_ZERO: Bits = 3 << 13;
const FLUSH_TO_ZERO: Bits = 1 << 15;

pub const DEFAULT: Bits = MASK_ALL;
pub const CONTRARY: Bits = DENORMALS_ARE_ZERO | MASK_INEXACT | ROUND_TO_ZERO | FLUSH_TO_ZERO;

#[inline]
pub fn read() -> Bits {
    let mut bits = 0;
    // SAFETY: This writes only the four bytes of `bits`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
    bits
}

#[inline]
pub fn write(bits: Bits) {
    // SAFETY: No reserved bit is set, since the bits were read from the register or are named above. Any mode but the
    // default is the program's own choice, for its own code.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
}
