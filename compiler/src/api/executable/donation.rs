//! Runs whose results take the memory of arguments.

use super::Executable;
use crate::api::error::{Cause, Role};
use crate::{Error, Parameter, RunOptions};
use hlojit_ir::{Array, ArrayMut, ArrayRef, pool};

/// An argument of [`Executable::run_donating`].
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// An array that the run only reads.
    Borrowed(ArrayRef<'a>),
    /// An array that the caller gives up, so that a result can take its memory.
    Donated(Array),
}

impl Argument<'_> {
    fn view(&self) -> ArrayRef<'_> {
        match self {
            Self::Borrowed(view) => *view,
            Self::Donated(array) => array.view(),
        }
    }
}

impl Executable {
    /// Whether a run can compute the [aliased result](crate::Parameter::aliased_result) of a parameter over its argument.
    ///
    /// It cannot if the old elements are still read once the first new ones are written, as by a stencil or a transposition.
    pub fn updates_in_place(&self, parameter: usize) -> bool {
        self.is_in_place.get(parameter) == Some(&true)
    }

    /// Like [`Executable::run_with`], but takes over the arguments that are [donated](Argument::Donated).
    ///
    /// Where the executable [updates in place](Executable::updates_in_place), a donated array comes back as the result.
    /// The others are dropped, and so are all if the run fails.
    ///
    /// ```
    /// # use hlojit::{Argument, Array, Options, RunOptions};
    /// let text = "
    ///     HloModule step, input_output_alias={ {}: (0, {}) }
    ///     x = s32[2] parameter(0)
    ///     ROOT y = s32[2] negate(x)";
    /// let state = Array::from_slice(&[2], &[3, -4])?;
    /// let address = state.bytes().as_ptr();
    /// let results = hlojit::compile(text, &Options::new())?.run_donating([Argument::Donated(state)], &RunOptions::new())?;
    /// assert_eq!((results[0].as_slice::<i32>()?, results[0].bytes().as_ptr()), (&[-3, 4][..], address));
    /// # Ok::<(), hlojit::Error>(())
    /// ```
    pub fn run_donating<'a>(
        &self,
        arguments: impl IntoIterator<Item = Argument<'a>>,
        options: &RunOptions<'_>,
    ) -> Result<Vec<Array>, Error> {
        let mut arguments: Vec<_> = arguments.into_iter().map(Some).collect();
        let mut heirs = vec![None; self.signature.results().len()];
        for (index, (parameter, argument)) in self.signature.parameters().iter().zip(&mut arguments).enumerate() {
            let is_usable =
                |argument: &mut Argument<'_>| self.is_in_place[index] && matches!(argument, Argument::Donated(_));
            if let Some(result) = parameter.aliased_result()
                && let Some(Argument::Donated(array)) = argument.take_if(is_usable)
            {
                self.signature.check_shape(index, array.view(), None).map_err(|error| self.refuse(error))?;
                heirs[result] = Some(array.reinterpret(&self.signature.results()[result]));
            }
        }
        let results =
            heirs.into_iter().enumerate().map(|(index, heir)| heir.map_or_else(|| self.new_result(index), Ok));
        let mut results = results.collect::<Result<Vec<_>, _>>()?;
        let views: Vec<_> = arguments.iter().map(|argument| argument.as_ref().map(Argument::view)).collect();
        self.run_in_place(&[views], &mut [Vec::from_iter(results.iter_mut().map(Array::view_mut))], options)?;
        Ok(results)
    }

    /// Like [`Executable::run_on_devices_into`], but an argument that is `None` is read from the array for its
    /// [aliased result](crate::Parameter::aliased_result).
    ///
    /// Unless the executable [updates it in place](Executable::updates_in_place), it is first copied to memory from the
    /// process's pool. If the run fails, the array may be partly updated.
    ///
    /// ```
    /// # use hlojit::{ArrayMut, ArrayRef, Options, RunOptions};
    /// let text = "
    ///     HloModule step, input_output_alias={ {}: (0, {}) }
    ///     total = s32[] parameter(0)
    ///     x = s32[] parameter(1)
    ///     ROOT sum = s32[] add(total, x)";
    /// let (add, mut total) = (hlojit::compile(text, &Options::new())?, 0);
    /// for x in 1..=4 {
    ///     let arguments = [None, Some(ArrayRef::scalar(&x))];
    ///     add.run_in_place(&[arguments], &mut [[ArrayMut::scalar(&mut total)]], &RunOptions::new())?;
    /// }
    /// assert_eq!(total, 10);
    /// # Ok::<(), hlojit::Error>(())
    /// ```
    pub fn run_in_place<'a, 'r>(
        &self,
        arguments: &[impl AsRef<[Option<ArrayRef<'a>>]>],
        results: &mut [impl AsMut<[ArrayMut<'r>]>],
        options: &RunOptions<'_>,
    ) -> Result<(), Error> {
        self.check_list_count(Role::Argument, arguments.len())?;
        self.check_list_count(Role::Result, results.len())?;
        let mut lists = results.iter_mut().map(AsMut::as_mut);
        // These outlive the run.
        let mut copies = Vec::new();
        self.execute(options, |device, frame| {
            let (arguments, results) = (arguments[device].as_ref(), lists.next().unwrap_or_default());
            let culprit = self.device_to_blame(device);
            self.signature.check_argument_count(arguments.len(), culprit)?;
            self.signature.check_results(results, culprit)?;
            for (index, (parameter, argument)) in self.signature.parameters().iter().zip(arguments).enumerate() {
                frame.buffers[index] = match *argument {
                    Some(argument) => self.checked_address(index, argument, culprit)?,
                    None => {
                        let holder = &mut results[self.signature.holder(index, culprit)?];
                        holder.check_holds(parameter.shape())?;
                        if self.is_in_place[index] {
                            holder.as_mut_ptr()
                        } else {
                            copies.push(copy_aside(holder.bytes(), parameter)?);
                            copies[copies.len() - 1].bytes().as_ptr().cast_mut()
                        }
                    }
                };
            }
            self.bind_results(frame, results.iter_mut().map(ArrayMut::as_mut_ptr));
            Ok(())
        })
    }
}

fn copy_aside(bytes: &[u8], parameter: &Parameter) -> Result<Array, Error> {
    let mut copy = pool::take(parameter.shape()).map_err(|_| {
        let purpose = format!("a copy of the argument for `{}`", parameter.name());
        Error::new(Cause::OutOfMemory { bytes: bytes.len(), purpose })
    })?;
    copy.bytes_mut().copy_from_slice(bytes);
    Ok(copy)
}
