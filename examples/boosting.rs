//! Learns the species of penguins from three rows in four, and scores the rest.

use tilewise::boost::{EvalMetric, Importance};
use tilewise::{Booster, Dataset, Device, Objective, TableFile};

fn main() -> tilewise::Result<()> {
    let device = Device::auto()?;
    let penguins = TableFile::open("examples/data/penguins.csv")?;
    let all = Dataset::builder(&penguins).target("species").build()?;
    let (held_out, rest): (Vec<u64>, Vec<u64>) = (0..all.rows()).partition(|row| row % 4 == 0);
    let (data, valid) = (all.select(&rest)?, all.select(&held_out)?);

    let booster = Booster::new(Objective::Multiclass).depth(3).rounds(40);
    let training = booster.training(&data).validate_on("held out", &valid);
    let fitted = training.metric(EvalMetric::Accuracy).fit(&device)?;

    for curve in &fitted.curves {
        println!("{} {}: {:.3}", curve.set, curve.metric, curve.values[curve.values.len() - 1]);
    }
    let gains = fitted.model.importances(Importance::Gain);
    for (feature, gain) in fitted.model.features().iter().zip(gains) {
        println!("{:>20} gains {gain:.1}", feature.name());
    }
    Ok(())
}
