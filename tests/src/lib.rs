//! A harness for testing HLO modules on hlojit.
//!
//! The shortest test runs a module on random arguments, and compares the results with the interpreter's:
//!
//! ```
//! hlojit_test::assert_matches_interpreter(
//!     "HloModule m
//!      ENTRY main {
//!        x = f32[100] parameter(0)
//!        ROOT y = f32[100] multiply(x, x)
//!      }",
//! );
//! ```
//!
//! A [`Test`] chooses the arguments, the devices and the [`Tolerance`]:
//!
//! ```
//! use hlojit_test::{Test, Tolerance, literal};
//!
//! let text = "HloModule m
//!     ENTRY main {
//!       x = f32[2] parameter(0)
//!       ROOT y = f32[2] exponential(x)
//!     }";
//! Test::new(text)
//!     .arguments([literal("f32[2] {0, 1}")])
//!     .tolerance(Tolerance::relative(1e-6))
//!     .assert_results(&[literal("f32[2] {1, 2.7182818}")]);
//! ```

#![deny(unsafe_code)]

mod arrays;
mod compare;
mod devices;
mod environment;
mod failure;
mod guard;
mod test;

pub use arrays::{Values, literal};
pub use compare::{Tolerance, assert_close, compare};
pub use devices::{Buffer, Devices};
pub use environment::Environment;
pub use failure::Failure;
pub use guard::GuardPage;
pub use test::{Test, assert_matches_interpreter};
