//! On other processors the mode is left as it is.

pub type Bits = u8;

pub const FLAGS: Bits = 0;
pub const DEFAULT: Bits = 0;
pub const CONTRARY: Bits = 0;

pub fn read() -> Bits {
    DEFAULT
}

pub fn write(_: Bits) {}
