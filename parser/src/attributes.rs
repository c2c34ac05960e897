//! The `, name=value` pairs after an instruction, a computation or the module's name.
//!
//! The pairs are first cut out of the text. Their owner then asks for those that it understands, and what is left must
//! be an annotation that XLA allows there.

use crate::computation::inline_computation;
use crate::error::{Outcome, Parsed, Quoted, expected, invalid, nearest, suggestion, unsupported};
use crate::groups::groups;
use crate::limits::Depth;
use crate::module::ModuleBuilder;
use crate::shape::shape;
use crate::token::{after, boolean, bracketed, list, name, skip_space, split_while, string, symbol, word};
use crate::values::{dims, one_axis};
use hlojit_ir::{Annotation, ComputationId, Dims};
use nom::combinator::recognize;
use nom::sequence::terminated;
use nom::{Offset, Parser};
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    name: &'a str,
    value: &'a str,
}

pub type Pairs<'a> = SmallVec<[Pair<'a>; 4]>;

pub fn pairs(mut input: &str) -> Parsed<'_, Pairs<'_>> {
    let mut pairs = Pairs::new();
    while let Some(rest) = after(input, ",") {
        let (rest, name) = terminated(word("the name of an attribute"), symbol("=")).parse(rest)?;
        let rest = skip_space(rest);
        let (rest, value) = match name {
            // These two may have spaces outside brackets.
            "replica_groups" => recognize(groups).parse(rest),
            "literal" => recognize((shape, any_value)).parse(rest),
            _ => any_value(rest),
        }?;
        pairs.push(Pair { name, value });
        input = rest;
    }
    Ok((input, pairs))
}

/// The text up to the next space, comma or comment outside brackets and strings.
pub fn any_value(input: &str) -> Parsed<'_, &str> {
    let start = skip_space(input);
    let mut rest = start;
    loop {
        (rest, _) = split_while(rest, |byte| byte.is_ascii_graphic() && !b"{}[]()\"',/".contains(&byte));
        (rest, _) = match rest.as_bytes().first() {
            Some(b'{') => bracketed(rest, b'{', b'}')?,
            Some(b'[') => bracketed(rest, b'[', b']')?,
            Some(b'(') => bracketed(rest, b'(', b')')?,
            Some(b'"' | b'\'') => string(rest)?,
            _ if rest.len() == start.len() => return Err(expected(start, "the attribute's value")),
            _ => return Ok((rest, &start[..start.offset(rest)])),
        };
    }
}

/// The pairs of one owner that have not been asked for yet.
pub struct Attributes<'a, 'm> {
    module: &'m mut ModuleBuilder<'a>,
    /// The word in the text that the pairs belong to, such as an opcode.
    owner: &'a str,
    depth: Depth,
    pairs: Pairs<'a>,
    asked: SmallVec<[&'static str; 8]>,
    allowed: SmallVec<[&'static [&'static str]; 4]>,
}

impl<'a, 'm> Attributes<'a, 'm> {
    pub fn new(module: &'m mut ModuleBuilder<'a>, owner: &'a str, depth: Depth, pairs: Pairs<'a>) -> Self {
        Self { module, owner, depth, pairs, asked: SmallVec::new(), allowed: SmallVec::new() }
    }

