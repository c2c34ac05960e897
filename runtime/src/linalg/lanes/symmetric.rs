//! Eigenvalues and eigenvectors of symmetric matrices, by the solver's steps, which give LAPACK's signs.
//!
//! The QR iteration converges at the smaller end of a tridiagonal matrix. Lanes in which that is the top are turned upside
//! down, so that all work on the same last row. A mask says where each lane's sweep starts.

use super::qr::make_reflector;
use super::{Lane, Refused, out_of_range, subtract_multiple, unless};

/// The most rows.
pub(super) const MAX_ORDER: usize = 16;

/// A value takes two or three sweeps.
const MAX_SWEEPS: usize = 30;

/// Destroys `a`. The values ascend. `vectors` is row-major, or empty.
#[inline(always)]
pub(super) fn decompose<V: Lane>(a: &mut [V], lower: bool, values: &mut [V], vectors: &mut [V]) -> Refused {
    let n = values.len();
    // An upper triangle is the lower one of the matrix with its rows and columns in reverse order.
    if !lower {
        a.reverse();
    }
    let mut total = V::zero();
    for i in 0..n {
        for x in &a[i * n..=i * n + i] {
            total = total + x.abs();
        }
    }
    // The bits of infinity are those of the exponent, so this is a power of two.
    let size = total.and(V::constant(f64::INFINITY));
    let reciprocal = V::constant(1.0) / size;
    for i in 0..n {
        for j in 0..=i {
            a[i * n + j] = a[i * n + j] * reciprocal;
            a[j * n + i] = a[i * n + j];
        }
    }

    let mut links = [V::zero(); MAX_ORDER];
    let mut t = Tridiagonal { d: values, e: &mut links[..n - 1], z: vectors, refused: out_of_range(total) };
    t.reduce(a);
    if !lower {
        t.d.reverse();
        t.e.reverse();
        t.z.reverse();
    }
    t.iterate();
    t.sort();
    for value in &mut *t.d {
        *value = *value * size;
    }
    t.refused
}

struct Tridiagonal<'a, V> {
    d: &'a mut [V],
    e: &'a mut [V],
    z: &'a mut [V],
    refused: Refused,
}

/// Swaps two elements in some lanes.
#[inline(always)]
fn swap_where<V: Lane>(condition: V::Condition, x: &mut [V], p: usize, q: usize) {
    (x[p], x[q]) = (V::select(condition, x[q], x[p]), V::select(condition, x[p], x[q]));
}

/// Truth values that can be negated and kept in arrays, as 1 and 0.
#[inline(always)]
fn is_set<V: Lane>(flag: V) -> V::Condition {
    V::zero().less(flag)
}

