//! Shardy's attributes, which say how the arrays at the border of a region divide over a mesh.

use hlojit_ir::annotation::{field, unescaped_text};
use hlojit_ir::limits::MAX_DEVICES;
use hlojit_ir::{Diagnostic, Instruction, Module};
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_till1};
use nom::character::complete::{char, multispace0, usize};
use nom::combinator::{all_consuming, opt};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded, separated_pair, terminated};
use nom::{IResult, Parser};

type Error<'a> = nom::error::Error<&'a str>;

/// The header's named meshes, as written.
pub fn meshes(module: &Module) -> Option<&str> {
    field(module.annotation("frontend_attributes")?, "xla.sdy.meshes")
}

/// The arrays that enter or leave a region. Axes of the mesh go by their number.
pub struct Border {
    /// The size of each axis. Devices count through the mesh in row-major order.
    pub mesh: Vec<usize>,
    /// The axes along which the region sees parts of arrays, in ascending order.
    pub manual_axes: Vec<usize>,
    /// For each operand, and each axis of it, the manual axes that divide it, from the outermost.
    pub splits: Vec<Vec<Vec<usize>>>,
}

impl Border {
    /// Reads the border at `instruction`, whose shardings are in the frontend attribute `name`.
    pub fn of(module: &Module, instruction: &Instruction, name: &str) -> Result<Self, Diagnostic> {
        let refuse =
            |fault: String| Diagnostic::unsupported(instruction.position, format!("`{}` {fault}", instruction.name));
        let attribute = |name: &str| {
            instruction.frontend_attribute(name).ok_or_else(|| refuse(format!("lacks the frontend attribute {name}")))
        };
        let (shardings_text, manual_text) = (attribute(name)?, attribute("xla.sdy.manual_axes")?);
        let unreadable = |text: &str| refuse(format!("has an attribute that hlojit cannot read: {text}"));
        let shardings = whole(shardings, &shardings_text).ok_or_else(|| unreadable(&shardings_text))?;
        let manual_names = whole(manual_axes, &manual_text).ok_or_else(|| unreadable(&manual_text))?;
        let count = instruction.operands.len();
        let Some(&(mesh_name, _)) = shardings.first().filter(|_| shardings.len() == count) else {
            return Err(refuse(format!("has {} shardings for {count} operands", shardings.len())));
        };
        if shardings.iter().any(|sharding| sharding.0 != mesh_name) {
            return Err(refuse("uses more than one mesh".into()));
        }

        let meshes = unescaped_text(meshes(module).unwrap_or_default());
        let mesh_text =
            field(&meshes, mesh_name).ok_or_else(|| refuse(format!("uses @{mesh_name}, which the header lacks")))?;
        let (names, mesh): (Vec<_>, Vec<_>) =
            whole(mesh, mesh_text).ok_or_else(|| unreadable(mesh_text))?.into_iter().unzip();
        let devices = mesh.iter().fold(1, |count: usize, &size| count.saturating_mul(size));
        if !(1..=MAX_DEVICES).contains(&devices) {
            return Err(refuse(format!("uses a mesh of {devices} devices, where 1 to {MAX_DEVICES} are supported")));
        }
        let number = |axis: &&str| {
            let found = names.iter().position(|name| name == axis);
            found.ok_or_else(|| refuse(format!("uses the axis \"{axis}\", which @{mesh_name} lacks")))
        };
        let mut manual_axes = manual_names.iter().map(number).collect::<Result<Vec<_>, _>>()?;
        manual_axes.sort_unstable();
        manual_axes.dedup();
        let split = |axes: &Vec<&str>| axes.iter().filter(|axis| manual_names.contains(axis)).map(number).collect();
        let splits = shardings.iter().map(|(_, dims)| dims.iter().map(split).collect()).collect::<Result<_, _>>()?;
        Ok(Self { mesh, manual_axes, splits })
    }

    pub fn device_count(&self) -> usize {
        self.mesh.iter().product()
    }

    /// The number of positions along some axes.
    pub fn size(&self, axes: &[usize]) -> usize {
        axes.iter().fold(1, |size, &axis| size.saturating_mul(self.mesh[axis]))
    }

    /// Which of those positions a device has, counted in row-major order.
    pub fn position(&self, device: usize, axes: &[usize]) -> usize {
        let coordinate = |axis: usize| device / self.mesh[axis + 1..].iter().product::<usize>() % self.mesh[axis];
        axes.iter().fold(0, |position, &axis| position * self.mesh[axis] + coordinate(axis))
    }
}

fn whole<'a, T>(parser: fn(&'a str) -> IResult<&'a str, T>, text: &'a str) -> Option<T> {
    all_consuming(parser).parse(text).ok().map(|(_, value)| value)
}

fn comma(input: &str) -> IResult<&str, char> {
    terminated(char(','), multispace0).parse(input)
}

fn list<'a, T>(
    open: &'static str,
    item: impl Parser<&'a str, Output = T, Error = Error<'a>>,
    close: &'static str,
) -> impl Parser<&'a str, Output = Vec<T>, Error = Error<'a>> {
    delimited(tag(open), separated_list0(comma, item), tag(close))
}

fn axis(input: &str) -> IResult<&str, &str> {
    delimited(char('"'), take_till(|character| character == '"'), char('"')).parse(input)
}

/// `#sdy.mesh<["d"=4, "m"=2]>`
fn mesh(input: &str) -> IResult<&str, Vec<(&str, usize)>> {
    list("#sdy.mesh<[", separated_pair(axis, char('='), usize), "]>").parse(input)
}

/// `#sdy<manual_axes{"d", "m"}>`
fn manual_axes(input: &str) -> IResult<&str, Vec<&str>> {
    list("#sdy<manual_axes{", axis, "}>").parse(input)
}

/// The name of a mesh, and the axes of it that divide each axis of an array.
type Sharding<'a> = (&'a str, Vec<Vec<&'a str>>);

/// `#sdy.sharding_per_value<[<@mesh, [{"d", ?}p1, {}], replicated={"m"}>]>`, where only the axes in the list matter.
fn shardings(input: &str) -> IResult<&str, Vec<Sharding<'_>>> {
    let axes = list("{", alt((axis.map(Some), char('?').map(|_| None))), "}");
    let dimension = terminated(axes.map(|axes| axes.into_iter().flatten().collect()), opt((char('p'), usize)));
    let name = preceded(tag("<@"), take_till1(|character| character == ','));
    let end = (opt((comma, list("replicated={", axis, "}"))), char('>'));
    let sharding = terminated(separated_pair(name, comma, list("[", dimension, "]")), end);
    list("#sdy.sharding_per_value<[", sharding, "]>").parse(input)
}