    pub fn owner(&self) -> &'a str {
        self.owner
    }

    /// Lets the named attributes through as annotations.
    pub fn allow(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.allowed.push(names);
        self
    }

    /// The value of an attribute, as written.
    pub fn text(&mut self, name: &'static str) -> Option<&'a str> {
        self.asked.push(name);
        let index = self.pairs.iter().position(|pair| pair.name == name)?;
        Some(self.pairs.remove(index).value)
    }

    pub fn optional<T>(
        &mut self,
        name: &'static str,
        value: impl FnOnce(&'a str) -> Parsed<'a, T>,
    ) -> Outcome<'a, Option<T>> {
        self.text(name).map(|text| whole(value(text))).transpose()
    }

    pub fn required<T>(&mut self, name: &'static str, value: impl FnOnce(&'a str) -> Parsed<'a, T>) -> Outcome<'a, T> {
        whole(value(self.required_text(name)?))
    }

    /// A boolean that is false unless given.
    pub fn flag(&mut self, name: &'static str) -> Outcome<'a, bool> {
        Ok(self.optional(name, boolean)?.unwrap_or(false))
    }

    /// A list of axes that is empty unless given.
    pub fn axes(&mut self, name: &'static str) -> Outcome<'a, Dims> {
        Ok(self.optional(name, dims)?.unwrap_or_default())
    }

    /// The one axis in `dimensions`.
    pub fn axis(&mut self) -> Outcome<'a, usize> {
        self.required("dimensions", one_axis)
    }

    /// Refuses an attribute of XLA's that would change the result in a way that `Op` cannot express.
    pub fn refuse(&mut self, name: &'static str) -> Outcome<'a, ()> {
        match self.text(name) {
            None | Some("false") => Ok(()),
            Some(value) => Err(unsupported(value, format!("the attribute `{name}` is not supported"))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.pairs.iter().any(|pair| pair.name == name)
    }

    pub fn computation(&mut self, name: &'static str) -> Outcome<'a, ComputationId> {
        let text = self.required_text(name)?;
        whole(self.callee(text))
    }

    pub fn computations(&mut self, name: &'static str) -> Outcome<'a, Vec<ComputationId>> {
        let text = self.required_text(name)?;
        whole(list("{", |input| self.callee(input), "}")(text))
    }

    pub fn replica_groups(&mut self) -> Outcome<'a, Vec<Vec<usize>>> {
        match self.text("replica_groups") {
            Some(text) => whole(groups(text))?.expand(text, &mut self.module.expansion),
            None => Ok(Vec::new()),
        }
    }

    /// Keeps the remaining pairs as annotations, and refuses any that is unknown or repeated.
    pub fn finish(&self) -> Outcome<'a, Vec<Annotation>> {
        let mut annotations: Vec<Annotation> = Vec::with_capacity(self.pairs.len());
        for &Pair { name, value } in &self.pairs {
            if self.asked.contains(&name) || annotations.iter().any(|earlier| &*earlier.name == name) {
                return Err(invalid(name, format!("the attribute {} is given twice", Quoted(name))));
            }
            let allowed = || self.allowed.iter().copied().flatten();
            if !allowed().any(|&known| known == name) {
                let hint = suggestion(name, self.asked.iter().chain(allowed()).copied());
                return Err(invalid(name, format!("{} has no attribute {}{hint}", Quoted(self.owner), Quoted(name))));
            }
            annotations.push(Annotation { name: name.into(), value: value.into() });
        }
        Ok(annotations)
    }

    fn required_text(&mut self, name: &'static str) -> Outcome<'a, &'a str> {
        self.text(name).ok_or_else(|| {
            let missing = format!("{} needs the attribute `{name}`", Quoted(self.owner));
            match nearest(name, self.pairs.iter().map(|pair| pair.name)) {
                Some(near) => invalid(near, format!("{missing}, found {}", Quoted(near))),
                None => invalid(self.owner, missing),
            }
        })
    }

    /// The name of a computation, or its body written in place.
    fn callee(&mut self, input: &'a str) -> Parsed<'a, ComputationId> {
        if after(input, "{").is_some() {
            return inline_computation(skip_space(input), self.module, self.depth.inside(input)?);
        }
        let (rest, name) = name("the name of a computation")(input)?;
        Ok((rest, self.module.names.find(name)?))
    }
}

/// The result of a parser that must read all of a value.
fn whole<T>(parsed: Parsed<'_, T>) -> Outcome<'_, T> {
    match parsed? {
        ("", value) => Ok(value),
        (rest, _) => Err(expected(rest, "the end of the attribute")),
    }
}
