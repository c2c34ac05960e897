//! Vectors of floats, for kernels that are written once and compiled for every instruction set.
//!
//! A [`Kernel`] is generic over a [`Vector`]. [`Vector::enter`] compiles it with that vector's target
//! features, and [`with_vector`] picks the vector at run time. Everything between
//! `enter` and an intrinsic must be `#[inline(always)]` and must not be a closure, or it is compiled
//! without those features.
//!
//! These vectors serve products and transpositions, where the width decides the order of a sum and a CPU may lack a
//! fused multiply-add. The mathematical functions need the same bits at every width, down to one lane, and so have
//! vectors of their own in `math::lanes`.

/// Implements the methods of [`Vector`] that are one intrinsic each.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsic_methods {
    ($($method:ident($($name:ident: $type:ty),*) $(-> $result:ty)? = $call:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $method($($name: $type),*) $(-> $result)? {
            // SAFETY: the caller guarantees the instruction set, and any memory that is touched.
            unsafe { $call }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod dispatch;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod shuffle;

pub(crate) use dispatch::with_vector;
pub(crate) use shuffle::{sum_each, transpose};

/// The most lanes that a vector has.
pub(crate) const MAX_LANES: usize = 16;

/// The size of a cache line, in bytes.
pub(crate) const CACHE_LINE: usize = 64;

/// A register of floats.
///
/// # Safety of the methods
///
/// The CPU must have the vector's instruction set. Pointers need only the alignment of an element, and
/// must be valid for every lane that is not masked off.
pub(crate) trait Vector: Copy {
    /// The type of a lane.
    type Element: Copy + Default + std::ops::Add<Output = Self::Element>;
    /// A choice of the first few lanes.
    type Mask: Copy;
    /// A power of two, from 2 to [`MAX_LANES`].
    const LANES: usize;
    /// How many vectors the CPU holds at once.
    const REGISTERS: usize;

    /// Runs `K`, compiled for this vector's instruction set.
    unsafe fn enter<K: Kernel>(plan: &K::Plan, a: *const u8, b: *const u8, out: *mut u8);

    unsafe fn splat(value: Self::Element) -> Self;
    unsafe fn load(from: *const Self::Element) -> Self;
    unsafe fn store(to: *mut Self::Element, value: Self);
    unsafe fn add(a: Self, b: Self) -> Self;
    /// `a * b + c`, rounded once where the CPU can.
    unsafe fn mul_add(a: Self, b: Self, c: Self) -> Self;

    /// Chooses the first `count` lanes, where `count` is from 1 to `LANES`.
    unsafe fn mask(count: usize) -> Self::Mask;
    /// Loads the chosen lanes, and makes the others zero.
    unsafe fn load_masked(from: *const Self::Element, mask: Self::Mask) -> Self;
    unsafe fn store_masked(to: *mut Self::Element, value: Self, mask: Self::Mask);

    /// Cuts the vectors into blocks of `size` lanes, and swaps each odd block of `a` with the even block
    /// before it in `b`. `size` is a power of two below `LANES`, and known at compile time.
    unsafe fn swap_blocks(a: Self, b: Self, size: usize) -> (Self, Self);

    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller guarantees the instruction set.
        unsafe { Self::splat(Self::Element::default()) }
    }
}

/// A loop over up to two inputs and an output, written once for all vectors.
pub(crate) trait Kernel {
    /// The sizes and strides.
    type Plan;

    /// # Safety
    ///
    /// The CPU must have the instruction set of `V`, and the pointers must be valid for `plan`.
    unsafe fn run<V: Vector>(plan: &Self::Plan, a: *const u8, b: *const u8, out: *mut u8);
}

/// A [`Kernel`] compiled for one vector.
pub(crate) type Entry<Plan> = unsafe fn(&Plan, *const u8, *const u8, *mut u8);

/// A computation on the type of a vector, such as filling a table with kernels.
pub(crate) trait WithVector {
    type Output;

    fn apply<V: Vector>(self) -> Self::Output;
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
