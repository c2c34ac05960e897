//! The DOT language. Text enters a drawing only through [`Label`], which escapes and shortens it.

use indexmap::IndexSet;
use std::fmt::{self, Display, Write};

/// The most characters in a line of a label.
const MAX_LINE: usize = 100;

/// Pale enough for black text. Further groups take them again.
const COLOURS: [&str; 10] =
    ["#b3d4f0", "#fdd0a2", "#c2e5b8", "#f7c0c0", "#d9ccee", "#fff3b0", "#b8e6e0", "#f5cce6", "#e0cdb8", "#d9d9d9"];

/// Lines of plain text, ready to stand between quotes.
#[derive(Default)]
pub(super) struct Label(String);

impl Label {
    pub fn new(text: impl Display) -> Self {
        Self::default().line(text)
    }

    /// Adds a line, unless it is empty. Formatting stops at the limit, so a huge text costs no more than a short one.
    pub fn line(mut self, text: impl Display) -> Self {
        let mut line = Escaper { escaped: String::new(), room: MAX_LINE };
        if write!(line, "{text}").is_err() {
            line.escaped.push_str("...");
        }
        if !self.0.is_empty() && !line.escaped.is_empty() {
            self.0.push_str("\\n");
        }
        self.0.push_str(&line.escaped);
        self
    }

    pub fn lines(self, texts: impl IntoIterator<Item: Display>) -> Self {
        texts.into_iter().fold(self, Self::line)
    }
}

struct Escaper {
    escaped: String,
    room: usize,
}

impl Write for Escaper {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            match character {
                '"' | '\\' => self.escaped.extend(['\\', character]),
                // Graphviz decodes entities even in plain labels. Brackets and bars are special only in records.
                '&' => self.escaped.push_str("&amp;"),
                _ if character.is_control() => write!(self.escaped, "\\{}", character.escape_default())?,
                _ => self.escaped.push(character),
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Node(usize);

#[derive(Clone, Copy)]
pub(super) struct Cluster(usize);

/// What a node is to the cluster that holds it.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Input,
    Work,
    Result,
}

#[derive(Clone, Copy)]
pub(super) enum Link {
    Data,
    /// Order without data.
    Order,
    /// Data for the next iteration.
    Back,
    /// To a whole cluster, by way of one of its nodes.
    Call(Cluster),
}

/// A directed graph that is being written.
#[derive(Default)]
pub(super) struct Drawing {
    body: String,
    /// They come last, because an edge inside a cluster pulls both of its ends in.
    edges: String,
    /// Each has a colour, and an entry in the legend.
    groups: IndexSet<String>,
    node_count: usize,
    cluster_count: usize,
}

impl Drawing {
    /// Nodes of one `group` have one colour, which the legend explains.
    pub fn node(&mut self, label: &Label, role: Role, group: Option<&str>) -> Node {
        let outline = match role {
            Role::Input => ", style=\"filled,rounded\"",
            Role::Work => "",
            Role::Result => ", penwidth=2.5",
        };
        let colour = group.map(|group| COLOURS[self.groups.insert_full(group.to_owned()).0 % COLOURS.len()]);
        let fill = colour.map(|colour| format!(", fillcolor=\"{colour}\"")).unwrap_or_default();
        self.node_count += 1;
        self.body += &format!("  n{} [label=\"{}\"{outline}{fill}];\n", self.node_count, label.0);
        Node(self.node_count)
    }

    pub fn edge(&mut self, from: Node, to: Node, link: Link, label: &Label) {
        let style = match link {
            Link::Data => None,
            Link::Order => Some("style=dotted".to_owned()),
            Link::Back => Some("style=dashed, constraint=false".to_owned()),
            Link::Call(cluster) => Some(format!("style=dashed, lhead=cluster_{}", cluster.0)),
        };
        let label = (!label.0.is_empty()).then(|| format!("label=\"{}\"", label.0));
        let attributes = Vec::from_iter(label.into_iter().chain(style)).join(", ");
        let attributes = if attributes.is_empty() { attributes } else { format!(" [{attributes}]") };
        self.edges += &format!("  n{} -> n{}{attributes};\n", from.0, to.0);
    }

    /// The nodes until the matching [`Drawing::close`] go in a frame.
    pub fn open(&mut self, label: &Label) -> Cluster {
        self.cluster_count += 1;
        self.body += &format!("subgraph cluster_{} {{\n  label=\"{}\";\n", self.cluster_count, label.0);
        Cluster(self.cluster_count)
    }

    pub fn close(&mut self) {
        self.body += "}\n";
    }

    pub fn finish(mut self, title: &str) -> String {
        if !self.groups.is_empty() {
            self.open(&Label::new("legend"));
            for group in self.groups.clone() {
                self.node(&Label::new(&group), Role::Work, Some(&group));
            }
            self.close();
        }
        let Self { body, edges, .. } = self;
        format!(
            "digraph \"{}\" {{\n\
             graph [compound=true, fontname=Helvetica, fontsize=12, labeljust=l, color=gray50];\n\
             node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, fontsize=10];\n\
             edge [fontname=Helvetica, fontsize=9];\n\
             {body}{edges}}}\n",
            Label::new(title).0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_its_label_or_name_an_entity() {
        let label = Label::new("\"]; \\N &lt; <b>|{é}\n\0").line("").line("\\");
        assert_eq!(label.0, r#"\"]; \\N &amp;lt; <b>|{é}\\n\\u{0}\n\\"#);
    }

    #[test]
    fn a_long_line_is_cut_between_escapes() {
        assert_eq!(Label::new("\\".repeat(MAX_LINE + 1)).0, "\\\\".repeat(MAX_LINE) + "...");
    }
}
