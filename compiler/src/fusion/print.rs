//! The text form of the steps, and of the kernels that they call.

use super::{Action, Destination, Kernel, Schedule};
use crate::graph::{Graph, joined};
use crate::loops::KernelId;
use cranelift_entity::EntityRef;
use std::fmt::{self, Display, Formatter};

impl Schedule {
    pub fn listing(&self, graph: &Graph) -> String {
        fmt::from_fn(|f| self.write(f, graph)).to_string()
    }

    fn write(&self, f: &mut Formatter<'_>, graph: &Graph) -> fmt::Result {
        for (region, steps) in self.steps.iter().filter(|(_, steps)| !steps.is_empty()) {
            writeln!(f, "{region}:")?;
            for step in steps {
                match &step.action {
                    Action::Inline => {
                        write!(f, "  {} = {}({})", step.root, graph.nodes[step.root].op.name(), joined(&step.reads))?;
                    }
                    Action::Kernel { kernel, arguments } => write!(f, "  {kernel}({})", joined(arguments))?,
                }
                step.updates.iter().try_for_each(|reuse| write!(f, ", {} updates {}", reuse.output, reuse.input))?;
                for reuse in &step.overwrites {
                    write!(f, ", {} may overwrite {}", reuse.output, reuse.input)?;
                }
                writeln!(f)?;
            }
            for outlined in &self.outlined[self.outlined_in[region].clone()] {
                writeln!(f, "  steps {:?} are outlined", outlined.steps)?;
            }
        }
        self.kernels.iter().enumerate().try_for_each(|(id, kernel)| write!(f, "{}: {kernel}", KernelId::new(id)))
    }
}

/// The nodes have the kernel's own numbers.
impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} rows", self.rows)?;
        self.nodes.iter().try_for_each(|(id, node)| writeln!(f, "  {id} = {node}"))?;
        for (number, stage) in self.stages.iter().enumerate() {
            let outputs = stage.outputs.iter().map(|(output, destination)| match destination {
                Destination::Argument(entry) => format!("{output} to argument {entry}"),
                Destination::Tile { last_reader } => format!("{output} to a tile until stage {last_reader}"),
                Destination::Nowhere => format!("{output} unused"),
            });
            writeln!(f, "  stage {number}: {}", joined(outputs))?;
        }
        Ok(())
    }
}
