//! Writes the JavaScript side of a wasm module. It builds far sooner than `wasm-bindgen-cli`.

use anyhow::bail;
use wasm_bindgen_cli_support::Bindgen;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, folder] = &arguments[..] else { bail!("usage: tilewise-bindgen MODULE FOLDER") };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(module).out_name("core");
    bindgen.web(true)?.typescript(true).generate(folder)
}
