//! `FPCR`.

use std::arch::asm;

pub type Bits = u64;

/// The exceptions that have occurred are in another register.
pub const FLAGS: Bits = 0;
const ROUND_TO_ZERO: Bits = 3 << 22;
const FLUSH_TO_ZERO: Bits = 1 << 24;

pub const DEFAULT: Bits = 0;
pub const CONTRARY: Bits = ROUND_TO_ZERO | FLUSH_TO_ZERO;

#[inline]
pub fn read() -> Bits {
    let bits;
    // SAFETY: This only reads a register that every thread has.
    unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
    bits
}

#[inline]
pub fn write(bits: Bits) {
    // SAFETY: No reserved bit is set, since the bits were read from the register or are named above. Any mode but the
    // default is the program's own choice, for its own code.
    unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack, preserves_flags)) };
}
