//! Matrices of the kinds that break factorisations.

use super::matrix::Matrix;
use super::support::Lapack;
use num_complex::Complex64;

/// Makes matrices of one size and type.
pub struct Generator {
    pub lapack: Lapack,
    pub m: usize,
    pub n: usize,
    /// Whether the two bases of a matrix with a given spectrum are the same.
    pub is_hermitian: bool,
}

pub type Kind = (&'static str, fn(&Generator) -> Matrix);

/// For any shape. A Hermitian matrix is the one that the lower triangle holds.
pub const GENERAL: &[Kind] = &[
    ("zero", |g| g.each(|_, _| 0.0)),
    ("identity", |g| g.each(|i, j| f64::from(i == j))),
    ("random", |g| g.random()),
    ("ones", |g| g.each(|_, _| 1.0)),
    ("checkered", |g| g.each(|i, j| ((i + j) % 2) as f64)),
    ("rank three", |g| g.with_spectrum(|i, _| if i < 3 { 1.0 + i as f64 } else { 0.0 })),
    ("geometric", |g| g.with_spectrum(|_, share| g.epsilon().powf(share))),
    ("arithmetic", |g| g.with_spectrum(|_, share| 1.0 - 2.0 * share)),
    ("one large", |g| g.with_spectrum(|i, _| if i == 0 { 1.0 } else { g.epsilon() })),
    ("clustered", |g| g.with_spectrum(|i, _| 1.0 + 3.0 * g.epsilon() * i as f64)),
    ("repeated", |g| g.with_spectrum(|i, _| [1.0, -1.0, 0.5][i % 3])),
    ("graded down", |g| g.graded(g.random(), g.epsilon())),
    ("graded up", |g| g.graded(g.random(), g.epsilon()).reversed()),
    ("graded to underflow", |g| g.graded(g.band(1, 1), g.lapack.least().sqrt())),
    ("upper triangle", |g| g.band(0, g.n)),
    ("lower triangle", |g| g.band(g.m, 0)),
    ("banded", |g| g.band(2, 3)),
    ("bidiagonal with zeros", |g| g.band(0, 1).only(|i, j| i != j || i % 5 != 2)),
    ("second difference", |g| g.each(|i, j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)])),
    ("glued Wilkinson", |g| {
        let link = |i: usize| if i % 21 == 20 { g.epsilon().sqrt() } else { 1.0 };
        g.each(|i, j| [(i % 21).abs_diff(10) as f64, link(i.min(j)), 0.0][i.abs_diff(j).min(2)])
    }),
    ("sparse", |g| {
        g.random().map(|_, _, x| if x.re.abs() * (g.n as f64) < 1.0 { x.sqrt().re.into() } else { 0.0.into() })
    }),
    ("near underflow", |g| g.random().scaled(g.lapack.least() / g.epsilon())),
    ("near overflow", |g| g.random().scaled(g.epsilon() / g.lapack.least())),
    ("ones near underflow", |g| g.each(|_, _| g.lapack.least() / g.epsilon())),
];

/// Square, and hard for the Schur form or for eigenvectors.
pub const NOT_NORMAL: &[Kind] = &[
    ("cycle", |g| g.each(|i, j| f64::from(i == (j + 1) % g.n))),
    ("Jordan block", |g| g.jordan()),
    ("hidden Jordan block", |g| g.similar(g.jordan())),
    ("decay", |g| g.each(|i, j| if i == j { 0.9 } else { 0.1 * f64::from(i > j) })),
    ("repeated pair", |g| g.similar(g.pairs(0.0))),
    ("defective pair", |g| g.pairs(1.0)),
    ("hidden defective pair", |g| g.similar(g.pairs(1.0))),
    ("skew", |g| g.each(|i, j| f64::from(i == j + 1) - f64::from(j == i + 1))),
    ("companion", |g| g.random().map(|i, j, x| if i == 0 { x } else { f64::from(i == j + 1).into() })),
    ("Grcar", |g| g.each(|i, j| f64::from((i..i + 4).contains(&j)) - f64::from(i == j + 1))),
    ("unbalanced", |g| g.random().map(|i, j, x| x * 8f64.powi(i as i32 % 4 - j as i32 % 4))),
    ("block triangle", |g| g.random().only(|i, j| i / 3 >= j / 3)),
];

impl Generator {
    fn epsilon(&self) -> f64 {
        self.lapack.epsilon()
    }

    fn each(&self, element: impl Fn(usize, usize) -> f64) -> Matrix {
        Matrix::new(self.m, self.n, element)
    }

    fn random(&self) -> Matrix {
        self.lapack.random(self.m, self.n)
    }

    fn band(&self, below: usize, above: usize) -> Matrix {
        self.random().only(|i, j| i <= j + below && j <= i + above)
    }

    /// Rows and columns shrink, down to `last` each.
    fn graded(&self, a: Matrix, last: f64) -> Matrix {
        a.map(|i, j, x| x * last.powf(i as f64 / self.m as f64 + j as f64 / self.n as f64))
    }

    fn jordan(&self) -> Matrix {
        self.each(|i, j| f64::from(i == j || i + 1 == j))
    }

    /// Equal 2 by 2 blocks with complex eigenvalues, each joined to the next by `link`.
    fn pairs(&self, link: f64) -> Matrix {
        self.each(
            |i, j| if i / 2 == j / 2 { [[1.0, 2.0], [-0.5, 1.0]][i % 2][j % 2] } else { link * f64::from(j == i + 2) },
        )
    }

    /// A dense unitary matrix: the cosine transform, reflected in a random plane.
    fn unitary(&self, n: usize, seed: usize) -> Matrix {
        let angle = std::f64::consts::PI / n as f64;
        let cosines =
            Matrix::new(n, n, |i, j| (2.0 / n as f64).sqrt() * (angle * (i as f64 + 0.5) * (j as f64 + 0.5)).cos());
        let v = self.lapack.random(n, 1 + seed).corner(n, 1);
        let weights = v.adjoint().times(&cosines).scaled(2.0 / v.adjoint().times(&v).number());
        cosines.map(|i, j, x| x - v.at(i, 0) * weights.at(0, j))
    }

    fn similar(&self, a: Matrix) -> Matrix {
        let q = self.unitary(self.n, 0);
        q.times(&a).times(&q.adjoint())
    }

    /// `value` takes the number of a singular value or eigenvalue, and that number's share of all.
    fn with_spectrum(&self, value: impl Fn(usize, f64) -> f64) -> Matrix {
        let k = self.m.min(self.n);
        let values = Matrix::new(k, 1, |i, _| Complex64::from(value(i, i as f64 / k as f64)));
        let right = self.unitary(self.n, usize::from(!self.is_hermitian)).corner(self.n, k);
        self.unitary(self.m, 0).corner(self.m, k).times_diagonal(&values).times(&right.adjoint())
    }
}
