//! Calls to LAPACK targets, and the sizes, kinds and bounds that they are tested with.

use super::generators::{Generator, Kind};
use super::matrix::Matrix;
use crate::support::one_op;
use hlojit::{Array, ElementType};
use hlojit_test::Test;
use num_complex::Complex64;

/// The bound of LAPACK's own tests on an error, in units of the order, the norm and epsilon.
const THRESHOLD: f64 = 30.0;

/// A result: its type as for [`Lapack::element`], and its axes after the batch.
pub type Output<'a> = (char, &'a [usize]);

pub const INFO: Output<'_> = ('I', &[]);

/// `HLOJIT_LINALG_SWEEP` asks for many more sizes, with every kind of matrix in every type. Its value is a seed.
fn sweep_seed() -> Option<u64> {
    std::env::var("HLOJIT_LINALG_SWEEP").ok().map(|seed| seed.parse().expect("HLOJIT_LINALG_SWEEP is a number"))
}

/// A precision, and whether the compiler or the interpreter runs the calls.
#[derive(Clone, Copy, Debug)]
pub struct Lapack {
    prefix: char,
    pub interprets: bool,
}

/// A matrix to test with.
pub struct Case {
    pub lapack: Lapack,
    pub kind: &'static str,
    pub a: Matrix,
}

impl Lapack {
    pub fn all() -> impl Iterator<Item = Self> {
        "sdcz".chars().flat_map(|prefix| [false, true].map(|interprets| Self { prefix, interprets }))
    }

    /// Each with sizes on both sides of every change of algorithm, which the interpreter does not have.
    pub fn with_sizes() -> impl Iterator<Item = (Self, usize)> {
        let sizes = |lapack: Self| match (lapack.interprets, sweep_seed()) {
            (true, None) => vec![1, 2, 3, 6],
            (true, Some(_)) => (1..=12).chain([22]).collect(),
            (false, None) => vec![1, 2, 3, 8, 25, 33, 52, 76, 129],
            (false, Some(_)) => {
                (1..=18).chain([25, 26, 32, 33, 47, 48, 51, 52, 64, 65, 75, 76, 128, 129, 257]).collect()
            }
        };
        Self::all().flat_map(move |lapack| sizes(lapack).into_iter().map(move |n| (lapack, n)))
    }

    pub fn is_complex(self) -> bool {
        "cz".contains(self.prefix)
    }

    fn is_single(self) -> bool {
        "sc".contains(self.prefix)
    }

