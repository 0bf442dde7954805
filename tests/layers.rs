//! A module imports only from those below it, so that no folders import each other.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::tests;

tests! {
    plain: [
        every_module_imports_only_from_lower_layers,
        boosting_imports_from_the_files_that_define_things,
        both_back_ends_have_a_file_for_each_step,
    ];
}

/// For a folder, its modules from the lowest layer up. Those of one layer are apart.
const LAYERS: [(&str, &[&str]); 3] = [
    (
        "src",
        &[
            "arithmetic text random vectors",
            "error",
            "progress threads",
            "host_memory file",
            "device",
            "primitives",
            "data",
            "boost hash cluster",
            "check explore",
            "internals wgpu_31",
            "bin lib",
        ],
    ),
    (
        "src/boost",
        &[
            "collective",
            "loss",
            "encoding",
            "model",
            "predict dataset",
            "job",
            "grow",
            "gpu native",
            "training",
            "mod",
        ],
    ),
    (
        "python/src",
        &[
            "errors batches",
            "process",
            "job",
            "device file",
            "table",
            "model hash cluster",
            "dataset umap",
            "training",
            "lib",
        ],
    ),
];

pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { sources(&path) } else { vec![path] };
    paths.flat_map(within).filter(|it| it.extension().is_some_and(|it| it == "rs")).collect()
}

/// Every path in a file's code that starts with `crate` or `super`, from the root of its crate.
fn paths(file: &Path) -> Vec<Vec<String>> {
    let text = fs::read_to_string(file).unwrap();
    let code = text.split("#[cfg(test)]").next().unwrap().lines().map(str::trim);
    let code: String = code.filter(|line| !line.starts_with("//")).collect::<Vec<_>>().join(" ");
    let parts = file.with_extension("");
    let parts = parts.iter().map(|it| it.to_str().unwrap().to_owned()).skip_while(|it| it != "src");
    let module: Vec<_> = parts.skip(1).filter(|it| it != "mod").collect();
    let mut found = Vec::new();
    for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if code[..at].ends_with("::") {
            continue;
        }
        let rest = &code[at..];
        let end = rest.find(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).unwrap();
        let group = rest[end..].strip_prefix('{').map_or("", |it| &it[..it.find('}').unwrap()]);
        for last in group.split(',').map(str::trim).filter(|it| group.is_empty() || !it.is_empty())
        {
            let mut path = module.clone();
            for part in rest[..end].split("::").chain(last.split("::")).filter(|it| !it.is_empty())
            {
                match part {
                    "crate" => path.clear(),
                    "super" => _ = path.pop(),
                    name => path.push(name.into()),
                }
            }
            found.push(path);
        }
    }
    found
}

/// For each name that the crate's root exports, the module that it comes from.
fn exports() -> HashMap<String, String> {
    let root = fs::read_to_string("src/lib.rs").unwrap();
    let lines = root.lines().filter_map(|line| line.strip_prefix("pub use ")?.split_once("::"));
    let of_line = |(module, names): (&str, &str)| {
        let names = names.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty());
        Vec::from_iter(names.map(|name| (name.into(), module.into())))
    };
    lines.flat_map(of_line).collect()
}

fn every_module_imports_only_from_lower_layers() {
    let (exports, mut checked) = (exports(), 0);
    for (folder, layers) in LAYERS {
        let layer_of =
            |module: &str| layers.iter().position(|it| it.split(' ').any(|it| it == module));
        let above: Vec<_> = folder.split('/').skip_while(|&it| it != "src").skip(1).collect();
        for file in sources(folder.as_ref()).iter().filter(|it| !it.starts_with("src/bin")) {
            let own = Path::new(file.strip_prefix(folder).unwrap().iter().next().unwrap());
            let own = own.file_stem().unwrap().to_str().unwrap();
            let layer = layer_of(own).unwrap_or_else(|| panic!("{own} of {folder} has no layer"));
            for path in paths(file)
                .iter()
                .filter(|it| it.len() > above.len() && it[..above.len()] == above[..])
            {
                let name = &path[above.len()];
                let other = exports.get(name).filter(|_| folder == "src").unwrap_or(name);
                let is_lower = layer_of(other).is_some_and(|it| it < layer);
                assert!(other == own || is_lower, "{} imports {}", file.display(), path.join("::"));
                checked += 1;
            }
        }
    }
    assert!(checked > 1000, "{checked}");
}

fn boosting_imports_from_the_files_that_define_things() {
    let exports = exports();
    for file in
        sources("src/boost".as_ref()).iter().filter(|it| *it != Path::new("src/boost/mod.rs"))
    {
        let text = fs::read_to_string(file).unwrap();
        // A macro is exported by naming it so.
        let is_export =
            |line: &&str| line.starts_with("pub") && line.contains(" use ") && line.contains("::");
        assert_eq!(text.lines().find(is_export), None, "{}", file.display());
        let from_root =
            paths(file).into_iter().find(|it| exports.get(&it[0]).is_some_and(|it| it == "boost"));
        assert_eq!(from_root, None, "{}", file.display());
    }
}

fn both_back_ends_have_a_file_for_each_step() {
    let seam = fs::read_to_string("src/boost/grow/backend.rs").unwrap();
    let steps: Vec<_> =
        seam.lines().filter_map(|it| it.strip_prefix("/// `")?.split_once(".rs`")).collect();
    assert_eq!(steps.len(), 7);
    for ((step, _), back_end) in steps.iter().flat_map(|it| [(it, "gpu"), (it, "native")]) {
        let text = fs::read_to_string(format!("src/boost/{back_end}/{step}.rs")).unwrap();
        assert!(
            text.lines()
                .any(|it| it.starts_with("impl") && it.contains(" for ") && it.contains("Backend")),
            "{back_end}/{step}"
        );
    }
}
