//! What NVIDIA's driver says of the card's memory, and other processes that take most of it.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, ensure};
use tilewise::Device;
use tilewise::device::DeviceArray;

/// Of the first card, if there is `nvidia-smi`.
fn ask(field: &str) -> Option<u64> {
    let arguments = [&format!("--query-gpu=memory.{field}"), "--format=csv,noheader,nounits"];
    let output = Command::new("nvidia-smi").args(arguments).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.lines().next()?.trim().parse::<u64>().ok()? << 20)
}

pub fn is_watched(device: &Device) -> bool {
    device.adapter().is_some_and(|it| it.name().contains("NVIDIA")) && ask("used").is_some()
}

/// Watches how far the memory in use rises above that with an idle device.
pub struct Meter(Sender<()>, JoinHandle<u64>);

impl Meter {
    pub fn start(device: &Device) -> Option<Self> {
        let (idle, (sender, stop)) = (ask("used").filter(|_| is_watched(device))?, channel());
        let watch = move || {
            let mut peak = idle;
            while stop.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(ask("used").unwrap_or(0));
            }
            peak - idle
        };
        Some(Self(sender, std::thread::spawn(watch)))
    }

    pub fn growth(self) -> u64 {
        drop(self.0);
        self.1.join().unwrap_or(u64::MAX)
    }
}

/// A process of [`hold_all_but`]. It ends when this is dropped.
pub struct Neighbour(Child);

/// The driver keeps each process a little short of all, so it may take several.
pub fn neighbours_leaving(bytes: u64) -> anyhow::Result<Vec<Neighbour>> {
    let mut all = Vec::new();
    loop {
        let free = ask("free").context("the driver does not answer")?;
        if free <= bytes {
            println!("  other processes leave {} free", bytesize::ByteSize(free));
            return Ok(all);
        }
        ensure!(all.len() < 4, "other processes could not fill the card");
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["--leave-free", &bytes.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut neighbour = Neighbour(command.spawn()?);
        BufReader::new(neighbour.0.stdout.as_mut().context("it has a pipe")?)
            .read_line(&mut String::new())?;
        all.push(neighbour);
    }
}

impl Drop for Neighbour {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        _ = self.0.wait();
    }
}

pub fn hold_all_but(device: &Device, bytes: u64) -> anyhow::Result<()> {
    let (zeros, mut held) = (vec![0_u32; 1 << 28], Vec::new());
    while let Some(excess) = ask("free").and_then(|free| free.checked_sub(bytes)) {
        let words = usize::try_from(excess / 4)?.clamp(1 << 22, zeros.len());
        let Ok(array) = DeviceArray::from_slice(device, &zeros[..words]) else { break };
        held.push(array);
    }
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}
