//! A module within an instruction, which runs on devices of its own.

use crate::Options;
use crate::device::Device;
use crate::error::Result;
use crate::ops::movement::concatenate;
use crate::tensor::Tensor;
use hlojit_ir::{Module, Shape};

impl Device<'_> {
    /// The arrays of `shape`, each a stack of the devices' results.
    pub fn shard_map(&self, module: &Module, shape: &Shape, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        let partitions = module.partition_count.unwrap_or(1);
        let options = Options { replicas: 1, partitions, ..self.options.clone() };
        let arguments = operands.iter().map(Tensor::to_array).collect::<Result<Vec<_>>>()?;
        let results = crate::run(module, &options, &vec![arguments; partitions])?;
        let stack = |(number, stacked): (usize, &hlojit_ir::ArrayShape)| {
            let dims = [&[1], &stacked.dims[1..]].concat();
            let rows = results.iter().map(|arrays| Ok(Tensor::from_array(&arrays[number])?.reshaped(&dims)));
            concatenate(&rows.collect::<Result<Vec<_>>>()?, 0)
        };
        shape.leaves().into_iter().enumerate().map(stack).collect()
    }
}
