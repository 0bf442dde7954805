//! The device, and what goes back to JavaScript: progress, errors, JSON and CSV.

use std::cell::Cell;
use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::{Value, json};
use tilewise::arrow_array::RecordBatch;
use tilewise::data::CsvWriter;
use tilewise::{Device, Progress};
use wasm_bindgen::prelude::*;

const PROGRESS_MILLISECONDS: f64 = 30.0;

#[wasm_bindgen]
extern "C" {
    /// The worker's own.
    #[wasm_bindgen(js_name = postMessage)]
    fn post_message(message: &JsValue);
}

pub type Result<T> = std::result::Result<T, Failure>;

/// An error in the terms of the page's controls.
pub struct Failure(String);

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let ours = (&error as &dyn std::error::Error).downcast_ref();
        Self(ours.map_or_else(|| error.to_string(), tilewise::explore::explain))
    }
}

impl From<Failure> for JsValue {
    fn from(failure: Failure) -> Self {
        js_sys::Error::new(&failure.0).into()
    }
}

pub fn post(message: &Value) {
    post_message(&js_sys::JSON::parse(&message.to_string()).unwrap_or_default());
}

/// A panic ends in a trap, which has no message of its own.
#[wasm_bindgen(start)]
pub fn tell_of_panics() {
    std::panic::set_hook(Box::new(|panic| {
        post(&json!({"kind": "error", "message": format!("a bug in Tilewise: {panic}")}));
    }));
}

pub fn watch(progress: &Progress) -> ControlFlow<()> {
    thread_local!(static LAST: Cell<f64> = const { Cell::new(0.0) });
    let (now, &Progress { stage, done, total, .. }) = (js_sys::Date::now(), progress);
    if done == 0 || now - LAST.get() >= PROGRESS_MILLISECONDS {
        LAST.set(now);
        let progress = json!({"stage": format!("{stage:?}"), "done": done, "total": total});
        post(&json!({"kind": "progress", "progress": progress}));
    }
    ControlFlow::Continue(())
}

pub fn csv(batches: &[RecordBatch], guards_formulas: Option<bool>) -> Result<(Vec<u8>, u64)> {
    let (mut text, writer) =
        (Vec::new(), CsvWriter::new().guard_formulas(guards_formulas.unwrap_or(true)));
    let formulas =
        writer.write(&mut text, &batches[0].schema(), batches.iter().cloned().map(Ok))?;
    Ok((text, formulas))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Choice {
    device: Option<String>,
    memory: Option<u64>,
    check_first: bool,
}

/// A device that reports progress.
#[wasm_bindgen]
pub struct Machine(pub(crate) Device);

#[wasm_bindgen]
impl Machine {
    pub async fn open(choice: &str) -> Result<Machine> {
        let Choice { device, memory, check_first } = serde_json::from_str(choice)?;
        let mut builder = Device::builder().choose(device.as_deref().unwrap_or("auto").parse()?);
        if let Some(bytes) = memory {
            builder = builder.memory(bytes);
        }
        Ok(Self(builder.check_first(check_first).build_async().await?.with_progress(watch)))
    }

    /// Tries it on the known answers.
    pub async fn check(&self) -> String {
        let report = self.0.check_async().await;
        json!({"holds": report.holds(), "report": report.to_string()}).to_string()
    }

    /// What it is, and what it has used so far.
    pub fn usage(&self) -> String {
        let device = &self.0;
        let usage = json!({
            "device": device.to_string(),
            "isWebGpu": device.adapter().is_some_and(|it| it.api() == "WebGPU"),
            "problems": Vec::from_iter(device.passed_over().iter().map(ToString::to_string)),
            "peakBytes": device.peak_bytes(),
            "dispatches": device.dispatches(),
        });
        usage.to_string()
    }
}