impl<V: Lane> Tridiagonal<'_, V> {
    /// Takes the whole of a symmetric matrix to two diagonals, and writes the product of the reflectors to `z`.
    #[inline(always)]
    fn reduce(&mut self, a: &mut [V]) {
        let n = self.d.len();
        let [mut taus, mut v, mut w] = [[V::zero(); MAX_ORDER]; 3];
        for j in 0..n - 2 {
            self.refused |= make_reflector(a, [n, n], [j + 1, j], &mut taus[j]);
            let (v, w) = (reflector(a, n, j, &mut v), &mut w[j + 1..n]);
            let mut overlap = V::zero();
            for (i, w) in w.iter_mut().enumerate() {
                *w = taus[j] * super::inner_product(&a[(j + 1 + i) * n + j + 1..], v);
                overlap = overlap + *w * v[i];
            }
            subtract_multiple(w, overlap * taus[j] * V::constant(0.5), v);
            for i in 0..v.len() {
                for (k, x) in a[(j + 1 + i) * n + j + 1..][..v.len()].iter_mut().enumerate() {
                    *x = *x - (v[i] * w[k] + w[i] * v[k]);
                }
            }
        }
        for j in 0..n {
            self.d[j] = a[j * n + j];
        }
        for (j, e) in self.e.iter_mut().enumerate() {
            *e = a[(j + 1) * n + j];
        }
        if self.z.is_empty() {
            return;
        }
        self.z.fill(V::zero());
        for j in 0..n {
            self.z[j * n + j] = V::constant(1.0);
        }
        for j in (0..n - 2).rev() {
            let (v, w) = (reflector(a, n, j, &mut v), &mut w[j + 1..n]);
            w.fill(V::zero());
            for (i, &v) in v.iter().enumerate() {
                subtract_multiple(w, v.negate(), &self.z[(j + 1 + i) * n + j + 1..]);
            }
            for (i, &v) in v.iter().enumerate() {
                subtract_multiple(&mut self.z[(j + 1 + i) * n + j + 1..], taus[j] * v, w);
            }
        }
    }

    /// 1 where a link is not negligible, and else 0.
    #[inline(always)]
    fn is_linked(&self, i: usize) -> V {
        let half_epsilon = V::by_precision(f64::from(f32::EPSILON) / 2.0, f64::EPSILON / 2.0);
        let bound = half_epsilon * half_epsilon * (self.d[i] * self.d[i + 1]).abs();
        V::select(bound.less(self.e[i] * self.e[i]), V::constant(1.0), V::zero())
    }

    #[inline(always)]
    fn swap_columns_where(&mut self, condition: V::Condition, p: usize, q: usize) {
        swap_where(condition, self.d, p, q);
        for row in 0..self.z.len() / self.d.len() {
            swap_where(condition, &mut self.z[row * self.d.len()..], p, q);
        }
    }

    #[inline(always)]
    fn iterate(&mut self) {
        let n = self.d.len();
        // The blocks of a matrix that starts split would each choose their own end.
        for i in 0..n - 1 {
            self.refused |= unless::<V>(is_set(self.is_linked(i)));
        }
        let is_turned = self.d[0].abs().at_most(self.d[n - 1].abs());
        for i in 0..n / 2 {
            self.swap_columns_where(is_turned, i, n - 1 - i);
            swap_where(is_turned, self.e, i, n - 2 - i);
        }
        // `inside[i + 1]` is 1 where link `i` and all from there to the last row are not negligible.
        let mut inside = [V::zero(); MAX_ORDER + 1];
        for last in (1..n).rev() {
            for sweep in 0..=MAX_SWEEPS {
                inside[last + 1] = V::constant(1.0);
                for i in (0..last).rev() {
                    inside[i + 1] = inside[i + 2] * self.is_linked(i);
                    self.e[i] = V::select(inside[i + 1].less(inside[i + 2]), V::zero(), self.e[i]);
                }
                let sweeping = V::condition_bits(is_set(inside[last - 1])) & !self.refused;
                if sweeping == 0 || sweep == MAX_SWEEPS {
                    self.refused |= sweeping;
                    break;
                }
                self.sweep(last, &inside);
            }
            if V::condition_bits(is_set(inside[last])) != 0 {
                self.solve_pair(last - 1, is_set(inside[last]), is_turned);
            }
        }
    }

    /// One sweep with Wilkinson's shift, in the lanes whose last block has at least three rows.
    #[inline(always)]
    fn sweep(&mut self, last: usize, inside: &[V]) {
        let one = V::constant(1.0);
        let takes_part = inside[last - 1];
        let gap = (self.d[last - 1] - self.d[last]) / (self.e[last - 1] + self.e[last - 1]);
        let correction = self.e[last - 1] / (gap + gap.mul_add(gap, one).sqrt().or(gap.sign()));
        let [mut pivot, mut transfer, mut cosine, mut sine] = [V::zero(); 4];
        for i in 0..last {
            let (is_active, continues) = (is_set(inside[i + 1] * takes_part), is_set(inside[i] * takes_part));
            if V::condition_bits(is_active) == 0 {
                continue;
            }
            pivot = V::select(continues, pivot, self.d[i] - self.d[last] + correction);
            let bulge = V::select(continues, sine, one) * self.e[i];
            let link = V::select(continues, cosine, one) * self.e[i];
            let squares = pivot.mul_add(pivot, bulge * bulge);
            self.refused |= out_of_range(squares) & V::condition_bits(is_active);
            let length = squares.sqrt().or((pivot + V::zero()).sign());
            (cosine, sine) = (pivot / length, bulge / length);
            if i > 0 {
                self.e[i - 1] = V::select(continues, length, self.e[i - 1]);
            }
            let diagonal = self.d[i] - V::select(continues, transfer, V::zero());
            let change = (self.d[i + 1] - diagonal) * sine + (cosine + cosine) * link;
            transfer = sine * change;
            self.d[i] = V::select(is_active, diagonal + transfer, self.d[i]);
            pivot = cosine * change - link;
            self.rotate(i, is_active, cosine, sine);
        }
        self.d[last] = V::select(is_set(takes_part), self.d[last] - transfer, self.d[last]);
        self.e[last - 1] = V::select(is_set(takes_part), pivot, self.e[last - 1]);
    }

    /// Diagonalises rows `i` and `i + 1`. The value of larger size comes first, as the matrix was before it was turned.
    #[inline(always)]
    fn solve_pair(&mut self, i: usize, is_active: V::Condition, is_turned: V::Condition) {
        let mut pair = [self.d[i], self.d[i + 1]];
        swap_where(is_turned, &mut pair, 0, 1);
        let ([a, c], b) = (pair, self.e[i]);
        let (sum, difference, twice) = (a + c + V::zero(), a - c + V::zero(), b + b);
        let squares = difference.mul_add(difference, twice * twice);
        self.refused |= out_of_range(squares) & V::condition_bits(is_active);
        let radius = squares.sqrt();
        let larger = (sum + radius.or(sum.sign())) * V::constant(0.5);
        // The smaller value comes from the determinant, where it does not cancel.
        pair = [larger, V::select(is_set(sum.abs()), (a / larger) * c - (b / larger) * b, larger.negate())];
        swap_where(is_turned, &mut pair, 0, 1);
        self.d[i] = V::select(is_active, pair[0], self.d[i]);
        self.d[i + 1] = V::select(is_active, pair[1], self.d[i + 1]);
        self.e[i] = V::zero();

        // One of the two vectors is `(-2b, y)`. Its larger element is made positive.
        let y = difference + radius.or(difference.sign());
        let size = y.mul_add(y, twice * twice).sqrt().or(V::select(twice.abs().less(y.abs()), y, b.negate()).sign());
        let (x, y) = (twice.negate() / size, y / size);
        let is_first = V::constant(1.0).or(sum.xor(difference).sign()).less(V::zero());
        let (cosine, sine) = (V::select(is_first, x, y.negate()), V::select(is_first, y, x));
        self.rotate(i, is_active, cosine, V::select(is_turned, sine.negate(), sine));
    }

    /// Rotates columns `i` and `i + 1` of the vectors.
    #[inline(always)]
    fn rotate(&mut self, i: usize, is_active: V::Condition, cosine: V, sine: V) {
        let mut place = i;
        while let Some([x, y]) = self.z.get_mut(place..place + 2) {
            let rotated = (x.mul_add(cosine, *y * sine), y.mul_add(cosine, (*x * sine).negate()));
            (*x, *y) = (V::select(is_active, rotated.0, *x), V::select(is_active, rotated.1, *y));
            place += self.d.len();
        }
    }

    #[inline(always)]
    fn sort(&mut self) {
        for p in 0..self.d.len() {
            for q in p + 1..self.d.len() {
                self.swap_columns_where(self.d[q].less(self.d[p]), p, q);
            }
        }
    }
}

/// Writes out the reflector below the subdiagonal of column `j`.
#[inline(always)]
fn reflector<'a, V: Lane>(a: &[V], n: usize, j: usize, buffer: &'a mut [V]) -> &'a [V] {
    buffer[j + 1] = V::constant(1.0);
    for i in j + 2..n {
        buffer[i] = a[i * n + j];
    }
    &buffer[j + 1..n]
}
