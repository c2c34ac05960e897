//! A key above the position of its element, in one integer, so that the order of the integers is the stable order.

use bytemuck::Pod;

pub(super) trait KeyAndPosition: Pod + Ord {
    /// Half as wide.
    type Key: Pod + Ord + Sync;

    fn new(key: Self::Key, position: usize) -> Self;
    fn key(self) -> Self::Key;
    fn position(self) -> u32;
}

/// For one word of a key.
pub(super) type Entry = u64;

/// For a key of 64 bits.
pub(super) type WideEntry = u128;

macro_rules! key_and_position {
    ($entry:ty, $key:ty) => {
        impl KeyAndPosition for $entry {
            type Key = $key;

            #[inline]
            fn new(key: $key, position: usize) -> Self {
                Self::from(key) << <$key>::BITS | position as Self
            }

            #[inline]
            fn key(self) -> $key {
                (self >> <$key>::BITS) as $key
            }

            #[inline]
            fn position(self) -> u32 {
                self as u32
            }
        }
    };
}

key_and_position!(Entry, u32);
key_and_position!(WideEntry, u64);
