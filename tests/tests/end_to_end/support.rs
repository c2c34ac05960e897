//! Shorthands for writing and running modules.

use hlojit::{ArrayRef, Error, Executable, RunOptions};

/// A module of `computations` and an entry with these instructions, the last of which is the root.
pub fn module(computations: &str, instructions: &str) -> String {
    format!("HloModule m\n{computations}\nENTRY main {{\n{instructions}\n}}")
}

/// Declares `p0`, `p1` and so on, each on a line.
pub fn parameters(shapes: &[&str]) -> String {
    shapes.iter().enumerate().map(|(number, shape)| format!("p{number} = {shape} parameter({number})\n")).collect()
}

/// The names of that many [`parameters`], as a list of operands.
pub fn operands(count: usize) -> String {
    Vec::from_iter((0..count).map(|number| format!("p{number}"))).join(", ")
}

/// A module that applies one operation to parameters of these shapes. `attributes` starts with a comma, or is empty.
pub fn one_op(result: &str, opcode: &str, shapes: &[&str], attributes: &str) -> String {
    module("", &format!("{}r = {result} {opcode}({}){attributes}", parameters(shapes), operands(shapes.len())))
}

/// A module whose entry has the instructions of `prelude`, and returns one array for each shape and operation.
pub fn module_of_results(prelude: &str, results: &[(String, String)]) -> String {
    let lines = results.iter().enumerate().map(|(i, (shape, operation))| format!("r{i} = {shape} {operation}\n"));
    let shapes: Vec<_> = results.iter().map(|(shape, _)| shape.as_str()).collect();
    let names: Vec<_> = (0..results.len()).map(|i| format!("r{i}")).collect();
    let root = format!("ROOT all = ({}) tuple({})", shapes.join(", "), names.join(", "));
    module("", &format!("{prelude}\n{}{root}", lines.collect::<String>()))
}

/// A computation named `op` that applies it to two scalars.
pub fn combiner(op: &str, element: &str) -> String {
    format!(
        "{op} {{\n a = {element}[] parameter(0)\n b = {element}[] parameter(1)\n ROOT c = {element}[] {op}(a, b)\n}}\n"
    )
}

/// Gives each device one scalar, and returns the elements of each device's first result.
pub fn run_on_scalars(
    executable: &Executable,
    scalars: &[i32],
    options: &RunOptions<'_>,
) -> Result<Vec<Vec<i32>>, Error> {
    let arguments: Vec<_> = scalars.iter().map(|scalar| [ArrayRef::scalar(scalar)]).collect();
    let results = executable.run_on_devices(&arguments, options)?;
    Ok(results.iter().map(|list| list[0].as_slice().unwrap().to_vec()).collect())
}
