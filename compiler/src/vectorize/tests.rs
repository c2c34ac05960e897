use super::vectorize;
use crate::legalize::legalize;
use crate::loops::{Address, Builder, Cell, Function, Machine, Primitive, Signedness, Type};
use crate::vector::{Capabilities, Instruction, Op};
use hlojit_runtime::Target;

const LANES: usize = 64;

fn capabilities(register_bytes: usize) -> Capabilities {
    Capabilities {
        register_bytes,
        has_avx512: register_bytes == 64,
        ..Capabilities::of(Machine::narrow(Target::host()))
    }
}

/// Squares consecutive numbers of one type in another, and stores them as the first.
fn squares(stored: Type, computed: Type) -> Function {
    let mut code = Builder::new(Machine::narrow(Target::host()));
    let (first, cell) = (Address { pointer: code.parameter(), displacement: 0 }, Cell::Whole(stored));
    let square = |lane: usize| {
        let loaded = code.load(first.plus(lane * cell.size()), cell);
        let x = code.values.convert(loaded, Signedness::Signed, computed);
        let square = code.values.binary(Primitive::Multiply, x, x);
        code.values.convert(square, Signedness::Signed, stored)
    };
    let lanes = (0..LANES).map(square).collect();
    code.store_consecutive(first, cell, lanes);
    code.finish()
}

#[test]
fn every_type_fills_registers_of_every_size() {
    use Type::*;
    for register_bytes in [16, 32, 64] {
        for (stored, computed) in [(I8, I8), (I8, I16), (I8, I32), (I32, I8), (I32, F32), (F32, F64)] {
            let capabilities = capabilities(register_bytes);
            let function = vectorize(&squares(stored, computed), capabilities);
            assert_eq!(legalize(&function, capabilities).verify(), Ok(()));
            let products =
                function.registers.values().filter(|one| matches!(one.op, Op::Apply(Primitive::Multiply, _)));
            assert_eq!(products.count(), LANES * computed.bytes() / register_bytes, "{function}");
            let stores = function.body.iter().filter(|one| matches!(one, Instruction::Store(..)));
            assert_eq!(stores.count(), LANES * stored.bytes() / register_bytes, "{function}");
        }
    }
}

#[test]
fn the_verifier_finds_a_use_before_its_definition() {
    let capabilities = capabilities(16);
    let mut function = vectorize(&squares(Type::F32, Type::F32), capabilities);
    function.body.reverse();
    assert!(function.verify().is_err_and(|fault| fault.contains("not defined")));
}
