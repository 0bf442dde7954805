//! Chromium compiles every baseline shader, since it is stricter than naga.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use tilewise::internals::{Limits, shaders};

use crate::chromium;
use crate::harness::Suite;

/// Reports one line for each shader on the console, which Chromium copies to standard error.
const PAGE: &str = r#"<!doctype html><meta charset="utf-8"><script type="module">
const report = (text) => console.log(`<<${text.replaceAll("\n", " ")}>>`);
try {
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  for (const [name, code] of Object.entries(SHADERS)) {
    const module = device.createShaderModule({ code });
    const { messages } = await module.getCompilationInfo();
    const problems = messages.map((message) => `line ${message.lineNum}: ${message.message}`);
    await device.createComputePipelineAsync({ layout: "auto", compute: { module } })
      .catch((error) => problems.push(error.message));
    report(`${name}: ${problems.join("; ") || "ok"}`);
  }
} catch (error) {
  report(`no WebGPU: ${error}`);
}
report("end");
</script>"#;

/// naga accepts this, so its rejection shows that the check has teeth.
const BARRIER_IN_A_BRANCH: &str = "@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) thread: u32) { if thread == 0u { workgroupBarrier(); } }";

pub fn register(suite: &mut Suite) {
    suite.add(
        "device::browser::chromium_compiles_every_baseline_shader",
        chromium::absence(),
        || {
            let mut sources: BTreeMap<_, _> =
                shaders(&Limits::BASELINE).iter().map(|it| (it.name(), it.wgsl())).collect();
            let expected: Vec<_> = sources.keys().map(|name| format!("{name}: ok")).collect();
            sources.insert("~control", BARRIER_IN_A_BRANCH.into());
            let mut reports =
                run_page(&PAGE.replace("SHADERS", &serde_json::to_string(&sources).unwrap()));
            let control = reports.pop().unwrap();
            assert!(control.starts_with("~control") && control.contains("uniform"), "{control}");
            assert_eq!(reports, expected);
        },
    );
}

fn run_page(page: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shaders.html");
    std::fs::write(&path, page).unwrap();
    let mut chromium = chromium::showing(&path)
        .arg("--enable-unsafe-webgpu")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(chromium.stderr.take().unwrap()).lines().map_while(Result::ok);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let reports =
            lines.filter_map(|line| Some(line.split_once("<<")?.1.rsplit_once(">>")?.0.to_owned()));
        sender.send(reports.take_while(|report| report != "end").collect())
    });
    let reports = receiver.recv_timeout(Duration::from_secs(600));
    chromium.kill().unwrap();
    chromium.wait().unwrap();
    reports.expect("Chromium reports on every shader")
}
