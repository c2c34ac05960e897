//! Vectors of 256 bits, which need AVX2 and FMA. A condition is a vector of which only the sign bits count.

#![allow(clippy::missing_transmute_annotations, clippy::useless_transmute, reason = "one macro serves every type")]

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Arithmetic, Condition, MathVector, Vector, WordOp};

vector_type!(F32x8(__m256): _mm256_add_ps, _mm256_sub_ps, _mm256_mul_ps, _mm256_div_ps);
vector_type!(F64x4(__m256d): _mm256_add_pd, _mm256_sub_pd, _mm256_mul_pd, _mm256_div_pd);

/// The first `count` words of 32 bits.
#[derive(Clone, Copy)]
pub(crate) struct Words {
    bits: __m256i,
    count: usize,
}

impl Words {
    register_methods! {
        first(count: usize) -> Self = {
            let bits = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
            Self { bits, count }
        };
    }

    memory_methods! {
        // In pieces that add up to `count`, because AMD CPUs before Zen 4 take tens of cycles for a masked store.
        store(self, mut to: *mut f32, value: __m256) = {
            if self.count == 8 {
                return _mm256_storeu_ps(to, value);
            }
            let mut rest = _mm256_castps256_ps128(value);
            if self.count & 4 != 0 {
                _mm_storeu_ps(to, rest);
                (to, rest) = (to.add(4), _mm256_extractf128_ps::<1>(value));
            }
            if self.count & 2 != 0 {
                _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
                (to, rest) = (to.add(2), _mm_movehl_ps(rest, rest));
            }
            if self.count & 1 != 0 {
                _mm_store_ss(to, rest);
            }
        };
    }
}

impl Arithmetic for F32x8 {
    type Element = f32;
    const LANES: usize = 8;

    register_methods! {
        splat(value: f32) -> Self = Self(_mm256_set1_ps(value));
        mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
    }
}

impl Vector for F32x8 {
    type Mask = Words;

    enter_with_features!("avx2,fma,f16c");

    register_methods! {
        map_words(self, op: WordOp<Self>) -> Self = {
            let words = transmute(self);
            transmute(match op {
                WordOp::ShiftLeft(count) => _mm256_sll_epi32(words, _mm_cvtsi32_si128(count as i32)),
                WordOp::ShiftRight(count) => _mm256_srl_epi32(words, _mm_cvtsi32_si128(count as i32)),
                WordOp::ShiftRightSigned(count) => _mm256_sra_epi32(words, _mm_cvtsi32_si128(count as i32)),
                WordOp::Xor(other) => _mm256_xor_si256(words, transmute(other)),
                WordOp::ToFloat => transmute(_mm256_cvtepi32_ps(words)),
                WordOp::LeastMagnitude(least) => {
                    let magnitudes = _mm256_and_si256(words, _mm256_set1_epi16(0x7fff));
                    _mm256_min_epu16(transmute(least), _mm256_sub_epi16(magnitudes, _mm256_set1_epi16(1)))
                }
            })
        };
        swap_blocks(Self(a): Self, Self(b): Self, size: usize) -> (Self, Self) = if size == 1 {
            let even = _mm256_blend_ps::<0xaa>(a, _mm256_moveldup_ps(b));
            let odd = _mm256_blend_ps::<0xaa>(_mm256_movehdup_ps(a), b);
            (Self(even), Self(odd))
        } else {
            let (even, odd) = F64x4::swap_blocks(F64x4(_mm256_castps_pd(a)), F64x4(_mm256_castps_pd(b)), size / 2);
            (Self(_mm256_castpd_ps(even.0)), Self(_mm256_castpd_ps(odd.0)))
        };
    }

    memory_methods! {
        load_masked(from: *const f32, mask: Words) -> Self = Self(_mm256_maskload_ps(from, mask.bits));
        store_masked(self, to: *mut f32, mask: Words) = mask.store(to, self.0);
        load_words(from: *const u8, bytes: usize) -> Self = transmute(match bytes {
            1 => _mm256_cvtepu8_epi32(_mm_loadu_si64(from)),
            _ => _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
        });
        load_f16(from: *const u16) -> Option<Self> = Some(Self(_mm256_cvtph_ps(_mm_loadu_si128(from.cast()))));
    }

    #[inline(always)]
    fn mask(count: usize) -> Words {
        Words::first(count)
    }
}

impl Arithmetic for F64x4 {
    type Element = f64;
    const LANES: usize = 4;

    register_methods! {
        splat(value: f64) -> Self = Self(_mm256_set1_pd(value));
        mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_pd(self.0, factor.0, addend.0));
    }
}

impl Vector for F64x4 {
    type Mask = Words;

    enter_with_features!("avx2,fma");

    register_methods! {
        swap_blocks(Self(a): Self, Self(b): Self, size: usize) -> (Self, Self) = match size {
            1 => (Self(_mm256_unpacklo_pd(a, b)), Self(_mm256_unpackhi_pd(a, b))),
            _ => (Self(_mm256_permute2f128_pd::<0x20>(a, b)), Self(_mm256_permute2f128_pd::<0x31>(a, b))),
        };
    }

