//! The text form of a function. Each value is listed before the first statement that needs it.

use super::{Address, Callee, Expr, Function, Statement, Value, Values};
use cranelift_entity::EntitySet;
use std::fmt::{self, Display, Formatter};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(ToString::to_string).collect();
        writeln!(f, "function({})", parameters.join(", "))?;
        Printer { f, values: &self.values, listed: EntitySet::new(), indent: 0 }.block(&self.body, &[], "")
    }
}

impl Display for Callee {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(kernel) | Self::Outlined(kernel) => kernel.fmt(f),
            Self::Runtime(symbol) => symbol.name().fmt(f),
        }
    }
}

struct Printer<'a, 'f> {
    f: &'a mut Formatter<'f>,
    values: &'a Values,
    listed: EntitySet<Value>,
    indent: usize,
}

impl Printer<'_, '_> {
    fn line(&mut self, text: fmt::Arguments<'_>) -> fmt::Result {
        writeln!(self.f, "{:1$}{text}", "", 2 * self.indent)
    }

    fn name(&self, value: Value) -> String {
        match (self.values.expr(value), self.values.ty(value)) {
            (&Expr::Constant(bits), ty) => ty.format(bits),
            (&Expr::Lane(var, _), _) if self.values.lanes(var).len() == 1 => var.to_string(),
            (Expr::Lane(var, lane), _) => format!("{var}.{lane}"),
            (Expr::KernelAddress(kernel), _) => kernel.to_string(),
            (Expr::Load { .. } | Expr::Apply(..), _) => value.to_string(),
        }
    }

    fn joined(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn address(&self, address: Address) -> String {
        format!("[{}{:+}]", self.name(address.pointer), address.displacement)
    }

    /// Lists what the values need, and returns their names.
    fn names(&mut self, roots: &[Value]) -> Result<String, fmt::Error> {
        let (mut pending, mut fresh) = (roots.to_vec(), Vec::new());
        while let Some(value) = pending.pop() {
            if self.listed.insert(value) {
                fresh.push(value);
                pending.extend(self.values.operands(value));
            }
        }
        fresh.sort();
        for value in fresh {
            let definition = match self.values.expr(value) {
                Expr::Load { address, cell, .. } => format!("load {cell:?} {}", self.address(*address)),
                Expr::Apply(primitive, operands) => format!("{primitive:?} {}", self.joined(operands)),
                Expr::Constant(_) | Expr::Lane(..) | Expr::KernelAddress(_) => continue,
            };
            let ty = self.values.ty(value);
            self.line(format_args!("{value}: {ty:?} = {definition}"))?;
        }
        Ok(self.joined(roots))
    }

    fn block(&mut self, body: &[Statement], results: &[Value], keyword: &str) -> fmt::Result {
        self.indent += 1;
        body.iter().try_for_each(|statement| self.statement(statement))?;
        if !results.is_empty() {
            let results = self.names(results)?;
            self.line(format_args!("{keyword} {results}"))?;
        }
        self.indent -= 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> fmt::Result {
        match statement {
            Statement::Fence => self.line(format_args!("fence")),
            Statement::Let { var, lanes } => {
                let lanes = self.names(lanes)?;
                self.line(format_args!("let {var} = {lanes}"))
            }
            Statement::Store { cell, addresses, lanes } => {
                self.names(&addresses.iter().map(|address| address.pointer).collect::<Vec<_>>())?;
                let lanes = self.names(lanes)?;
                let addresses: String = addresses.iter().map(|&address| self.address(address)).collect();
                self.line(format_args!("store {cell:?} {addresses} = {lanes}"))
            }
            Statement::Loop { carries, enter, body, repeat } => {
                let mut state = Vec::new();
                for carry in carries {
                    state.push(format!("{} = {} -> {}", carry.current, self.names(&carry.initial)?, carry.last));
                }
                let enter = self.names(&[*enter])?;
                self.line(format_args!("loop if {enter} with {}", state.join("; ")))?;
                let next: Vec<_> = [*repeat].into_iter().chain(carries.iter().flat_map(|c| c.next.clone())).collect();
                self.block(body, &next, "repeat if")
            }
            Statement::Switch { selector, arms, results } => {
                let selector = self.names(&[*selector])?;
                let results: String = results.iter().map(|var| format!(" {var}")).collect();
                self.line(format_args!("switch {selector} ->{results}"))?;
                arms.iter().enumerate().try_for_each(|(number, arm)| {
                    self.line(format_args!("case {number}"))?;
                    self.block(&arm.body, &arm.results.iter().flatten().copied().collect::<Vec<_>>(), "yield")
                })
            }
            Statement::Call { callee, arguments, result } => {
                let arguments = self.names(arguments)?;
                let result = result.map(|var| format!("let {var} = ")).unwrap_or_default();
                self.line(format_args!("{result}{callee}({arguments})"))
            }
            Statement::FailIf(condition) => {
                let condition = self.names(&[*condition])?;
                self.line(format_args!("fail if {condition}"))
            }
        }
    }
}
