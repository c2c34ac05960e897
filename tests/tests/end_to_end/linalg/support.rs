//! Calls to LAPACK targets, and the matrix arithmetic that checks them.

use crate::support::one_op;
use hlojit::{Array, ElementType};
use hlojit_test::Test;
use num_complex::Complex64;

#[derive(Clone, Debug)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub elements: Vec<Complex64>,
}

impl Matrix {
    pub fn new<T: Into<Complex64>>(rows: usize, columns: usize, mut element: impl FnMut(usize, usize) -> T) -> Self {
        let elements = (0..rows * columns).map(|offset| element(offset / columns, offset % columns).into()).collect();
        Self { rows, columns, elements }
    }

    pub fn identity(n: usize) -> Self {
        Self::new(n, n, |i, j| f64::from(i == j))
    }

    pub fn at(&self, i: usize, j: usize) -> Complex64 {
        self.elements[i * self.columns + j]
    }

    pub fn map(&self, change: impl Fn(usize, usize, Complex64) -> Complex64) -> Self {
        Self::new(self.rows, self.columns, |i, j| change(i, j, self.at(i, j)))
    }

    /// Zero wherever `keep` is false.
    pub fn only(&self, keep: impl Fn(usize, usize) -> bool) -> Self {
        self.map(|i, j, x| if keep(i, j) { x } else { Complex64::ZERO })
    }

    pub fn corner(&self, rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, |i, j| self.at(i, j))
    }

    pub fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |i, j| self.at(j, i).conj())
    }

    pub fn times(&self, other: &Self) -> Self {
        let element = |i, j| (0..self.columns).map(|k| self.at(i, k) * other.at(k, j)).sum::<Complex64>();
        Self::new(self.rows, other.columns, element)
    }

    pub fn times_diagonal(&self, diagonal: &Self) -> Self {
        self.map(|_, j, x| x * diagonal.elements[j])
    }

    pub fn number(&self) -> f64 {
        self.elements[0].re
    }
}

/// A precision, and whether the compiler or the interpreter runs the calls.
#[derive(Clone, Copy, Debug)]
pub struct Lapack {
    prefix: char,
    interprets: bool,
}

impl Lapack {
    pub fn all() -> impl Iterator<Item = Self> {
        "sdcz".chars().flat_map(|prefix| [false, true].map(|interprets| Self { prefix, interprets }))
    }

    /// Each with sizes on both sides of the switch to blocked algorithms, which the interpreter does not have.
    pub fn with_sizes() -> impl Iterator<Item = (Self, usize)> {
        let sizes = |lapack: Self| if lapack.interprets { [1, 2, 9] } else { [1, 10, 37] };
        Self::all().flat_map(move |lapack| sizes(lapack).map(|n| (lapack, n)))
    }

    pub fn is_complex(self) -> bool {
        "cz".contains(self.prefix)
    }

    fn is_single(self) -> bool {
        "sc".contains(self.prefix)
    }

    pub fn random(self, rows: usize, columns: usize) -> Matrix {
        let mut rng = fastrand::Rng::with_seed((rows * 100 + columns) as u64);
        let mut part = || f64::from(rng.f32() - 0.5);
        Matrix::new(rows, columns, |_, _| Complex64::new(part(), if self.is_complex() { part() } else { 0.0 }))
    }

    /// `T` is the element type, `R` and `C` are its real and complex kin, and `I` is `s32`.
    fn element(self, letter: char) -> ElementType {
        match (letter, self.is_single()) {
            ('T', _) => self.element(if self.is_complex() { 'C' } else { 'R' }),
            ('R', true) => ElementType::F32,
            ('R', false) => ElementType::F64,
            ('C', true) => ElementType::C64,
            ('C', false) => ElementType::C128,
            _ => ElementType::S32,
        }
    }

    /// Solves a batch of two, zeros and then `operands`, and returns the second's results. Operands of `vectors`
    /// have one axis. Options are letters.
    pub fn call<const N: usize>(
        self,
        (name, options): (&str, &[(&str, char)]),
        [vectors, matrices]: [&[&Matrix]; 2],
        results: [(char, &[usize]); N],
    ) -> [Matrix; N] {
        let vectors = vectors.iter().map(|vector| self.array(vector, &[2, vector.rows]));
        let matrices = matrices.iter().map(|matrix| self.array(matrix, &[2, matrix.rows, matrix.columns]));
        let arguments: Vec<_> =
            if name == "gtsv" { vectors.chain(matrices).collect() } else { matrices.chain(vectors).collect() };
        let shapes = results.map(|(letter, dims)| format!("{}{:?}", self.element(letter), [&[2], dims].concat()));
        let shape = if N == 1 { shapes.concat() } else { format!("({})", shapes.join(", ")) };
        let config: Vec<_> = options.iter().map(|&(key, letter)| format!("{key} = {} : ui8", letter as u8)).collect();
        let target = format!("lapack_{}{name}_ffi", self.prefix);
        let attributes = format!(", custom_call_target=\"{target}\", backend_config={{{}}}", config.join(", "));
        let operands = Vec::from_iter(arguments.iter().map(|array| array.shape().to_string()));
        let text = one_op(&shape, "custom-call", &Vec::from_iter(operands.iter().map(String::as_str)), &attributes);
        let arrays = if self.interprets {
            let module = hlojit_parser::parse(&text).unwrap();
            hlojit_interpreter::run(&module, &Default::default(), &[arguments]).unwrap().remove(0)
        } else {
            Test::new(text).arguments(arguments).run()
        };
        std::array::from_fn(|index| second_matrix(&arrays[index]))
    }

    fn array(self, matrix: &Matrix, dims: &[usize]) -> Array {
        let elements = matrix.elements.iter().map(|_| &Complex64::ZERO).chain(&matrix.elements);
        let parts = elements.flat_map(|x| [x.re, x.im].into_iter().take(1 + usize::from(self.is_complex())));
        let bytes: Vec<_> = match self.is_single() {
            true => parts.flat_map(|part| (part as f32).to_ne_bytes()).collect(),
            false => parts.flat_map(f64::to_ne_bytes).collect(),
        };
        Array::from_bytes(self.element('T'), dims, &bytes).unwrap()
    }

    #[track_caller]
    pub fn assert_close(self, actual: &Matrix, expected: &Matrix) {
        assert_eq!((actual.rows, actual.columns), (expected.rows, expected.columns));
        let bound = if self.is_single() { 5e-5 } else { 1e-12 };
        for (x, y) in actual.elements.iter().zip(&expected.elements) {
            assert!((x - y).norm() < bound, "{self:?}, {} by {}: {x} is not {y}", actual.rows, actual.columns);
        }
    }

    #[track_caller]
    pub fn assert_orthonormal(self, columns: &Matrix) {
        self.assert_close(&columns.adjoint().times(columns), &Matrix::identity(columns.columns));
    }
}

fn second_matrix(array: &Array) -> Matrix {
    let (shape, bytes) = (array.shape(), &array.bytes()[array.bytes().len() / 2..]);
    let part = |index: usize| match shape.element {
        ElementType::S32 => i32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
        ElementType::F32 | ElementType::C64 => f32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
        _ => f64::from_ne_bytes(bytes.as_chunks().0[index]),
    };
    let [rows, columns] = [1, 2].map(|axis| shape.dims.get(axis).copied().unwrap_or(1));
    Matrix::new(rows, columns, |i, j| match (i * columns + j, shape.element.is_complex()) {
        (offset, true) => Complex64::new(part(2 * offset), part(2 * offset + 1)),
        (offset, false) => part(offset).into(),
    })
}
