//! Vectors of 128 bits on AArch64. A condition is a vector whose lanes are all ones or all zeros.

#![allow(clippy::missing_transmute_annotations, clippy::useless_transmute, reason = "one macro serves every type")]

use std::arch::aarch64::*;
use std::mem::transmute;

use super::portable::Array;
use super::{Arithmetic, Condition, MathVector, Vector};

vector_type!(F32x4(float32x4_t): vaddq_f32, vsubq_f32, vmulq_f32, vdivq_f32);
vector_type!(F64x2(float64x2_t): vaddq_f64, vsubq_f64, vmulq_f64, vdivq_f64);

impl Arithmetic for F32x4 {
    type Element = f32;
    const LANES: usize = 4;

    register_methods! {
        splat(value: f32) -> Self = Self(vdupq_n_f32(value));
        mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmaq_f32(addend.0, self.0, factor.0));
    }
}

impl Vector for F32x4 {
    type Mask = usize;
    const REGISTERS: usize = 32;

    enter_with_features!("neon");

    register_methods! {
        swap_blocks(Self(a): Self, Self(b): Self, size: usize) -> (Self, Self) = match size {
            1 => (Self(vtrn1q_f32(a, b)), Self(vtrn2q_f32(a, b))),
            _ => (
                Self(vcombine_f32(vget_low_f32(a), vget_low_f32(b))),
                Self(vcombine_f32(vget_high_f32(a), vget_high_f32(b))),
            ),
        };
    }

    // NEON has no masked accesses.
    memory_methods! {
        load_masked(from: *const f32, count: usize) -> Self = Self(transmute(Array::<f32, 4>::load_masked(from, count)));
        store_masked(self, to: *mut f32, count: usize) = Array::<f32, 4>::store_masked(transmute(self.0), to, count);
    }

    #[inline(always)]
    fn mask(count: usize) -> usize {
        count
    }
}

impl Arithmetic for F64x2 {
    type Element = f64;
    const LANES: usize = 2;

    register_methods! {
        splat(value: f64) -> Self = Self(vdupq_n_f64(value));
        mul_add(self, factor: Self, addend: Self) -> Self = Self(vfmaq_f64(addend.0, self.0, factor.0));
    }
}

impl Vector for F64x2 {
    type Mask = usize;
    const REGISTERS: usize = 32;

    enter_with_features!("neon");

    register_methods! {
        swap_blocks(Self(a): Self, Self(b): Self, _size: usize) -> (Self, Self) =
            (Self(vtrn1q_f64(a, b)), Self(vtrn2q_f64(a, b)));
    }

    memory_methods! {
        load_masked(from: *const f64, count: usize) -> Self = Self(transmute(Array::<f64, 2>::load_masked(from, count)));
        store_masked(self, to: *mut f64, count: usize) = Array::<f64, 2>::store_masked(transmute(self.0), to, count);
    }

    #[inline(always)]
    fn mask(count: usize) -> usize {
        count
    }
}

impl Condition for F32x4 {
    binary_methods!(both: vandq_u32, either: vorrq_u32);
}

impl MathVector for F32x4 {
    type Condition = Self;

    binary_methods! {
        min: vminq_f32,
        max: vmaxq_f32,
        and: vandq_u32,
        or: vorrq_u32,
        xor: veorq_u32,
        add_bits: vaddq_u32,
        sub_bits: vsubq_u32,
    }

    register_methods! {
        sqrt(self) -> Self = Self(vsqrtq_f32(self.0));
        shift_left(self, count: u32) -> Self =
            Self(vreinterpretq_f32_u32(vshlq_u32(vreinterpretq_u32_f32(self.0), vdupq_n_s32(count as i32))));
        shift_right(self, count: u32) -> Self =
            Self(vreinterpretq_f32_u32(vshlq_u32(vreinterpretq_u32_f32(self.0), vdupq_n_s32(-(count as i32)))));
        look_up(self, table: &[f32; 16]) -> Self = {
            let indices: [u32; 4] = transmute(self.0);
            Self::from_slice(&indices.map(|index| table[index as usize % 16]))
        };
        less(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(vcltq_f32(self.0, other.0)));
        at_most(self, other: Self) -> Self = Self(vreinterpretq_f32_u32(vcleq_f32(self.0, other.0)));
        is_odd(self) -> Self = Self(vreinterpretq_f32_u32(vtstq_u32(vreinterpretq_u32_f32(self.0), vdupq_n_u32(1))));
        select(condition: Self, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f32(vreinterpretq_u32_f32(condition.0), if_true.0, if_false.0));
        condition_bits(condition: Self) -> u32 =
            vaddvq_u32(vandq_u32(vreinterpretq_u32_f32(condition.0), transmute([1_u32, 2, 4, 8])));
    }
}

impl Condition for F64x2 {
    binary_methods!(both: vandq_u64, either: vorrq_u64);
}

impl MathVector for F64x2 {
    type Condition = Self;

    binary_methods! {
        min: vminq_f64,
        max: vmaxq_f64,
        and: vandq_u64,
        or: vorrq_u64,
        xor: veorq_u64,
        add_bits: vaddq_u64,
        sub_bits: vsubq_u64,
    }

    register_methods! {
        sqrt(self) -> Self = Self(vsqrtq_f64(self.0));
        shift_left(self, count: u32) -> Self =
            Self(vreinterpretq_f64_u64(vshlq_u64(vreinterpretq_u64_f64(self.0), vdupq_n_s64(i64::from(count)))));
        shift_right(self, count: u32) -> Self =
            Self(vreinterpretq_f64_u64(vshlq_u64(vreinterpretq_u64_f64(self.0), vdupq_n_s64(-i64::from(count)))));
        look_up(self, table: &[f64; 16]) -> Self = {
            let indices: [u64; 2] = transmute(self.0);
            Self::from_slice(&indices.map(|index| table[index as usize % 16]))
        };
        less(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(vcltq_f64(self.0, other.0)));
        at_most(self, other: Self) -> Self = Self(vreinterpretq_f64_u64(vcleq_f64(self.0, other.0)));
        is_odd(self) -> Self = Self(vreinterpretq_f64_u64(vtstq_u64(vreinterpretq_u64_f64(self.0), vdupq_n_u64(1))));
        select(condition: Self, if_true: Self, if_false: Self) -> Self =
            Self(vbslq_f64(vreinterpretq_u64_f64(condition.0), if_true.0, if_false.0));
        condition_bits(condition: Self) -> u32 =
            vaddvq_u64(vandq_u64(vreinterpretq_u64_f64(condition.0), transmute([1_u64, 2]))) as u32;
    }
}
