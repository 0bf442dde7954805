//! Runs the cases, on several threads where there are any, since compiling takes most of the time.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::cases::Question;
use super::report::Case;
use crate::device::gpu::{Gpu, Options};
use crate::device::{Boxed, DeviceChoice, Limits};
use crate::threads::Threads;
use crate::{Device, Result};

/// Room for all threads' jobs, with small staging.
const BUDGET: u64 = 256 << 20;
/// So little that the keys of the cases are partitioned, as those of large tables are.
const CACHE_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    All,
    ToFirstFailure,
}

/// A device for the cases alone, with the kernels of `gpu`.
pub(crate) async fn bench(gpu: Option<&Gpu>, threads: &Threads) -> Result<Device> {
    let Some(gpu) = gpu else {
        return Ok(Device::builder().assemble(None, threads.clone(), Vec::new()));
    };
    let limits = Limits { cache_bytes: CACHE_BYTES, ..*gpu.limits() };
    let options =
        Options { memory: Some(BUDGET), forced_limits: Some(limits), ..gpu.options().clone() };
    let builder = Device::builder().choose(DeviceChoice::Gpu);
    Ok(builder.assemble(Some(gpu.twin(&options).await?), threads.clone(), Vec::new()))
}

/// Runs the cases on a [`bench`].
pub(super) fn run_beside<'a>(
    gpu: Option<&'a Gpu>,
    threads: &'a Threads,
    extent: Extent,
) -> Boxed<'a, Vec<Case>> {
    Box::pin(async move {
        match bench(gpu, threads).await {
            Ok(bench) => run(bench, extent).await,
            Err(error) => vec![Case::new("opening".into(), None, Err(error))],
        }
    })
}

/// The cases that no thread has taken yet.
struct Backlog {
    questions: Vec<Question>,
    next: AtomicUsize,
    is_over: AtomicBool,
    extent: Extent,
}

impl Backlog {
    fn new(extent: Extent) -> Self {
        Self { questions: Question::all(), next: 0.into(), is_over: false.into(), extent }
    }

    fn take(&self) -> Option<(usize, Question)> {
        let place = self.next.fetch_add(1, Relaxed);
        Some((place, *self.questions.get(place).filter(|_| !self.is_over.load(Relaxed))?))
    }

    fn judge(&self, question: Question, found: Result<u32>) -> Case {
        let case = Case::new(question.name(), question.recorded(), found);
        self.is_over.fetch_or(!case.holds() && self.extent == Extent::ToFirstFailure, Relaxed);
        case
    }
}

#[cfg(not(target_arch = "wasm32"))]
pub(crate) async fn run(bench: Device, extent: Extent) -> Vec<Case> {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use crate::Error;

    const MOST_THREADS: usize = 8;
    let backlog = std::sync::Arc::new(Backlog::new(extent));
    let threads = (0..bench.threads().count().min(MOST_THREADS)).map(|_| {
        let (bench, backlog) = (bench.clone(), backlog.clone());
        let (sender, receiver) = futures_channel::oneshot::channel();
        let answer = move || {
            let cases = std::iter::from_fn(|| backlog.take()).map(|(place, question)| {
                // The host trusts what a kernel returns, so a miscompiled one can make it panic.
                let found =
                    catch_unwind(AssertUnwindSafe(|| pollster::block_on(question.ask(&bench))));
                let nonsense = |_| Err(Error::Device("a kernel's result made no sense".into()));
                (place, backlog.judge(question, found.unwrap_or_else(nonsense)))
            });
            let cases = Vec::from_iter(cases);
            // The process may end once the cases are in, and a driver must not be freeing by then.
            drop(bench);
            _ = sender.send(cases);
        };
        _ = std::thread::Builder::new().stack_size(8 << 20).spawn(answer);
        receiver
    });
    let mut cases = Vec::new();
    for thread in Vec::from_iter(threads) {
        cases.extend(thread.await.unwrap_or_default());
    }
    if cases.is_empty() {
        let error = Error::HostMemory { what: "a thread's stack".into(), needed: 8 << 20 };
        return vec![Case::new("opening".into(), None, Err(error))];
    }
    cases.sort_by_key(|it| it.0);
    cases.into_iter().map(|it| it.1).collect()
}

#[cfg(target_arch = "wasm32")]
pub(crate) async fn run(bench: Device, extent: Extent) -> Vec<Case> {
    let (backlog, mut cases) = (Backlog::new(extent), Vec::new());
    while let Some((_, question)) = backlog.take() {
        cases.push(backlog.judge(question, question.ask(&bench).await));
    }
    cases
}
