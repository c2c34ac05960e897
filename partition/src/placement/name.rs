//! Names of devices, whole or in part.

use std::fmt;
use std::str::FromStr;

/// `/job:worker/replica:0/task:1/device:CPU:0`, where any part may be left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DeviceName {
    pub job: Option<String>,
    pub replica: Option<usize>,
    pub task: Option<usize>,
    /// The type, in capitals.
    pub kind: Option<String>,
    pub number: Option<usize>,
}

impl DeviceName {
    /// The name with the parts of both, unless they disagree on one.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        fn either<T: Clone + PartialEq>(a: &Option<T>, b: &Option<T>) -> Option<Option<T>> {
            (a.is_none() || b.is_none() || a == b).then(|| a.clone().or_else(|| b.clone()))
        }
        Some(Self {
            job: either(&self.job, &other.job)?,
            replica: either(&self.replica, &other.replica)?,
            task: either(&self.task, &other.task)?,
            kind: either(&self.kind, &other.kind)?,
            number: either(&self.number, &other.number)?,
        })
    }

    /// Whether the full name `device` has every part that this one has.
    pub fn matches(&self, device: &Self) -> bool {
        fn allows<T: PartialEq>(wanted: &Option<T>, found: &Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        allows(&self.number, &device.number)
            && allows(&self.task, &device.task)
            && allows(&self.replica, &device.replica)
            && allows(&self.kind, &device.kind)
            && allows(&self.job, &device.job)
    }

    /// Ever vaguer names: any device of its task, of its job, of its type, and any at all.
    pub fn fallbacks(&self) -> impl Iterator<Item = Self> + use<> {
        let any = Self::default;
        let same_task = Self { kind: None, number: None, ..self.clone() };
        let vaguer = [same_task, Self { job: self.job.clone(), ..any() }, Self { kind: self.kind.clone(), ..any() }];
        vaguer.into_iter().filter(move |name| *name != any()).chain([any()])
    }
}

/// Says what is wrong with the text.
impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.strip_prefix('/').ok_or("a device's name starts with `/`, as in /cpu:0")?;
        let mut name = Self::default();
        for part in parts.split('/') {
            let mut new = Self::default();
            match Vec::from_iter(part.split(':'))[..] {
                ["job", job] => new.job = word(job)?,
                ["replica", replica] => new.replica = number(replica)?,
                ["task", task] => new.task = number(task)?,
                ["device", kind] => new.kind = word(kind)?,
                ["device", kind, id] | [kind, id] => (new.kind, new.number) = (word(kind)?, number(id)?),
                _ => return Err(format!("`{part}` is not job:NAME, replica:N, task:N, device:TYPE:N or TYPE:N")),
            }
            new.kind = new.kind.map(|kind| kind.to_uppercase());
            name = name.merged(&new).ok_or_else(|| format!("`{part}` contradicts an earlier part"))?;
        }
        Ok(name)
    }
}

fn word(text: &str) -> Result<Option<String>, String> {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '-');
    match text {
        "*" => Ok(None),
        _ if text.starts_with(char::is_alphabetic) && text.chars().all(is_plain) => Ok(Some(text.into())),
        _ => Err(format!("`{text}` is not a name")),
    }
}

fn number(text: &str) -> Result<Option<usize>, String> {
    if text == "*" { Ok(None) } else { text.parse().map(Some).map_err(|_| format!("`{text}` is not a number")) }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.iter().try_for_each(|job| write!(f, "/job:{job}"))?;
        self.replica.iter().try_for_each(|replica| write!(f, "/replica:{replica}"))?;
        self.task.iter().try_for_each(|task| write!(f, "/task:{task}"))?;
        match (&self.kind, self.number) {
            (None, None) => Ok(()),
            (Some(kind), None) => write!(f, "/device:{kind}"),
            (kind, Some(number)) => write!(f, "/device:{}:{number}", kind.as_deref().unwrap_or("*")),
        }
    }
}
