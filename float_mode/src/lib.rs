//! Keeps the floating-point mode of a program apart from that of hlojit.
//!
//! Each thread has a register that says how to round, whether to flush subnormal numbers to zero, and which exceptions
//! trap. Loading any library that was built with `-ffast-math` changes it. hlojit's results are defined for the default
//! mode, so every way into hlojit passes through [`with_default`], and every way back out through [`with_callers`].

#[cfg_attr(target_arch = "x86_64", path = "register/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "register/aarch64.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "register/other.rs")]
mod register;

use std::cell::Cell;

thread_local! {
    /// The mode that [`with_default`] has set aside on this thread, or the default if it has not had to.
    static CALLERS: Cell<FloatMode> = const { Cell::new(FloatMode::DEFAULT) };
}

/// The settings of a thread's floating-point unit, without its record of past exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode(register::Bits);

impl FloatMode {
    /// That of IEEE 754: rounds to nearest, keeps subnormal numbers, and never traps.
    pub const DEFAULT: Self = Self(register::DEFAULT);

    /// For tests, one that rounds towards zero, flushes subnormal numbers, and on x86-64 traps every exception but
    /// the inexact one.
    pub const CONTRARY: Self = Self(register::CONTRARY);

    /// The mode of this thread.
    #[inline]
    pub fn current() -> Self {
        Self::of(register::read())
    }

    /// From inside [`with_default`], the mode that this thread came with.
    #[inline]
    pub fn callers() -> Self {
        CALLERS.get()
    }

    /// Calls `work` in this mode. The thread has its former mode afterwards, even if `work` sets another or unwinds.
    #[inline]
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        let before = register::read();
        let _restore = Finally(|| {
            if Self::current() != Self::of(before) {
                register::write(before);
            }
        });
        if Self::of(before) != self {
            register::write(self.0);
        }
        call_apart(work)
    }

    /// Like [`with_default`], on a thread that works for another, which came with this mode.
    #[inline]
    pub fn set_aside<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = CALLERS.replace(self);
        let _restore = Finally(|| CALLERS.set(outer));
        Self::DEFAULT.during(work)
    }

    #[inline]
    fn of(bits: register::Bits) -> Self {
        Self(bits & !register::FLAGS)
    }
}

/// Calls `work` in the default mode, and then restores the caller's. If they are the same, this only reads the register.
///
/// `work` must call the program's code through [`with_callers`] alone.
#[inline]
pub fn with_default<T>(work: impl FnOnce() -> T) -> T {
    match FloatMode::current() {
        FloatMode::DEFAULT => call_apart(work),
        mode => mode.set_aside(work),
    }
}

/// From inside [`with_default`], calls the program's own code in the program's mode. A mode that it sets ends with it.
#[inline]
pub fn with_callers<T>(callback: impl FnOnce() -> T) -> T {
    // The callback may come into hlojit again, as a caller in its own right.
    let mode = CALLERS.replace(FloatMode::DEFAULT);
    let _restore = Finally(|| CALLERS.set(mode));
    mode.during(callback)
}

/// The Rust compiler knows nothing of modes, and would move inlined arithmetic across a write of the register.
#[inline(never)]
fn call_apart<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Calls its function when dropped.
struct Finally<F: Fn()>(F);

impl<F: Fn()> Drop for Finally<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use super::*;
    use std::panic::{catch_unwind, resume_unwind};

    #[test]
    fn a_callback_sees_the_callers_mode_and_cannot_change_ours() {
        for (callers, other) in [(FloatMode::CONTRARY, FloatMode::DEFAULT), (FloatMode::DEFAULT, FloatMode::CONTRARY)] {
            callers.during(|| {
                with_default(|| {
                    assert_eq!(with_default(FloatMode::callers), callers);
                    with_callers(|| {
                        assert_eq!(FloatMode::current(), callers);
                        register::write(other.0);
                        assert_eq!(with_default(|| with_callers(FloatMode::current)), other);
                    });
                    assert_eq!((FloatMode::current(), FloatMode::callers()), (FloatMode::DEFAULT, callers));
                });
                assert_eq!(FloatMode::current(), callers);
            });
        }
    }

    #[test]
    fn unwinding_restores_the_mode() {
        FloatMode::CONTRARY.during(|| {
            assert!(catch_unwind(|| with_default(|| resume_unwind(Box::new(())))).is_err());
            assert_eq!((FloatMode::current(), FloatMode::callers()), (FloatMode::CONTRARY, FloatMode::DEFAULT));
        });
    }
}
