//! A folder to run the program in, and the files to give it.

use rawzip::{ZipArchive, ZipArchiveWriter};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::{fs, thread};
use tempfile::TempDir;

/// The flags that choose the interpreter and the compiler.
pub const ENGINES: [&str; 2] = ["--interpret", ""];

/// A temporary working directory.
pub struct Folder(TempDir);

/// How a process ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    /// A folder that holds `m.hlo`.
    pub fn with_module(text: impl AsRef<[u8]>) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("m.hlo", text);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hlojit"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn hlojit(&self, arguments: &str) -> Outcome {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a script in which `$0` is the program.
    #[cfg(target_os = "linux")]
    pub fn shell(&self, script: &str) -> Outcome {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_hlojit")]).current_dir(self.0.path());
        command.output().unwrap().into()
    }

    pub fn hlojit_with_stdin(&self, arguments: &str, text: &str) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(text.as_bytes()).unwrap());
            child.wait_with_output().unwrap().into()
        })
    }

    /// The `.npy` files in an uncompressed archive, which must be named as `np.savez` names them.
    pub fn read_npz(&self, name: &str) -> Vec<Npy> {
        let archive = ZipArchive::from_slice(self.read(name)).unwrap();
        let mut records = archive.entries();
        let mut arrays = Vec::new();
        while let Some(record) = records.next_entry().unwrap() {
            assert_eq!(record.file_path().as_bytes(), format!("arr_{}.npy", arrays.len()).as_bytes());
            arrays.push(Npy::parse(archive.get_entry(record.wayfinder()).unwrap().data()));
        }
        arrays
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:?}");
        self
    }

    /// Expects status 1, nothing on standard output, and each of `mentions` on standard error.
    #[track_caller]
    pub fn fails(self, mentions: &[&str]) -> Self {
        assert_eq!((self.status, self.stdout.as_str()), (Some(1), ""), "{self:?}");
        for mention in mentions {
            assert!(self.stderr.contains(mention), "no {mention:?} in {:?}", self.stderr);
        }
        self
    }
}

/// A module that returns its parameters, which have these shapes and the names `p0`, `p1` and so on.
pub fn identity(shapes: &[&str]) -> String {
    let declare = |(number, shape)| format!("  p{number} = {shape} parameter({number})\n");
    let parameters: String = shapes.iter().enumerate().map(declare).collect();
    let names: Vec<_> = (0..shapes.len()).map(|number| format!("p{number}")).collect();
    format!(
        "HloModule m\nENTRY main {{\n{parameters}  ROOT all = ({}) tuple({})\n}}\n",
        shapes.join(", "),
        names.join(", ")
    )
}

/// The header's dictionary and the data of a `.npy` file.
#[derive(Clone, Debug, PartialEq)]
pub struct Npy {
    pub dictionary: String,
    pub data: Vec<u8>,
}

impl Npy {
    /// An array in C order, as the program writes it.
    pub fn new<const N: usize>(descriptor: &str, dims: &[usize], elements: impl IntoIterator<Item = [u8; N]>) -> Self {
        let sizes = dims.iter().map(|size| format!("{size},")).collect::<Vec<_>>().join(" ");
        let dictionary = format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': ({sizes})}}");
        Self { dictionary, data: elements.into_iter().flatten().collect() }
    }

    pub fn f32(dims: &[usize], elements: &[f32]) -> Self {
        Self::new("<f4", dims, elements.iter().map(|element| element.to_le_bytes()))
    }

    pub fn i64(dims: &[usize], elements: &[i64]) -> Self {
        Self::new("<i8", dims, elements.iter().map(|element| element.to_le_bytes()))
    }

    pub fn parse(file: &[u8]) -> Self {
        assert_eq!(&file[..8], b"\x93NUMPY\x01\x00");
        let data_start = 10 + usize::from(u16::from_le_bytes([file[8], file[9]]));
        assert_eq!((data_start % 64, file[data_start - 1]), (0, b'\n'));
        Self {
            dictionary: str::from_utf8(&file[10..data_start]).unwrap().trim().to_owned(),
            data: file[data_start..].to_vec(),
        }
    }

    pub fn file(&self) -> Vec<u8> {
        self.file_of_version(1)
    }

    pub fn file_of_version(&self, major: u8) -> Vec<u8> {
        let length = (self.dictionary.len() as u32).to_le_bytes();
        let length = if major == 1 { &length[..2] } else { &length[..] };
        [b"\x93NUMPY", &[major, 0][..], length, self.dictionary.as_bytes(), &self.data].concat()
    }
}

/// An uncompressed `.npz` file.
pub fn npz(entries: &[(&str, &Npy)]) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, array) in entries {
        let name = format!("{name}.npy");
        let (mut entry, config) = archive.new_file(name.as_str()).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(&array.file()).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}
