//! Functions that the processor's own instructions compute.

use super::{Formula, Function, MathVector};

/// Two correctly rounded steps. The estimate instructions are faster, but differ between widths and vendors.
pub struct Rsqrt;

impl Formula for Rsqrt {
    const FUNCTION: Function = Function::Rsqrt;

    #[inline(always)]
    fn compute<V: MathVector>(x: V, _: V) -> (V, V::Condition) {
        (V::constant(1.0) / x.sqrt(), V::constant(0.0).at_most(x))
    }
}
