//! The one macro that single floats share with the instruction sets.

/// Defines methods from intrinsics that load or store.
macro_rules! memory_methods {
    ($($method:ident($($parameters:tt)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $method($($parameters)*) $(-> $result)? {
            // SAFETY: the processor has the instruction set, and the caller guarantees the memory.
            unsafe { $body }
        }
    )*};
}
