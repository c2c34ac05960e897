//! Within the compiler and within the runtime, the top-level modules import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// For each module, the first names of its paths from the crate's root.
type Imports = BTreeMap<String, BTreeSet<String>>;

/// The code of a file, or of all those in a folder, without comments. Tests may import what they like.
fn code_of(path: &Path) -> String {
    if path.file_stem().is_some_and(|stem| stem == "tests") {
        return String::new();
    }
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code_of(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return String::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    product.lines().flat_map(|line| [line.split("//").next().unwrap_or_default(), "\n"]).collect()
}

fn first_name(path: &str) -> String {
    path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
}

/// The first name of a path, or that of each path in a group such as `{a::{b, c}, d}`.
fn first_names(paths: &str) -> Vec<String> {
    let mut names = vec![first_name(paths)];
    let mut depth = 0;
    for (at, c) in paths.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match depth {
            ..=0 => break,
            1 if c == '{' || c == ',' => names.push(first_name(&paths[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn imports(folder: &str) -> Imports {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join("src");
    let root = code_of(&source.join("lib.rs"));
    // A name that the root exports stands for the module that it comes from.
    let exporter = |name: String| {
        let exports = root.split(';').filter_map(|statement| Some(statement.split_once("pub use ")?.1));
        let mut exports = exports.filter(|path| path.split(['{', '}', ',', ':']).any(|part| part.trim() == name));
        exports.next().map_or(name.clone(), first_name)
    };
    let mut imports = Imports::new();
    for path in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let code = code_of(&path);
        let used = code.split("crate::").skip(1).flat_map(first_names).map(exporter).filter(|name| *name != module);
        let used = Vec::from_iter(used);
        imports.entry(module).or_default().extend(used);
    }
    imports
}

/// What remains when every module that imports no other, or that no other imports, is taken away again and again.
fn cycles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.values_mut().for_each(|used| used.retain(|name| before.contains_key(name)));
        imports.retain(|module, used| !used.is_empty() && before.values().any(|used| used.contains(module)));
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn the_compiler_has_no_cycle() {
    let imports = imports("compiler");
    assert!(imports["pipeline"].contains("rewrite"), "imports are not found");
    assert_eq!(cycles(imports), Imports::new());
}

#[test]
fn the_runtime_has_no_cycle() {
    assert_eq!(cycles(imports("runtime")), Imports::new());
}

#[test]
fn a_cycle_is_found() {
    let modules = [("a", "b::B"), ("b", "{c::{a, C}, d}"), ("c", "b::B"), ("d", "e::E")];
    let imports = modules.map(|(module, paths)| (module.to_owned(), BTreeSet::from_iter(first_names(paths))));
    assert_eq!(Vec::from_iter(cycles(imports.into()).into_keys()), ["b", "c"]);
}
