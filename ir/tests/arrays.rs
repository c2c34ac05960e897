//! Owned and borrowed arrays, their pool, and how they print.

use hlojit_ir::ElementType::{C64, F32, Pred, S4, U8, U32};
use hlojit_ir::{Array, ArrayError, ArrayMut, ArrayRef, ArrayShape, pool};
use num_complex::Complex;

#[test]
fn arrays_are_aligned_and_zeroed() {
    for len in [0, 1, 63, 4096, 5 << 20] {
        let array = Array::zeros(&ArrayShape::new(U8, &[len]));
        assert_eq!(array.bytes().as_ptr().addr() % 64, 0);
        assert_eq!(array.bytes(), vec![0; len]);
    }
}

#[test]
fn a_refused_allocation_is_an_error() {
    for dims in [[1 << 30, 1 << 30], [usize::MAX, 2]] {
        assert!(matches!(Array::try_zeros(&ArrayShape::new(F32, &dims)), Err(ArrayError::OutOfMemory { .. })));
    }
}

#[test]
fn elements_come_back_only_as_their_own_type() {
    let values = [Complex::new(1.0_f32, -2.0), Complex::new(3.0, 4.0)];
    let array = Array::from_slice(&[2, 1], &values).unwrap();
    assert_eq!(array.clone().to_vec::<Complex<f32>>().unwrap(), values);
    assert_eq!(array.as_slice::<f32>(), Err(ArrayError::Type { actual: C64, requested: F32 }));
}

#[test]
fn equality_is_by_type_dims_and_bits() {
    assert_eq!(Array::scalar(f32::NAN), Array::scalar(f32::NAN));
    assert_ne!(Array::scalar(0.0_f32), Array::scalar(-0.0_f32));
    assert_ne!(Array::scalar(0_u32), Array::scalar(0_i32));
    assert_ne!(Array::scalar(0_u32), Array::from_slice(&[1], &[0_u32]).unwrap());
}

#[test]
fn data_of_the_wrong_length_is_refused() {
    let error = Array::from_slice(&[2, 3], &[0_u32; 5]).unwrap_err();
    assert_eq!(error.to_string(), "u32[2,3] takes 24 bytes, but the data has 20");
    assert_eq!(ArrayRef::new(&[2, 3], &[0_u32; 5]).unwrap_err(), error);
    assert_eq!(ArrayMut::new(&[2, 3], &mut [0_u32; 5]).unwrap_err(), error);
    assert!(Array::from_bytes(U8, &[1 << 32, 1 << 32], &[]).is_err());
}

#[test]
fn high_bits_of_narrow_elements_are_refused() {
    let invalid = |element, index, byte| ArrayError::InvalidElement { element, index, byte };
    assert_eq!(Array::from_bytes(S4, &[2], &[15, 16]).unwrap_err(), invalid(S4, 1, 16));
    assert_eq!(ArrayRef::from_bytes(Pred, &[2], &[2, 1]).unwrap_err(), invalid(Pred, 0, 2));

    let mut flags = Array::from_slice(&[2], &[true, false]).unwrap();
    flags.bytes_mut()[1] = 7;
    assert_eq!(flags.as_slice::<bool>().unwrap_err(), invalid(Pred, 1, 7));
}

#[test]
fn views_borrow_in_place_and_need_alignment() {
    let mut array = Array::zeros(&ArrayShape::new(U32, &[4]));
    let address = array.bytes().as_ptr();
    assert_eq!(array.view_mut().as_mut_ptr().cast_const(), address);
    assert_eq!(ArrayRef::from_bytes(U32, &[4], array.bytes()), Ok(array.view()));
    assert!(ArrayRef::from_bytes(C64, &[], &array.bytes()[4..12]).is_ok());

    let misaligned = ArrayError::Misaligned { element: U32, alignment: 4 };
    assert_eq!(ArrayRef::from_bytes(U32, &[], &array.bytes()[1..5]).unwrap_err(), misaligned);
    assert_eq!(ArrayMut::from_bytes(U32, &[], &mut array.bytes_mut()[2..6]).unwrap_err(), misaligned);
}

#[test]
fn an_array_from_the_pool_has_the_length_of_its_shape() {
    let mut array = pool::take(&ArrayShape::new(U8, &[100_001])).unwrap();
    assert_eq!([array.bytes().len(), array.view().bytes().len(), array.view_mut().bytes().len()], [100_001; 3]);
}

#[test]
fn arrays_print_in_nested_braces() {
    let matrix = Array::from_slice(&[2, 2], &[1.5_f32, -0.0, 1e-7, f32::NEG_INFINITY]).unwrap();
    assert_eq!(matrix.to_string(), "{{1.5, -0.0}, {1e-7, -inf}}");
    assert_eq!(format!("{matrix:#}"), "{{1.5, -0.0},\n {1e-7, -inf}}");
    assert_eq!(Array::from_bytes(S4, &[3], &[7, 8, 15]).unwrap().to_string(), "{7, -8, -1}");
    assert_eq!(Array::scalar(Complex::new(1.0, -f64::NAN)).to_string(), "(1.0, -nan)");
    assert_eq!(Array::scalar(f32::from_bits(0x7f80_0001)).to_string(), "nan(0x1)");
    assert_eq!(Array::zeros(&ArrayShape::new(U8, &[1 << 40, 0])).to_string(), "{}");
}

#[test]
fn large_arrays_print_their_ends() {
    let array = Array::from_slice(&[2, 100], &Vec::from_iter(0..200_u8)).unwrap();
    assert_eq!(array.to_string(), "{{0, 1, 2, ..., 97, 98, 99}, {100, 101, 102, ..., 197, 198, 199}}");
}

#[test]
fn a_single_prints_so_that_it_survives_a_double() {
    let awkward = f32::from_bits(0x15ae_43fd);
    assert_ne!(format!("{awkward:?}").parse::<f64>().unwrap() as f32, awkward);
    assert_eq!(Array::scalar(awkward).to_string().parse::<f64>().unwrap() as f32, awkward);
}