    memory_methods! {
        load_masked(from: *const f64, mask: Words) -> Self = Self(_mm256_maskload_pd(from, mask.bits));
        store_masked(self, to: *mut f64, mask: Words) = mask.store(to.cast(), _mm256_castpd_ps(self.0));
    }

    #[inline(always)]
    fn mask(count: usize) -> Words {
        Words::first(2 * count)
    }
}

impl Condition for F32x8 {
    binary_methods!(both: _mm256_and_ps, either: _mm256_or_ps);
}

impl MathVector for F32x8 {
    type Condition = Self;

    binary_methods! {
        min: _mm256_min_ps,
        max: _mm256_max_ps,
        and: _mm256_and_ps,
        or: _mm256_or_ps,
        xor: _mm256_xor_ps,
        add_bits: _mm256_add_epi32,
        sub_bits: _mm256_sub_epi32,
    }

    register_methods! {
        sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        shift_left(self, count: u32) -> Self =
            Self(_mm256_castsi256_ps(_mm256_sll_epi32(_mm256_castps_si256(self.0), _mm_cvtsi32_si128(count as i32))));
        shift_right(self, count: u32) -> Self =
            Self(_mm256_castsi256_ps(_mm256_srl_epi32(_mm256_castps_si256(self.0), _mm_cvtsi32_si128(count as i32))));
        look_up(self, table: &[f32; 16]) -> Self = {
            let index = _mm256_castps_si256(self.0);
            let low = _mm256_permutevar8x32_ps(Self::from_slice(table).0, index);
            let high = _mm256_permutevar8x32_ps(Self::from_slice(&table[8..]).0, index);
            Self::select(self.shift_left(28), Self(high), Self(low))
        };
        less(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0));
        at_most(self, other: Self) -> Self = Self(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0));
        select(condition: Self, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_ps(if_false.0, if_true.0, condition.0));
        condition_bits(condition: Self) -> u32 = _mm256_movemask_ps(condition.0) as u32;
    }

    #[inline(always)]
    fn is_odd(self) -> Self {
        self.shift_left(31)
    }
}

impl F64x4 {
    register_methods! {
        // The lane of `lanes` that the lowest two bits name. It moves as two words, `2 i` and `2 i + 1`.
        pick(self, lanes: Self) -> Self = {
            let both = _mm256_shuffle_epi32::<0b10_10_00_00>(_mm256_castpd_si256(self.0));
            let words = _mm256_or_si256(_mm256_add_epi32(both, both), _mm256_set1_epi64x(1 << 32));
            Self(_mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(lanes.0), words)))
        };
    }
}

impl Condition for F64x4 {
    binary_methods!(both: _mm256_and_pd, either: _mm256_or_pd);
}

impl MathVector for F64x4 {
    type Condition = Self;

    binary_methods! {
        min: _mm256_min_pd,
        max: _mm256_max_pd,
        and: _mm256_and_pd,
        or: _mm256_or_pd,
        xor: _mm256_xor_pd,
        add_bits: _mm256_add_epi64,
        sub_bits: _mm256_sub_epi64,
    }

    register_methods! {
        sqrt(self) -> Self = Self(_mm256_sqrt_pd(self.0));
        shift_left(self, count: u32) -> Self =
            Self(_mm256_castsi256_pd(_mm256_sll_epi64(_mm256_castpd_si256(self.0), _mm_cvtsi32_si128(count as i32))));
        shift_right(self, count: u32) -> Self =
            Self(_mm256_castsi256_pd(_mm256_srl_epi64(_mm256_castpd_si256(self.0), _mm_cvtsi32_si128(count as i32))));
        less(self, other: Self) -> Self = Self(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0));
        at_most(self, other: Self) -> Self = Self(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0));
        select(condition: Self, if_true: Self, if_false: Self) -> Self =
            Self(_mm256_blendv_pd(if_false.0, if_true.0, condition.0));
        condition_bits(condition: Self) -> u32 = _mm256_movemask_pd(condition.0) as u32;
    }

    #[inline(always)]
    fn look_up(self, table: &[f64; 16]) -> Self {
        // A gather would take several times as long.
        let [first, second, third, fourth] = table.as_chunks::<4>().0 else { unreachable!("16 is 4 times 4") };
        let is_odd_quarter = self.shift_left(61);
        let low = Self::select(is_odd_quarter, self.pick(Self::from_slice(second)), self.pick(Self::from_slice(first)));
        let high =
            Self::select(is_odd_quarter, self.pick(Self::from_slice(fourth)), self.pick(Self::from_slice(third)));
        Self::select(self.shift_left(60), high, low)
    }

    #[inline(always)]
    fn is_odd(self) -> Self {
        self.shift_left(63)
    }
}
