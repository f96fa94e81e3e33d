//! Holds the source to the shape that docs/architecture.md describes.
#![cfg(test)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// A module's path from the crate's root, such as `["metrics", "eval", "rows"]`.
type Module = Vec<String>;

/// The code of each module, without its tests and comments.
fn modules() -> BTreeMap<Module, String> {
    let mut modules = BTreeMap::new();
    add_folder(Path::new("src"), &[], &mut modules);
    modules
}

fn add_folder(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if name.ends_with("tests") || name == "testing" {
            continue;
        }
        let module = if name == "mod" || name == "main" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            add_folder(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
            modules.insert(module, Vec::from_iter(lines).join("\n"));
        }
    }
}

/// Every path with a `::` in some code. `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths_in(code: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    // For each open brace, the path that led to it.
    let mut prefixes: Vec<Module> = Vec::new();
    // An alias becomes a last part of its path, where it names no module.
    let code = code.replace(" as ", "::");
    for piece in code.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_' && c != ':') {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
        let mut path = prefixes.last().cloned().unwrap_or_default();
        let is_path = !word.is_empty() && (word.contains("::") || !path.is_empty());
        path.extend(word.split("::").filter(|name| !name.is_empty()).map(str::to_owned));
        if piece.ends_with("::{") {
            prefixes.push(path);
            continue;
        }
        paths.extend(is_path.then_some(path));
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

/// The innermost module on a path that `user` wrote, if the path is one of this crate's.
fn resolve(modules: &BTreeMap<Module, String>, user: &Module, path: &[String]) -> Module {
    let mut module = user.clone();
    for name in path {
        match name.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if modules.contains_key(&[&module[..], std::slice::from_ref(name)].concat()) => module.push(name.clone()),
            _ => break,
        }
    }
    module
}

fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    let of = |user: &Module, code: &str| {
        paths_in(code).iter().map(|path| resolve(&modules, user, path)).filter(|used| used != user).collect()
    };
    modules.iter().map(|(user, code)| (user.clone(), of(user, code))).collect()
}

#[test]
fn paths_are_found_in_nested_imports_and_in_expressions() {
    let found = paths_in("use crate::{a::{self, B}, c};\nfn f() { let x = super::d::e(y); }");
    let found = Vec::from_iter(found.iter().map(|path| path.join("::")));
    assert_eq!(found, ["crate::a::self", "crate::a::B", "crate::c", "super::d::e"]);
}

#[test]
fn each_folder_uses_only_those_above_it_in_the_table_of_the_docs() {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with("The folders")).unwrap();
    let order = Vec::from_iter(section.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()));
    let place = |module: &Module| {
        order.iter().position(|name| *name == module[0]).unwrap_or_else(|| panic!("{} is not in the table", module[0]))
    };
    let mut wrong = Vec::new();
    for (user, all_used) in imports().iter().filter(|(user, _)| !user.is_empty()) {
        for used in all_used.iter().filter(|used| !used.is_empty() && place(used) > place(user)) {
            wrong.push(format!("{} uses {}", user.join("::"), used.join("::")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_file_imports_itself_through_others() {
    let imports = imports();
    let mut circles = BTreeSet::new();
    for start in imports.keys() {
        // Breadth first, so that the circle which is shown is a shortest one.
        let mut ways = vec![vec![start]];
        let mut seen = BTreeSet::new();
        while !ways.is_empty() {
            let way = ways.remove(0);
            let next = &imports[*way.last().unwrap()];
            if next.contains(start) {
                let mut names = Vec::from_iter(way.iter().map(|module| module.join("::")));
                let first = (0..names.len()).min_by_key(|&index| &names[index]).unwrap();
                names.rotate_left(first);
                circles.insert(names.join(" -> "));
                break;
            }
            ways.extend(next.iter().filter(|&module| seen.insert(module)).map(|module| [&way[..], &[module]].concat()));
        }
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_types_methods_are_in_the_file_of_the_type() {
    let mut astray = Vec::new();
    for (module, code) in modules() {
        let inherent = code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for "));
        for line in inherent {
            let words = Vec::from_iter(line.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1));
            let is_defined =
                |name: &&str| ["struct", "enum"].iter().any(|sort| code.contains(&format!("{sort} {name}")));
            if !words.iter().any(is_defined) {
                astray.push(format!("{}: {line}", module.join("::")));
            }
        }
    }
    assert!(astray.is_empty(), "{astray:#?}");
}