    pub fn epsilon(self) -> f64 {
        if self.is_single() { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The least normal number.
    pub fn least(self) -> f64 {
        if self.is_single() { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }

    /// The routine's name for a real type, or for a complex one.
    pub fn name(self, real: &'static str, complex: &'static str) -> &'static str {
        if self.is_complex() { complex } else { real }
    }

    pub fn random(self, rows: usize, columns: usize) -> Matrix {
        let mut rng = fastrand::Rng::with_seed((rows * 1000 + columns) as u64 + (sweep_seed().unwrap_or(0) << 32));
        let mut part = || f64::from(rng.f32() - 0.5);
        Matrix::new(rows, columns, |_, _| Complex64::new(part(), if self.is_complex() { part() } else { 0.0 }))
    }

    /// A case holds exactly the numbers that the routine gets.
    pub fn case(self, kind: &'static str, a: Matrix) -> Case {
        let round = |_, _, x: Complex64| Complex64::new((x.re as f32).into(), (x.im as f32).into());
        Case { lapack: self, kind, a: if self.is_single() { a.map(round) } else { a } }
    }

    /// A matrix of each kind. Outside the sweep, the four types share out the kinds of a large size.
    pub fn cases(self, kinds: &[Kind], [m, n]: [usize; 2], is_hermitian: bool) -> Vec<Case> {
        let generator = Generator { lapack: self, m, n, is_hermitian };
        let shares = if m.min(n) > 8 && sweep_seed().is_none() { 4 } else { 1 };
        let own = kinds.iter().skip(("sdcz".find(self.prefix).unwrap() + m + 2 * n) % shares).step_by(shares);
        let make = |&(kind, make): &Kind| {
            let a = make(&generator);
            self.case(kind, if is_hermitian { a.hermitian() } else { a })
        };
        own.map(make).collect()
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

    /// Calls a routine on the matrices of some cases, as one batch.
    pub fn call_on<const N: usize>(
        self,
        routine: (&str, &str),
        cases: &[Case],
        results: [Output<'_>; N],
    ) -> Vec<[Matrix; N]> {
        self.call(routine, ['M'], &Vec::from_iter(cases.iter().map(|case| [case.a.clone()])), results)
    }

    /// Calls a routine, with its configuration, on a batch. An operand is a matrix `M`, a vector `V`, or integers `I`.
    pub fn call<const K: usize, const N: usize>(
        self,
        (name, config): (&str, &str),
        operands: [char; K],
        batch: &[[Matrix; K]],
        results: [Output<'_>; N],
    ) -> Vec<[Matrix; N]> {
        let count = batch.len();
        let argument = |index: usize| {
            let Matrix { rows, columns, .. } = batch[0][index];
            let dims = if operands[index] == 'M' { vec![count, rows, columns] } else { vec![count, rows] };
            let element = self.element(if operands[index] == 'I' { 'I' } else { 'T' });
            array(element, &dims, batch.iter().flat_map(|item| &item[index].elements))
        };
        let arguments: Vec<_> = (0..K).map(argument).collect();
        let shapes = results.map(|(letter, dims)| laid_out(self.element(letter), &[&[count], dims].concat()));
        let shape = if N == 1 { shapes.concat() } else { format!("({})", shapes.join(", ")) };
        let operands =
            Vec::from_iter(arguments.iter().map(|array| laid_out(array.shape().element, &array.shape().dims)));
        let target = if name.ends_with("_ffi") { name.to_owned() } else { format!("lapack_{}{name}_ffi", self.prefix) };
        let layouts = format!("operand_layout_constraints={{{}}}", operands.join(", "));
        let attributes = format!(", custom_call_target=\"{target}\", {layouts}, backend_config={{{config}}}");
        let text = one_op(&shape, "custom-call", &Vec::from_iter(operands.iter().map(String::as_str)), &attributes);
        let arrays = if self.interprets {
            let module = hlojit_parser::parse(&text).unwrap();
            hlojit_interpreter::run(&module, &Default::default(), &[arguments]).unwrap().remove(0)
        } else {
            Test::new(text).arguments(arguments).run()
        };
        (0..count).map(|item| std::array::from_fn(|index| matrix(&arrays[index], item))).collect()
    }
}

/// A configuration whose options are letters.
pub fn letters(options: &[(&str, char)]) -> String {
    Vec::from_iter(options.iter().map(|&(key, letter)| format!("{key} = {} : ui8", letter as u8))).join(", ")
}

/// Whether an element is in the triangle that `uplo` names.
pub fn holds(uplo: char) -> impl Fn(usize, usize) -> bool + Copy {
    move |i, j| if uplo == 'L' { i >= j } else { i <= j }
}

/// The triangle, with something else in the other one.
pub fn triangle(a: &Matrix, uplo: char) -> Matrix {
    a.map(|i, j, x| if holds(uplo)(i, j) { x } else { 7.0.into() })
}

impl Case {
    #[track_caller]
    pub fn assert(&self, holds: bool, what: &str) {
        assert!(holds, "{:?}, {}, {} by {}: {what}", self.lapack, self.kind, self.a.rows, self.a.columns);
    }

    /// Allows the errors of a stable algorithm on numbers of this norm.
    #[track_caller]
    pub fn assert_within(&self, actual: &Matrix, expected: &Matrix, norm: f64) {
        assert_eq!((actual.rows, actual.columns), (expected.rows, expected.columns));
        let error = actual.map(|i, j, x| x - expected.at(i, j)).norm();
        let order = self.a.rows.max(self.a.columns) as f64;
        let ratio = error / norm.max(self.lapack.least()) / self.lapack.epsilon() / order;
        self.assert(ratio < THRESHOLD, &format!("the error is {ratio} roundings"));
    }

    /// Allows the errors of a stable algorithm on the case's matrix.
    #[track_caller]
    pub fn assert_close(&self, actual: &Matrix, expected: &Matrix) {
        self.assert_within(actual, expected, self.a.norm());
    }

    #[track_caller]
    pub fn assert_orthonormal(&self, columns: &Matrix) {
        self.assert_within(&columns.adjoint().times(columns), &Matrix::identity(columns.columns), 1.0);
    }
}

/// The shape of a batch, in the layout that LAPACK takes.
fn laid_out(element: ElementType, dims: &[usize]) -> String {
    format!("{element}{dims:?}{}", if dims.len() == 3 { "{1,2,0}" } else { "" })
}

fn array<'a>(element: ElementType, dims: &[usize], elements: impl Iterator<Item = &'a Complex64>) -> Array {
    let mut bytes = Vec::new();
    for x in elements {
        for &part in &[x.re, x.im][..1 + usize::from(element.is_complex())] {
            match element {
                ElementType::S32 => bytes.extend_from_slice(&(part as i32).to_ne_bytes()),
                ElementType::F32 | ElementType::C64 => bytes.extend_from_slice(&(part as f32).to_ne_bytes()),
                _ => bytes.extend_from_slice(&part.to_ne_bytes()),
            }
        }
    }
    Array::from_bytes(element, dims, &bytes).unwrap()
}

fn matrix(array: &Array, item: usize) -> Matrix {
    let shape = array.shape();
    let (words, double_words) = (array.bytes().as_chunks().0, array.bytes().as_chunks().0);
    let part = |index: usize| match shape.element {
        ElementType::S32 => i32::from_ne_bytes(words[index]).into(),
        ElementType::F32 | ElementType::C64 => f32::from_ne_bytes(words[index]).into(),
        _ => f64::from_ne_bytes(double_words[index]),
    };
    let [rows, columns] = [1, 2].map(|axis| shape.dims.get(axis).copied().unwrap_or(1));
    let is_complex = shape.element.is_complex();
    Matrix::new(rows, columns, |i, j| match (item * rows + i) * columns + j {
        offset if is_complex => Complex64::new(part(2 * offset), part(2 * offset + 1)),
        offset => part(offset).into(),
    })
}
