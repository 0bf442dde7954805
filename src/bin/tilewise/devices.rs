//! `tilewise devices`

use std::io::{self, Write};

use serde_json::json;
use tilewise::device::{AdapterKind, Inventory};

use crate::Common;
use crate::console::Console;

fn kind_name(kind: AdapterKind) -> &'static str {
    match kind {
        AdapterKind::Discrete => "discrete",
        AdapterKind::Integrated => "integrated",
        AdapterKind::Software => "software",
        _ => "other",
    }
}

pub fn run(common: &Common, console: &Console) -> anyhow::Result<()> {
    let Inventory { adapters, mut problems, .. } = Inventory::take();
    let device = common.open_device();
    for problem in device.iter().flat_map(|it| it.passed_over()) {
        if !problems.contains(problem) {
            problems.push(problem.clone());
        }
    }
    if common.json {
        let adapters = adapters.iter().map(|adapter| {
            let (name, api, driver) = (adapter.name(), adapter.api(), adapter.driver());
            json!({"name": name, "api": api, "driver": driver, "kind": kind_name(adapter.kind())})
        });
        let problems = problems
            .iter()
            .map(|problem| json!({"problem": problem.to_string(), "fix": problem.fix()}));
        let fields = json!({"adapters": adapters.collect::<Vec<_>>(), "problems": problems.collect::<Vec<_>>()});
        return Ok(console.finish(&device?, "", fields)?);
    }
    let mut out = io::stdout().lock();
    for adapter in &adapters {
        writeln!(out, "{adapter}: {}, driver {}", kind_name(adapter.kind()), adapter.driver())?;
    }
    if adapters.is_empty() {
        writeln!(out, "No GPU adapter was found.")?;
    }
    for problem in &problems {
        writeln!(out, "{problem}\n  help: {}", problem.fix())?;
    }
    Ok(writeln!(out, "Jobs run on: {}", device?)?)
}
