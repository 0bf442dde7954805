//! `tilewise check`

use std::io::{self, Write};

use tilewise::Device;

use crate::Common;
use crate::console::Console;

pub fn run(common: &Common, console: &Console) -> anyhow::Result<()> {
    let device = common.open(Device::builder().check_first(false))?.opened();
    let report = device.check();
    let printed = match common.json {
        true => console.finish(&device, "", serde_json::from_str(&report.to_json())?),
        false if common.quiet => Ok(()),
        false => writeln!(io::stdout(), "{report}"),
    };
    anyhow::ensure!(report.holds(), "{device} does not give the known answers");
    Ok(printed?)
}
